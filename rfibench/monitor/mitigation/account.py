"""All that has been done to one recording so far, in fixed memory."""

import functools
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

import numpy as np

from rfibench.monitor.classification import MOST_EVENTS
from rfibench.monitor.mitigation.cleaning import Cleaned
from rfibench.monitor.mitigation.result import Mitigation, SkyChange, Treatment
from rfibench.monitor.mitigation.satellites import changes
from rfibench.monitor.sky.lobe import FEWEST_PERIODS, GLANCE_PERIODS, Tuning
from rfibench.monitor.sky.readings import SkyStatus
from rfibench.monitor.sky.receiver import READING_GLANCES
from rfibench.recordings.recording import Recording

MOST_READINGS = 8


@dataclass
class _Sample:
    """Stretches in a row of one capture, in which the satellites will be measured."""

    tuning: Tuning
    parts: list[Cleaned] = field(default_factory=list)

    def lasts(self, periods: int) -> bool:
        return sum(len(each.after) for each in self.parts) >= self.tuning.samples_in(periods)

    def takes(self, cleaned: Cleaned) -> bool:
        """A brief emitter is measured with what follows it."""
        first = self.parts[0].stretch
        periods = GLANCE_PERIODS * (READING_GLANCES if cleaned.stretch.labels == first.labels else 1)
        return cleaned.stretch.capture == first.capture and not self.lasts(periods)

    def measured(self, clock_ppm: float) -> SkyChange:
        before, after = (
            np.concatenate(each) for each in zip(*((part.before, part.after) for part in self.parts), strict=True)
        )
        first, found = self.parts[0].stretch, changes(before, after, self.tuning, clock_ppm)
        return SkyChange(
            time_s=round(first.start / self.tuning.rate_hz, 9), labels=tuple(sorted(first.labels)), satellites=found
        )


class Account:
    """The satellites are measured in the `background`, where each set of emitters first shows, or else at the start.

    They are left out if `clock_ppm` is None.
    """

    def __init__(self, recording: Recording, out: str, clock_ppm: float | None, background: Executor) -> None:
        self.recording, self.out, self.clock_ppm, self.background = recording, out, clock_ppm, background
        self.samples = self.changed = self.left_out = 0
        self.treatments: list[Treatment] = []
        self.readings: dict[frozenset[str], Future[SkyChange]] = {}
        self.sample: _Sample | None = None
        self.clean_sample: _Sample | None = None
        self.in_band = False

    def add(self, cleaned: Cleaned) -> None:
        self.samples += len(cleaned.after)
        self.changed += cleaned.changed.stop - cleaned.changed.start
        if cleaned.stretch.labels:
            self._list(cleaned)
        if self.clock_ppm is not None:
            self._sample(cleaned)

    @functools.cached_property
    def result(self) -> Mitigation:
        """Read this once all stretches are in."""
        self._close_sample()
        sky = [each.result() for each in self.readings.values()]
        if self.clean_sample and not sky:
            sky = [self.clean_sample.measured(self.clock_ppm or 0.0)]
        return Mitigation(
            recording=self.recording.title,
            out=self.out,
            sample_rate_hz=self.recording.sample_rate_hz,
            samples=self.samples,
            duration_s=self.samples / self.recording.sample_rate_hz,
            cleaned_share=self.changed / max(self.samples, 1),
            treatments=tuple(self.treatments),
            treatments_left_out=self.left_out,
            sky=tuple(sky),
            sky_status=self._status(sky),
        )

    def _list(self, cleaned: Cleaned) -> None:
        """A stretch that goes on with the same methods makes the last treatment longer."""
        span = (cleaned.changed.start, cleaned.changed.stop) if cleaned.methods else (0, len(cleaned.after))
        start_s, end_s = (round((cleaned.stretch.start + each) / self.recording.sample_rate_hz, 9) for each in span)
        labels, gain_db = tuple(sorted(cleaned.stretch.labels)), cleaned.gain_db
        last = self.treatments[-1] if self.treatments else None
        if last and (last.end_s, last.labels, last.methods) == (start_s, labels, cleaned.methods):
            gain_db += (last.predicted_gain_db - gain_db) * (start_s - last.start_s) / (end_s - last.start_s)
            start_s = self.treatments.pop().start_s
        if len(self.treatments) == MOST_EVENTS:
            self.left_out += 1
        elif end_s > start_s:
            self.treatments.append(
                Treatment(
                    start_s=start_s,
                    end_s=end_s,
                    labels=labels,
                    methods=cleaned.methods,
                    predicted_gain_db=round(gain_db, 3),
                )
            )

    def _sample(self, cleaned: Cleaned) -> None:
        stretch = cleaned.stretch
        if self.sample and not (
            self.sample.takes(cleaned) and (self.sample.parts[0].stretch.labels or not stretch.labels)
        ):
            self._close_sample()
        wanted = stretch.labels not in self.readings if stretch.labels else not (self.clean_sample or self.readings)
        if not self.sample and wanted and len(self.readings) < MOST_READINGS and stretch.capture:
            tuning = Tuning.of(self.recording, stretch.capture)
            self.sample, self.in_band = tuning and _Sample(tuning), self.in_band or tuning is not None
        if self.sample:
            self.sample.parts.append(cleaned)

    def _close_sample(self) -> None:
        sample, self.sample = self.sample, None
        if not (sample and sample.lasts(FEWEST_PERIODS)):
            return
        if labels := sample.parts[0].stretch.labels:
            self.readings[labels] = self.background.submit(sample.measured, self.clock_ppm or 0.0)
        else:
            self.clean_sample = sample

    def _status(self, sky: list[SkyChange]) -> SkyStatus:
        if self.clock_ppm is None:
            return "off"
        if not sky:
            return "too-short" if self.in_band else "out-of-band"
        return "seen" if any(each.satellites for each in sky) else "none"
