"""Measuring the satellites before and after: where each set of emitters first shows, or else at the start."""

from concurrent.futures import Executor, Future

import numpy as np

from rfibench.monitor.mitigation.cleaning import Cleaned
from rfibench.monitor.mitigation.result import SkyChange
from rfibench.monitor.mitigation.satellites import changes
from rfibench.monitor.sky.lobe import FEWEST_PERIODS, GLANCE_PERIODS, Tuning
from rfibench.monitor.sky.readings import SkyStatus
from rfibench.monitor.sky.receiver import READING_GLANCES
from rfibench.recordings.recording import Recording

MOST_READINGS = 8  # each of another set of labels


class _Reading:
    """Stretches in a row of one capture, in which the satellites will be measured."""

    def __init__(self, first: Cleaned, tuning: Tuning) -> None:
        self.first, self.tuning, self.parts = first.stretch, tuning, [first]

    def lasts(self, periods: int) -> bool:
        return sum(len(each.after) for each in self.parts) >= self.tuning.samples_in(periods)

    def takes(self, cleaned: Cleaned) -> bool:
        """Say whether a stretch belongs here too. An emitter that is too brief is measured with what follows it."""
        if cleaned.stretch.capture != self.first.capture:
            return False
        if cleaned.stretch.labels == self.first.labels:
            return not self.lasts(READING_GLANCES * GLANCE_PERIODS)
        return bool(self.first.labels) and not self.lasts(GLANCE_PERIODS)

    def measured(self, clock_ppm: float) -> SkyChange:
        before = np.concatenate([each.before for each in self.parts])
        after = np.concatenate([each.after for each in self.parts])
        return SkyChange(
            time_s=round(self.first.start / self.tuning.rate_hz, 9),
            labels=tuple(sorted(self.first.labels)),
            satellites=changes(before, after, self.tuning, clock_ppm),
        )


class Comparison:
    """Takes a recording's stretches in order. It measures in the `background`, so that no stream waits for it."""

    def __init__(self, recording: Recording, clock_ppm: float, background: Executor) -> None:
        self.recording, self.clock_ppm, self.background = recording, clock_ppm, background
        self.jammed: dict[frozenset[str], Future[SkyChange]] = {}
        self.clean: _Reading | None = None
        self.open: _Reading | None = None
        self.in_band = False

    def add(self, cleaned: Cleaned) -> None:
        if self.open and self.open.takes(cleaned):
            self.open.parts.append(cleaned)
            return
        self._close()
        labels, capture = cleaned.stretch.labels, cleaned.stretch.capture
        is_new = labels not in self.jammed if labels else not (self.clean or self.jammed)
        if is_new and len(self.jammed) < MOST_READINGS and capture and (tuning := Tuning.of(self.recording, capture)):
            self.open, self.in_band = _Reading(cleaned, tuning), True

    def finish(self) -> tuple[tuple[SkyChange, ...], SkyStatus]:
        """Wait for the readings. A clean stretch is measured only if no emitter has been."""
        self._close()
        sky = tuple(each.result() for each in self.jammed.values())
        if self.clean and not sky:
            sky = (self.clean.measured(self.clock_ppm),)
        if not sky:
            return sky, "too-short" if self.in_band else "out-of-band"
        return sky, "seen" if any(each.satellites for each in sky) else "none"

    def _close(self) -> None:
        reading, self.open = self.open, None
        if reading and reading.lasts(FEWEST_PERIODS):
            if reading.first.labels:
                self.jammed[reading.first.labels] = self.background.submit(reading.measured, self.clock_ppm)
            else:
                self.clean = reading
