from pathlib import Path

import click

from rfibench.cli import options
from rfibench.cli.output import print_json
from rfibench.progress import size


@click.command("export")
@click.argument("run")
@click.option("--out", required=True, type=options.PATH, metavar="FILE.onnx", help="The file to write.")
@options.outside_model
@options.as_json
def command(run: str, out: Path, model: str | None, as_json: bool) -> None:
    """Write a run, or the shipped monitor, as one ONNX file."""
    from rfibench.api.exporting import export

    difference = export(run, out, model=model)
    if as_json:
        print_json({"file": str(out), "bytes": out.stat().st_size, "largest_difference": difference})
    else:
        click.echo(
            f"Wrote {out} ({size(out.stat().st_size)}). "
            f"In onnxruntime its probabilities are within {difference:.1g} of torch's."
        )
