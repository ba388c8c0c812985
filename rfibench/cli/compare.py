from pathlib import Path

import click

from rfibench.cli import options
from rfibench.cli.output import print_json
from rfibench.progress import say


@click.command("compare")
@click.argument("runs", nargs=-1, required=True, metavar="RUN|board:NAME...")
@options.board
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="For the tables and figures. By default a folder under ./runs."
)
@options.as_json
def command(runs: tuple[str, ...], board: Path | None, out: Path | None, as_json: bool) -> None:
    """Compare runs and leaderboard entries: table, curves and paired tests."""
    from rfibench.api.comparison import compare, save_comparison
    from rfibench.report.summaries import comparison_table, paired_table

    comparison = compare(runs, board=board)
    folder = save_comparison(comparison, out)
    if as_json:
        print_json(comparison)
    else:
        click.echo(comparison_table(comparison.results).text())
        if comparison.paired_tests:
            click.echo("\n" + paired_table(comparison.paired_tests).text())
    say(f"\nTables (Markdown, CSV, LaTeX), figures and report.html are in {folder}.")
