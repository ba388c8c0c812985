"""A track for each emitter, which gathers its sightings and becomes its event."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rfibench.monitor.averages import Averages
from rfibench.monitor.emitters import CHIRP, CW, HOPPING, KINDS, NARROWBAND, PULSED, UNKNOWN, WIDEBAND, Emitter
from rfibench.monitor.events import NOT_FINITE, POWER_STEP, SATURATED, SILENT, Event
from rfibench.monitor.looks import Look
from rfibench.monitor.series import FRAME, POINTS, decibels
from rfibench.monitor.slow_periods import FrameSeries, SlowPeriod
from rfibench.monitor.tones import Followed
from rfibench.monitor.watch import Sighting, tones_among
from rfibench.monitor.windows import Axes
from rfibench.suites.task import CLEAN

INTERMITTENT = (CHIRP, HOPPING, PULSED, WIDEBAND, UNKNOWN)  # may come and go, as radar, slow sweeps and Wi-Fi do
PERIODIC = (CHIRP, HOPPING, PULSED)
UNREADABLE = (SILENT, NOT_FINITE)
FAULTS = (*UNREADABLE, POWER_STEP, SATURATED)

GAP_S, GAP_WINDOWS, GAP_PERIODS = 2e-3, 3, 4  # An event outlasts gaps up to the longest of these,
LONG_GAP_S = 0.1  # or up to this, if it is intermittent and its period is unknown.
SURE_WINDOWS, STEP_WINDOWS = 4, 8  # after which an emitter, and a step, is an event
SURE_VOTES = 10  # for each window whose label the network proposed, against 1 for the measurements alone
UNBROKEN = 0.9  # A track that is on in this share of the windows that it spans has no gaps to speak of.
SLOW_WINDOWS = 4  # A period of more windows than this is too long for a survey to measure.

NEAR_TONE, DRIFTED_TONE = 8 / POINTS, 1 / FRAME  # how far a tone may be from its track, at once and when next seen
ALIKE_DB = 6  # Two sightings may be of one emitter if their levels are within this.
BURST_DB = 3  # Noise that fills the passband for a moment is a burst from this level, which no change of gain reaches.
LONGEST_BURST_S = 0.01  # Wi-Fi's longest packets take 5.5 ms.
# A track that is too brief to be confirmed is still an event from these levels, with and without the network's word,
BRIEF_SURE_DB, BRIEF_DB = -4, 0
BRIEF_CONFIDENCE = 0.999  # or from this confidence, for a class that no measurement knows.
MOST_BORDERS = 32


class Piece(NamedTuple):
    """A sighting's windows up to a gap: their times, their number, and all the power received in them."""

    sighting: Sighting
    start_s: float
    end_s: float
    windows: int
    received: float

    @property
    def emitter(self) -> Emitter:
        return self.sighting.emitter

    @property
    def level_db(self) -> float | None:
        """The emitter against the noise."""
        return None if (level := self.emitter.level) is None else decibels(level)


