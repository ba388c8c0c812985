"""Averaging what the sightings of one emitter measured. Frequencies are in cycles a sample, and times in samples."""

import bisect
import itertools
import math
from collections import defaultdict

from rfibench.monitor.emitters import Emitter

CLEAREST_LEVEL = 10.0  # A band is clearer the stronger its emitter, up to this, from which receivers distort it.
FADED = 0.1  # of the mean level. The band of a weaker sighting is too rough to widen the span.
MOST_VALUES = 64  # of a period or a width that are kept


class Mean:
    """A weighted mean of the values that are known."""

    def __init__(self) -> None:
        self.total = self.weight = 0.0

    def add(self, value: float | None, weight: float) -> None:
        if value is not None:
            self.total += value * weight
            self.weight += weight

    @property
    def value(self) -> float | None:
        return self.total / self.weight if self.weight else None


class Median:
    """A weighted median of the first values that are known. Of two in the middle, it takes the lower.

    A wrong period or width is often far off, and most often too long.
    """

    def __init__(self) -> None:
        self._weighted: list[tuple[float, float]] = []
        self.value: float | None = None

    def add(self, value: float | None, weight: float) -> None:
        if value and len(self._weighted) < MOST_VALUES:
            bisect.insort(self._weighted, (value, weight))
            sums = list(itertools.accumulate(weight for _, weight in self._weighted))
            self.value = self._weighted[bisect.bisect_left(sums, sums[-1] / 2)][0]


class Averages:
    """The measures of a track, in fixed memory. `span` holds every band in which its emitter was seen."""

    def __init__(self) -> None:
        self.level, self.received, self.floor = Mean(), Mean(), Mean()
        self.low, self.high, self.frequency = Mean(), Mean(), Mean()
        self.confidences: defaultdict[str, Mean] = defaultdict(Mean)
        self.span = math.inf, -math.inf
        self.period, self.width = Median(), Median()

    def add(self, emitter: Emitter, windows: int, received: float, floor: float | None) -> None:
        """Add the powers and the band of an emitter that was on for so many windows."""
        self.level.add(emitter.level, windows)
        self.received.add(received, windows)
        self.floor.add(floor, windows)
        self.confidences[emitter.label].add(emitter.confidence, windows)
        if emitter.band:
            low, high = emitter.band
            self.low.add(low, windows * _clarity(emitter))
            self.high.add(high, windows * _clarity(emitter))
            if (emitter.level or 1.0) > FADED * (self.level.value or 0):
                self.span = min(self.span[0], low), max(self.span[1], high)

    def add_frequency(self, emitter: Emitter, windows: int) -> None:
        """A frequency is measured in phase through all its windows, so their number counts twice."""
        self.frequency.add(emitter.frequency, windows**2 * _clarity(emitter))

    def add_timing(self, emitter: Emitter, windows: int) -> None:
        self.period.add(emitter.period, windows)
        self.width.add(emitter.width, windows)


def _clarity(emitter: Emitter) -> float:
    return min(emitter.level or 1.0, CLEAREST_LEVEL)
