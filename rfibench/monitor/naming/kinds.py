"""Deciding which kinds of emitter a scene holds beside its tones.

Each kind that the network proposes has a test here. What stands clear of the noise is named even if the network
proposes nothing that passes, by the measurements alone.
"""

import numpy as np

from rfibench.monitor import modulation
from rfibench.monitor.bands import NARROW, ROUGH, width_of
from rfibench.monitor.emitters import (
    CERTAIN,
    CHIRP,
    CW,
    HINTED,
    HOPPING,
    KINDS,
    NARROWBAND,
    PRN,
    PROPOSED,
    PULSED,
    SECOND,
    UNKNOWN,
    WIDEBAND,
    Chances,
)
from rfibench.monitor.floor import HELD_POWER
from rfibench.monitor.naming.evidence import CARRIER_REACH, NEARLY_WIDE, Evidence
from rfibench.monitor.series import around, quantile, smoothed

UNPROPOSED = 0.25  # of the noise: the weakest band that is named without the network. Power supplies make weaker ones.

# How much of the fourth moment a sweep's bend must have. It is about the square of the sweep's share of the power.
BEND_IN_BURSTS = 0.2  # A packet's preamble repeats, and may even sweep.
BEND_ALONE = 0.1  # without a period or any other sign
BEND_UNPROPOSED = 0.05
MOST_OF_PASSBAND = 0.7  # A sweep over this much of the passband is no pulse with a chirp inside.
UNBROKEN_KURTOSIS = 1.9  # An envelope under this has no long gaps.
FLASH = 6  # A pulse whose length times its band is under this shows no frequency, so it may be a very wide sweep.
# How much of a series must repeat for a period to count without any excess power.
SWEEP_REPEATS, GATING_REPEATS = 0.1, 0.05

MOST_DUTY = 0.75  # What is on for more of the time is steady, with dips.
SPARSE_DUTY = 0.3  # Narrow noise fades in and out, but is never on for as little as this.
FLATTENED = 0.25  # the network's probability from which spikes behind a coarse converter are pulses
PEAKS_OF_NOISE = 0.3  # Pulses with less of the excess power are only the peaks of weak bursts or of fading noise.
FADING_WIDTH = 0.01  # of the rate. Noise in a narrower band fades slowly enough to look like pulses.
CARRIER_WIDTH = 0.004  # of the rate: the widest that phase noise and drift make a carrier
STEADIER_THAN_NOISE = 1.95  # the kurtosis under which a constant envelope must be part of the samples
HOPS_KURTOSIS = 1.7  # and that under which it is most of them

LEAST_CODED = 0.15  # of the excess power, which the line in x² must account for
LOBE_REACH, LOBE_SHARE = 0.25, 1 / 3  # At least this share of a code's power lies this near to its carrier.
CODE_UNPROPOSED, CODE_UNSEEN = 0.2, 0.3  # the line's share of all power without the network, and without any excess
ALL_IN_PULSES = 0.9  # of the excess power. Pulses with this much leave none for a code between them.
ONE_HUMP = 0.85  # of the excess power. A hump with this much leaves none for a code beside it.
LOBE_HEIGHT = 2.0  # by which a main lobe that fills the passband rises over the rest

IN_GAPS = 0.1  # of the pulses' power. Their own tails and ringing leave less between them.


def kinds_in(evidence: Evidence, chances: Chances) -> list[str]:
    """Name at most two kinds, the likelier first."""
    proposed = sorted((kind for kind in KINDS if chances[kind] > PROPOSED), key=lambda kind: -chances[kind])
    if not (evidence.shows_power or set(proposed) - {CW}):
        return []
    kinds = [kind for kind in proposed if _TESTS[kind](evidence, chances)][:2]
    if len(kinds) == 2:
        # Only a code's line in x² is a sign that no other kind has.
        if kinds[1] == CW or not (chances[kinds[1]] > SECOND or kinds[1] == PRN):
            del kinds[1]
        elif set(kinds) == {NARROWBAND, PRN} and evidence.humps[0].sum() > ONE_HUMP * evidence.excess.sum():
            del kinds[1]  # One hump is one emitter, though many modulations have a weak line in x².
        elif kinds[0] == CW:  # The lines that passed for tones are the other emitter's own.
            del kinds[0]
    if CHIRP not in kinds and HOPPING not in kinds and _is_plainly_swept(evidence):
        return [CHIRP]
    if not kinds and (kind := _by_measurement(evidence, chances)):
        kinds = [kind]
    if kinds == [PULSED] and (kind := _between_pulses(evidence, chances)):
        kinds.append(kind)
    return kinds


