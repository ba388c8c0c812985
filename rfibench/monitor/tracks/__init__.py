"""A track for each emitter, which gathers its sightings and becomes its event."""

from rfibench.monitor.tracks.track import Piece, Track
from rfibench.monitor.tracks.tracker import Ended, Seen, Tracker

__all__ = ["Ended", "Piece", "Seen", "Track", "Tracker"]
