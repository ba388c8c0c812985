"""Reading CSV as people save it, and writing cells so that they stay text."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rfibench.errors import RfibenchError
from rfibench.files import read_text

SEPARATORS = ",;\t| "
HEADER_WITHIN_LINES = 20


class Line(NamedTuple):
    number: int
    cells: list[str]


def read_lines(path: Path, limit_bytes: int, is_first: Callable[[list[str]], bool]) -> list[Line]:
    """Read a CSV file's lines that are not blank, starting at its header, and drop any titles above that.

    The header is the first line whose lower-case cells `is_first` accepts. Each separator is tried in turn until there
    is such a line, and the list is empty if there is none.
    """
    text = read_text(path, limit_bytes)

    def parse(separator: str) -> Iterable[Line]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        stripped = ([cell.strip() for cell in cells] for cells in reader)
        return (Line(reader.line_num, cells) for cells in stripped if any(cells))

    try:
        for separator in SEPARATORS:
            lines = iter(parse(separator))
            for _, line in zip(range(HEADER_WITHIN_LINES), lines, strict=False):
                if is_first([cell.casefold() for cell in line.cells]):
                    return [line, *lines]
    except csv.Error as error:
        raise RfibenchError(f"{path} is not a CSV file ({error}).") from None
    return []


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """Write rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def dicts_to_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """Write dictionaries as CSV, with their keys as the header."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return to_csv([keys, *([row.get(key) for key in keys] for row in rows)])
