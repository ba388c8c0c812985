"""What is normal for one receiver: its passband, its spurs and its level. Powers are spectra of `BINS` bins."""

import math
from typing import NamedTuple

import numpy as np

from rfibench.monitor.modulation import Code, code_of
from rfibench.monitor.passband import guessed_floor
from rfibench.monitor.scenes import SEED_WINDOWS
from rfibench.monitor.series import BINS, POINTS, decibels, quantile, smoothed
from rfibench.monitor.survey import Survey
from rfibench.monitor.tones import SAME_LINE, Line

STEP_DB = 1.7  # An abrupt 2 dB is a step, and this leaves room for the error in measuring it.
RISE_DB = 5.9  # So is 6 dB over the first floor, however slowly it came.
HYSTERESIS_DB = 0.5  # A step lasts until the level is this far back within its limit, so that it does not flicker.
DRIFT_DB_PER_S = 0.6  # A gain may drift by 3 dB in 6 s.
UNSEEN_S = 1.0  # The noise is measured more often than this, unless an emitter hides it.
BETWEEN_BURSTS_DB = 4.0  # A steady level within this of the noise between bursts is that noise, and no long burst.

PASSBAND_DB = 8.0  # The gain is measured in the bins that are within this of the passband's top,
LOWEST_BINS, UNRAISED = 0.08, 1.45  # and there in those within this factor of the lowest few, which emitters spare.
CONVERTER_NOISE = 0.15  # of the passband's top: the most that a converter adds, which no change of gain lowers

LEARNING_SCENES = 8  # from which the first floor is averaged
MEMORY_SCENES = 32  # over which the passband is averaged afterwards
SHAPE_DRIFT = 1.5  # The passband may follow no further than this, or a jammer that nears slowly would be learnt.
SPUR_DRIFT = 4.0  # times its first power, up to which a spur is still the receiver's own
OWN_CODE = 0.15  # of the noise. A line in x² with this share is remembered, since it could pass for a code.

STRONG = 0.25  # of the noise. Emitters with this much power move an automatic gain by 1 dB.
HELD_POWER = 0.7, 1.3  # Automatic gain keeps all power within these multiples of what it was.


class Noise(NamedTuple):
    """The noise's spectrum in one scene, its `gain` against the first floor, and whether it was `learnt` or guessed.

    An emitter that fills the passband passes for gain, so `before` is the spectrum at the gain last seen without one.
    `own_code` is the line that the noise itself has in x², if it has one.
    """

    spectrum: np.ndarray
    before: np.ndarray
    gain: float
    learnt: bool
    own_code: Code | None = None


