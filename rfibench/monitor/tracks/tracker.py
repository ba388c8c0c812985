"""Opening and ending the tracks of one capture, and counting its windows by their labels."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rfibench.monitor.emitters import CW, KINDS, PULSED, UNKNOWN
from rfibench.monitor.events import POWER_STEP, SATURATED
from rfibench.monitor.looks import Look
from rfibench.monitor.tones import Followed
from rfibench.monitor.tracks.matching import continued_by
from rfibench.monitor.tracks.track import (
    BURST_DB,
    SURE_WINDOWS,
    Piece,
    Track,
    longest_gap_s,
)
from rfibench.monitor.watch import Sighting, tones_among
from rfibench.monitor.windows import Axes
from rfibench.suites.task import CLEAN

# A track that is too brief to be confirmed is still an event from these levels, with and without the network's word,
BRIEF_SURE_DB, BRIEF_DB = -4, 0
BRIEF_CONFIDENCE = 0.999  # or from this confidence, for a class that no measurement knows.
MOST_BORDERS = 32  # of the latest events, which are kept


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
            if not (track := continued_by(piece, self.open)):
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
