from pathlib import Path

import click

from rfibench.cli import options
from rfibench.cli.output import print_result, print_shifts


@click.command("evaluate")
@click.argument("run")
@options.data
@click.option("--shifts", is_flag=True, help="Score it under every shift, and keep that in the run for submit.")
@options.outside_model
@options.device
@click.option("--out", type=options.PATH, metavar="DIR", help="Also write the predictions, the result and a report.")
@options.as_json
def command(
    run: str, data: str | None, shifts: bool, model: str | None, device: str, out: Path | None, as_json: bool
) -> None:
    """Score a run's weights on another dataset, or under the shifts."""
    from rfibench.api.evaluation import evaluate, evaluate_shifts

    if shifts and out:
        raise click.UsageError("--shifts keeps its scores in the run's own folder; leave out --out.")
    if shifts:
        print_shifts(evaluate_shifts(run, data, model=model, device=device), as_json)
    else:
        print_result(evaluate(run, data, model=model, device=device, out=out), as_json)