class Track:
    """One emitter's pieces so far. It is `confirmed` once it has lasted, and `sure` once the network has named it."""

    def __init__(self, axes: Axes, first: Piece) -> None:
        self.axes, self.start_s, self.end_s, self.last = axes, first.start_s, first.end_s, first
        self.confirmed = self.sure = self._is_bursty = False
        self.windows = self.pulses = 0
        self.votes: Counter[str] = Counter()
        self.averages = Averages()
        self._series: FrameSeries | None = FrameSeries()
        self._slow: SlowPeriod | None = None

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def period(self) -> float | None:
        """In samples."""
        return self._slow.period if self._slow else self.averages.period.value

    @property
    def gap_s(self) -> float:
        return longest_gap_s(WIDEBAND if self._may_be_burst else self.label, self.period, self.axes)

    @property
    def _may_be_burst(self) -> bool:
        """Whether it is a step so brief and so high that it is a packet, should another follow."""
        is_high = (self.last.level_db or 0) > BURST_DB
        return self.label == POWER_STEP and is_high and self.end_s - self.start_s < LONGEST_BURST_S

    @property
    def has_bursts(self) -> bool:
        return self._may_be_burst or (self.label == WIDEBAND and (self._is_bursty or not self._is_unbroken))

    def as_bursts(self) -> None:
        """Count its steps, past and future, as bursts of a wide band."""
        self.votes[WIDEBAND] += self.votes.pop(POWER_STEP, 0)
        self._is_bursty = True

    @property
    def _windows_spanned(self) -> float:
        return (self.end_s - self.start_s) / self.axes.window_s

    @property
    def _is_unbroken(self) -> bool:
        return self.windows > UNBROKEN * self._windows_spanned

    def add(self, piece: Piece) -> None:
        emitter = piece.emitter
        has_come_again = self.windows and piece.start_s > self.end_s + self.axes.window_s / 2 and self.has_bursts
        self.start_s, self.end_s = min(self.start_s, piece.start_s), max(self.end_s, piece.end_s)
        self.windows, self.pulses = self.windows + piece.windows, self.pulses + (emitter.pulses or 0)
        self.votes[emitter.label] += piece.windows * (SURE_VOTES if emitter.sure else 1)
        if has_come_again or self._is_bursty:
            self.as_bursts()
        self.sure, self.last = self.sure or emitter.sure, piece
        self.averages.add(emitter, piece.windows, piece.received, piece.sighting.floor)
        if piece.sighting.since_s is None:  # Otherwise it was taken for the offset, and its frequency not measured.
            self.averages.add_frequency(emitter, piece.windows)
        if emitter.label == self.label:
            self.averages.add_timing(emitter, piece.windows)
        least = 1 if self.label in UNREADABLE else STEP_WINDOWS if self.label == POWER_STEP else SURE_WINDOWS
        self.confirmed = self.confirmed or self.windows >= least

    def listen(self, look: Look, times_s: np.ndarray) -> None:
        """Keep a look's frames, for as long as the track may have a period that is too long for a survey."""
        if self._series is None or self.label not in (CHIRP, PULSED):
            return
        if (self.averages.period.value or np.inf) < look.x.shape[1] / 2 and self._is_unbroken:
            self._series = None
            return
        self._series.add(look, int(np.searchsorted(times_s[1:], self.start_s, "right")))
        if self._series.is_full:
            self.settle_period(float(times_s[-1]))

    def settle_period(self, now_s: float) -> None:
        """Seek a slow period in the frames that were kept until now, and keep no more."""
        series, self._series = self._series, None
        slow = series and series.period(round((now_s - self.end_s) / self.axes.window_s), self.axes.length)
        # Frames are too coarse for a short period and find a multiple of it, so the surveys' measure is the better.
        if slow and (
            not self.averages.period.value or (slow.period > SLOW_WINDOWS * self.axes.length and not self._is_unbroken)
        ):
            self._slow = slow

    def event(self) -> Event:
        """Describe the track as far as it has come, in seconds, hertz and dB."""
        label, averages, start_s, end_s = self.label, self.averages, round(self.start_s, 9), round(self.end_s, 9)
        if label in UNREADABLE:
            return Event(label=label, start_s=start_s, end_s=end_s)
        received, floor, level = averages.received.value or 0.0, averages.floor.value, self._level()
        confidence, (low_hz, high_hz) = averages.confidences[label].value, self._band_hz()
        frequency = averages.frequency.value if averages.frequency.weight else self.last.emitter.frequency
        return Event(
            start_s=start_s,
            end_s=end_s,
            label=label,
            confidence=None if confidence is None else round(confidence, 4),
            power_dbfs=round(decibels(received), 2),
            over_floor_db=floor and round(decibels(received / floor), 2),
            low_hz=low_hz,
            high_hz=high_hz,
            jnr_db=level and round(decibels(level), 2),
            frequency_hz=None if frequency is None or label in INTERMITTENT else round(self.axes.hertz(frequency)),
            period_s=self._seconds(self.period) if label in PERIODIC else None,
            pulse_width_s=self._seconds(self._pulse_width()) if label == PULSED else None,
        )

    def _level(self) -> float | None:
        """Average an intermittent emitter over its gaps too, including the gap that its last pulse would have had."""
        level = self.averages.level
        if not (level.weight and self.label in INTERMITTENT):
            return level.value
        last_gap = max((self.period or 0) / self.axes.length - 1, 0) if self.label == PULSED else 0
        return level.total / max(self._windows_spanned + last_gap, self.windows)

    def _band_hz(self) -> tuple[int, int] | tuple[None, None]:
        """Give the mean band, or all that was visited by an emitter of which a few windows show only a part."""
        low, high = self.averages.low.value, self.averages.high.value
        if low is None or high is None:
            return None, None
        moves = self.label == HOPPING or (self.label == CHIRP and (self.period or np.inf) > self.axes.length)
        if moves and self.averages.span[0] < self.averages.span[1]:
            low, high = self.averages.span
        one, other = round(self.axes.hertz(low)), round(self.axes.hertz(high))
        return min(one, other), max(one, other)

    def _pulse_width(self) -> float | None:
        """Windows cut a pulse that is longer than half of one, and frames then measure it better."""
        width = self.averages.width.value
        return self._slow.width if self._slow and (width or 0) > self.axes.length / 2 else width

    def _seconds(self, samples: float | None) -> float | None:
        return samples and float(f"{samples * self.axes.window_s / self.axes.length:.5g}")


