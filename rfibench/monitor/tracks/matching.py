"""Deciding which track a new piece belongs to."""

import numpy as np

from rfibench.monitor.emitters import CHIRP, CW, NARROWBAND, PULSED, WIDEBAND, Emitter
from rfibench.monitor.events import POWER_STEP, SATURATED
from rfibench.monitor.series import FRAME, POINTS
from rfibench.monitor.tracks.track import BURST_DB, GAP_WINDOWS, INTERMITTENT, SURE_WINDOWS, UNREADABLE, Piece, Track

FAULTS = (*UNREADABLE, POWER_STEP, SATURATED)
NEAR_TONE, DRIFTED_TONE = 8 / POINTS, 1 / FRAME  # how far a tone may be from its track, at once and when next seen
ALIKE_DB = 6  # Two sightings may be of one emitter if their levels are within this.


def continued_by(piece: Piece, tracks: list[Track]) -> Track | None:
    """Find the track that a piece belongs to. Tones and narrow bands have one for each frequency."""
    emitter = piece.emitter
    same = [track for track in tracks if emitter.label in (track.label, track.last.emitter.label)]
    if same and emitter.label not in (CW, NARROWBAND):
        return same[0]
    if nearest := min(same, key=lambda track: _apart(track.last.emitter, emitter), default=None):
        reach = NEAR_TONE if _are_at_once(nearest.last, piece) else DRIFTED_TONE
        if _apart(nearest.last.emitter, emitter) < reach:
            return nearest
    return next((track for track in tracks if _is_renamed(track, piece)), None)


def _are_at_once(one: Piece, other: Piece) -> bool:
    """Whether two pieces share a window. Their times alone may overlap if their windows take turns."""
    return one.end_s > other.start_s and bool(np.isin(one.sighting.windows, other.sighting.windows).any())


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


def _apart(one: Emitter, other: Emitter) -> float:
    """Measure the gap between two bands, which is negative if they overlap."""
    if one.band is None or other.band is None:
        return 0.0
    return max(one.band[0], other.band[0]) - min(one.band[1], other.band[1])
