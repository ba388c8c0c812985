"""What a model may know about the data that it will see."""

from pydantic import Field, PositiveFloat

from rfibench.files import Frozen

CLEAN = "clean"  # the name of the class without interference, in a suite that has one


class Chirp(Frozen):
    """s(u) = exp(j 2π (-B/2 u + B/(2T) u²)) for 0 <= u < T."""

    duration_s: PositiveFloat
    bandwidth_hz: PositiveFloat


class Task(Frozen):
    """The class names in label order, the samples in a record, the range of sample rates, and any known waveform."""

    suite: str
    classes: tuple[str, ...] = Field(min_length=1)
    record_length: int = Field(gt=0, le=65536)
    sample_rates_hz: tuple[PositiveFloat, PositiveFloat]
    waveform: Chirp | None = None