def longest_gap_s(label: str, period: float | None, axes: Axes) -> float:
    """Give the longest gap that an event outlasts. The half window keeps rounding from deciding."""
    if label in UNREADABLE:
        return axes.window_s / 2
    if label in INTERMITTENT and period is None:
        return max(LONG_GAP_S, GAP_WINDOWS * axes.window_s)
    periods_s = GAP_PERIODS * (period or 0) / axes.length * axes.window_s
    return max(GAP_S, GAP_WINDOWS * axes.window_s, periods_s) + axes.window_s / 2


class Seen(NamedTuple):
    """A piece of a track that is an event."""

    track: Track
    piece: Piece


class Ended(NamedTuple):
    """A track that is an event has ended."""

    track: Track


class Tracker:
    """Takes the sightings of one capture's looks in order. `counts` is of windows, by the labels that they got."""

    def __init__(self, axes: Axes) -> None:
        self.axes, self.open = axes, list[Track]()
        self.counts: Counter[str] = Counter()
        self.windows, self.now_s = 0, 0.0
        self._borders_s: deque[float] = deque(maxlen=MOST_BORDERS)  # where the latest events began and ended

    @property
    def followed(self) -> list[Followed]:
        """The tones that are on."""
        return tones_among([track.last.emitter for track in self.open if track.confirmed])

    def add(self, look: Look, times_s: np.ndarray, sightings: Iterable[Sighting]) -> Iterator[Seen | Ended]:
        """Add a look's sightings to their tracks, and end the tracks whose emitters have been gone for too long."""
        self.windows += len(look.x)
        pieces = [piece for sighting in sightings for piece in _pieces(sighting, times_s, self.axes)]
        labelled: list[tuple[str, Piece]] = []
        for piece in sorted(pieces, key=lambda piece: (piece.start_s, -piece.windows)):
            yield from self._close_before(piece.start_s)
            if not (track := _continued_by(piece, self.open)):
                self.open.append(track := Track(self.axes, piece))
            track.add(piece)
            labelled.append((track.label, piece))
            if track.confirmed:
                yield Seen(track, piece)
        self._count(labelled, len(look.x))
        self.now_s = float(times_s[-1])
        for track in self.open:
            track.listen(look, times_s)
        yield from self._close_before(self.now_s)

    def close(self) -> Iterator[Seen | Ended]:
        """End all tracks, as the capture has."""
        return self._close_before(np.inf)

    def _count(self, labelled: list[tuple[str, Piece]], windows: int) -> None:
        marks: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(windows, bool))
        overlooked = 0  # earlier windows, in which a tone was taken for the offset
        for label, piece in labelled:
            if piece.sighting.since_s is None:
                marks[label][piece.sighting.windows] = True
            else:
                overlooked += piece.windows
        self.counts.update({label: int(marked.sum()) for label, marked in marks.items()})
        self.counts[CLEAN] += windows - int(np.any([*marks.values()], axis=0).sum())
        if overlooked:
            self.counts.update({CW: overlooked, CLEAN: -min(overlooked, self.counts[CLEAN])})

    def _close_before(self, time_s: float) -> Iterator[Seen | Ended]:
        """End the tracks that cannot last until this time. The confirmed go first, since brief ones may border them."""
        ended = [track for track in self.open if time_s - track.end_s > track.gap_s]
        for track in sorted(ended, key=lambda track: not track.confirmed):
            self.open.remove(track)
            if track.confirmed:
                self._borders_s.extend((track.start_s, track.end_s))
            elif self._is_at_a_border(track) or not _is_brief_event(track, self.windows <= SURE_WINDOWS):
                continue
            else:
                if track.label == POWER_STEP:  # Too brief for a change of gain, it is a burst of noise.
                    track.as_bursts()
                yield Seen(track, track.last)
            track.settle_period(self.now_s)
            yield Ended(track)

    def _is_at_a_border(self, track: Track) -> bool:
        """Whether a brief track lies where another emitter switches on or off, which can look like anything."""
        others = (time_s for other in self.open if other.confirmed for time_s in (other.start_s, other.end_s))
        start_s, end_s = track.start_s - self.axes.window_s / 2, track.end_s + self.axes.window_s / 2
        if self.windows <= SURE_WINDOWS:  # A snapshot's own ends are no switching.
            start_s, end_s = max(start_s, 0), min(end_s, self.now_s)
        return any(start_s < time_s < end_s for time_s in (*self._borders_s, *others))


