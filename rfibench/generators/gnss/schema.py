"""The `gnss` family: jammers over GPS signals and noise, through a receiver drawn anew for each record."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat

from rfibench.files import Frozen
from rfibench.suites.base import BaseSuite, ClassName, Decibels, Part, Range, Ranges, Share
from rfibench.suites.task import Task

if TYPE_CHECKING:
    from rfibench.generators.rows import Batch, Rows

Count = Annotated[int, Field(ge=0, le=32)]


class ReceiverRanges(Frozen):
    """Widths and offsets are shares of the sample rate, and levels are against the noise power."""

    sample_rate_hz: Range[Annotated[float, Field(ge=1e6, le=1e9)]]
    real_if_share: Share
    passband: Range[Annotated[float, Field(ge=0.1, le=1)]]
    offset: Share
    order: Range[Annotated[int, Field(ge=1, le=32)]]
    tilt_db: Range[Decibels]
    ripple_db: Range[Decibels]
    ripple_cycles: Range[NonNegativeFloat]
    edge_delay_samples: Range[Annotated[float, Field(ge=0, le=8)]]
    hump_share: Share
    hump_db: Range[Decibels]
    hump_width: Range[Part]
    floor_db: Range[Decibels]
    open_share: Share
    spurs: Range[Count]
    spur_db: Range[Decibels]
    spurs_total_db: Decibels
    dc_db: Range[Decibels]
    imbalance_db: Range[Decibels]
    skew_deg: Range[float]
    bits: tuple[Annotated[int, Field(ge=1, le=24)], ...] = Field(min_length=1)
    automatic_gain_share: Share
    least_clip_deviations: PositiveFloat


class SkyRanges(Frozen):
    satellites: Range[Count]
    cn0_dbhz: Range[Decibels]
    doppler_hz: Range[float]


class GnssSuite(BaseSuite):
    typical_rows_per_core_s = 900

    family: Literal["gnss"]
    receiver: ReceiverRanges
    sky: SkyRanges
    classes: dict[ClassName, Ranges] = Field(min_length=2, max_length=36)
    shifts: None = Field(None, exclude=True)

    @property
    def task(self) -> Task:
        return self._task(self.classes, sample_rates_hz=self.receiver.sample_rate_hz)

    def render(self, batch: "Batch") -> "Rows":
        from rfibench.generators.gnss.records import render

        return render(self, batch)

    def checked(self) -> Self:
        from rfibench.generators.gnss.records import typed_classes

        return self.model_copy(update={"classes": {name: dict(ranges) for name, ranges in typed_classes(self).items()}})
