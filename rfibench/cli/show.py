from pathlib import Path

import click

from rfibench.cli import options
from rfibench.cli.output import print_json
from rfibench.progress import say, size


@click.command("show")
@click.argument("data")
@click.option("--out", type=options.PATH, metavar="FILE.png", help="Draw a waveform and a spectrogram of each class.")
@options.as_json
def command(data: str, out: Path | None, as_json: bool) -> None:
    """Summarise a dataset, and draw its classes."""
    from rfibench.api.datasets import draw_examples, open_dataset, summarise

    dataset = open_dataset(data)
    summary = summarise(dataset)
    if out:
        draw_examples(dataset, out)
    if as_json:
        print_json(summary)
    else:
        click.echo(f"{dataset}\nClasses  {', '.join(summary['classes'])}")
        click.echo(f"Rows     {', '.join(f'{rows:,} {split}' for split, rows in summary['rows'].items())}")
        click.echo(f"Records  {dataset.task.record_length:,} complex samples each, {size(summary['bytes'])} in all")
        if levels := summary["snr_db"]:
            click.echo(
                f"SNR      {levels[0]:g}" + f" to {levels[-1]:g}" * (len(levels) > 1) + f" dB, levels: {len(levels)}"
            )
    say(f"Drew each class in {out}." if out else "Add --out FILE.png to draw each class.")