def _pieces(sighting: Sighting, times_s: np.ndarray, axes: Axes) -> Iterator[Piece]:
    """Cut a sighting wherever it has a gap that its event would not outlast."""
    emitter, windows = sighting.emitter, sighting.windows
    if sighting.since_s is not None:
        end_s = float(times_s[windows[0]])
        count = max(round((end_s - sighting.since_s) / axes.window_s), 1)
        yield Piece(sighting, sighting.since_s, end_s, count, float(sighting.received[0]))
        return
    gaps_s = times_s[windows[1:]] - times_s[windows[:-1] + 1]
    for run in np.split(windows, 1 + np.flatnonzero(gaps_s > longest_gap_s(emitter.label, emitter.period, axes))):
        start_s, end_s = float(times_s[run[0]]), float(times_s[run[-1] + 1])
        yield Piece(sighting._replace(windows=run), start_s, end_s, len(run), float(sighting.received[run].mean()))


def _continued_by(piece: Piece, tracks: list[Track]) -> Track | None:
    """Find the track that a piece belongs to. Tones and narrow bands have one for each frequency."""
    emitter = piece.emitter
    same = [track for track in tracks if emitter.label in (track.label, track.last.emitter.label)]
    if same and emitter.label not in (CW, NARROWBAND):
        return same[0]
    if nearest := min(same, key=lambda track: _apart(track.last.emitter, emitter), default=None):
        reach = DRIFTED_TONE if nearest.end_s <= piece.start_s else NEAR_TONE
        if _apart(nearest.last.emitter, emitter) < reach:
            return nearest
    return next((track for track in tracks if _is_renamed(track, piece)), None)


def _is_renamed(track: Track, piece: Piece) -> bool:
    """Whether a piece is a track's emitter under another name, as one that is weak or only partly seen may get."""
    last, emitter, labels = track.last, piece.emitter, {track.label, piece.emitter.label}
    if track.label in piece.sighting.company or emitter.label in last.sighting.company:
        return False  # Both were seen at once.
    levels_db = piece.level_db or 0, last.level_db or 0
    is_near = piece.start_s - track.end_s < GAP_WINDOWS * track.axes.window_s
    is_alike = abs(levels_db[0] - levels_db[1]) < ALIKE_DB
    if labels == {POWER_STEP, WIDEBAND}:  # A long burst fills the passband as a step does.
        return (is_near and min(levels_db) > BURST_DB) or (track.has_bursts and piece.level_db is not None)
    if not labels.isdisjoint(FAULTS) or (CW in labels and not labels <= {CW, NARROWBAND, CHIRP}):
        return False
    may_be_slow_sweep = CHIRP in labels and not (track.period or emitter.period)
    if may_be_slow_sweep and labels <= {CHIRP, CW, NARROWBAND, PULSED} and is_near and is_alike:
        return True  # To a few windows, a slow sweep is a tone, a narrow band or a pulse.
    if (track.sure and emitter.sure) or labels == {CW, CHIRP} or _apart(last.emitter, emitter) > 0:
        return False
    if is_near and (is_alike or min(piece.windows, track.windows) < SURE_WINDOWS):
        return True
    return track.label in INTERMITTENT and piece.windows < 2 * SURE_WINDOWS


def _is_brief_event(track: Track, is_snapshot: bool) -> bool:
    """Whether a track that did not last is beyond doubt all the same. In a snapshot, nothing can last."""
    emitter, level_db = track.last.emitter, track.last.level_db
    level_db = -np.inf if level_db is None else level_db
    if track.label == POWER_STEP:
        return level_db > BURST_DB
    if track.label == PULSED and track.pulses:  # A lone short pulse may be a switch or a spark.
        return track.pulses > 1 or (is_snapshot and track.sure) or (emitter.width or 0) > track.axes.length / 4
    if track.label not in (*KINDS, UNKNOWN, SATURATED):
        return is_snapshot or (emitter.confidence or 0) >= BRIEF_CONFIDENCE or level_db > BRIEF_DB
    return is_snapshot or level_db > (BRIEF_SURE_DB if track.sure else BRIEF_DB)


def _apart(one: Emitter, other: Emitter) -> float:
    """Measure the gap between two bands, which is negative if they overlap."""
    if one.band is None or other.band is None:
        return 0.0
    return max(one.band[0], other.band[0]) - min(one.band[1], other.band[1])
