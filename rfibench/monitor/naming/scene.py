"""From a scene's survey, its noise and the network's proposals to its emitters."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from rfibench.monitor.emitters import CERTAIN, CW, KINDS, NARROWBAND, PROPOSED, PULSED, Chances, Emitter
from rfibench.monitor.floor import Noise
from rfibench.monitor.naming.distortion import without_distortion
from rfibench.monitor.naming.evidence import Evidence
from rfibench.monitor.naming.kinds import kinds_in
from rfibench.monitor.naming.measures import measured
from rfibench.monitor.series import POINTS, squared
from rfibench.monitor.survey import Survey
from rfibench.monitor.tones import SAME_LINE, Followed, followed_at, line_band

WEAKEST_TONE = 10**-1.35  # of the noise. Receivers' own spurs reach -15 dB.
AT_ZERO = 6  # A tone at 0 Hz of the samples must be this many times stronger, to be told from a wandering offset.
CLIPPED_TONE_NOISE = 0.01  # of a clipped tone. Clipping wipes out the noise, so its level is only a lower bound.
MOST_CORRECTION = 3  # times, by which the windows outside the survey may correct an emitter's power
CLEAR_OF_GAPS = 0.05  # of the power between pulses. Weaker pulses are lost in the error of that power.
MASKING = 0.5  # of the noise. An emitter of this power hides a weaker one from a snapshot's measurements.


class Receiver(NamedTuple):
    """What naming needs to know beside the noise: where 0 Hz lies, the spurs, and the tones that were on before."""

    is_real: bool
    spur_at: Callable[[float, float], float]
    followed: list[Followed]


def emitters_in(survey: Survey, noise: Noise, proposed: Chances, receiver: Receiver) -> list[Emitter]:
    """Name and measure the tones of a scene, and at most two other kinds of emitter."""
    chances = {kind: proposed.get(kind, 0.0) for kind in KINDS}
    evidence = Evidence(survey, noise, receiver.is_real, chances[NARROWBAND] > CERTAIN)
    others = measured(evidence, kinds_in(evidence, chances), chances)
    if len(others) == 1:
        others = [replace(others[0], power=_power_in_all_windows(others[0], evidence))]
    noise_power = min([evidence.noise_power, *(each.noise for each in others if each.noise)])
    if survey.tones and survey.flattens:
        noise_power = max(noise_power, CLIPPED_TONE_NOISE * survey.tones[0].power)
    found = _tones(survey, noise, noise_power, receiver) + others
    if len(found) > 1:
        found = without_distortion(found, survey, chances, receiver.followed)
    return [_with_confidence(each, proposed) for each in found]


def with_masked(found: list[Emitter], proposed: Chances) -> list[Emitter]:
    """Add the second emitter of a snapshot on the network's word, without any measures.

    A few thousand samples are too few to confirm one emitter under another. The doubt is small, however: the first
    emitter shows that the sky is not clean, and it covers the quirks of a receiver that could mislead the network.
    """
    if len({each.label for each in found}) != 1 or not any(each.sure and (each.level or 0) > MASKING for each in found):
        return found
    second = max((kind for kind in KINDS if kind != found[0].label), key=lambda kind: proposed.get(kind, 0.0))
    return [*found, _with_confidence(Emitter(second), proposed)] if proposed.get(second, 0.0) > CERTAIN else found


def _power_in_all_windows(emitter: Emitter, evidence: Evidence) -> float | None:
    """Correct a lone emitter's power, which was measured in the tapered spectra of a few windows."""
    survey, power = evidence.survey, emitter.power
    if emitter.label == PULSED and not survey.tones and (pulses := evidence.pulses) and pulses.gaps.any():
        windows = survey.scene.whole if emitter.windows is None else emitter.windows
        between = squared(survey.x)[pulses.gaps].mean() * evidence.total
        if (
            over_gaps := float(survey.look.power_without(complex(survey.offset))[windows].mean() - between)
        ) > CLEAR_OF_GAPS * between:
            return over_gaps
    if power and emitter.windows is None:
        return min(max(power + survey.unseen, power / MOST_CORRECTION), power * MOST_CORRECTION)
    return power


def _with_confidence(emitter: Emitter, proposed: Chances) -> Emitter:
    return replace(emitter, confidence=proposed.get(emitter.label), sure=proposed.get(emitter.label, 0.0) > PROPOSED)


def _tones(survey: Survey, noise: Noise, noise_power: float, receiver: Receiver) -> list[Emitter]:
    """Make an emitter of each tone that is too strong for a spur of the receiver."""
    found, zero = [], 0.5 if receiver.is_real else 0.0
    for tone in survey.tones:
        least = WEAKEST_TONE * noise.spectrum.sum() * (1 + survey.deviation / 2)
        if abs(abs(tone.frequency) - zero) < SAME_LINE / POINTS:
            least *= AT_ZERO
        if followed_at(tone.frequency, tone.power, receiver.followed):
            # It stays on until it is 3 dB too weak, so that it does not flicker, and noise that comes does not end it.
            least = WEAKEST_TONE / 2 * noise.before.sum() / max(noise.gain, 1.0)
        if tone.power > max(least, receiver.spur_at(tone.frequency, noise.gain)):
            windows = None if len(tone.windows) == len(survey.scene.whole) else tone.windows
            band = tone.span or line_band(tone.frequency)
            found.append(Emitter(CW, tone.power, noise_power, band, tone.frequency, windows=windows))
    return found
