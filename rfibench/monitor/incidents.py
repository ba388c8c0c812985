"""Gathering a recording's events into incidents, in fixed memory."""

from collections.abc import Callable
from datetime import datetime

import numpy as np

from rfibench.monitor.events import Event, Incident
from rfibench.monitor.sky.alarms import Alarm
from rfibench.monitor.tracks import Piece, Track

MOST_POINTS = 100  # of one label's level against time


class Levels:
    """The highest level in each of at most `MOST_POINTS` equal stretches. When they run out, each pair becomes one."""

    def __init__(self, start_s: float, step_s: float) -> None:
        self.start_s, self.step_s, self.highest = start_s, step_s, dict[int, float]()

    def add(self, start_s: float, end_s: float, level_db: float) -> None:
        while max(end_s - self.start_s, self.start_s - start_s) > MOST_POINTS * self.step_s:
            ordered = sorted(self.highest.items(), key=lambda item: item[1])
            self.highest, self.step_s = {place // 2: level for place, level in ordered}, 2 * self.step_s
        first, last = ((time_s - self.start_s) / self.step_s for time_s in (start_s, end_s))
        for place in range(int(np.floor(first + 1e-6)), int(np.floor(last - 1e-6)) + 1):
            self.highest[place] = max(level_db, self.highest.get(place, level_db))

    def points(self) -> list[tuple[float, float]]:
        """Pairs of the middle of a stretch, in seconds, and its level."""
        return [
            (round(self.start_s + (place + 0.5) * self.step_s, 7), round(level, 1))
            for place, level in sorted(self.highest.items())
        ]


class OpenIncident:
    """An incident so far. `tracks` are its emitters and alarms that are still on, and `samples` is from its peak."""

    def __init__(self, track: Track | Alarm, recording: str, time_at: Callable[[float], datetime | None]) -> None:
        self.recording, self.start_s, self.end_s = recording, track.start_s, track.end_s
        self.start_time = time_at(track.start_s)
        self.tracks: set[Track | Alarm] = set()
        self.longest: dict[str, Event] = {}
        self.levels: dict[str, Levels] = {}
        self.peak: tuple[float, float] | None = None
        self.samples: np.ndarray | None = None
        self.costliest: Event | None = None
        self.events = 0

    def join(self, track: Track | Alarm) -> None:
        self.tracks.add(track)
        self.start_s, self.end_s = min(self.start_s, track.start_s), max(self.end_s, track.end_s)

    def add_level(self, track: Track, piece: Piece, samples: Callable[[Piece], np.ndarray]) -> None:
        if (level_db := piece.level_db) is None:
            return
        levels = self.levels.setdefault(track.label, Levels(piece.start_s, track.axes.window_s))
        levels.add(piece.start_s, piece.end_s, level_db)
        if self.peak is None or level_db > self.peak[0]:
            self.peak = level_db, (piece.start_s + piece.end_s) / 2
            self.samples = samples(piece)

    def end(self, track: Track | Alarm, event: Event) -> None:
        self.tracks.discard(track)
        self.end_s = max(self.end_s, track.end_s)
        if event.cn0_loss_db is not None and event.cn0_loss_db >= (
            (self.costliest and self.costliest.cn0_loss_db) or 0
        ):
            self.costliest = event
        self.longest[event.label] = max(self.longest.get(event.label, event), event, key=lambda e: e.end_s - e.start_s)
        self.events += 1

    def so_far(self, ended: bool = True) -> Incident:
        on = sorted(self.tracks, key=lambda track: track.start_s)
        return Incident(
            start_s=round(self.start_s, 9),
            end_s=round(max([self.end_s, *(track.end_s for track in on)]), 9) if ended else None,
            start_time=self.start_time,
            labels=tuple(dict.fromkeys([*self.longest, *(track.label for track in on)])),
            peak_jnr_db=self.peak and round(self.peak[0], 2),
            peak_s=self.peak and round(self.peak[1], 9),
            cn0_loss_db=self.costliest and self.costliest.cn0_loss_db,
            cn0_loss_basis=self.costliest and self.costliest.cn0_loss_basis,
            recording=self.recording,
        )
