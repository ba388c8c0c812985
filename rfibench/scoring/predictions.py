"""Reading and writing `predictions.csv`, which has one line for each row of each scored split."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rfibench.csv_files import Line, read_lines, to_csv
from rfibench.errors import RfibenchError, suggest
from rfibench.files import atomic
from rfibench.scoring.labels import Labelling
from rfibench.scoring.outputs import Outputs, checked_probabilities
from rfibench.scoring.spelling import Spelling, class_named, class_numbered, read_labels, whole_number
from rfibench.scoring.truth import OPTIONAL_SPLITS, UNSCORED_SPLITS, Predictions, Truth

PREDICTIONS = "predictions.csv"
COLUMNS = ("split", "id", "label")
PROBABILITY = "p_"  # and then a class's name
PROBABILITY_SPELLINGS = (PROBABILITY, "p ", "p-")  # as a spreadsheet's headings may have it
BYTES_PER_ROW = 1024


def write_outputs(path: Path, labelling: Labelling, outputs: Outputs) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(predictions_csv(labelling, outputs))


def predictions_csv(labelling: Labelling, outputs: Outputs) -> Iterator[str]:
    """Yield the lines for one seed: its labels by name, and its probability for each class that the model knows."""
    unknown = outputs.unknown_classes(labelling.classes) if outputs.probabilities else labelling.classes
    known = [class_id for class_id, name in enumerate(labelling.classes) if name not in unknown]
    yield to_csv([[*COLUMNS, *(PROBABILITY + labelling.classes[class_id] for class_id in known)]])
    for split, (labels,) in outputs.labels.items():
        cells = {label: to_csv([[labelling.name(label)]]).removesuffix("\n") for label in np.unique(labels).tolist()}
        given = outputs.probabilities[split][0][:, known] if split in outputs.probabilities else None
        for row, label in enumerate(labels.tolist()):
            probabilities = [""] * len(known) if given is None else map(repr, given[row].tolist())
            yield ",".join((split, str(row), cells[label], *probabilities)) + "\n"


def read_outputs(path: Path, truth: Truth, labels: Spelling | None = None, dataset_rows: int | None = None) -> Outputs:
    """Read one seed's predictions, whose lines and columns may be in any order.

    `labels` says whether they are written as names or as ids, where that is known. rfibench itself writes names.
    """

    def is_headless(cells: list[str]) -> bool:
        return len(cells) == 3 and cells[0].casefold() in truth.splits and cells[1][:1].isdigit()

    rows = dataset_rows or sum(len(part.label) for part in truth.splits.values())
    lines = read_lines(path, BYTES_PER_ROW * rows, lambda cells: _is_header(cells) or is_headless(cells))
    if lines and is_headless(lines[0].cells):
        lines.insert(0, Line(0, list(COLUMNS)))
    return parse_outputs(str(path), lines, truth, labels)


def _is_header(cells: list[str]) -> bool:
    return "id" in cells and any(cell == "label" or cell.startswith(PROBABILITY_SPELLINGS) for cell in cells)


def parse_outputs(source: str, lines: list[Line], truth: Truth, spelling: Spelling | None) -> Outputs:
    """Read a table whose first line is its header. Without a `label` column, the most probable labels are taken."""
    header, labelling = [cell.casefold() for cell in lines[0].cells] if lines else [], truth.labelling
    columns = _probability_columns(source, lines[0].cells, labelling.classes, spelling) if lines else {}
    if "id" not in header or not (columns or "label" in header):
        raise RfibenchError(f"{source} has no header with the columns id and label; start it with split,id,label.")
    if repeated := [name for name in COLUMNS if header.count(name) > 1]:
        raise RfibenchError(f"{source} has two columns named {repeated[0]}; keep one.")
    splits = {
        split: _in_order_of_id(source, split, own, header.index("id"), len(truth.splits[split].label))
        for split, own in _by_split(source, header, lines[1:], truth).items()
    }
    probabilities = {
        split: _probabilities(source, own, columns, labelling)[None]
        for split, own in splits.items()
        if columns and ("label" not in header or any(line.cells[place] for line in own for place in columns.values()))
    }
    if "label" not in header:
        return Outputs.of_probabilities(probabilities, labelling)
    outputs = Outputs(_labels(source, splits, header.index("label"), truth, spelling), probabilities)
    _require_a_column_for_each_predicted_class(source, outputs, labelling)
    return outputs


def _probability_columns(
    source: str, header: list[str], classes: tuple[str, ...], spelling: Spelling | None
) -> dict[int, int]:
    """Find each class's column. They are named after the classes, or else, as scikit-learn has them, after the ids."""
    endings = {
        place: cell[2:] for place, cell in enumerate(header) if cell.casefold().startswith(PROBABILITY_SPELLINGS)
    }
    readings = [
        {place: class_id for place, text in endings.items() if (class_id := find(text, classes)) is not None}
        for find in ((class_numbered, class_named) if spelling == "ids" else (class_named, class_numbered))
    ]
    found = max(readings, key=len)
    columns = {class_id: place for place, class_id in found.items()}
    if repeated := [class_id for place, class_id in found.items() if columns[class_id] != place]:
        raise RfibenchError(f"{source} has two columns named {PROBABILITY}{classes[repeated[0]]}; keep one.")
    # Beside a missing column, a stray one is probably misspelt, and its class would pass for an unknown one.
    if 0 < len(columns) < len(classes) and (stray := [place for place in endings if place not in found]):
        raise RfibenchError(
            f"{source} has the column {header[stray[0]]}, which is no class's probability; "
            f"the classes are {', '.join(classes)}."
        )
    return columns


