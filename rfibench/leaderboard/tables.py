"""The board's columns, and its tables for the terminal and for Markdown. The site shows the same columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rfibench.leaderboard.ranking import Ranking, Row, Tracks, better_in_stricter_tracks, rows_of
from rfibench.leaderboard.scored_data import Part
from rfibench.leaderboard.standing import Answers, Standing
from rfibench.markdown import markdown_text
from rfibench.report import formats
from rfibench.report.columns import COLUMNS
from rfibench.report.summaries import shift_table
from rfibench.report.table import Table

CLAIMED = " †"
LEGEND = (
    "† marks a figure that is only claimed; a maintainer got every other from the entry's weights. "
    "= marks a statistical tie with the entry above (paired bootstrap, p ≥ 0.05)."
)
TIE = "The entry of the rank above, if the gap to it could be chance (a paired bootstrap test gives p ≥ 0.05)."
MOST_NAMED = 3
# What a reader of the board needs to know beyond a column's general meaning.
REMARKS = {
    "macro_f1": "A class's F1 is high only if the class is both found when it is there and not named when it is not.",
    "high_snr_accuracy": "It is measured on sweep. At 10 dB the signal has ten times the power of the noise.",
    "snr_97_db": "It is measured on sweep, and lower is better. A dash means that no level is high enough.",
    "parameters": "k stands for a thousand, and M for a million.",
    "flops": "They include any preprocessing. M stands for a million, and G for a thousand million.",
    "augmentation": "Undeclared means that the entry does not say, which is not the same as none.",
    "uses": "The others are extra-data, for any other data, and known-waveform, for knowledge of the suite's chirp "
    "that is built into the model.",
}


class Cell(NamedTuple):
    text: str
    value: object  # to sort by; None if it is unknown


EMPTY = Cell(formats.UNKNOWN, None)


@dataclass(frozen=True)
class Column:
    """A column of the board. If it is `brief`, it is also in the short tables of `leaderboard show --top`."""

    key: str
    header: str
    meaning: str
    cell: Callable[[Standing], Cell]
    brief: bool = False


def figure(text: str, value: object, reproduced: bool) -> Cell:
    """Make the cell for a figure, marked † if it is only claimed."""
    return EMPTY if value is None else Cell(text + CLAIMED * (not reproduced), value)


def _meaning(key: str) -> str:
    phrase = COLUMNS[key].meaning
    return f"{phrase[0].upper()}{phrase[1:]}. {REMARKS.get(key, '')}".strip()


def _of_result(key: str, brief: bool = False) -> Column:
    column = COLUMNS[key]

    def cell(standing: Standing) -> Cell:
        return figure(column.text(standing.result), column.value(standing.result), standing.reproduced)

    return Column(key, column.header, _meaning(key), cell, brief)


def share(part: Part, value: Callable[[Answers], float | None]) -> Callable[[Standing], Cell]:
    """Make the cells of a share that is measured on the shifts or on real receivers."""

    def cell(standing: Standing) -> Cell:
        answers = standing.answers.get(part)
        return figure(formats.percent(value(answers)), value(answers), answers.reproduced) if answers else EMPTY

    return cell


def seeds_run(standing: Standing, part: Part = "suite") -> Cell:
    answers = standing.answers[part]
    run = len(answers.seeds) * answers.reproduced
    return Cell(f"{run} of {len(standing.entry.seeds)}", run)


def _claimed_mean(standing: Standing) -> Cell:
    accuracy = standing.entry.accuracy
    return figure(formats.percent(accuracy), accuracy, reproduced=False) if standing.claims_more else EMPTY


def _declared(key: str) -> Column:
    column = COLUMNS[key]

    def cell(standing: Standing) -> Cell:
        return Cell(column.text(standing.entry), column.value(standing.entry))

    return Column(key, column.header, _meaning(key), cell, brief=True)


# What a reader must see first comes first, since a narrow screen shows only that.
BOARD_COLUMNS = (
    _of_result("accuracy", brief=True),
    Column(
        "real_accuracy",
        "Real accuracy",
        "Accuracy on gnss-real, a small set of records from real receivers. Some are clean, some have a simulated "
        "jammer added, and some hold real interference.",
        share("real", lambda answers: answers.scores.accuracy),
        brief=True,
    ),
    _of_result("false_alarm_rate", brief=True),
    Column(
        "real_false_alarm_rate",
        "Real false alarms",
        "The share of clean records from real receivers that are called jammed.",
        share("real", lambda answers: answers.false_alarm_rate),
        brief=True,
    ),
    Column(
        "shifted_accuracy",
        "Shifted",
        "The mean accuracy over the shifts, which are the records of test under conditions that training never shows.",
        share("shifts", lambda answers: answers.mean_accuracy),
        brief=True,
    ),
    _declared("uses"),
    _declared("augmentation"),
    Column(
        "status",
        "Status",
        "Reproduced means that a maintainer ran the weights. Rescored means only that the scores follow from the "
        "submitted predictions, which anyone could have copied from the labels.",
        lambda standing: Cell(standing.status, standing.status),
    ),
    Column(
        "seeds",
        "Seeds run",
        "A seed is one training of the model, from its own random start. This counts the seeds whose weights a "
        "maintainer ran, out of those submitted. A reproduced entry's figures come from those seeds alone.",
        seeds_run,
        brief=True,
    ),
    Column(
        "claimed_accuracy",
        "Claimed mean",
        "The submitted accuracy over all seeds, where that is not what was reproduced. It plays no part in the rank.",
        _claimed_mean,
    ),
    _of_result("flops", brief=True),
    _of_result("parameters"),
    *map(_of_result, ("macro_f1", "singles_accuracy", "pairs_accuracy", "unseen_detection")),
    *map(_of_result, ("high_snr_accuracy", "snr_97_db")),
)


def columns_of(rows: Sequence[Row], brief: bool = False) -> list[Column]:
    """Return the columns in which any of these rows has a value."""
    wanted = [column for column in BOARD_COLUMNS if column.brief or not brief]
    return [column for column in wanted if any(column.cell(row.standing).value is not None for row in rows)]


def rank_text(row: Row) -> str:
    return formats.UNKNOWN if row.rank is None else str(row.rank)


def track_notes(tracks: Tracks) -> dict[str, list[str]]:
    """Say for each track which better entries stand elsewhere, and why some of its own have no rank."""
    notes: dict[str, list[str]] = {}
    for track, rows in tracks.items():
        notes[track] = []
        if better := better_in_stricter_tracks(tracks, track):
            named = [f"{each.name} ({formats.percent(each.result.accuracy)})" for each in better[:MOST_NAMED]]
            rest = f", and {len(better) - MOST_NAMED} more" * (len(better) > MOST_NAMED)
            notes[track].append(
                "An entry stands only in the strictest track that it fits. "
                f"From stricter tracks, these would lead here: {', '.join(named)}{rest}."
            )
        reasons = dict.fromkeys(row.standing.why_unranked for row in rows if row.rank is None)
        if reasons:
            notes[track].append(f"An entry has no rank if {', or if '.join(map(str, reasons))}.")
    return notes


class Section(NamedTuple):
    title: str
    table: Table
    notes: Sequence[str] = ()


def sections(ranking: Ranking, shifts: bool, top: int | None = None) -> list[Section]:
    """Lay out each track, and each suite's shifts. With `top`, only so many rows of each track, in brief."""
    found = []
    for suite, tracks in ranking.items():
        notes = track_notes(tracks)
        for track, rows in tracks.items():
            if not (shown := [row for row in rows if row.rank][:top] if top else rows):
                continue
            columns = columns_of(shown, brief=bool(top))
            lines = [
                [
                    rank_text(row) + " =" * row.tied_with_above,
                    row.standing.name,
                    *(column.cell(row.standing).text for column in columns),
                ]
                for row in shown
            ]
            table = Table(["Rank", "Entry", *(column.header for column in columns)], lines, text_columns=2)
            title = f"{suite}, {track} track" + f": the top {len(shown)} of {len(rows)}" * (len(shown) < len(rows))
            found.append(Section(title, table, () if top else notes[track]))
        if shifts and not top and (table_of_shifts := _shift_table(tracks)):
            found.append(Section(f"{suite}, accuracy under each shift (mild / severe)", table_of_shifts))
    return found


def _shift_table(tracks: Tracks) -> Table | None:
    scored = {}
    for standing in (row.standing for row in rows_of(tracks)):
        if answers := standing.answers.get("shifts"):
            scored[standing.name + CLAIMED * (not answers.reproduced)] = standing.unshifted, answers.by_split
    return shift_table(scored) if scored else None


def as_text(laid_out: Sequence[Section]) -> str:
    parts = ["\n\n".join([title, table.text(), *notes]) for title, table, notes in laid_out]
    return "\n\n".join([*parts, LEGEND])


def as_markdown(laid_out: Sequence[Section]) -> str:
    parts = [
        "\n\n".join([f"**{title}**", table.markdown().rstrip(), *map(markdown_text, notes)])
        for title, table, notes in laid_out
    ]
    return "\n\n".join([*parts, LEGEND]) + "\n"
