"""Watching one capture: from each look's scenes to the emitters in them, against what is normal for the receiver."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfibench.monitor.bands import edges
from rfibench.monitor.emitters import CW, HINTED, NARROWBAND, PRN, PROPOSED, PULSED, WIDEBAND, Chances, Emitter
from rfibench.monitor.events import NOT_FINITE, POWER_STEP, SILENT
from rfibench.monitor.floor import Floor, Noise
from rfibench.monitor.looks import Look
from rfibench.monitor.naming.distortion import through_saturation
from rfibench.monitor.naming.own_classes import with_own_classes
from rfibench.monitor.naming.scene import Receiver, emitters_in, with_masked
from rfibench.monitor.offset import Offset
from rfibench.monitor.real_samples import Converted
from rfibench.monitor.recall import Outline, Recall
from rfibench.monitor.scenes import SEED_WINDOWS, Scene
from rfibench.monitor.series import runs
from rfibench.monitor.survey import Survey
from rfibench.monitor.tones import Followed, followed_at, is_same_line, line_band
from rfibench.suites.task import CLEAN

# Shares of values at a converter's ends. A fine converter reaches the first as the noise's deviation nears full scale.
# A coarse one is meant to have a third there, so it is saturated only if that goes from under the second to the third.
SATURATED_SHARE, COARSE_USUAL_SHARE, COARSE_SATURATED_SHARE = 0.25, 0.5, 0.8
FULL_SPAN = 0.9  # of the widest span that the values have had. A converter that clips uses all of it.
FEWEST_BURSTS = 3  # Two loud stretches may be the noise before a jammer, and after automatic gain has recovered.
LOUDER = 1.5  # times the power of the gaps, from which a window holds a burst
STEP_MISFIT = 3  # times the noise. Noise that fills the passband leaves up to this much where its shape differs.
# A single window is plain noise if no bin is this many times those that lie so far away, and its kurtosis is near 2.
PEAK_HEIGHT, PEAK_REACH, KURTOSIS_ERROR = 2, 3, 0.25


class Sighting(NamedTuple):
    """An emitter in some of a look's windows, with all the power received in each window and the floor's, if known.

    `company` is the labels of its scene. A tone that was taken for the receiver's offset has been on since `since_s`.
    """

    emitter: Emitter
    windows: np.ndarray
    x: np.ndarray | Converted
    received: np.ndarray
    floor: float | None
    company: frozenset[str] = frozenset()
    since_s: float | None = None


def tones_among(emitters: list[Emitter]) -> list[Followed]:
    """Pick the tones that the next scene should look for."""
    return [
        Followed(each.frequency, each.power, each.noise)
        for each in emitters
        if each.is_steady_tone and each.frequency is not None and each.power and each.noise
    ]


class Watch:
    """Takes the looks of one capture in order, and keeps its floor and its offset up to date."""

    def __init__(self, classes: tuple[str, ...], floor: Floor, is_real: bool, window_s: float) -> None:
        self.classes, self.floor, self.is_real = classes, floor, is_real
        self._offset, self._recall, self._windows = Offset(), Recall(window_s), 0
        self._widest_span = 0.0  # of the values so far

    def sightings(
        self, look: Look, scenes: list[Scene], each: np.ndarray | None, times_s: np.ndarray, followed: list[Followed]
    ) -> Iterator[Sighting]:
        """Yield the faults of a look, and the emitters in each of its scenes.

        `each` has every window's probabilities, if the model knows classes that no measurement does. `times_s` are the
        edges of the windows, and `followed` the tones that were on before the look.
        """
        self._windows, self.floor.now_s = self._windows + len(look.x), float(times_s[-1])
        for label, faulty in ((SILENT, look.silent), (NOT_FINITE, look.not_finite)):
            if faulty.any():
                yield Sighting(Emitter(label), np.flatnonzero(faulty), look.x, look.power, None)
        for scene in scenes if self.floor.is_known else _gaps_first(look, scenes):
            offset, earlier, is_gated = self._offset.of(look, scene, float(times_s[scene.windows[0]]))
            if earlier:
                tone = Emitter(CW, earlier.power, earlier.noise, line_band(0.0), 0.0)
                total = np.full(len(look.x), earlier.power + earlier.noise)
                yield Sighting(tone, scene.windows[:1], look.x, total, earlier.noise, since_s=earlier.since_s)
            proposed = dict(zip(self.classes, scene.probabilities.tolist(), strict=True))
            if is_gated and PRN in proposed:  # The network reads windows without their mean, and so saw a code.
                proposed |= {PULSED: max(proposed.get(PULSED, 0.0), proposed[PRN]), PRN: 0.0}
            emitters = self._emitters(look, scene, offset, proposed, followed)
            if each is not None:
                emitters = with_own_classes(emitters, self.classes, scene.windows, each[scene.windows])
            received = look.power_without(offset)
            company = frozenset(emitter.label for emitter in emitters)
            for emitter in emitters:
                windows = scene.windows if emitter.windows is None else emitter.windows
                yield Sighting(emitter, windows, look.x, received, self.floor.power, company)
            followed = tones_among(emitters) + followed

    @property
    def _is_snapshot(self) -> bool:
        """Whether the capture so far is too short to teach a floor."""
        return self._windows < SEED_WINDOWS

    def _emitters(
        self, look: Look, scene: Scene, offset: complex, proposed: Chances, followed: list[Followed]
    ) -> list[Emitter]:
        """Give a scene's emitters, and measure them only if no recent scene has looked the same."""
        if len(look.x) == 1 and not self.floor.is_known and _is_plainly_clean(look, proposed):
            return []
        if self._is_snapshot:
            return with_masked(self._measure(Survey(look, scene, offset, followed), proposed, followed), proposed)
        outline, now_s = Outline.of(look, scene, offset), self.floor.now_s
        if (emitters := self._recall.emitters_of(outline, now_s)) is None:
            emitters = self._measure(Survey(look, scene, offset, followed), proposed, followed)
            self._recall.keep(outline, emitters, now_s)
        return emitters

    def _measure(self, survey: Survey, proposed: Chances, followed: list[Followed]) -> list[Emitter]:
        """Find a scene's emitters, let the floor learn from it, and add any step in its level."""
        floor = self.floor
        noise = floor.noise_in(survey, proposed.get(WIDEBAND, 0.0) > PROPOSED)
        found = emitters_in(survey, noise, proposed, Receiver(self.is_real, floor.spur_at, followed))
        if not floor.is_known:
            floor.clipped = survey.clipping.share
        if self._is_saturated(survey):
            return through_saturation(found, survey)
        if noise.learnt and noise.gain > 1 and floor.is_step(noise.gain) and not survey.spikes.any():
            most = STEP_MISFIT * noise.spectrum.sum()
            found = [each for each in found if not _may_be_misfit(each) or (each.power or 0) > most]
        self._teach_floor(survey, noise, found)
        if not floor.stepped or any(each.label == WIDEBAND for each in found):
            return found
        before, now = floor.step_powers
        if now > before and all(each.label == CW for each in found):  # Added noise need not have the passband's shape.
            now = float(survey.spectrum.sum())
        step = Emitter(POWER_STEP, now - before if now > before else None, before, edges(noise.spectrum))
        return [*(_against_earlier_noise(each, followed) for each in found), step]

    def _teach_floor(self, survey: Survey, noise: Noise, found: list[Emitter]) -> None:
        """The noise shows beside narrow emitters. For a first floor, that between pulses or bursts will do too."""
        labels, narrow = {each.label for each in found}, {CW, NARROWBAND}
        is_first_with_gaps = survey.spikes.any() and not self.floor.is_known
        if not (self.floor.is_known or survey.scene.steady) and 2 * len(survey.scene.whole) < survey.look.valid.sum():
            return  # The look has other scenes, which may show the noise better than a few odd windows.
        if labels <= (narrow | {PULSED, WIDEBAND} if is_first_with_gaps else narrow):
            tones = [each.frequency for each in found if each.label == CW and each.frequency is not None]
            spurs = [line for line in survey.lines if not any(is_same_line(line.frequency, tone) for tone in tones)]
            emitted = sum(each.power or 0 for each in found if each.label in narrow)
            self.floor.follow(survey, noise, emitted, spurs, bursts=WIDEBAND in labels)

    def _is_saturated(self, survey: Survey) -> bool:
        share, span, is_coarse = survey.clipping
        self._widest_span = max(self._widest_span, span)
        if span < FULL_SPAN * self._widest_span:  # The gain is so low that only the innermost levels are in use.
            return False
        if is_coarse:
            return share > COARSE_SATURATED_SHARE and self.floor.clipped < COARSE_USUAL_SHARE
        return share > SATURATED_SHARE


