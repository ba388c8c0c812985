from typing import Any

import click

from rfibench.cli import options
from rfibench.cli.output import print_costs, print_json


@click.command("profile")
@click.option("--model", "name", required=True, metavar="NAME", help="As for run.")
@options.recipe
@options.overrides
@options.suite
@options.device
@click.option("--threads", type=click.IntRange(1, 1024), metavar="N", help="By default all cores.")
@click.option("--latency/--no-latency", default=True, help="Without it, only count.")
@click.option(
    "--onnx/--no-onnx", default=True, help="With the onnx extra, also time the exported model in onnxruntime."
)
@options.as_json
def command(as_json: bool, **settings: Any) -> None:
    """Measure a model's parameters, FLOPs, latency, memory and sample rate."""
    from rfibench.api.models import profile

    (print_json if as_json else print_costs)(profile(**settings))
