"""Watching the sky of one capture: when to glance at it, and what each glance means for the events."""

import math
from collections.abc import Iterator, Sequence

from rfibench.monitor.events import NOT_FINITE, SILENT, Event
from rfibench.monitor.floor import Floor
from rfibench.monitor.sky.alarms import MOST_LOSSES, Alarms, Cleared, Raised, Seeing
from rfibench.monitor.sky.budget import Budget
from rfibench.monitor.sky.lobe import FEWEST_PERIODS, GLANCE_PERIODS, PERIOD_S
from rfibench.monitor.sky.losses import Loss, UsualSky, predicted_loss_db, with_loss
from rfibench.monitor.sky.receiver import READING_GLANCES
from rfibench.monitor.sky.record import SkyRecord
from rfibench.monitor.sky.searches import Searches
from rfibench.monitor.sky.tape import Tape
from rfibench.monitor.thinned import Thinned
from rfibench.monitor.tracks import Track
from rfibench.monitor.windows import Axes, Cuts
from rfibench.recordings.recording import Recording

GLANCE_S = GLANCE_PERIODS * PERIOD_S
PEEK_S, PEEK_SAMPLES = 0.2, 1e6  # between two peeks
ROUTINE_S = 1.0  # between two glances while nothing changes
# For each reason to glance: its price in samples read, and how many are saved up.
ROUTINE, CHANGE, ONSET = (12e6, 8), (8e6, 16), (16e6, 12)
GLANCES_INTO_EVENT = 2
HARMLESS_DB = 2.0  # An emitter under the noise that should cost less than this explains no fall.

News = Iterator[Raised | Cleared]