class Floor:
    """Learns the noise from scenes without a wide emitter, or from a baseline, and follows slow drift.

    `centre` is the frequency to which the receiver is tuned, in cycles a sample.
    """

    def __init__(self, centre: float) -> None:
        self.centre = centre
        self.shape = np.ones(BINS)  # the noise's spectrum at the first gain
        self.present = 1.0  # the gain last measured
        self.clipped = 1.0  # the share of values at the converter's ends when the floor was first learnt
        self.now_s = self._level_s = 0.0  # the time of the scenes that it is given, and when `level` last held
        self._forget()

    def _forget(self) -> None:
        self.first: np.ndarray | None = None  # the shape as it was first learnt
        self.spurs: list[Line] = []
        self.own_code: Code | None = None
        self.scenes = 0
        self.level: float | None = None  # the gain that drift has reached, which a step leaves as it is
        self.stepped = False
        self._doubt_db = 0.0  # by which the floor may be off, if it was learnt between pulses or under a moving gain
        self._beside = 0.0  # the power of any strong emitters beside which it was learnt
        self._total = 0.0  # all the power that was received then

    @property
    def is_known(self) -> bool:
        return self.first is not None

    @property
    def power(self) -> float | None:
        """The noise's power at the level that drift has reached."""
        return float(self.shape.sum()) * (self.level or 1.0) if self.is_known else None

    @property
    def step_powers(self) -> tuple[float, float]:
        """The noise's power before the present step, and now. A slow rise counts from the first floor."""
        first = float(self.shape.sum())
        return first * (1.0 if self._has_risen(self.present) else self.level or 1.0), first * self.present

    def as_baseline(self, survey: Survey) -> None:
        """Take all that is steady in this scene as normal."""
        if not self.is_known:
            self.own_code = _own_code_in(survey)
        self._learn(survey.steady, survey.lines)
        self.clipped = survey.clipping.share

    def noise_in(self, survey: Survey, suspects_wideband: bool) -> Noise:
        """Fit the floor to a scene, or guess the noise from the scene alone if the floor is unknown or is no guide."""
        if self.is_known and self._is_a_guide(survey, gain := self._gain(survey), suspects_wideband):
            return Noise(self._at(gain, survey), self._at(min(gain, self.present), survey), gain, True, self.own_code)
        spectrum = self._guess(survey, suspects_wideband)
        return Noise(spectrum, spectrum, 1.0 if self.first is None else float(spectrum.sum() / self.first.sum()), False)

    def spur_at(self, frequency: float, gain: float) -> float:
        """Give the most power that a line of the receiver's own may have at this frequency."""
        near = (spur.power for spur in self.spurs if abs(spur.frequency - frequency) <= SAME_LINE / POINTS)
        return SPUR_DRIFT * max(gain, 1.0) * max(near, default=0.0)

    def is_step(self, gain: float) -> bool:
        """Whether this gain is a step. While the noise could not be seen, it may have drifted, which is no step."""
        if self._has_risen(gain):
            return True
        level, least_db = self.level or gain, STEP_DB - self._slack_db
        change_db = abs(decibels(gain / level))
        if gain < level and abs(decibels(gain)) < least_db:
            return False  # A jammer that had neared slowly is off, and the first floor is back.
        if not self.stepped or change_db < abs(decibels(self.present / level)) - STEP_DB:
            least_db += DRIFT_DB_PER_S * max(self.now_s - self._level_s - UNSEEN_S, 0)
        return change_db > least_db

    def follow(self, survey: Survey, noise: Noise, emitted: float, spurs: list[Line], bursts: bool) -> None:
        """Take in a scene whose noise can be seen, beside narrow emitters of this power, or between `bursts`."""
        if self._is_clearer(survey, noise.gain) or self._is_freed(survey, emitted):
            self._forget()
        if not self.is_known or abs(decibels(noise.gain / (self.level or 1.0))) < HYSTERESIS_DB:
            self._level_s = self.now_s
        if not self.is_known:
            if len(survey.sampled) >= SEED_WINDOWS:
                self._begin(survey, emitted, spurs, bursts)
            return
        change = (noise.gain - (self.level or 1.0)) * self.shape.sum()
        if emitted > STRONG * noise.spectrum.sum() and change < survey.distortion * emitted:
            return  # A strong emitter turns the gain down, and what the converter makes of it adds to the noise.
        if change < 0 and not (survey.scene.steady or self.stepped):
            return  # An automatic gain may be on its way back, after a jammer or between bursts.
        self.present, self.stepped = noise.gain, self.is_step(noise.gain)
        if not self.stepped and len(survey.sampled) >= SEED_WINDOWS:
            if self.first is not None and decibels(noise.gain / (self.level or 1.0)) < -STEP_DB:
                self.shape = self.first  # What had neared slowly is off, and had bent the passband towards its own.
            self.level, self._level_s = noise.gain, self.now_s
            if not emitted and survey.scene.steady:
                self._learn(survey.steady / noise.gain, [])

    @property
    def _slack_db(self) -> float:
        return HYSTERESIS_DB if self.stepped else 0.0

    def _has_risen(self, gain: float) -> bool:
        return decibels(gain) > RISE_DB - self._slack_db

    def _begin(self, survey: Survey, emitted: float, spurs: list[Line], bursts: bool) -> None:
        noise = self._guess(survey, suspects_wideband=False)
        # A strong line that was no tone belongs to pulses or to a narrow band.
        self._learn(noise, [spur for spur in spurs if spur.power < STRONG * noise.sum()])
        self.level = self.present = 1.0
        if emitted > STRONG * self.shape.sum():
            self._beside, self._total = emitted, survey.power
        if survey.spikes.any() or not survey.scene.steady:
            self._doubt_db = BETWEEN_BURSTS_DB if bursts else math.inf
        if not emitted:  # Humps that were no emitter are the receiver's own.
            self.first = self.shape = np.maximum(self.shape, smoothed(survey.steady, 3))
            self.own_code = None if survey.spikes.any() else _own_code_in(survey)

    def _learn(self, spectrum: np.ndarray, spurs: list[Line]) -> None:
        self.scenes += 1
        weight = 1 / min(self.scenes, MEMORY_SCENES)
        self.shape = (1 - weight) * self.shape + weight * spectrum
        if self.first is None or self.scenes <= LEARNING_SCENES:
            self.first, self.spurs = self.shape, self.spurs + spurs
        self.shape = np.clip(self.shape, self.first / SHAPE_DRIFT, self.first * SHAPE_DRIFT)

    def _guess(self, survey: Survey, suspects_wideband: bool) -> np.ndarray:
        return guessed_floor(survey.steady, survey.deviation, self.centre, suspects_wideband, survey.distorts)

    def _at(self, gain: float, survey: Survey) -> np.ndarray:
        """Give the noise's spectrum at a gain. A coarse converter's own noise stays when the gain is turned down."""
        if gain >= 1 or not survey.distorts:
            return gain * self.shape
        own = min(float(self.shape.min()), CONVERTER_NOISE * float(quantile(self.shape, 0.95)))
        return gain * self.shape + (1 - gain) * own

    def _gain(self, survey: Survey) -> float:
        size = 5 + 2 * round(40 * survey.deviation**2)  # so that a bin's error is about a tenth
        shape = smoothed(self.shape, size)
        in_passband = shape > quantile(shape, 0.95) * 10 ** (-PASSBAND_DB / 10)
        ratios = (smoothed(survey.steady, size) / shape)[in_passband]
        return float(ratios[ratios <= UNRAISED * quantile(ratios, LOWEST_BINS)].mean())

    def _is_a_guide(self, survey: Survey, gain: float, suspects_wideband: bool) -> bool:
        """Whether the learnt shape still holds, which it does not if it proves to have been learnt under a jammer."""
        level = self.level or 1.0
        if self._beside and self._is_freed(survey, survey.power - self._guess(survey, suspects_wideband=True).sum()):
            return False
        if self._is_clearer(survey, gain) and survey.distorts and not (suspects_wideband or survey.spikes.any()):
            return False  # A coarse converter gave the noise another shape while pulses held the gain down.
        if decibels(gain / level) < -STEP_DB:  # If all power is as it was, automatic gain has merely met an emitter.
            return bool(survey.power > HELD_POWER[0] * level * self.shape.sum())
        return True

    def _is_clearer(self, survey: Survey, gain: float) -> bool:
        """Whether this scene shows the noise better than the restless one from which the floor was learnt."""
        return survey.scene.steady and abs(decibels(gain)) < self._doubt_db

    def _is_freed(self, survey: Survey, emitted: float) -> bool:
        """Whether the strong emitters beside which the floor was learnt have gone, and no other power has come.

        They had turned an automatic gain down, or bent the noise in a coarse converter, so the floor is wrong.
        """
        return emitted < self._beside / 2 and survey.power < HELD_POWER[1] * self._total


def _own_code_in(survey: Survey) -> Code | None:
    """Find the line that a clean scene has in x², if it is strong enough to matter."""
    code = code_of(survey.x)
    return code if code.share > OWN_CODE else None
