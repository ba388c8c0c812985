"""Periods that are longer than a few windows, from the power and the frequency of every frame of a track."""

from typing import NamedTuple

import numpy as np

from rfibench.monitor.looks import Look
from rfibench.monitor.periods import CLEAR, period_of
from rfibench.monitor.pulses import folded_width
from rfibench.monitor.series import FRAME, frames_of

MOST_WINDOWS = 1024  # at a track's start, in which a slow period is sought
WIDTH_CELLS = 1024


class SlowPeriod(NamedTuple):
    """A period, and the time for which the power is high within it, both in samples."""

    period: float
    width: float


class FrameSeries:
    """Each frame's power, and its sum of x[n + 1] conj(x[n]), whose angle is its frequency."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._windows = 0

    @property
    def is_full(self) -> bool:
        return self._windows >= MOST_WINDOWS

    def add(self, look: Look, first: int) -> None:
        """Add a look's windows from this one on."""
        frames = frames_of(look.x[first:]).reshape(-1, FRAME)
        self._parts.append(np.stack([np.vecdot(frames, frames), np.vecdot(frames[:, :-1], frames[:, 1:])]))
        self._windows += len(look.x) - first

    def period(self, windows_after: int, length: int) -> SlowPeriod | None:
        """Find a clear period in the series, without its last `windows_after` windows of `length` samples."""
        if not self._parts:
            return None
        series, frames = np.concatenate(self._parts, axis=1), length // FRAME
        powers, turns = series[:, : series.shape[1] - windows_after * frames]
        if not (found := period_of(powers.real, turns)) or found.share <= CLEAR:
            return None
        step = length / frames
        return SlowPeriod(found.steps * step, folded_width(powers.real, found.steps, WIDTH_CELLS) * step)
