"""The true labels that predictions are scored against."""

import string
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from rfibench.suites.plan import Plan

UNSCORED_SPLITS = ("train", "validation")
DIGITS = np.frombuffer((string.digits + string.ascii_lowercase).encode(), np.uint8)

# For each split, class ids of shape (seeds, rows).
Predictions = dict[str, np.ndarray]
LabelString = Annotated[str, Field(pattern=r"^[0-9a-z]+$")]


class Labels(NamedTuple):
    label: np.ndarray
    snr_db: np.ndarray


@dataclass(frozen=True)
class Truth:
    classes: tuple[str, ...]
    splits: dict[str, Labels]
    files: np.ndarray | None = None  # the recording of each row of `test`, if the rows were imported

    @classmethod
    def of_plan(cls, plan: Plan) -> Self:
        """Regenerated, so no dataset need be on disk."""
        scored = {split: rows for split, rows in plan.rows.items() if split not in UNSCORED_SPLITS}
        splits = {split: Labels(*plan.assign(split, np.arange(rows))) for split, rows in scored.items()}
        return cls(plan.suite.task.classes, splits)


def to_string(labels: np.ndarray) -> str:
    """One character a row: 0 to 9, then a to z."""
    return DIGITS[labels].tobytes().decode()


def from_string(text: str) -> np.ndarray:
    return np.searchsorted(DIGITS, np.frombuffer(text.encode(), np.uint8))


def encode(predictions: Predictions) -> dict[str, tuple[str, ...]]:
    """For each split, one string a seed."""
    return {split: tuple(map(to_string, seeds)) for split, seeds in predictions.items()}
