"""What a row's label means: one class, or a set of kinds.

In memory a label is always one integer, so `predicted == labels` is an exact match for both. A model always gives one
logit for each class. The task chooses one of the two classes here, and no other code needs to ask which.
"""

import math
import string
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from rfibench.errors import RfibenchError
from rfibench.suites.task import CLEAN, Task

DIGITS = np.frombuffer((string.digits + string.ascii_lowercase).encode(), np.uint8)
FALSE_ALARM_RATE = 0.01  # the operating point at which models of sets are compared
NO_LABEL = -1

LabelString = Annotated[str, Field(pattern=r"^[0-9a-z]+$")]


@dataclass(frozen=True)
class Labelling(ABC):
    """The classes of a task, and the rules that turn logits, names and strings into its labels."""

    classes: tuple[str, ...]
    multi_label: ClassVar[bool]
    most_false_alarms: ClassVar[float | None]  # on `test`, for an entry to get a rank

    @property
    def clean(self) -> int | None:
        """The label, and the class id, of a row without interference, if the task has such a class."""
        return self.classes.index(CLEAN) if CLEAN in self.classes else None

    @property
    @abstractmethod
    def count(self) -> int:
        """How many different labels there are. They run from 0."""

    @property
    @abstractmethod
    def kinds(self) -> slice:
        """The classes over which macro-F1 is taken."""

    @abstractmethod
    def parts(self, text: str) -> list[str]:
        """Split a label, as a person writes it, into its classes."""

    @abstractmethod
    def label_of(self, class_ids: Iterable[int]) -> int:
        """Return the label of a row that holds these classes, or `NO_LABEL` if no row can hold them together."""

    @abstractmethod
    def members(self, labels: np.ndarray) -> np.ndarray:
        """Say which classes each label holds, as booleans along a new last axis."""

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Turn logits of shape (rows, classes) into each class's probability, in float64."""

    @abstractmethod
    def threshold(self, logits: np.ndarray, labels: np.ndarray) -> float:
        """Choose the threshold for `decide` from a model's logits on `validation` and the true labels there."""

    @abstractmethod
    def decide(self, logits: np.ndarray, threshold: float = 0.0) -> np.ndarray:
        """Name each row. It is clean unless a kind's logit exceeds the clean logit by more than the threshold."""

    @abstractmethod
    def most_probable(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each row's most probable label."""

    @abstractmethod
    def confidence(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the probability that each row has exactly the given label."""

    def name(self, label: int) -> str:
        """Write a label as a person would: `chirp`, `cw+chirp` or `clean`."""
        return "+".join(self.classes[class_id] for class_id in np.flatnonzero(self.members(np.asarray(label))))

    def translate(self, labels: np.ndarray, other: "Labelling") -> np.ndarray:
        """Return the other task's labels for the same class names, with `NO_LABEL` where it has none."""

        def translated(members: np.ndarray) -> int:
            names = [self.classes[class_id] for class_id in np.flatnonzero(members)]
            return other.label_of(map(other.classes.index, names)) if set(names) <= set(other.classes) else NO_LABEL

        distinct, places = np.unique(labels, return_inverse=True)
        return np.array([translated(row) for row in self.members(distinct)], np.int64)[places]

    @property
    def width(self) -> int:
        """The number of characters that a row takes in `to_string`."""
        return len(np.base_repr(self.count - 1, len(DIGITS)))

    def to_string(self, labels: np.ndarray) -> str:
        """Write each label in base 36, with the digits 0 to 9 and then a to z, as entries store them."""
        return DIGITS[labels[:, None] // self._place_values % len(DIGITS)].tobytes().decode()

    def from_string(self, text: str) -> np.ndarray:
        """Read the labels that `to_string` wrote."""
        if len(text) % self.width:
            raise RfibenchError(f"its labels are cut short: each row takes {self.width} characters.")
        digits = np.searchsorted(DIGITS, np.frombuffer(text.encode(), np.uint8))
        labels = digits.reshape(-1, self.width) @ self._place_values
        if (labels >= self.count).any():
            raise RfibenchError("its labels hold a class that the suite does not have.")
        return labels

    def encode(self, predictions: Mapping[str, np.ndarray]) -> dict[str, tuple[str, ...]]:
        """Write each split's labels, of shape (seeds, rows), as one string for each seed."""
        return {split: tuple(map(self.to_string, seeds)) for split, seeds in predictions.items()}

    @property
    def _place_values(self) -> np.ndarray:
        return len(DIGITS) ** np.arange(self.width)[::-1]


class SingleLabels(Labelling):
    """Each row has one class, and its label is that class's id."""

    multi_label = False
    most_false_alarms = None

    @property
    def count(self) -> int:
        return len(self.classes)

    @property
    def kinds(self) -> slice:
        return slice(None)

    def parts(self, text: str) -> list[str]:
        return [text]

    def label_of(self, class_ids: Iterable[int]) -> int:
        distinct = set(class_ids)
        return int(distinct.pop()) if len(distinct) == 1 else NO_LABEL

    def members(self, labels: np.ndarray) -> np.ndarray:
        return labels[..., None] == np.arange(len(self.classes))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def threshold(self, logits: np.ndarray, labels: np.ndarray) -> float:
        return 0.0

    def decide(self, logits: np.ndarray, threshold: float = 0.0) -> np.ndarray:
        return (logits + threshold * (np.array(self.classes) == CLEAN)).argmax(axis=-1)

    def most_probable(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=-1)

    def confidence(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.take_along_axis(probabilities, labels[..., None], axis=-1)[..., 0]


class LabelSets(Labelling):
    """Each row has a set of kinds. Class 0 is `clean`, and bit k - 1 of a label stands for class k, so clean is 0.

    A kind's log-odds is its logit less the clean logit.
    """

    multi_label = True
    most_false_alarms = 2 * FALSE_ALARM_RATE

    @property
    def count(self) -> int:
        return 2 ** (len(self.classes) - 1)

    @property
    def kinds(self) -> slice:
        return slice(1, None)

    def parts(self, text: str) -> list[str]:
        return [part.strip() for part in text.split("+")]

    def label_of(self, class_ids: Iterable[int]) -> int:
        distinct = set(map(int, class_ids))
        if 0 in distinct:
            return 0 if len(distinct) == 1 else NO_LABEL
        return sum(1 << (class_id - 1) for class_id in distinct)

    def members(self, labels: np.ndarray) -> np.ndarray:
        labels = labels[..., None]
        return np.concatenate([labels == 0, labels & self._bits != 0], axis=-1)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Give each kind its own probability.

        `clean` gets 1 minus the largest, so that it orders rows as the alarm does.
        """
        log_odds = self._log_odds(logits)
        log_odds = np.concatenate([-log_odds.max(axis=-1, keepdims=True), log_odds], axis=-1)
        return np.exp(-np.logaddexp(0, -log_odds))

    def threshold(self, logits: np.ndarray, labels: np.ndarray) -> float:
        """Return the lowest threshold at which no more than 1% of the clean rows raise an alarm."""
        strongest = np.sort(self._log_odds(logits[labels == 0]).max(axis=-1))[::-1]
        return float(strongest[math.floor(FALSE_ALARM_RATE * len(strongest))]) if len(strongest) else 0.0

    def decide(self, logits: np.ndarray, threshold: float = 0.0) -> np.ndarray:
        """Name each row. An alarm names the strongest kind, and any other with log-odds above 0 and the threshold."""
        log_odds = self._log_odds(logits)
        named = (log_odds > max(threshold, 0.0)) @ self._bits | self._bits[log_odds.argmax(axis=-1)]
        return np.where(log_odds.max(axis=-1) > threshold, named, 0)

    def most_probable(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities[..., 1:] > 0.5) @ self._bits

    def confidence(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Multiply the kinds' probabilities, which treats the kinds as independent, as the loss does."""
        return np.where(self.members(labels), probabilities, 1 - probabilities)[..., 1:].prod(axis=-1)

    @property
    def _bits(self) -> np.ndarray:
        return 1 << np.arange(len(self.classes) - 1)

    @staticmethod
    def _log_odds(logits: np.ndarray) -> np.ndarray:
        return logits[..., 1:].astype(np.float64) - logits[..., :1]


def labelling(classes: tuple[str, ...], multi_label: bool) -> Labelling:
    return LabelSets(classes) if multi_label else SingleLabels(classes)


def labelling_of(task: Task) -> Labelling:
    return labelling(task.classes, task.multi_label)
