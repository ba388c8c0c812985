"""The instants at which a signal is rendered before the receiver's filter."""

from typing import NamedTuple

from rfibench.dsp.filters import HALF_SPAN
from rfibench.dsp.jit import inline

# Samples rendered on each side of a record. The passband's filter uses up one span, and real sampling two more.
MARGIN = 3 * HALF_SPAN
MOST_OVERSAMPLING = 16


class Clock(NamedTuple):
    sample_rate_hz: float
    record_length: int
    oversampling: int = 1

    @property
    def record_s(self) -> float:
        return self.record_length / self.sample_rate_hz

    def at_least(self, rate_hz: float) -> "Clock":
        """Return the clock oversampled by the least power of two that reaches this rate, from 2 up to 16."""
        oversampling = 2
        while oversampling * self.sample_rate_hz < rate_hz and oversampling < MOST_OVERSAMPLING:
            oversampling *= 2
        return self._replace(oversampling=oversampling)


@inline
def samples(clock: Clock) -> int:
    return (clock.record_length + 2 * MARGIN) * clock.oversampling


@inline
def rate_hz(clock: Clock) -> float:
    return clock.sample_rate_hz * clock.oversampling


@inline
def time_s(clock: Clock, n: int) -> float:
    """Return the time of rendered sample n, counted from the record's first sample."""
    return (n - MARGIN * clock.oversampling) / rate_hz(clock)
