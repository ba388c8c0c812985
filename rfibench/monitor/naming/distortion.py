"""Telling emitters from what a receiver makes of a strong one: harmonics, a mirror image, phase noise and clipping."""

import math

from rfibench.monitor.emitters import (
    CHIRP,
    CW,
    HOPPING,
    NARROWBAND,
    PRN,
    PROPOSED,
    PULSED,
    SECOND,
    WIDEBAND,
    Chances,
    Emitter,
)
from rfibench.monitor.events import SATURATED
from rfibench.monitor.series import BINS
from rfibench.monitor.survey import Survey
from rfibench.monitor.tones import Followed, followed_at

# Each of these is a share of the strongest emitter's power.
IMAGE = 0.03  # the most that unequal I and Q put at its mirror frequency
OWN_LINE = 0.1  # the most that hops, a code or a sweep have in one line
PHASE_NOISE = 0.3  # the most that lies in the skirts of a tone

BENEFIT = 8  # An emitter that the network names may be this many times weaker than a harmonic could be.
WHITE = 0.9  # of the rate. A converter's own noise is wider than this, since no filter follows it.
EXPLAINED = 0.4  # of all power. Tones and narrow bands with this much are the cause of any clipping.


def without_distortion(
    found: list[Emitter], survey: Survey, chances: Chances, followed: list[Followed]
) -> list[Emitter]:
    """Keep the strongest emitter, and those that the receiver cannot have made of it."""
    strongest = max(found, key=lambda each: each.power or 0)

    def is_own_emitter(each: Emitter) -> bool:
        if each is strongest or each.band is None or strongest.band is None:
            return True
        share, chance = (each.power or 0) / (strongest.power or math.inf), chances.get(each.label, 0.0)
        if (strongest.label, each.label) == (CW, WIDEBAND) and survey.flattens and each.band[1] - each.band[0] > WHITE:
            # A slow tone turns the converter's noise on and off, which the network takes for bursts.
            return share > survey.distortion
        if each.label not in (strongest.label, CW) and chance > SECOND:
            return each.label == PULSED or share > survey.spurious / BENEFIT
        if each.label == PULSED and (strongest.level or 0) < 1:
            return True
        middle, its_middle = sum(each.band) / 2, sum(strongest.band) / 2
        reach = (each.band[1] - each.band[0]) / 4 + 2 / BINS
        may_be_image = each.label != CW or strongest.label == CW  # An image is as wide as its emitter.
        if may_be_image and share < IMAGE and abs(middle + its_middle) < 1 / BINS:
            return False
        if each.label != CW:
            in_skirts = strongest.label == CW and share < PHASE_NOISE and abs(middle - its_middle) < reach
            return not in_skirts and share > survey.distortion
        if strongest.label == CW:
            return share > survey.spurious
        inside = strongest.band[0] - reach < middle < strongest.band[1] + reach
        was_on = followed_at(middle, each.power or 0, followed) is not None
        if strongest.label == NARROWBAND and inside and chance < PROPOSED and not was_on:
            return False  # It is that band's carrier.
        if chance > PROPOSED or was_on:
            return share > survey.spurious / BENEFIT
        return share > max(survey.spurious, OWN_LINE)

    return [each for each in found if is_own_emitter(each)]


def through_saturation(found: list[Emitter], survey: Survey) -> list[Emitter]:
    """Keep the emitters that can be believed while the converter clips, and add `saturated` unless they explain it.

    Clipped noise takes any shape, so only an emitter with a structure of its own is believed.
    """
    narrow = [each for each in found if each.label in (CW, NARROWBAND)]
    structured = [each for each in found if _has_structure(each)]
    if structured or sum(each.power or 0 for each in narrow) > EXPLAINED * survey.power:
        return narrow + structured
    return [*narrow, Emitter(SATURATED)]


def _has_structure(emitter: Emitter) -> bool:
    """A sweep is never named without a sign that noise lacks. Hops and codes may be, so they need the network too."""
    if emitter.label == CHIRP or emitter.period or emitter.pulses:
        return True
    return emitter.sure and emitter.label in (HOPPING, PRN)
