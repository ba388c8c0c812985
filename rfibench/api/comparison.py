"""Comparing runs and leaderboard entries."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rfibench.arguments import checked
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath, fingerprint
from rfibench.report.columns import choose_columns
from rfibench.runs.comparison import CLAIMED, Comparison
from rfibench.runs.listing import RUNS
from rfibench.runs.naming import run_labels
from rfibench.runs.result import Result
from rfibench.runs.stored import open_run
from rfibench.scoring.paired import paired_test

BOARD_PREFIX = "board:"


class _Entrant(NamedTuple):
    name: str
    result: Result
    hits: np.ndarray  # on `test`, of shape (seeds, rows)
    claimed: bool = False
    note: str | None = None


@checked
def compare(
    runs: Sequence[AnyPath] | Mapping[str, AnyPath],
    *,
    labels: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    board: AnyPath | None = None,
    out: AnyPath | None = None,
) -> Comparison:
    """Compare runs and leaderboard entries that were scored on one dataset, with a paired test for each two.

    Every run's scores are checked against its stored predictions first.

    Args:
        runs: Runs, their folders, or `board:NAME` for an entry. In a dict, the keys are their labels.
        labels: What tables and legends call the runs, in the same order. By default, runs of one model and recipe are
            named after the settings in which they differ, and other runs after their folders.
        columns: The columns of the tables in `out`, such as `["accuracy", "flops"]`. The default is all that are known.
        board: A leaderboard's folder, to use in place of the packaged entries and `./leaderboard`.
        out: A folder for the table as Markdown, CSV and LaTeX, the figures as PNG, SVG and PDF, and `report.html`.

    Returns:
        The comparison. `results` maps names to results, the most accurate first, and `paired_tests` lists the tests.

    Example:
        >>> import rfibench
        >>> comparison = rfibench.compare(["board:vit-compact", "board:hybrid-compact"], labels=["ViT", "Hybrid"])
        >>> list(comparison.results)
        ['Hybrid', 'ViT']
    """
    if isinstance(runs, Mapping):
        return compare(
            list(runs.values()), labels=labels or list(map(str, runs)), columns=columns, board=board, out=out
        )
    references: list[Path | str] = [str(each) if is_entry(each) else Path(each) for each in runs]
    if not references:
        raise RfibenchError("There is nothing to compare; name runs or board:NAME entries.")
    if labels:
        _check_labels(labels, references)
    found = _open_runs([each for each in dict.fromkeys(references) if isinstance(each, Path)])
    automatic = run_labels({each.name: each.result for each in found.values()})
    if entries := [each for each in references if isinstance(each, str)]:
        found |= _open_entries(entries, board, next((each.result.suite for each in found.values()), None))
    _require_one_dataset(found)
    if labels:
        automatic = {}
        found = {each: found[each]._replace(name=label) for each, label in zip(references, labels, strict=True)}
    comparison = _compared(list({each.name: each for each in found.values()}.values()), automatic)
    choose_columns(comparison.results.values(), columns)
    if out:
        save_comparison(comparison, out, columns)
    return comparison


def is_entry(reference: object) -> bool:
    """Say whether a reference is of the form `board:NAME`, and so names a leaderboard entry."""
    return isinstance(reference, str) and reference.startswith(BOARD_PREFIX)


def _check_labels(labels: Sequence[str], references: Sequence[Path | str]) -> None:
    if len(labels) != len(references):
        raise RfibenchError(f"There are {len(references)} runs and {len(labels)} labels; give one label for each run.")
    if len(set(labels)) < len(labels) or not all(label.strip() for label in labels):
        raise RfibenchError("Two runs have the same label, or one has an empty label; give each run its own.")
    if len(set(references)) < len(references):
        raise RfibenchError("A run is named twice; name each run once.")


def _open_runs(folders: list[Path]) -> dict[Path | str, _Entrant]:
    """Open each run, and name it after its folder, or after its whole path where two folders have the same name."""
    names, found = [folder.absolute().name for folder in folders], dict[Path | str, _Entrant]()
    for folder, name in zip(folders, names, strict=True):
        run = open_run(folder)
        hits = run.predictions()["test"] == run.truth().splits["test"].label
        found[folder] = _Entrant(name if names.count(name) == 1 else str(folder), run.result, hits)
    return found


def _open_entries(references: list[str], board: AnyPath | None, suite: str | None) -> dict[Path | str, _Entrant]:
    """Open the leaderboard entries that the `board:NAME` references name.

    `suite` is the suite of the runs in the comparison, or None if there are no runs. Beside runs, an entry keeps
    `board:` in its name, which sets it apart from them.
    """
    from rfibench.leaderboard.board import Board

    listed, found = Board.open(Path(board) if board else None), dict[Path | str, _Entrant]()
    for reference in references:
        standing = listed.find(reference.removeprefix(BOARD_PREFIX), suite)
        name, claimed = reference if suite else standing.name, standing.status != "reproduced"
        found[reference] = _Entrant(name, standing.result, standing.hits, claimed, standing.caveat)
    return found


def _require_one_dataset(found: dict[Path | str, _Entrant]) -> None:
    first, *others = found
    for other in others:
        if found[other].result.data_digest != found[first].result.data_digest:
            raise RfibenchError(
                f"{first} and {other} were scored on different data; score both on one dataset with rfibench evaluate."
            )


def _compared(entrants: list[_Entrant], labels: dict[str, str]) -> Comparison:
    """Order the entrants by accuracy, and test each two of them against each other."""
    ranked = sorted(entrants, key=lambda each: -each.result.accuracy)
    return Comparison(
        results={each.name: each.result for each in ranked},
        paired_tests=tuple(paired_test(a.name, a.hits, b.name, b.hits) for a, b in combinations(ranked, 2)),
        labels={name: label for name, label in labels.items() if label != name},
        claimed=tuple(each.name for each in ranked if each.claimed),
        notes=tuple(f"{CLAIMED * each.claimed} {each.note}".strip() for each in ranked if each.note),
    )


def save_comparison(comparison: Comparison, out: AnyPath | None = None, columns: Sequence[str] | None = None) -> Path:
    """Write the tables, the figures and the report, by default to a folder under `./runs/` named after the content."""
    from rfibench.report.comparison import write_comparison  # Matplotlib takes a while to import.

    folder = Path(out) if out else RUNS / f"comparison-{fingerprint(comparison)[:6]}"
    write_comparison(folder, comparison, columns)
    return folder
