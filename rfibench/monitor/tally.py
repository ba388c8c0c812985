"""All that has been found in one recording so far, in fixed memory."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from rfibench.monitor.baseline import Baseline
from rfibench.monitor.classification import MOST_EVENTS, Classification, shares_of
from rfibench.monitor.events import Event, Incident
from rfibench.monitor.floor import Floor
from rfibench.monitor.incidents import OpenIncident
from rfibench.monitor.judging import Judged
from rfibench.monitor.lines import End, EventLine, Excerpt, Line, Start
from rfibench.monitor.network import Network
from rfibench.monitor.overview import Overview
from rfibench.monitor.series import decibels
from rfibench.monitor.sky.alarms import Alarm, Cleared, Raised
from rfibench.monitor.sky.lobe import Tuning
from rfibench.monitor.sky.losses import UsualSky
from rfibench.monitor.sky.readings import NOTES
from rfibench.monitor.sky.record import SkyRecord
from rfibench.monitor.sky.searches import Searches
from rfibench.monitor.sky.watch import SkyWatch
from rfibench.monitor.tracks import Ended, Piece, Seen, Track, Tracker
from rfibench.monitor.watch import Watch
from rfibench.monitor.windows import Axes, Cuts
from rfibench.recordings.recording import Capture, Recording
from rfibench.suites.task import CLEAN

HOLD_S = 5.0
CLOCK_SLACK_S = 2.0  # A stream's samples are timed anew once they lag the clock by this, as after a stall.


class Settings(NamedTuple):
    """`on_line` gets each event as it ends, each incident's start and end, and a stream's status.

    With `sky`, the satellites are watched too. `clock_ppm` is how far off the clock may be, if that is given.
    """

    hold_s: float = HOLD_S
    baseline: Baseline | None = None
    on_line: Callable[[Line], None] | None = None
    overviews: bool = False
    sky: bool = False
    clock_ppm: float | None = None


class Scanned(NamedTuple):
    """What was found in one recording."""

    recording: Recording
    found: Classification
    overview: Overview | None


class Tally:
    """Each capture has its own floor and its own tracks, and an incident may last through many captures."""

    def __init__(
        self, network: Network, first: Judged, settings: Settings, stop: threading.Event | None = None
    ) -> None:
        self.network, self.recording, self.settings = network, first.recording, settings
        self.overview = None
        if settings.overviews:
            self.overview = Overview(Axes.of(self.recording, network.task.record_length))
        self.counts: Counter[str] = Counter()
        self.events: list[Event] = []
        self.incidents: list[Incident] = []
        self.incident: OpenIncident | None = None
        self.windows = self.events_left_out = 0
        self.now_s = self.unrecorded_s = 0.0  # The second is the time between captures since the last event.
        self.power_dbfs: float | None = None
        self.sky, self._stop = SkyRecord(), stop or threading.Event()
        self._usual_skies: dict[float | None, UsualSky] = {}  # by centre frequency
        self._begin(first)

    def add(self, judged: Judged) -> None:
        if judged.capture != self.capture:
            before = self._time_at(self.now_s)
            self._close_capture()
            if before and judged.capture.time:
                self.unrecorded_s += abs((judged.capture.time - before).total_seconds())
            self._begin(judged)
        times_s = judged.look.cuts.edges / self.recording.sample_rate_hz
        self.now_s, self.windows = float(times_s[-1]), self.windows + len(judged.look.x)
        if self.recording.length is None:
            self._follow_clock(judged)
        sightings = self.watch.sightings(judged.look, judged.scenes, judged.each, times_s, self.tracker.followed)
        self._take(self.tracker.add(judged.look, times_s, sightings), judged.look.cuts)
        self._end_if_held(min([self.now_s, *(track.start_s for track in self.tracker.open)]))
        valid = judged.look.power[judged.look.valid]
        self.power_dbfs = round(decibels(valid.mean()), 2) if len(valid) else None
        if self.overview and judged.spectra is not None:
            self.overview.add(times_s, judged.spectra)

    def ongoing(self) -> tuple[Event, ...]:
        """The events that have not ended, as far as they have come."""
        tracks: list[Track | Alarm] = [track for track in self.tracker.open if track.confirmed]
        if self.sky_watch and self.sky_watch.alarms.alarm:
            tracks.append(self.sky_watch.alarms.alarm)
        return tuple(self._event(track, is_over=False) for track in tracks)

    def finish(self) -> Scanned:
        self._close_capture()
        self._end_if_held(np.inf)
        length, rate_hz = self.recording.length, self.recording.sample_rate_hz
        found = Classification(
            recording=self.recording.title,
            model=self.network.name,
            sample_rate_hz=rate_hz,
            duration_s=self.now_s if length is None else length / rate_hz,
            windows=self.windows,
            shares=shares_of(self.counts, self.windows, self.network.task.classes),
            events=tuple(sorted(self.events, key=lambda event: (event.start_s, event.end_s))),
            incidents=tuple(self.incidents),
            events_left_out=self.events_left_out,
            sky=tuple(self.sky.readings.items),
            sky_status=self.sky.status,
            sky_note=NOTES[self.sky.status],
        )
        return Scanned(self.recording, found, self.overview)

    def _begin(self, judged: Judged) -> None:
        self.capture: Capture = judged.capture
        axes, baseline = Axes.of(self.recording, judged.look.x.shape[1]), self.settings.baseline
        floor = baseline.floor_for(self.recording, self.capture) if baseline else Floor(axes.offset)
        self.watch = Watch(self.network.task.classes, floor, self.recording.is_real, axes.window_s)
        self.tracker, self.zero_time = Tracker(axes), None
        self.sky_watch = self._watch_sky(axes, floor) if self.settings.sky else None
        if self.capture.time:
            self.zero_time = self.capture.time - timedelta(seconds=self.capture.start / self.recording.sample_rate_hz)

    def _watch_sky(self, axes: Axes, floor: Floor) -> SkyWatch | None:
        recording, capture, baseline = self.recording, self.capture, self.settings.baseline
        tuning = Tuning.of(recording, capture)
        self.sky.note("too-short" if tuning else "out-of-band")
        if tuning is None:
            return None
        if capture.centre_frequency_hz not in self._usual_skies:
            levels_dbhz = baseline.sky_for(recording, capture) if baseline else ()
            self._usual_skies[capture.centre_frequency_hz] = UsualSky(levels_dbhz)
        searches = Searches(recording, tuning, self.settings.clock_ppm, self._stop)
        return SkyWatch(recording, axes, floor, searches, self._usual_skies[capture.centre_frequency_hz], self.sky)

    def _follow_clock(self, judged: Judged) -> None:
        """A stream without a stated time is timed by this computer's clock."""
        if self.capture.time is None:
            zero_time = datetime.fromtimestamp(judged.read_at - self.now_s, UTC)
            if self.zero_time is None or (zero_time - self.zero_time).total_seconds() > CLOCK_SLACK_S:
                self.zero_time = zero_time

    def _time_at(self, time_s: float) -> datetime | None:
        return self.zero_time and self.zero_time + timedelta(seconds=time_s)

    def _close_capture(self) -> None:
        self._take(self.tracker.close(), None)
        self.counts.update(self.tracker.counts)
        self.counts[CLEAN] = max(self.counts[CLEAN], 0)

    def _take(self, news: Iterable[Seen | Ended], cuts: Cuts | None) -> None:
        """Take the news of some samples, or of the capture's end if there are none.

        The sky is looked at after the first sightings, so that no alert waits for it, and before any event ends, since
        an event needs its loss.
        """
        news = list(news)
        alerts = list(takewhile(lambda each: isinstance(each, Seen), news))
        self._tell(alerts)
        ended, alarms = [each.track for each in news if isinstance(each, Ended)], list[Raised | Cleared]()
        if self.sky_watch:
            alarms += self.sky_watch.add(cuts, self.tracker.open, ended) if cuts else self.sky_watch.close(ended)
        self._tell([*news[len(alerts) :], *alarms])

    def _tell(self, news: Iterable[Seen | Ended | Raised | Cleared]) -> None:
        for each in news:
            match each:
                case Seen(track, piece):
                    self._see(track, piece)
                case Raised(alarm):
                    self._see(alarm, None)
                case Ended(track):
                    self._end(track)
                case Cleared(alarm):
                    self._end(alarm)
                    self._count(alarm)

    def _see(self, track: Track | Alarm, piece: Piece | None) -> None:
        self._end_if_held(track.start_s)
        new, self.unrecorded_s = self.incident is None, 0.0
        self.incident = self.incident or OpenIncident(track, self.recording.title, self._time_at)
        self.incident.join(track)
        if piece and isinstance(track, Track):
            self.incident.add_level(track, piece, self._window_of)
        if new and self.settings.on_line:
            self.settings.on_line(Start(**dict(self.incident.so_far(ended=False))))

    def _end(self, track: Track | Alarm) -> None:
        assert self.incident
        self.incident.end(track, event := self._event(track, is_over=True))
        if len(self.events) < MOST_EVENTS:
            self.events.append(event)
        else:
            self.events_left_out += 1
        if self.settings.on_line:
            self.settings.on_line(EventLine(**dict(event)))

    def _count(self, alarm: Alarm) -> None:
        """Give an alarm's windows its label. Those of them that no emitter had labelled were counted as clean."""
        length_s, window_s = alarm.end_s - alarm.start_s, self.tracker.axes.window_s
        self.counts[alarm.label] += min(math.ceil(length_s / window_s - 1e-6), self.tracker.windows)
        self.counts[CLEAN] -= math.ceil((length_s - alarm.disturbed_s) / window_s - 1e-6)

    def _window_of(self, piece: Piece) -> np.ndarray:
        """The piece's middle window, around the band's centre."""
        windows = piece.sighting.windows
        return self.tracker.axes.centred(piece.sighting.x[windows[len(windows) // 2]])

    def _end_if_held(self, now_s: float) -> None:
        incident = self.incident
        if incident is None or incident.tracks or now_s + self.unrecorded_s - incident.end_s < self.settings.hold_s:
            return
        self.incident, whole = None, incident.so_far()
        if len(self.incidents) < MOST_EVENTS:
            self.incidents.append(whole)
        if not self.settings.on_line:
            return
        excerpt = None if incident.samples is None else Excerpt.of(incident.samples, self.recording.complex_rate_hz)
        levels = {label: each.points() for label, each in incident.levels.items()}
        longest = tuple(incident.longest.values())
        self.settings.on_line(
            End(**dict(whole), events=incident.events, longest=longest, levels=levels, excerpt=excerpt)
        )

    def _event(self, track: Track | Alarm, is_over: bool) -> Event:
        origin = {
            "recording": self.recording.title,
            "start_time": self._time_at(track.start_s),
            "centre_frequency_hz": self.capture.centre_frequency_hz,
        }
        event = track.event().model_copy(update=origin)
        return self.sky_watch.with_loss(track, event, is_over) if self.sky_watch and isinstance(track, Track) else event
