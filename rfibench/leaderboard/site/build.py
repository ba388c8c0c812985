"""Writing the site: the board, a page for each entry, the downloads and the manual."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, Field, RootModel

from rfibench.csv_files import dicts_to_csv
from rfibench.files import (
    Document,
    Frozen,
    Marker,
    own_folder,
    packaged,
    read_text,
    read_toml,
    remove_derived,
    validate,
    write_derived,
    write_json,
)
from rfibench.leaderboard import tables
from rfibench.leaderboard.board import Board
from rfibench.leaderboard.entry import TRACKS, Url
from rfibench.leaderboard.ranking import Row, Tracks, rank, rows_of
from rfibench.leaderboard.site import charts, details, grids
from rfibench.leaderboard.site.manual import ELSEWHERE, Manual, project_root
from rfibench.leaderboard.standing import Standing
from rfibench.report.pages import templates
from rfibench.suites.catalog import official_suites

MOST_CURVES_SHOWN = 6
EXAMPLES = "docs/images/classes"
KEPT_WEIGHTS = "weights.safetensors"


class _Site(Document):
    made_by: Literal["rfibench leaderboard build"]


class _Listed(BaseModel):
    name: str
    track: Literal["compact", "full", "open"]
    tied_with_above: bool
    data_digest: str


class _Download(RootModel[list[_Listed]]):
    """The schema of `leaderboard.json`, which marks the folder of a site from the first release as ours."""

    root: list[_Listed] = Field(min_length=1)


class _Options(Frozen):
    repository: Url | None


SITE, DOWNLOAD = Marker("site.json", _Site), Marker("leaderboard.json", _Download)


def build_site(board: Board, folder: Path, repository: str | None = None) -> None:
    """Write the site, over any earlier one. `repository` is the address of rfibench's code, if it has one."""
    validate(_Options, {"repository": repository}, "--repository")
    repository = repository and repository.rstrip("/").removesuffix(".git")
    with own_folder(folder, SITE if (folder / SITE.name).exists() else DOWNLOAD):
        write_json(folder / SITE.name, _Site(made_by="rfibench leaderboard build"))
        outdated = {*folder.glob("*/*/index.html"), *folder.glob(f"*/*/{KEPT_WEIGHTS}"), *folder.glob("docs/*.html")}
        for name, content in _files(board, repository):
            write_derived(folder / name, content)
            outdated.discard(folder / name)
        for path in outdated:
            remove_derived(path)


def _files(board: Board, repository: str | None) -> Iterator[tuple[str, str | bytes]]:
    """Yield each file of the site with its path there."""
    ranking = rank(board)
    rows, texts = rows_of(*ranking.values()), read_toml(Path(__file__).with_name("texts.toml"))
    environment = templates("rfibench.leaderboard.site")
    environment.globals.update(repository=repository, texts=texts, tables=tables, track_rules=TRACKS)

    def page(path: str, template: str, **content: Any) -> tuple[str, str]:
        return path, environment.get_template(template).render(root="../" * path.count("/"), **content)

    yield DOWNLOAD.name, "[\n" + ",\n".join(json.dumps(row.document()) for row in rows) + "\n]\n"
    yield "leaderboard.csv", dicts_to_csv([grids.csv_row(row) for row in rows])
    yield page("site.css", "site.css")
    yield page("site.js", "site.js")

    kept = []
    for row in rows:
        standing = row.standing
        home = f"{standing.entry.suite}/{standing.name}"
        weights = board.kept_weights(standing)[:1]
        if weights:
            yield f"{home}/{KEPT_WEIGHTS}", weights[0].read_bytes()
            kept.append((standing.entry, f"{home}/{KEPT_WEIGHTS}", weights[0].stat().st_size))
        yield page(f"{home}/index.html", "entry.html", **_entry(row, weights))
    yield page("weights.html", "weights.html", kept=kept)

    manual = Manual(repository)
    pages = list(manual.pages())
    for each in pages:
        yield page(each.path, "manual.html", page=each)
    yield page("docs/index.html", "contents.html", pages=pages)
    yield page("cite.html", "cite.html", citation=yaml.safe_load(read_text(project_root() / "CITATION.cff")))
    yield ELSEWHERE["LICENSE"], read_text(project_root() / "LICENSE")

    suites = [_suite(suite, tracks) for suite, tracks in ranking.items()]
    for path in sorted(manual.pictures | {path for suite in suites for path in suite["examples"].values()}):
        yield path, (project_root() / path).read_bytes()
    columns = tables.columns_of(rows) or tables.BOARD_COLUMNS
    paper = read_toml(packaged("leaderboard") / "paper.toml")
    yield page("index.html", "index.html", suites=suites, columns=columns, paper=paper)


def _label(standing: Standing) -> str:
    return standing.name + tables.CLAIMED * (not standing.reproduced)


def _entry(row: Row, weights: list[Path]) -> dict[str, Any]:
    standing = row.standing
    return {
        "row": row,
        "standing": standing,
        "entry": standing.entry,
        "result": standing.result,
        "kept_seed": weights and standing.seed_of(weights[0]),
        "seeds": details.seed_table(standing),
        "further": details.further_tables(standing),
        "charts": charts.entry_charts(standing.result),
    }


def _suite(name: str, tracks: Tracks) -> dict[str, Any]:
    rows, suite = rows_of(tracks), official_suites()[name]
    # The leaders of every track come first, and so are drawn at first, each in a colour of its own.
    by_rank = sorted(rows, key=lambda row: row.rank or math.inf)
    standings, ranked = [row.standing for row in by_rank], [row for row in by_rank if row.rank]
    columns = tables.columns_of(rows)
    return {
        "name": name,
        "family": suite.family,
        "examples": {label: f"{EXAMPLES}/{name}/{label}.png" for label in suite.task.classes},
        "tracks": {track: grids.Grid(f"{name}-{track}", columns, members) for track, members in tracks.items()},
        "notes": tables.track_notes(tracks),
        "charts": charts.suite_charts(
            {each.name: each.result for each in standings}, {each.name: _label(each) for each in standings}
        ),
        "drawn": {row.standing.name for row in (ranked or rows)[:MOST_CURVES_SHOWN]},
        "shifts": grids.shifts_grid(name, rows),
        "latency": grids.latency_grids(name, rows),
    }
