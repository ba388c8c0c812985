"""How much C/N0 was lost: measured against the usual sky, or predicted from an emitter's band and level."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ
from rfibench.monitor.emitters import PRN
from rfibench.monitor.events import Event
from rfibench.monitor.series import BINS, decibels
from rfibench.monitor.sky.correlator import weakest_dbhz
from rfibench.monitor.sky.lobe import GLANCE_PERIODS, Tuning
from rfibench.monitor.sky.receiver import RANKS, Glance
from rfibench.monitor.windows import Axes

FALL_DB = 4.0  # The strongest satellites of a fixed antenna move by about half of this in a day.
LEARNING_GLANCES, ALIKE_DB = 10, 1.5  # The first glances that agree this well are averaged.
DRIFT_S = 600.0  # After that, the usual sky follows this slowly, so that a jammer which nears is not learnt.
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
        measured_db = statistics.median(falls[: len(seen)]) if seen else math.inf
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
    return np.array([*levels_dbhz, *[weakest_dbhz(periods)] * RANKS][:RANKS])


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


def predicted_loss_db(event: Event, tuning: Tuning, axes: Axes, noise_shape: np.ndarray | None) -> float | None:
    """Return 10 log(1 + J/N x j/n), where j and n are the shares of the emitter and of the noise that a code picks up.

    `noise_shape` is the noise's spectrum in `BINS` bins, if it is known. An emitter is taken to be even over its band,
    except that a code has its main lobe there.
    """
    if event.jnr_db is None or event.low_hz is None or event.high_hz is None:
        return None
    places = np.linspace(-1, 1, 33 + int(4 * (event.high_hz - event.low_hz) / CHIP_RATE_HZ))
    band_hz = (event.high_hz + event.low_hz + places * (event.high_hz - event.low_hz)) / 2
    shape = np.sinc(places) ** 2 if event.label == PRN else None
    emitter = np.average(tuning.pickup(band_hz - tuning.l1_hz), weights=shape)
    if noise_shape is None:
        noise = CHIP_RATE_HZ / (USUAL_PASSBAND * abs(axes.rate_hz))
    else:
        bins_hz = axes.hertz((np.arange(BINS) + 0.5) / BINS - 0.5)
        noise = float(np.average(tuning.pickup(bins_hz - tuning.l1_hz), weights=noise_shape))
    return decibels(1 + 10 ** (event.jnr_db / 10) * emitter / noise)
