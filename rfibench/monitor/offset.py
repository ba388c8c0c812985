"""Telling a receiver's DC offset from a tone at the centre of its band."""

from typing import NamedTuple

import numpy as np

from rfibench.monitor.looks import Look
from rfibench.monitor.scenes import Scene
from rfibench.monitor.series import squared

WANDER = 0.25  # of the other power. An offset that moves by less is the receiver's own.
DRIFT_S = 30.0  # The receiver's own offset is followed this slowly, which is enough for changes in temperature.
# An offset turns in phase if it moves sideways by this share of the other power, and its size by next to nothing.
SIDEWAYS, SIZE_VARIANCE = 0.1 * WANDER, 0.02
STOPPED = 0.5  # of its earlier size: an offset that has shrunk to this was a tone that has stopped,
SAME_SIZE = 0.8, 1.25  # and one that has moved and kept its size within these is a tone that turns slowly.
EMITTER = 2.0  # A change in the other power by this factor is an emitter that has come or gone.


class EarlierTone(NamedTuple):
    """A tone that had been taken for the receiver's offset: since when, its power, and the noise's."""

    since_s: float
    power: float
    noise: float


class Offset:
    """A constant DC offset is the receiver's own. One that starts, stops or turns in phase is a tone at the centre."""

    def __init__(self) -> None:
        self._own: complex | None = None
        self._beside = 0.0  # the other power beside which it was seen
        self._since_s = self._seen_s = 0.0

    def of(self, look: Look, scene: Scene, start_s: float) -> tuple[complex, EarlierTone | None]:
        """Give the offset to take off this scene, and the earlier offset if that now proves to have been a tone."""
        offsets, power = look.offset[scene.whole].astype(np.complex128), float(look.power[scene.whole].mean())
        mean = complex(offsets.mean())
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
            return mean, None
        size = float(squared(offsets).mean()) ** 0.5
        if abs(own) ** 2 < WANDER * self._beside:
            # A sweep has a line at the centre too, which goes when the sweep does.
            is_own = size**2 < WANDER * power or (power < self._beside / EMITTER and size < 2 * abs(own))
            return self._adopt(mean, power, start_s) if is_own else own, None
        has_stopped = size < STOPPED * abs(own)
        if not (has_stopped or SAME_SIZE[0] < size / abs(own) < SAME_SIZE[1]):
            return own, None
        tone = EarlierTone(self._since_s, abs(own) ** 2, self._beside)
        return self._adopt(mean if has_stopped else 0j, power, start_s), tone

    def _adopt(self, offset: complex, beside: float, now_s: float) -> complex:
        self._own, self._beside, self._since_s, self._seen_s = offset, beside, now_s, now_s
        return offset


def _turns(offsets: np.ndarray, power: float) -> bool:
    """Whether the offsets of some windows move along a circle around zero."""
    if len(offsets) == 1:
        return False
    along = np.abs(offsets).var()
    return bool(offsets.var() - along > SIDEWAYS * power and along < SIZE_VARIANCE * squared(offsets).mean())
