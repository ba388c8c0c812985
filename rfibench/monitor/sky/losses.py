"""How much C/N0 was lost: measured against the usual sky, or predicted from an emitter's spectrum and level."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ
from rfibench.monitor.emitters import CW, PRN
from rfibench.monitor.events import Event
from rfibench.monitor.floor import Floor
from rfibench.monitor.series import BINS, decibels, spectra_in
from rfibench.monitor.sky.correlator import weakest_dbhz
from rfibench.monitor.sky.lobe import GLANCE_PERIODS, Tuning
from rfibench.monitor.sky.receiver import RANKS, Glance
from rfibench.monitor.tracks import Track
from rfibench.monitor.windows import Axes

FALL_DB = 4.0  # The strongest satellites of a fixed antenna move by about half of this in a day.
LEARNING_GLANCES, ALIKE_DB = 10, 1.5  # The first glances that agree this well are averaged.
DRIFT_S = 600.0  # After that, the usual sky follows this slowly, so that a jammer which nears is not learnt.
CODE_ON_CODE_S = 2 / (3 * CHIP_RATE_HZ)  # the noise density that a C/A signal of power 1 adds to another
# The powers of a code's lines, against their mean, are spread exponentially. These are eight even quantiles.
LINE_POWERS = -np.log((np.arange(8) + 0.5) / 8)
SPECTRUM_WINDOWS = 8
USUAL_PASSBAND = 0.85  # of the sample rate, taken for the noise until the receiver's floor has been learnt


class Loss(NamedTuple):
    """What one glance shows of the loss, in dB.

    `fall_db` counts a lost satellite as just too weak to see. `measured_db` is from those that are still seen, and is
    infinite if none is. The loss is then `least_db` or more.
    """

    fall_db: float
    measured_db: float
    least_db: float


class UsualSky:
    """The C/N0 of the strongest satellites while nothing is wrong, known since `since_s`."""

    def __init__(self, baseline_dbhz: Sequence[float] = ()) -> None:
        self.levels = _ranked(sorted(baseline_dbhz, reverse=True), GLANCE_PERIODS)
        self.since_s = -math.inf if baseline_dbhz else math.inf
        self._glances, self._learnt_s = int(bool(baseline_dbhz)), 0.0

    def loss_in(self, glance: Glance) -> Loss | None:
        """Return None if no usual satellite is strong enough for a fall to show."""
        weakest, seen = weakest_dbhz(glance.periods), glance.levels_dbhz
        if not (falls := (self.levels - _ranked(seen, glance.periods))[self.levels > weakest + FALL_DB].tolist()):
            return None
        measured_db = math.inf
        if seen:
            own_db = statistics.fmean(decibels(glance.noise_of(peak) / glance.noise) for peak in glance.strongest)
            measured_db = statistics.median(falls[: len(seen)]) + own_db
        return Loss(statistics.median_low(falls), measured_db, float(self.levels[0]) - weakest)

    def learn(self, glance: Glance, time_s: float) -> None:
        loss, weight = self.loss_in(glance), min((time_s - self._learnt_s) / DRIFT_S, 1.0)
        if loss is None or loss.fall_db < -FALL_DB:  # What was learnt so far was a jammed or an empty sky.
            self.since_s, self._glances, weight = time_s, 1, 1.0
        elif abs(loss.fall_db) < ALIKE_DB and self._glances < LEARNING_GLANCES:
            self._glances += 1
            weight = 1 / self._glances
        self.levels += weight * (_ranked(glance.levels_dbhz, glance.periods) - self.levels)
        self._learnt_s = time_s


def _ranked(levels_dbhz: Sequence[float], periods: int) -> np.ndarray:
    """Return the strongest levels as a plain correlator has them, to which the satellites are noise as well."""
    crowding_db = decibels(1 + sum(10 ** (level / 10) for level in levels_dbhz) * CODE_ON_CODE_S)
    return np.array([*(level - crowding_db for level in levels_dbhz), *[weakest_dbhz(periods)] * RANKS][:RANKS])


def with_loss(event: Event, losses: Sequence[Loss], predicted_db: float | None = None) -> Event:
    """Give an event the median loss of the glances during it. If most saw no satellite, the prediction stands in."""
    loss_db, basis = predicted_db, "predicted"
    if losses and math.isfinite(measured_db := statistics.median(loss.measured_db for loss in losses)):
        loss_db, basis = measured_db, "measured"
    elif losses and (least_db := statistics.median(loss.least_db for loss in losses)) > (predicted_db or 0):
        loss_db, basis = least_db, "at-least"
    if loss_db is None:
        return event
    return event.model_copy(update={"cn0_loss_db": round(max(loss_db, 0.0), 1), "cn0_loss_basis": basis})


def predicted_loss_db(track: Track, event: Event, tuning: Tuning, floor: Floor) -> float | None:
    """Return 10 log(1 + J/N x j/n), where j and n are the shares of emitter and noise that a correlator picks up."""
    if event.jnr_db is None or event.low_hz is None or event.high_hz is None:
        return None
    bins_hz, pickup = _bins(tuning, track.axes)
    noise_shape = np.abs(bins_hz - bins_hz.mean()) < USUAL_PASSBAND * abs(track.axes.rate_hz) / 2
    noise_shape = noise_shape if floor.first is None else floor.shape
    if event.label == PRN:  # Its band reaches far past the main lobe, which holds its power. The others are even.
        sighting = track.last.sighting
        spectrum = spectra_in(sighting.x[sighting.windows[:SPECTRUM_WINDOWS]], BINS).mean(axis=0)
        shape = np.maximum(spectrum - (sighting.emitter.noise or 0) * noise_shape / noise_shape.sum(), 0)
        shape *= (bins_hz >= event.low_hz) & (bins_hz <= event.high_hz)
        emitter = np.average(pickup, weights=shape + 1e-30)
    else:
        places = 8 + int(4 * (event.high_hz - event.low_hz) / CHIP_RATE_HZ)
        band_hz = event.low_hz + (np.arange(places) + 0.5) / places * (event.high_hz - event.low_hz)
        emitter = tuning.pickup(band_hz - tuning.l1_hz).mean()
    added = 10 ** (event.jnr_db / 10) * emitter / np.average(pickup, weights=noise_shape)
    return float(np.mean(10 * np.log10(1 + added * (LINE_POWERS if event.label == CW else 1))))


@functools.lru_cache(8)
def _bins(tuning: Tuning, axes: Axes) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequency of each bin of the monitor's spectra, and how much a correlator picks up there."""
    bins_hz = axes.hertz(np.arange(BINS) / BINS - 0.5)
    return bins_hz, tuning.pickup(bins_hz - tuning.l1_hz)
