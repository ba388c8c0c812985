"""Rows in memory: the form that generators make and the data layer stores."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from rfibench.suites.shifts import Shift


class Batch(NamedTuple):
    """The rows that a family is asked to render: the key of their split, and each one's index, label and level."""

    key: np.ndarray
    indices: np.ndarray
    labels: np.ndarray
    snr_db: np.ndarray
    split: str = "train"
    shift: Shift | None = None


@dataclass(frozen=True)
class Ragged:
    """A column of float64 lists: row r is values[offsets[r]:offsets[r + 1]]."""

    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, lists: list[list[float]]) -> Self:
        offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
        return cls(offsets, np.fromiter(chain.from_iterable(lists), np.float64))

    def __len__(self) -> int:
        return len(self.offsets) - 1


# Columns by name, in stored order. A 2-D array is a column of fixed-size lists; NaN in a 1-D array is a null.
Rows = dict[str, np.ndarray | Ragged]


def waveforms(rows: Rows) -> np.ndarray:
    """Stack the rows' samples into the shape (rows, 2, samples), as models read them."""
    return np.stack([np.asarray(rows["i"]), np.asarray(rows["q"])], axis=1)
