"""What a model may know about the data that it will see."""

import operator
from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from rfibench.files import Frozen

CLEAN = "clean"  # the name of the class without interference, in a suite that has one
MOST_KINDS = 63  # in a set, since its mask is an int64


class Chirp(Frozen):
    """A linear chirp: s(u) = exp(j 2π (-B/2 u + B/(2T) u²)) for 0 <= u < T, its duration, with B its bandwidth."""

    duration_s: PositiveFloat
    bandwidth_hz: PositiveFloat


class Task(Frozen):
    """The class names in label order, the samples in a record, the range of sample rates, and any known waveform.

    With `multi_label`, a record holds a set of kinds. Class 0 is then `clean`, and a label is a mask in which bit
    k - 1 stands for class k, so that a clean record has the label 0.
    """

    suite: str
    classes: tuple[str, ...] = Field(min_length=1)
    record_length: int = Field(gt=0, le=65536)
    sample_rates_hz: tuple[PositiveFloat, PositiveFloat]
    waveform: Chirp | None = None
    # Left out of files while false, so that the fingerprints of single-label tasks stay what they were.
    multi_label: bool = Field(False, exclude_if=operator.not_)

    @property
    def label_count(self) -> int:
        """The number of possible labels, which run from 0."""
        return 1 << (len(self.classes) - 1) if self.multi_label else len(self.classes)

    @model_validator(mode="after")
    def _sets_fit_a_mask(self) -> Self:
        if self.multi_label and (self.classes[0] != CLEAN or not 1 <= len(self.classes) - 1 <= MOST_KINDS):
            raise ValueError(
                f"a task with sets of kinds has {CLEAN} as its first class, and then 1 to {MOST_KINDS} kinds"
            )
        return self
