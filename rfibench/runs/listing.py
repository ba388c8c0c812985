"""The runs under `./runs`, and the state of each."""

from pathlib import Path
from typing import Literal, NamedTuple

from rfibench.errors import RfibenchError

RUNS = Path("runs")


class ListedRun(NamedTuple):
    """A row of `ls runs`. A run is unreadable if its result is damaged, or its predictions do not give its scores."""

    folder: str
    state: Literal["finished", "unfinished", "unreadable"]
    model: str | None = None
    suite: str | None = None
    seeds: list[int] | None = None
    accuracy: float | None = None


def list_runs() -> list[ListedRun]:
    folders = {path.parent for name in ("run.json", "result.json") for path in RUNS.rglob(name)}
    return [_listed(folder) for folder in sorted(folders)]


def _listed(folder: Path) -> ListedRun:
    from rfibench.runs.stored import RESULT, open_run  # NumPy is imported only if there is a run.

    if not (folder / RESULT).exists():
        return ListedRun(str(folder), "unfinished")
    try:
        run = open_run(folder)
        run.outputs()
    except RfibenchError:
        return ListedRun(str(folder), "unreadable")
    return ListedRun(
        str(folder), "finished", run.result.label, run.result.suite, list(run.result.seeds), run.result.accuracy
    )