def _by_split(source: str, header: list[str], lines: list[Line], truth: Truth) -> dict[str, list[Line]]:
    """Sort the lines into the scored splits, and fill up those that lack their last, empty cells."""
    found: dict[str, list[Line]] = {split: [] for split in truth.splits}
    needed = max(header.index(name) for name in COLUMNS if name in header)
    split_place = header.index("split") if "split" in header else None
    for line in lines:
        number, cells = line
        if len(cells) != len(header):
            if len(cells) <= needed or any(cells[len(header) :]):
                raise RfibenchError(
                    f"{source}, line {number}: {len(cells)} cells do not fit the header's {len(header)}."
                )
            cells.extend([""] * (len(header) - len(cells)))
        split = "test" if split_place is None else cells[split_place].casefold()
        if split in found:
            found[split].append(line)
        elif split not in UNSCORED_SPLITS:
            raise RfibenchError(f"{source}, line {number}: unknown split {split!r}; {suggest(split, found)}")
    if absent := [split for split, own in found.items() if not own and split not in OPTIONAL_SPLITS]:
        raise RfibenchError(f"{source} has no rows for the split {absent[0]}; predict each of its rows.")
    return {split: own for split, own in found.items() if own}


def _in_order_of_id(source: str, split: str, lines: list[Line], place: int, rows: int) -> list[Line]:
    """Sort a split's lines by their id, and refuse ids that are missing, repeated or unknown."""
    if [line.cells[place] for line in lines] == list(map(str, range(rows))):
        return lines
    seen: dict[int, Line] = {}
    for line in lines:
        row = whole_number(line.cells[place])
        if row is None:
            raise RfibenchError(f"{source}, line {line.number}: id {line.cells[place]!r} is not a plain whole number.")
        if row in seen:
            raise RfibenchError(
                f"{source} repeats {split} id {row} (lines {seen[row].number} and {line.number}); "
                "keep one line for each split and id."
            )
        seen[row] = line
    if min(seen) == 1 and max(seen) == rows:
        raise RfibenchError(
            f"{source} counts its {split} ids from 1 (1 to {rows}); subtract 1, so that they run from 0."
        )
    if unknown := [row for row in seen if not 0 <= row < rows]:
        raise RfibenchError(
            f"{source}, line {seen[unknown[0]].number}: there is no {split} id {unknown[0]} "
            f"(they run from 0 to {rows - 1}); is --data the dataset that was predicted?"
        )
    if missing := [row for row in range(rows) if row not in seen]:
        raise RfibenchError(
            f"{source} has no row for {split} id {missing[0]} ({len(missing):,} of {rows:,} are missing)."
        )
    return [seen[row] for row in range(rows)]


def _labels(
    source: str, splits: dict[str, list[Line]], place: int, truth: Truth, spelling: Spelling | None
) -> Predictions:
    first_lines: dict[str, int] = {}
    for lines in splits.values():
        for number, cells in lines:
            first_lines.setdefault(cells[place], number)
    places = {text: f"{source}, line {number}" for text, number in first_lines.items()}
    labels, found_spelling = read_labels(places, truth.labelling, spelling)
    predictions = {split: np.array([[labels[line.cells[place]] for line in lines]]) for split, lines in splits.items()}
    if found_spelling == "ids" and not spelling and 0 not in labels.values():
        _require_counted_from_zero(source, predictions, truth)
    return predictions


def _require_counted_from_zero(source: str, predictions: Predictions, truth: Truth) -> None:
    """Refuse class ids that seem to be counted from 1.

    A file that never uses id 0 is suspect. It passes only if its ids match the true labels clearly more often than they
    would with 1 subtracted from each.
    """
    named = truth.labelling.members(np.concatenate([labels[0] for labels in predictions.values()]))
    true = truth.labelling.members(np.concatenate([truth.splits[split].label for split in predictions]))
    as_given, shifted = np.count_nonzero(named & true), np.count_nonzero(named[:, 1:] & true[:, :-1])
    if as_given - shifted <= 3 * math.sqrt(as_given + shifted):
        raise RfibenchError(
            f"{source} seems to count its class ids from 1 (none is 0); subtract 1, or write the class names: "
            f"{', '.join(truth.classes)}. If they do count from 0, add --labels-are ids."
        )


def _probabilities(source: str, lines: list[Line], columns: dict[int, int], labelling: Labelling) -> np.ndarray:
    def number(line: Line, place: int) -> float:
        try:
            return float(line.cells[place].replace(",", "."))
        except ValueError:
            raise RfibenchError(
                f"{source}, line {line.number}: {line.cells[place]!r} is not a probability; write a number from 0 to 1."
            ) from None

    given = np.empty((len(lines), len(columns)))
    for column, place in enumerate(columns.values()):
        try:
            given[:, column] = [float(cells[place]) for _, cells in lines]
        except ValueError:
            given[:, column] = [number(line, place) for line in lines]
    return checked_probabilities(given, list(columns), labelling, lambda row: f"{source}, line {lines[row].number}")


def _require_a_column_for_each_predicted_class(source: str, outputs: Outputs, labelling: Labelling) -> None:
    unknown = outputs.unknown_classes(labelling.classes)
    named = labelling.members(np.unique(np.hstack(list(outputs.labels.values())))).sum(axis=0)
    if lacking := [name for name in unknown if named[labelling.classes.index(name)]]:
        raise RfibenchError(
            f"{source} predicts {lacking[0]}, and has no column {PROBABILITY}{lacking[0]}; "
            "give a probability for each class that the model knows, or for none."
        )