class SkyWatch:
    """Glances five times in a row at the start, at intervals, just before and into each event, and at the end.

    Between the glances it takes cheaper peeks, and glances at once if one of those shows a change.
    """

    def __init__(
        self, recording: Recording, axes: Axes, floor: Floor, searches: Searches, usual: UsualSky, record: SkyRecord
    ) -> None:
        self.alarms = Alarms()
        self._axes, self._floor, self._searches, self._usual, self._record = axes, floor, searches, usual, record
        self._tape = Tape(recording.sample_rate_hz, 2 * GLANCE_S + 4 * axes.window_s)
        self._peeks, self._routine = Budget(recording, PEEK_SAMPLES, 1), Budget(recording, *ROUTINE)
        self._changes, self._events = Budget(recording, *CHANGE), Budget(recording, *ONSET)
        self._open: Sequence[Track] = ()
        self._ended: list[Track] = []  # those that still reach into the tape
        self._losses: dict[Track, Thinned[tuple[float, Loss]]] = {}  # each with the time at which its glance ended
        self._onsets_s: list[float] = []
        self._start_s = self._next_s = math.nan  # The next glance starts no earlier than the second of these.
        self._in_a_row, self._has_glanced = READING_GLANCES, False
        self._peeked_s = -math.inf

    def add(self, cuts: Cuts, open_tracks: Sequence[Track], ended: Sequence[Track]) -> News:
        """Take the next samples, the tracks that are still open after them, and those that have just ended."""
        self._tape.add(cuts)
        if math.isnan(self._start_s):
            self._start_s = self._next_s = self._tape.start_s
        self._note(open_tracks, ended)
        now_s = self._tape.end_s
        if ended and not self._searches.receiver.known:  # The satellites may have been under that emitter.
            self._searches.want(now_s)
        for onset_s in sorted(self._onsets_s):
            yield from self._glance_in_a_row(onset_s - self._axes.window_s)
            if self._searches.receiver.known and self._events.spend(now_s):
                yield from self._glance_up_to(onset_s - self._axes.window_s)
                self._record.cut()
                self._next_s = max(self._next_s, onset_s + self._axes.window_s)
                self._in_a_row = max(self._in_a_row, GLANCES_INTO_EVENT)
        self._onsets_s = []
        yield from self._glance_in_a_row(now_s)
        if not self._in_a_row and self._is_worth_a_glance(now_s):
            yield from self._glance_up_to(now_s)
        self.alarms.continue_to(now_s, any(track.confirmed for track in open_tracks))

    def close(self, ended: Sequence[Track]) -> News:
        """End the capture with two last glances, of which the second is searched."""
        self._note((), ended)
        self._searches.wait_for_clock()
        end_s = self._tape.end_s
        if not self._has_glanced:
            self._next_s = self._start_s
        if end_s - self._next_s > GLANCE_S + FEWEST_PERIODS * PERIOD_S:
            yield from self._glance_up_to(end_s - GLANCE_S)
        if end_s - self._searches.searched_s > 2 * GLANCE_S:
            self._searches.want()
        if self._has_glanced and (self.alarms.doubt or self._searches.is_due(end_s)):
            self._next_s = min(self._next_s, max(end_s - GLANCE_S, self._start_s))
        yield from self._glance_up_to(end_s)
        self._record.cut()
        yield from self.alarms.close(end_s)

    def with_loss(self, track: Track, event: Event, is_over: bool) -> Event:
        """Give a track's event the C/N0 that was lost during it."""
        kept = self._losses.pop(track, None) if is_over else self._losses.get(track)
        losses = [loss for end_s, loss in kept.items if end_s <= track.end_s + self._axes.window_s] if kept else []
        return with_loss(event, losses, self._predicted_db(track, event))

    def _predicted_db(self, track: Track, event: Event) -> float | None:
        return predicted_loss_db(track, event, self._searches.receiver.tuning, self._floor)

    def _note(self, open_tracks: Sequence[Track], ended: Sequence[Track]) -> None:
        self._open = open_tracks
        self._ended = [track for track in (*self._ended, *ended) if track.end_s > self._tape.start_s]
        for track in (*ended, *(track for track in open_tracks if track.confirmed)):
            if track not in self._losses:
                self._losses[track] = Thinned(MOST_LOSSES)
                if track.start_s > self._start_s + self._axes.window_s:
                    self._onsets_s.append(track.start_s)

    def _is_worth_a_glance(self, now_s: float) -> bool:
        if now_s - max(self._next_s, self._peeked_s) < PEEK_S - GLANCE_S or not self._peeks.spend(now_s):
            return False
        self._peeked_s, receiver = now_s, self._searches.receiver
        if self._searches.is_due(now_s) or (now_s - self._next_s >= ROUTINE_S and self._routine.spend(now_s)):
            return True
        start_s = now_s - FEWEST_PERIODS * PERIOD_S
        if not receiver.known or _spoil_the_samples(self._tracks_in(start_s, now_s)):
            return False
        return receiver.has_changed(self._tape.between(start_s, now_s)) and self._changes.spend(now_s)

    def _tracks_in(self, start_s: float, end_s: float) -> list[Track]:
        """Return the tracks that may be on in this stretch. An open one may be on again at any time."""
        tracks = [track for track in self._ended if track.end_s > start_s] + list(self._open)
        return [track for track in tracks if track.start_s < end_s]

    def _glance_in_a_row(self, limit_s: float) -> News:
        while self._in_a_row and (end_s := max(self._next_s, self._tape.start_s) + GLANCE_S) <= limit_s:
            self._in_a_row -= 1
            yield from self._glance_up_to(end_s)

    def _glance_up_to(self, end_s: float) -> News:
        """Glance at the samples just before this time, unless too few are new or there is nothing to look for."""
        start_s, searches = max(end_s - GLANCE_S, self._next_s, self._tape.start_s), self._searches
        self._next_s = max(self._next_s, end_s)
        tracks = self._tracks_in(start_s, end_s)
        if (end_s - start_s) / PERIOD_S < FEWEST_PERIODS - 0.005 or _spoil_the_samples(tracks):
            return
        if not (searches.receiver.known or searches.is_due(start_s)):
            return
        glance, self._has_glanced = searches.glance(self._tape.between(start_s, end_s), start_s), True
        self._record.add(glance, start_s)
        loss, is_explained = self._usual.loss_in(glance), not all(map(self._is_harmless, tracks))
        for track in tracks:
            if loss and track in self._losses and self._usual.since_s < track.start_s <= start_s:
                self._losses[track].add((end_s, loss))
        has_emitter = any(track in self._losses for track in tracks)
        yield from self.alarms.add(Seeing(glance, start_s, end_s, loss, has_emitter, is_explained))
        if self.alarms.doubt:
            self._in_a_row = max(self._in_a_row, 1)
        # An emitter that has been on all along is part of the usual sky, and one that came later is not.
        is_usual = not is_explained and all(track.start_s <= self._usual.since_s for track in tracks)
        if self.alarms.all_is_well and is_usual:
            self._usual.learn(glance, start_s)

    def _is_harmless(self, track: Track) -> bool:
        """An emitter over the noise may cost more than its spectrum says, by taking over a coarse converter."""
        predicted_db = self._predicted_db(track, event := track.event())
        return predicted_db is not None and predicted_db < HARMLESS_DB and (event.jnr_db or 0) < 0


def _spoil_the_samples(tracks: Sequence[Track]) -> bool:
    return any(track.label in (SILENT, NOT_FINITE) for track in tracks)