def _is_plainly_clean(look: Look, proposed: Chances) -> bool:
    """A single window teaches no floor, so it needs no survey unless the network or its statistics see something."""
    if look.spiky[0] or abs(look.kurtosis[0] - 2) > KURTOSIS_ERROR:
        return False
    spectrum, reach = look.spectrum[0], PEAK_REACH
    has_peak = (spectrum[reach:-reach] > PEAK_HEIGHT * np.maximum(spectrum[: -2 * reach], spectrum[2 * reach :])).any()
    return not (has_peak or any(chance > HINTED for name, chance in proposed.items() if name != CLEAN))


def _may_be_misfit(emitter: Emitter) -> bool:
    """Whether an emitter may be only where noise that fills the passband differs from the passband's shape."""
    return emitter.label == WIDEBAND or (emitter.label == NARROWBAND and not emitter.sure)


def _gaps_first(look: Look, scenes: list[Scene]) -> list[Scene]:
    """Put the quietest steady scene first if louder ones come and go, so that no long burst is learnt as the floor."""
    if len(scenes) < 2 or not (steady := [scene for scene in scenes if scene.steady]):
        return scenes
    quietest = min(steady, key=lambda scene: look.power[scene.whole].mean())
    if len(runs(look.power > LOUDER * look.power[quietest.whole].mean())) < FEWEST_BURSTS:
        return scenes
    return [quietest, *(scene for scene in scenes if scene is not quietest)]


def _against_earlier_noise(emitter: Emitter, followed: list[Followed]) -> Emitter:
    """If the noise has risen and a tone has not, a jammer added that noise, and the tone's level is what it was."""
    for now in tones_among([emitter]):
        before = followed_at(now.frequency, now.power, followed)
        if before and max(now.power / before.power, 1) ** 2 < now.noise / before.noise:
            return replace(emitter, noise=before.noise)
    return emitter
