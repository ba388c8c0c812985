"""Shifts: conditions that the training data never shows, each applied to the rows of `test`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from rfibench.files import Frozen
from rfibench.suites.base import Decibels, Digest, Range
from rfibench.suites.task import Chirp

MOST_PATHS = 8


class MultipathShift(Frozen):
    kind: Literal["multipath"]
    paths: Range[Annotated[int, Field(ge=1, le=MOST_PATHS)]]
    delay_s: Range[NonNegativeFloat]
    gain_db: Range[Decibels]


class OscillatorShift(Frozen):
    kind: Literal["oscillator"]
    carrier_offset_hz: Range[float]
    linewidth_hz: NonNegativeFloat
    clock_error_ppm: Range[Annotated[float, Field(ge=-1e4, le=1e4)]]


class FrontEndShift(Frozen):
    kind: Literal["front_end"]
    passband_hz: PositiveFloat
    order: PositiveInt
    ripple_db: Decibels
    imbalance_db: Range[Decibels]
    skew_deg: Range[float]
    dc_db: Decibels
    clip_deviations: PositiveFloat
    bits: int = Field(ge=1, le=24)


class ImpulsiveShift(Frozen):
    kind: Literal["impulsive"]
    share: float = Field(gt=0, lt=1)
    excess_db: Decibels


class WaveformShift(Chirp):
    kind: Literal["waveform"]


Shift = Annotated[
    MultipathShift | OscillatorShift | FrontEndShift | ImpulsiveShift | WaveformShift, Field(discriminator="kind")
]
ShiftName = Annotated[str, Field(pattern=r"^[a-z0-9_]+_(mild|severe)$")]


class Shifts(Frozen):
    """A suite's shifts. They have a version of their own, so that they can change while the suite's digest stays."""

    version: PositiveInt
    digest: Digest | None = Field(None, exclude=True)
    splits: dict[ShiftName, Shift] = Field(min_length=1)
