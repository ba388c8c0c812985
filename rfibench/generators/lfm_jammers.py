"""The classes of the `lfm` family, each a way of drawing a jammer's parameters."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from rfibench.dsp.streams import Draw
from rfibench.suites.lfm import DopplerRanges, FalseTargetRanges, SliceRanges


class Jammer(NamedTuple):
    delays_s: list[float]
    phases_rad: list[float]
    doppler_hz: float = 0.0
    slice_period_s: float = math.nan
    slice_width_s: float = math.nan


def false_targets(draw: Draw, ranges: FalseTargetRanges) -> Jammer:
    """DDJ and DFTJ: whole copies, each with its own delay and phase."""
    copies = range(draw.integer(ranges.copies))
    return Jammer([draw.uniform(ranges.delay_s) for _ in copies], [draw.phase() for _ in copies])


def doppler(draw: Draw, ranges: DopplerRanges) -> Jammer:
    """VDJ: one copy on top of the echo, shifted in frequency."""
    return Jammer([0.0], [draw.phase()], doppler_hz=draw.uniform(ranges.doppler_hz))


def interrupted_repeater(draw: Draw, ranges: SliceRanges) -> Jammer:
    """ISDJ and ISRJ: record a slice, then replay it until the next one starts."""
    copies = draw.integer(ranges.copies)
    period_s = draw.uniform(ranges.slice_period_s)
    width_s = period_s / (copies + 1)
    delays_s = [width_s * (k + 1) for k in range(copies)]
    return Jammer(delays_s, [draw.phase()] * copies, slice_period_s=period_s, slice_width_s=width_s)


def interrupted_loop(draw: Draw, ranges: SliceRanges) -> Jammer:
    """ISLJ: after each new slice, replay it and then the slices before it."""
    jammer = interrupted_repeater(draw, ranges)
    period_s, width_s = jammer.slice_period_s, jammer.slice_width_s
    return jammer._replace(delays_s=[width_s + k * (period_s + width_s) for k in range(len(jammer.delays_s))])


SAMPLERS: dict[str, Callable[[Draw, Any], Jammer]] = {
    sampler.__name__: sampler for sampler in (false_targets, doppler, interrupted_repeater, interrupted_loop)
}
