import shlex
from pathlib import Path

import click

from rfibench.cli import options
from rfibench.cli.output import print_result, print_shifts
from rfibench.progress import say


@click.command("score")
@click.argument("predictions", type=options.PATH)
@options.data
@click.option(
    "--shifts", is_flag=True, help="The file predicts the shifts. --out then names the same model's scored run."
)
@click.option("--out", type=options.PATH, metavar="DIR", help="Also write a run, for compare and submit.")
@options.as_json
def command(predictions: Path, data: str | None, shifts: bool, out: Path | None, as_json: bool) -> None:
    """Score a CSV file of split,id,label from any framework."""
    from rfibench.api.scores import score, score_shifts

    if shifts:
        print_shifts(score_shifts(predictions, data, out=out), as_json)
        return
    result = score(predictions, data, out=out)
    print_result(result, as_json)
    if not result.snr_curve:
        say("There are no predictions for sweep, so there is no SNR curve.")
    say(
        f"Next: rfibench compare {shlex.quote(str(out))}"
        if out
        else "Add --out DIR to keep this for compare and submit."
    )
