"""A clean recording of the same receiver, whose passband, spurs, level and satellites then count as normal."""

import copy
import math
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from rfibench.errors import RfibenchError
from rfibench.kernels.views import SHORTEST_RECORD
from rfibench.monitor.floor import LEARNING_SCENES, Floor
from rfibench.monitor.looks import look_at
from rfibench.monitor.network import RATE_TOLERANCE
from rfibench.monitor.scenes import Scene
from rfibench.monitor.series import POINTS
from rfibench.monitor.sky.lobe import GLANCE_PERIODS, Tuning
from rfibench.monitor.sky.receiver import READING_GLANCES, SkyReceiver, satellites_in
from rfibench.monitor.sky.searches import clock_range_ppm
from rfibench.monitor.survey import SAMPLED_WINDOWS, Survey
from rfibench.monitor.windows import Axes, cut
from rfibench.recordings.recording import Capture, Recording

MOST_CAPTURES = 1000  # of each stream, among which its tunings are sought


class _Tuned(NamedTuple):
    """One stream of the baseline at one tuning, with the first capture that has that tuning."""

    recording: Recording
    capture: Capture
    floor: Floor


class Baseline:
    """A floor and a sky for each stream and tuning of a recording, learnt from its first samples."""

    def __init__(self, recordings: Iterable[Recording], clock_ppm: float | None = None) -> None:
        self._clock_ppm, self._tuned = clock_ppm, list[_Tuned]()
        self._skies: dict[Floor, list[float]] = {}
        for recording in recordings:
            self.name, tunings = recording.name, dict[float | None, _Tuned]()
            for capture in islice(recording.captures(), MOST_CAPTURES):
                fresh = _Tuned(recording, capture, Floor(Axes.of(recording, POINTS).offset))
                floor = tunings.setdefault(capture.centre_frequency_hz, fresh).floor
                if floor.scenes < LEARNING_SCENES:
                    _learn(floor, recording, capture)
            self._tuned += [each for each in tunings.values() if each.floor.scenes]
        if not self._tuned:
            raise RfibenchError(
                f"The baseline {self.name} holds no noise to learn from; "
                f"give {SHORTEST_RECORD:,} samples or more of a clean sky from the same receiver."
            )

    def floor_for(self, recording: Recording, capture: Capture) -> Floor:
        """Return a copy of the floor that fits this capture."""
        return copy.deepcopy(self._fitting(recording, capture).floor)

    def sky_for(self, recording: Recording, capture: Capture) -> list[float]:
        """Return the C/N0, in dB-Hz, of each satellite in the part of the baseline that fits this capture."""
        own = self._fitting(recording, capture)
        if own.floor not in self._skies and (tuning := Tuning.of(recording, capture)):
            start, count = own.capture.start, READING_GLANCES * tuning.samples_in(GLANCE_PERIODS)
            blocks = own.recording.read(start, min(start + count, own.capture.stop or start + count), count)
            clock_ppm = clock_range_ppm(recording, self._clock_ppm)
            satellites = satellites_in(np.concatenate(list(blocks)), SkyReceiver(tuning), clock_ppm)
            self._skies[own.floor] = [satellite.cn0_dbhz for satellite in satellites]
        return self._skies.get(own.floor, [])

    def _fitting(self, recording: Recording, capture: Capture) -> _Tuned:
        """Find the part that has the same rate, IF and tuning, and if several have, the same stream."""
        fitting = [
            own
            for own in self._tuned
            if own.recording.is_real == recording.is_real
            and math.isclose(own.recording.sample_rate_hz, recording.sample_rate_hz, rel_tol=RATE_TOLERANCE)
            and (own.recording.if_frequency_hz or 0) == (recording.if_frequency_hz or 0)
            and len({own.capture.centre_frequency_hz, capture.centre_frequency_hz} - {None}) < 2
        ]
        if not fitting:
            raise RfibenchError(
                f"The baseline {self.name} differs from {recording.title} in its sample rate, IF or centre frequency; "
                "record a baseline with the same settings."
            )
        return min(fitting, key=lambda own: own.recording.stream != recording.stream)


def _learn(floor: Floor, recording: Recording, capture: Capture) -> None:
    for cuts in cut(recording, POINTS, capture.start, capture.stop, batch=SAMPLED_WINDOWS):
        look = look_at(cuts)
        windows = np.flatnonzero(look.valid)
        # A short rest would count for as much as a whole batch.
        if len(windows) and look.x.shape[1] >= SHORTEST_RECORD and (len(windows) > 2 or cuts.edges[0] == capture.start):
            scene = Scene(windows, windows, True, np.empty(0))
            floor.as_baseline(Survey(look, scene, complex(look.offset[windows].mean()), []))
        if floor.scenes >= LEARNING_SCENES:
            return