def _is_chirp(evidence: Evidence, _: Chances) -> bool:
    """A sweep moves steadily in frequency, or else repeats as flashes that are too brief to show any."""
    bend = evidence.bend
    if bend.is_significant and bend.share > BEND_IN_BURSTS:
        return True
    if evidence.has_bursts:
        return False
    if bend.is_significant:  # If windows are alike and yet hold a weak sweep, that sweep must repeat within them.
        moves = evidence.shows_power and not evidence.survey.scene.steady
        return moves or bend.share > BEND_ALONE or evidence.sweep_period is not None
    if evidence.pulses and (evidence.pulses.width * evidence.width >= FLASH or evidence.width < NEARLY_WIDE):
        return False
    period = evidence.sweep_period
    return period is not None and (evidence.shows_power or period.share > SWEEP_REPEATS)


def _is_plainly_swept(evidence: Evidence) -> bool:
    """Whether there is a sweep beyond doubt, whatever the network calls the pieces of it that single windows show."""
    if not (evidence.is_evident or evidence.is_spiky):
        return False
    bend, noise = evidence.bend, evidence.noise.spectrum
    if not bend.is_clear:
        return False
    if bend.one_way > modulation.CLEAR_BEND and evidence.kurtosis < UNBROKEN_KURTOSIS:
        return True
    width = evidence.width
    if (overall := evidence.survey.overall) is not None:  # The survey's few windows may miss part of a slow sweep.
        width = max(width, width_of(np.maximum(overall - evidence.noise.before, 0)))
    passband = (noise > quantile(noise, 0.95) / 4).mean()  # within 6 dB of its top
    return bool(width > MOST_OF_PASSBAND * passband)


def _is_pulsed(evidence: Evidence, chances: Chances) -> bool:
    """Pulses are seen one by one, or as spikes behind a coarse converter, or else as a period of the envelope."""
    if evidence.pulses:
        return evidence.pulses.duty < MOST_DUTY and not evidence.has_bursts
    is_certain = chances[PULSED] > CERTAIN
    if _has_flattened_pulses(evidence, chances) or (is_certain and evidence.is_evident and evidence.survey.flattens):
        return True
    if evidence.kurtosis < modulation.CONSTANT_KURTOSIS and not is_certain:
        return False
    period = evidence.pulse_period
    return period is not None and (evidence.shows_power or period.share > GATING_REPEATS)


def _has_flattened_pulses(evidence: Evidence, chances: Chances) -> bool:
    """A coarse converter leaves a pulse little more power than the noise, but it still gathers it into a few bins."""
    survey = evidence.survey
    has_spikes = evidence.is_spiky or (chances[PULSED] > CERTAIN and survey.has_faint_spikes)
    return bool(chances[PULSED] > FLATTENED and has_spikes and survey.flattens and survey.spiky_share < SPARSE_DUTY)


def _is_code(evidence: Evidence, _: Chances | None = None) -> bool:
    """A code has a line in x², and as much power around its carrier. A digital mixer makes the line alone."""
    if evidence.pulses and evidence.pulses.share > ALL_IN_PULSES and not _has_power_in_gaps(evidence):
        return False  # The carrier of pulses has such a line too.
    coded = evidence.code.share * evidence.total
    if evidence.is_evident or evidence.has_risen:
        in_lobe = around(evidence.power, evidence.carrier, LOBE_REACH).sum()
        if coded <= LEAST_CODED * evidence.power.sum():
            return False
        # A guessed floor may have taken most of a wide lobe for the passband, which the test below allows for.
        if (fits := bool(coded < in_lobe / LOBE_SHARE)) or evidence.noise.learnt:
            return fits
    spectrum = evidence.survey.spectrum
    if evidence.noise.learnt:  # Automatic gain keeps the level, but the receiver's own line would keep the shape too.
        change = smoothed(spectrum, 15) / smoothed(evidence.noise.spectrum, 15)
        height = change.max() / change.min()
    else:
        height = around(spectrum, evidence.carrier, CARRIER_REACH).mean() / quantile(spectrum, 0.2)
    return bool(height > LOBE_HEIGHT and evidence.code.share > CODE_UNSEEN)


def _is_narrowband(evidence: Evidence, _: Chances) -> bool:
    return evidence.is_evident and bool(evidence.humps) and not evidence.may_be_ripple


