"""Telling a receiver's DC offset from a tone, or from pulses, at the centre of its band."""

from typing import NamedTuple

import numpy as np

from rfibench.monitor.looks import Look
from rfibench.monitor.scenes import Scene
from rfibench.monitor.series import evenly, frames_of, squared

WANDER = 0.25  # of the other power. An offset that moves by less is the receiver's own.
DRIFT_S = 30.0  # The receiver's own offset is followed this slowly, which is enough for changes in temperature.
# An offset turns in phase if it moves sideways by this share of the other power, and its size by next to nothing.
SIDEWAYS, SIZE_VARIANCE = 0.1 * WANDER, 0.02
STOPPED = 0.5  # of its earlier size: an offset that has shrunk to this was a tone that has stopped,
SAME_SIZE = 0.8, 1.25  # and one that has moved and kept its size within these is a tone that turns slowly.
EMITTER = 2.0  # A change in the other power by this factor is an emitter that has come or gone.

GATED_SHARE = 0.02  # of the other power. Pulses at the centre that move the offset by less do no harm.
GATED_WINDOWS, GATED_BLOCK = 6, 8  # in which such pulses are sought, and the samples over which each value is averaged
IN_LINE = 3  # They vary this many times more along their own phase than across it,
AT_REST = 0.2  # and their gaps lie within this share of their height from the receiver's offset.


class EarlierTone(NamedTuple):
    """A tone that had been taken for the receiver's offset: since when, its power, and the noise's."""

    since_s: float
    power: float
    noise: float


class SceneOffset(NamedTuple):
    """The offset to take off a scene, and the `earlier` one if that now proves to have been a tone.

    The scene `is_gated` if a carrier at the centre is switched on and off in it.
    """

    value: complex
    earlier: EarlierTone | None = None
    is_gated: bool = False


class Offset:
    """A constant DC offset is the receiver's own. One that starts, stops or turns in phase is a tone at the centre."""

    def __init__(self) -> None:
        self._own: complex | None = None
        self._beside = 0.0  # the other power beside which it was seen
        self._since_s = self._seen_s = 0.0

    def of(self, look: Look, scene: Scene, start_s: float) -> SceneOffset:
        """Find the receiver's own offset in a scene, and follow its drift."""
        offsets, power = look.offset[scene.whole].astype(np.complex128), float(look.power[scene.whole].mean())
        mean, usual = complex(offsets.mean()), self._own or 0j
        if squared(offsets - usual).mean() > GATED_SHARE * power and (gaps := _gaps_at_centre(look, scene, usual)):
            if self._own is None:
                self._adopt(*gaps, start_s)
            return SceneOffset(gaps.offset, is_gated=True)
        if self._own is None:
            self._own = self._adopt(0j if _turns(offsets, power) else mean, power, start_s)
        own, elapsed_s, self._seen_s = self._own, start_s - self._seen_s, start_s
        # An offset from before the amplifier grows with the gain, and one from after it does not.
        moved = min(squared(offsets - own * scale).mean() for scale in (1.0, (power / self._beside) ** 0.5))
        if moved < WANDER * power:
            if power < EMITTER * self._beside:
                weight = min(abs(elapsed_s) / DRIFT_S, 1.0)
                self._own += weight * (mean - own)
                self._beside += weight * (power - self._beside)
            return SceneOffset(mean)
        size = float(squared(offsets).mean()) ** 0.5
        if abs(own) ** 2 < WANDER * self._beside:
            # A sweep has a line at the centre too, which goes when the sweep does.
            is_own = size**2 < WANDER * power or (power < self._beside / EMITTER and size < 2 * abs(own))
            return SceneOffset(self._adopt(mean, power, start_s) if is_own else own)
        has_stopped = size < STOPPED * abs(own)
        if not (has_stopped or SAME_SIZE[0] < size / abs(own) < SAME_SIZE[1]):
            return SceneOffset(own)
        tone = EarlierTone(self._since_s, abs(own) ** 2, self._beside)
        return SceneOffset(self._adopt(mean if has_stopped else 0j, power, start_s), tone)

    def _adopt(self, offset: complex, beside: float, now_s: float) -> complex:
        self._own, self._beside, self._since_s, self._seen_s = offset, beside, now_s, now_s
        return offset


class _Gaps(NamedTuple):
    offset: complex
    power: float


def _gaps_at_centre(look: Look, scene: Scene, usual: complex) -> _Gaps | None:
    """Measure the gaps between pulses at the centre, if the samples jump between the usual offset and one other value.

    Without their mean, such pulses would jump between two opposite values, as a code does.
    """
    windows = evenly(scene.whole, GATED_WINDOWS)
    blocks = frames_of(look.x[windows], GATED_BLOCK)
    turned = (blocks.mean(axis=2) - usual) * np.exp(-1j * np.angle(look.offset[windows, None] - usual))
    heights = turned.real
    if heights.var() <= IN_LINE * turned.imag.var():
        return None
    in_gap = heights < heights.mean()
    if in_gap.all() or not in_gap.any():
        return None
    in_gap = heights < (heights[in_gap].mean() + heights[~in_gap].mean()) / 2
    low, high = heights[in_gap].mean(), heights[~in_gap].mean()
    if abs(low) > AT_REST * (high - low) or not (power := float(blocks[in_gap].var())):
        return None
    return _Gaps(complex(blocks[in_gap].mean()), power)


def _turns(offsets: np.ndarray, power: float) -> bool:
    """Whether the offsets of some windows move along a circle around zero."""
    if len(offsets) == 1:
        return False
    along = np.abs(offsets).var()
    return bool(offsets.var() - along > SIDEWAYS * power and along < SIZE_VARIANCE * squared(offsets).mean())
