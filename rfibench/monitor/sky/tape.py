"""The latest raw samples of a capture, so that a glance can reach back to before an event."""

from collections import deque

import numpy as np

from rfibench.monitor.windows import Cuts


class Tape:
    """Holds the samples that were added last, and at least `kept_s` seconds of those before them."""

    def __init__(self, rate_hz: float, kept_s: float) -> None:
        self.rate_hz, self.kept_s = rate_hz, kept_s
        self._parts: deque[tuple[int, np.ndarray]] = deque()

    @property
    def start_s(self) -> float:
        return self._parts[0][0] / self.rate_hz

    @property
    def end_s(self) -> float:
        first, samples = self._parts[-1]
        return (first + len(samples)) / self.rate_hz

    def add(self, cuts: Cuts) -> None:
        first, count = int(cuts.edges[0]), int(cuts.edges[-1] - cuts.edges[0])
        # Real windows reach a little past their edges, and a capture's last window reaches back.
        self._parts.append((first, cuts.samples[:count] if count == cuts.windows * cuts.hop else cuts.samples[-count:]))
        while len(self._parts) > 1 and self._parts[1][0] < first - self.kept_s * self.rate_hz:
            self._parts.popleft()

    def between(self, start_s: float, end_s: float) -> np.ndarray:
        start, stop = round(start_s * self.rate_hz), round(end_s * self.rate_hz)
        return np.concatenate([part[max(start - first, 0) : max(stop - first, 0)] for first, part in self._parts])
