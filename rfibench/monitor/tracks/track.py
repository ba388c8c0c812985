"""One emitter's track, which gathers its sightings and becomes its event."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from rfibench.monitor.emitters import CHIRP, CW, HOPPING, PULSED, UNKNOWN, WIDEBAND, Emitter
from rfibench.monitor.events import NOT_FINITE, POWER_STEP, SILENT, Event
from rfibench.monitor.looks import Look
from rfibench.monitor.series import decibels
from rfibench.monitor.tracks.averages import Averages
from rfibench.monitor.tracks.slow_periods import FrameSeries, SlowPeriod
from rfibench.monitor.watch import Sighting
from rfibench.monitor.windows import Axes

INTERMITTENT = (CHIRP, HOPPING, PULSED, WIDEBAND, UNKNOWN)  # may come and go, as radar, slow sweeps and Wi-Fi do
PERIODIC = (CHIRP, HOPPING, PULSED)
UNREADABLE = (SILENT, NOT_FINITE)

GAP_S, GAP_WINDOWS, GAP_PERIODS = 2e-3, 3, 4  # An event outlasts gaps up to the longest of these,
LONG_GAP_S = 0.1  # or up to this, if it is intermittent and its period is unknown.
SURE_WINDOWS, STEP_WINDOWS = 4, 8  # after which an emitter, and a step, is an event
SURE_VOTES = 10  # for each window whose label the network proposed, against 1 for the measurements alone
UNBROKEN = 0.9  # A track that is on in this share of the windows that it spans has no gaps to speak of.
SLOW_WINDOWS = 4  # A period of more windows than this is too long for a survey to measure.

BURST_DB = 3  # Noise that fills the passband for a moment is a burst from this level, which no change of gain reaches.
LONGEST_BURST_S = 0.01  # Wi-Fi's longest packets take 5.5 ms.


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
        """The period in samples, if one is known."""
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
        """Whether it is wide noise that comes and goes, so that a step which follows soon is one more burst."""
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
        moves = self.label in (CW, HOPPING) or (self.label == CHIRP and (self.period or np.inf) > self.axes.length)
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
