"""Measuring the emitters of a scene once their kinds are known: each one's power, band, period and pulse width."""

from dataclasses import replace

import numpy as np

from rfibench.monitor import modulation
from rfibench.monitor.bands import NARROW, ROUGH, edges, main_hump
from rfibench.monitor.emitters import (
    CHIRP,
    CW,
    HOPPING,
    NARROWBAND,
    PRN,
    PROPOSED,
    PULSED,
    SECOND,
    UNKNOWN,
    WIDEBAND,
    Chances,
    Emitter,
)
from rfibench.monitor.naming.evidence import NOISY_KURTOSIS, Evidence
from rfibench.monitor.periods import CLEAR
from rfibench.monitor.pulses import folded_width
from rfibench.monitor.series import POINTS

MOST_HUMPS = 4
RIPPLE = 0.3  # of the noise, by which a passband may stand over a floor that was guessed
BORDERLINE = 0.85 * NARROW  # From this width, the network decides whether a band is wide.
LEAST_SHARE = 0.03  # of the power: the least that one of several emitters is given. Skirts and distortion have less.
# Of two kinds, the one that comes first here has the surer measurement of its own power.
BY_SURENESS = (PULSED, NARROWBAND, PRN, CHIRP, HOPPING, CW, WIDEBAND, UNKNOWN)
# A measure of the noise from the emitter's structure replaces the floor if it is under this share of it.
UNDER_LEARNT, UNDER_GUESSED = 0.7, 0.9
LEAST_NOISE = 1e-4  # of all power. No structure is measured more exactly than this.
SLOW_PERIOD = POINTS / 4  # samples. The survey's windows may miss the ends of a slower sweep.
DENSE_DUTY = 0.02  # Sparser pulses are so few that a period needs to be clear.
STRAY_PULSES = 2
LONG_PULSE = POINTS / 16  # samples. The ends of windows cut too many of the pulses that are longer.


def measured(evidence: Evidence, kinds: list[str], chances: Chances) -> list[Emitter]:
    """Share the scene's power among emitters of these kinds, and measure each."""
    if not kinds:
        return []
    if set(kinds) <= {NARROWBAND, WIDEBAND}:
        return _bands(evidence, chances)
    noise, power = _noise_and_power(evidence, kinds)
    parts = {kinds[0]: power}
    if len(kinds) == 2:
        first, second = sorted(kinds, key=BY_SURENESS.index)
        own = np.minimum(_own_part(evidence, first, power), (1 - LEAST_SHARE) * power)
        parts = {first: own, second: power - own}
    found = [replace(_emitter(evidence, kind, part), noise=noise) for kind, part in parts.items() if part.sum() > 0]
    return [_with_timing(evidence, each, kinds) for each in found]


def _emitter(evidence: Evidence, label: str, power: np.ndarray) -> Emitter:
    """Make an emitter from the spectrum of its power."""
    noise = float(evidence.noise.before.sum())
    if label not in (NARROWBAND, CW):
        return Emitter(label, float(power.sum()), noise, evidence.band_of(power))
    error = max(evidence.survey.deviation, 0.0 if evidence.noise.learnt else RIPPLE)
    band = evidence.band_of(main_hump(power, error * evidence.noise.spectrum) if error > ROUGH else power)
    return Emitter(label, float(power.sum()), noise, band, sum(band) / 2)


def _bands(evidence: Evidence, chances: Chances) -> list[Emitter]:
    """Make an emitter of each narrow band, and one more of all that is wide."""
    if evidence.has_bursts:
        return [_emitter(evidence, WIDEBAND, evidence.power)]
    excess = evidence.excess
    humps = [hump for hump in evidence.humps[:MOST_HUMPS] if hump.sum() > LEAST_SHARE * excess.sum()]
    wide = excess - sum(humps)
    has_wide = evidence.is_worth_naming(wide) and wide.sum() > LEAST_SHARE * excess.sum()
    leans_wide = chances[WIDEBAND] > PROPOSED or (has_wide and wide.sum() > excess.sum() / 2)
    if leans_wide and chances[NARROWBAND] < PROPOSED and evidence.width > BORDERLINE:
        return [_emitter(evidence, WIDEBAND, excess)]
    if not humps:
        return [_emitter(evidence, WIDEBAND if evidence.width > NARROW else NARROWBAND, excess)]
    if has_wide and chances[WIDEBAND] > SECOND:
        return [_emitter(evidence, WIDEBAND, wide), *(_emitter(evidence, NARROWBAND, hump) for hump in humps)]
    # What is left is the humps' own skirts.
    return [_emitter(evidence, NARROWBAND, hump) for hump in (humps if len(humps) > 1 else [excess])]


def _noise_and_power(evidence: Evidence, kinds: list[str]) -> tuple[float, np.ndarray]:
    """Find the noise's power, and the spectrum of all else.

    The floor is too high if it was guessed under an emitter that fills the band, or if automatic gain has turned the
    noise down since it was learnt. What the emitter's structure leaves unexplained is then the better measure.
    It is the only one, if the emitter shows in no spectrum.
    """
    before, learnt = evidence.noise.before, evidence.noise.learnt
    noise = float(before.sum())
    if not learnt or evidence.total < 2 * noise:
        unexplained = _unexplained_share(evidence, kinds) * evidence.total
        most = noise * (UNDER_LEARNT if learnt else UNDER_GUESSED) if evidence.shows_power else evidence.total
        if unexplained < most:
            lower = max(unexplained, LEAST_NOISE * evidence.total)
            under = before * (lower / noise) if learnt else _cut_down(before, lower)
            return lower, np.maximum(evidence.survey.spectrum - under, 0)
    return noise, evidence.power


