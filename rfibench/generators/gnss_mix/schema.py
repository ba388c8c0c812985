"""The keys of a `gnss-mix` suite file, and which sets of kinds its rows hold."""

import math
from itertools import chain, combinations, cycle, islice
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from rfibench.suites.base import BaseSuite, ClassName, Ranges
from rfibench.suites.task import CLEAN, Task

if TYPE_CHECKING:
    from rfibench.generators.rows import Batch, Rows

RECORD = 4096
UNSEEN = "unseen"
CLEAN_SWEEP_CELLS, UNSEEN_CELLS_A_KIND = 3, 4


class MixSuite(BaseSuite):
    """A `gnss-mix` suite. `kinds` and `unseen` list each kind's waveforms, and `checked` checks the ranges."""

    typical_rows_per_core_s = 6000

    family: Literal["gnss-mix"]
    record_length: Literal[4096] = 4096
    weaker_by_db: float = Field(ge=0, le=40)
    kinds: dict[ClassName, tuple[str, ...]] = Field(min_length=2, max_length=12)
    unseen: dict[ClassName, tuple[str, ...]]
    receiver: Ranges
    ranges: dict[str, Ranges]
    shifts: None = Field(None, exclude=True)

    @property
    def classes(self) -> tuple[str, ...]:
        return (CLEAN, *self.kinds)

    @property
    def task(self) -> Task:
        return self._task(self.classes, sample_rates_hz=self.receiver.get("sample_rate_hz"), multi_label=True)

    @property
    def curve_splits(self) -> tuple[str, ...]:
        return ("sweep", UNSEEN) if self.unseen else ("sweep",)

    def cells(self, split: str) -> tuple[int, ...]:
        """List a split's cells: a third are clean, a third have one kind and a third two.

        `sweep` has few clean ones.
        """
        singles = [1 << bit for bit in range(len(self.kinds))]
        if split == UNSEEN:
            return (
                tuple(mask for mask, kind in zip(singles, self.kinds, strict=True) if kind in self.unseen)
                * UNSEEN_CELLS_A_KIND
            )
        pairs = [first | second for first, second in combinations(singles, 2)]
        third = math.lcm(len(singles), len(pairs))
        jammed = list(islice(zip(cycle(singles), cycle(pairs)), third))
        if split == "sweep":
            return (0,) * CLEAN_SWEEP_CELLS + tuple(chain.from_iterable(jammed))
        return tuple(chain.from_iterable((0, *masks) for masks in jammed))

    def checked(self) -> Self:
        from rfibench.generators.gnss_mix.records import typed_ranges

        typed_ranges(self)
        return self

    def render(self, batch: "Batch") -> "Rows":
        from rfibench.generators.gnss_mix.records import render

        return render(self, batch)

    @model_validator(mode="after")
    def _kinds_have_waveforms(self) -> Self:
        if CLEAN in self.kinds:
            raise ValueError(f"{CLEAN} means that there is no emitter; take it out of kinds")
        if stray := self.unseen.keys() - self.kinds.keys():
            raise ValueError(f"unseen names {min(stray)}, which is not among the kinds")
        if not all(chain(self.kinds.values(), self.unseen.values())):
            raise ValueError("each kind needs at least one waveform")
        return self
