"""When a glance is followed by a search for satellites that are not yet known."""

import math
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from rfibench.errors import RfibenchError
from rfibench.monitor.series import decibels
from rfibench.monitor.sky.budget import Budget
from rfibench.monitor.sky.lobe import Tuning
from rfibench.monitor.sky.receiver import CHANGED_NOISE_DB, Glance, SkyReceiver, find_clock
from rfibench.recordings.recording import Recording

STREAM_CLOCK_PPM, MOST_CLOCK_PPM = 100.0, 200.0
ROUTINE_S, ROUTINE_SAMPLES = 2.0, 50e6  # between two searches while nothing changes
CHANGE_SAMPLES, MOST_CHANGES = 40e6, 4  # the price of a search after a change, and how many are saved up
CLOCK_SAMPLES = 600e6  # between two searches for the clock, while no satellite has been seen
CHANGED_LEVELS_DB = 1.0


def check_clock(clock_ppm: float | None) -> None:
    if clock_ppm is not None and not 0 <= clock_ppm <= MOST_CLOCK_PPM:
        raise RfibenchError(
            f"--clock-ppm is how far off the clock may be either way: 0 to {MOST_CLOCK_PPM:g}, not {clock_ppm:g}."
        )


def clock_range_ppm(recording: Recording, clock_ppm: float | None) -> float:
    """Return how far to search for the clock: as far as was asked, or else widely, but only on a pipe."""
    return (STREAM_CLOCK_PPM if recording.length is None else 0.0) if clock_ppm is None else clock_ppm


class Searches:
    """Searches at the start, now and then, and when the sky looks unlike any that has been searched lately.

    If nothing is found, it searches as far as the clock may be off. On a pipe a thread of its own does that, so that
    no alert has to wait. `stop` ends that search early.
    """

    def __init__(self, recording: Recording, tuning: Tuning, clock_ppm: float | None, stop: threading.Event) -> None:
        self.receiver, self._is_live, self._stop = SkyReceiver(tuning), recording.length is None, stop
        self._clock_ppm = clock_range_ppm(recording, clock_ppm)
        self._routine, self._clock = Budget(recording, ROUTINE_SAMPLES, 1), Budget(recording, CLOCK_SAMPLES, 1)
        self._changes = Budget(recording, CHANGE_SAMPLES, MOST_CHANGES)
        self._searched: deque[Glance] = deque(maxlen=MOST_CHANGES)
        self._clock_search: Future[Tuning | None] | None = None
        self._wanted, self._routine_s, self.searched_s = False, -math.inf, -math.inf

    def is_due(self, time_s: float) -> bool:
        """Say whether the next glance will be searched, whatever it shows."""
        if time_s - self._routine_s >= ROUTINE_S and not self._wanted and self._routine.spend(time_s):
            self._wanted, self._routine_s = True, time_s
        if self._clock_search and self._clock_search.done():
            self.wait_for_clock()
        return self._wanted

    def want(self, time_s: float | None = None) -> None:
        """Ask for a search at the next glance. With a time, ask only if the budget allows one then."""
        self._wanted = self._wanted or time_s is None or self._changes.spend(time_s)

    def wait_for_clock(self) -> None:
        search, self._clock_search = self._clock_search, None
        if search and (tuning := search.result()) and not self.receiver.has_seen:
            self.receiver.tuning, self._wanted = tuning, True

    def glance(self, samples: np.ndarray, time_s: float) -> Glance:
        glance = self.receiver.glance(samples, time_s)
        if not any(_are_alike(glance, searched) for searched in self._searched) and not self.is_due(time_s):
            self.want(time_s)
        if not self.is_due(time_s):
            return glance
        glance, self._wanted, self.searched_s = self.receiver.search(), False, time_s
        if self._clock_ppm and not (self.receiver.has_seen or self._clock_search) and self._clock.spend(time_s):
            task = samples, self.receiver.tuning, self._clock_ppm, self._stop
            if self._is_live:
                pool = ThreadPoolExecutor(1)
                self._clock_search = pool.submit(find_clock, *task)
                pool.shutdown(wait=False)
            elif tuning := find_clock(*task):
                glance = self.receiver.retune(tuning)
        self._searched.append(glance)
        return glance


def _are_alike(one: Glance, other: Glance) -> bool:
    return abs(decibels(one.noise / other.noise)) < CHANGED_NOISE_DB and one.distance_db(other) < CHANGED_LEVELS_DB