def _cut_down(spectrum: np.ndarray, power: float) -> np.ndarray:
    """Cut the top off a guessed floor until it has only this power, since the emitter is what made it high there."""
    heights = np.sort(spectrum)
    powers = np.cumsum(heights) + heights * np.arange(len(heights))[::-1]  # of the spectrum, cut off at each height
    return np.minimum(spectrum, np.interp(power, np.append(0, powers), np.append(0, heights)))


def _unexplained_share(evidence: Evidence, kinds: list[str]) -> float:
    """Bound the noise's share of the power by what has no constant envelope, no line when squared, and no period."""
    survey, shares = evidence.survey, [1.0]
    if PRN in kinds:
        shares.append(1 - evidence.code.share)
    # A coarse converter makes any envelope constant.
    shows_in_envelope = (CHIRP in kinds or HOPPING in kinds) and not survey.flattens
    if shows_in_envelope:
        shares.append(modulation.unsteady_power(survey.x))
        if abs(survey.scaled_offset) ** 2 > LEAST_NOISE:  # It may be the line that a sweep has at the centre.
            shares.append(modulation.unsteady_power(survey.x + survey.scaled_offset))
    if shows_in_envelope and evidence.kurtosis <= NOISY_KURTOSIS and survey.deviation >= ROUGH:
        return min(shares)  # A snapshot holds too few periods to do better.
    period = evidence.sweep_period if CHIRP in kinds else evidence.pulse_period if PULSED in kinds else None
    if period:
        shares.append(modulation.unrepeated_power(survey.row, period.steps, not survey.flattens))
    return min(shares)


def _own_part(evidence: Evidence, kind: str, power: np.ndarray) -> np.ndarray:
    """Find the spectrum of one of two emitters, within that of both."""
    if kind == PULSED and (between := evidence.spectrum_in_gaps) is not None:
        own = np.maximum(evidence.survey.spectrum - between, 0)
        if (own_power := evidence.total - between.sum()) > 0:
            return own * (own_power / own.sum())
    if kind == NARROWBAND:
        return main_hump(evidence.humps[0], evidence.survey.spectrum - evidence.humps[0])
    if kind in (PULSED, HOPPING) and evidence.is_spiky:
        return evidence.survey.spikes
    share = evidence.code.share if kind == PRN else evidence.bend.share**0.5 if kind == CHIRP else 0.5
    return power * (share * evidence.total / power.sum())


def _with_timing(evidence: Evidence, emitter: Emitter, kinds: list[str]) -> Emitter:
    """Add the measures that are particular to the emitter's kind."""
    if emitter.label == CHIRP:
        return _as_sweep(evidence, emitter, PULSED in kinds)
    if emitter.label == PULSED:
        return _as_pulses(evidence, emitter)
    if emitter.label == HOPPING:
        dwell = modulation.dwell_of(evidence.survey.row, evidence.width)
        return replace(emitter, period=dwell and dwell.steps)
    if emitter.label == PRN:
        return replace(emitter, frequency=evidence.carrier)
    return emitter


def _as_sweep(evidence: Evidence, emitter: Emitter, beside_pulses: bool) -> Emitter:
    if beside_pulses and emitter.band and evidence.pulse_period and evidence.gaps is not None:
        period = modulation.frequency_period(evidence.gaps[0], emitter.band[1] - emitter.band[0])
    else:
        period = evidence.sweep_period
    is_slow = not period or period.steps >= SLOW_PERIOD
    if is_slow and evidence.width > NARROW / 2 and (overall := evidence.survey.overall) is not None:
        emitter = replace(emitter, band=edges(np.maximum(overall - evidence.noise.before, 0)))
    return replace(emitter, period=period and period.steps)


def _as_pulses(evidence: Evidence, emitter: Emitter) -> Emitter:
    period, pulses = evidence.pulse_period, evidence.pulses
    if not pulses:
        width = period and folded_width(evidence.pulse_envelope, period.steps)
        return replace(emitter, period=period and period.steps, width=width)
    if period and not (period.share > CLEAR or pulses.duty > DENSE_DUTY):
        period = None
    sampled, scene = evidence.survey.sampled, evidence.survey.scene
    # A pulse or two in a steady scene, such as an emitter's switching, say nothing of the windows that were not read.
    are_stray = scene.steady and not period and pulses.number <= STRAY_PULSES
    if emitter.power and (are_stray or len(sampled) == len(scene.windows)):
        emitter = replace(emitter, power=emitter.power * len(sampled) / len(pulses.rows), windows=sampled[pulses.rows])
    timed = (evidence.long_pulses if pulses.width > LONG_PULSE else None) or pulses
    return replace(emitter, period=period and period.steps, width=timed.width, pulses=pulses.number)
