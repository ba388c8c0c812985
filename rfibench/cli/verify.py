import click

from rfibench.cli import options
from rfibench.cli.output import print_json


@click.command("verify")
@click.argument("data")
@options.as_json
def command(data: str, as_json: bool) -> None:
    """Check a dataset's checksums and digest, and regenerate a sample of its rows."""
    from rfibench.api.datasets import open_dataset, summarise
    from rfibench.data.verify import verify

    dataset = open_dataset(data)
    regenerated = verify(dataset)
    if as_json:
        print_json(summarise(dataset) | {"regenerated_rows": regenerated})
    else:
        click.echo(
            f"{dataset} is whole: {len(dataset.manifest.files)} files match"
            + f", and so do {regenerated:,} regenerated rows" * bool(regenerated)
            + "."
        )