def _is_wideband(evidence: Evidence, chances: Chances) -> bool:
    if evidence.has_bursts:
        return True
    # Automatic gain dips after each pulse, and the converter's own noise then seems to stand out over a wide band.
    if _has_flattened_pulses(evidence, chances) and evidence.total < HELD_POWER[1] * evidence.survey.look.usual_power:
        return False
    return evidence.is_evident and evidence.width > NEARLY_WIDE and not evidence.may_be_ripple


def _is_hopping(evidence: Evidence, _: Chances) -> bool:
    """Hops have no sign of their own, so any added power will do, unless it comes in packets or is plain noise."""
    if evidence.has_bursts:
        return False
    return evidence.is_evident or evidence.is_spiky or (evidence.has_risen and evidence.kurtosis < STEADIER_THAN_NOISE)


def _is_loose_tone(evidence: Evidence, _: Chances) -> bool:
    """Whether there is a comb of tones, or a carrier too unsteady to have been taken out as a tone."""
    if not evidence.is_evident or evidence.survey.tones:
        return False
    is_comb = evidence.lies_in_lines and not evidence.comes_and_goes  # Hops among a few channels lie in lines too.
    return (evidence.width < CARRIER_WIDTH or is_comb) and not evidence.pulses


_TESTS = {
    CW: _is_loose_tone,
    CHIRP: _is_chirp,
    HOPPING: _is_hopping,
    PULSED: _is_pulsed,
    NARROWBAND: _is_narrowband,
    PRN: _is_code,
    WIDEBAND: _is_wideband,
}


def _by_measurement(evidence: Evidence, chances: Chances) -> str | None:
    """Name what stands clear of the noise, though the network has proposed nothing that fits."""
    if not (evidence.is_evident or evidence.is_spiky):
        return None
    if evidence.has_bursts:
        return WIDEBAND
    least = 2 * UNPROPOSED if evidence.survey.deviation > ROUGH else UNPROPOSED
    is_strong = evidence.excess.sum() >= least * evidence.noise_power
    if (pulses := evidence.pulses) and pulses.duty < MOST_DUTY:
        are_peaks_of_noise = is_strong and pulses.share < PEAKS_OF_NOISE
        may_be_fading = evidence.width <= FADING_WIDTH and pulses.kurtosis > modulation.CONSTANT_KURTOSIS
        if not (are_peaks_of_noise or (may_be_fading and pulses.duty >= SPARSE_DUTY)):
            return PULSED
    if _has_flattened_pulses(evidence, chances) and evidence.survey.deviation < ROUGH:
        return PULSED
    # A sweep that grows through a scene leaves the network's mean in doubt, and must not be learnt as the floor.
    may_be_sweep = is_strong or chances[CHIRP] > HINTED
    if may_be_sweep and evidence.bend.is_significant and evidence.bend.share > BEND_UNPROPOSED:
        return CHIRP
    if not is_strong or evidence.may_be_ripple:
        return None
    # A gated or clipped carrier has a line in x² too, but also lines of its own.
    is_spread = evidence.width > NARROW / 4 and not evidence.lies_in_lines
    if is_spread and _is_code(evidence) and evidence.code.share > CODE_UNPROPOSED:
        return PRN
    if evidence.comes_and_goes:
        return HOPPING if evidence.kurtosis < HOPS_KURTOSIS else UNKNOWN
    if evidence.may_be_moving_gain:
        return None
    return NARROWBAND if evidence.width < NARROW else WIDEBAND


def _has_power_in_gaps(evidence: Evidence) -> bool:
    """Whether more lies between the pulses than the noise and their own tails."""
    if (spectrum := evidence.spectrum_in_gaps) is None:
        return False
    least = max(evidence.noise.before.sum(), IN_GAPS * (evidence.total - spectrum.sum()))
    return bool(spectrum.sum() - evidence.noise_power >= least)


def _between_pulses(evidence: Evidence, chances: Chances) -> str | None:
    """Name a steady emitter that shows in the gaps of pulses, which would outweigh it in every other measurement."""
    likeliest = max((CHIRP, HOPPING, NARROWBAND, PRN, WIDEBAND), key=chances.__getitem__)
    if not (evidence.is_evident and (evidence.noise.learnt or chances[likeliest] > PROPOSED)):
        return None
    if evidence.gaps is None or (spectrum := evidence.spectrum_in_gaps) is None or not _has_power_in_gaps(evidence):
        return None
    bend = modulation.bend_of(evidence.gaps)
    if bend.is_significant and bend.share > BEND_ALONE:
        return CHIRP
    if likeliest in (HOPPING, PRN) and chances[likeliest] > PROPOSED:
        return likeliest
    return NARROWBAND if width_of(np.maximum(spectrum - evidence.noise.spectrum, 0)) < NARROW else WIDEBAND
