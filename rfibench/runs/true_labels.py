"""`labels.json`: all that a run was scored against, so that it can be scored again after its dataset is gone."""

import math
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from rfibench.errors import RfibenchError
from rfibench.files import Document, Frozen, read_json, write_json
from rfibench.scoring.labels import Labelling, LabelString, SingleLabels
from rfibench.scoring.truth import OPTIONAL_SPLITS, Labels, Truth
from rfibench.suites.plan import MOST_ROWS

LABELS = "labels.json"


class _Column(Frozen):
    """A column's distinct values, and for each row its value's place among them."""

    values: tuple[str, ...] | tuple[float | None, ...]
    rows: LabelString

    @classmethod
    def of(cls, column: np.ndarray) -> Self:
        distinct, places = np.unique(column, return_inverse=True)
        values = [None if isinstance(value, float) and math.isnan(value) else value for value in distinct.tolist()]
        return cls.model_validate({"values": values, "rows": SingleLabels(("",) * len(values)).to_string(places)})

    def array(self, rows: int) -> np.ndarray:
        places = SingleLabels(("",) * len(self.values)).from_string(self.rows)
        if len(places) != rows:
            raise RfibenchError("its columns differ in length.")
        return np.array([np.nan if value is None else value for value in self.values])[places]


class TrueLabels(Document):
    """The schema of `labels.json`. A file of the first release has only `splits`."""

    splits: dict[str, LabelString]
    snr_db: dict[str, _Column] = Field(default_factory=dict)
    files: _Column | None = None
    columns: dict[str, dict[str, _Column]] = Field(default_factory=dict)


def write_truth(folder: Path, truth: Truth) -> None:
    stored = TrueLabels(
        splits={split: truth.labelling.to_string(part.label) for split, part in truth.splits.items()},
        snr_db={split: _Column.of(part.snr_db) for split, part in truth.splits.items() if split in OPTIONAL_SPLITS},
        files=None if truth.files is None else _Column.of(truth.files),
        columns={
            name: {split: _Column.of(values) for split, values in column.items()}
            for name, column in truth.columns.items()
        },
    )
    write_json(folder / LABELS, stored)


def read_truth(folder: Path, labelling: Labelling) -> Truth:
    """Read what `write_truth` wrote. Levels that were not kept are NaN."""
    stored = read_json(TrueLabels, folder / LABELS, MOST_ROWS)
    try:
        labels = {split: labelling.from_string(text) for split, text in stored.splits.items()}
        rows = {split: len(each) for split, each in labels.items()}
        levels = {split: column.array(rows[split]) for split, column in stored.snr_db.items()}
        splits = {split: Labels(labels[split], levels.get(split, np.full(rows[split], np.nan))) for split in labels}
        columns = {
            name: {split: part.array(rows[split]) for split, part in column.items()}
            for name, column in stored.columns.items()
        }
        test_rows = rows["test"]
        files = stored.files.array(test_rows) if stored.files else None
    except (RfibenchError, KeyError):
        raise RfibenchError(f"{folder / LABELS} is damaged; repeat the command that made {folder}.") from None
    return Truth(labelling.classes, splits, files, labelling.multi_label, columns)
