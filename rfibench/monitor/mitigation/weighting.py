"""Filters that turn down the parts of time and frequency in which interference stands over the noise.

A correlator gains most when each part is weighted by the inverse of its power, and not by the inverse of its amplitude.
"""

from dataclasses import dataclass

import numpy as np

from rfibench.monitor.mitigation.frames import TINY, analysed, power_of, synthesised
from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.series import noise_under, quantile

MOST_SAMPLED = 2**17  # values from which the floors of all bins are taken
FEWEST_FRAMES, MOST_FRAMES = 48, 4096  # from which the floor of one bin is taken
QUIET_SHARE = 0.25  # of the time, in which no pulse is taken to be on
# Power that is averaged in so many passes shows the floor in a smaller share of the time, to within this factor.
STEADY_PASSES, LULL_SHARE, LULL_TO_FLOOR = 4, 0.08, 1.6
CALM, TRIMMED_MEAN = 3, 0.843  # The powers of Gaussian noise that are under the first times their mean have this mean.
RAISED, RAISED_ERRORS = 1.1, 4  # A bin is notched from this many times the noise, plus so many errors of its floor.
SHORTEST_FADED = 256  # samples in a frame, from which the ends of the samples fade in and out


@dataclass(frozen=True)
class Offset:
    """Take off the DC offset, which lies on the carrier in many receivers."""

    name, cost_ns = "offset", 1.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x - x.mean()


@dataclass(frozen=True)
class Blank:
    """Turn down samples whose power, averaged over 3 ** `passes` of them, is over `threshold` times the floor."""

    passes: int
    threshold: float
    name, cost_ns = "blank", 3.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        power = power_of(x)
        floor = _floors(power[None])[0]
        for number in range(self.passes):
            power = _with_neighbours(power[None], 3**number, 1.0)[0]
        if self.passes >= STEADY_PASSES:
            floor = min(floor, LULL_TO_FLOOR * quantile(power[:: 3**self.passes], LULL_SHARE) + TINY)
        return x * gains_under(self.threshold * floor, power)


@dataclass(frozen=True)
class Mask:
    """Weigh the cells of a spectrogram with frames of `size` samples.

    A cell is turned down where it passes `threshold` times its own bin's floor, which blanks pulses, hops and sweeps.
    Its power is first averaged with the frames on each side, and if `broad`, with the bins on each side too.

    With a `share`, bins whose floor is raised are turned down as well, which notches tones, bands and combs of lines.
    The noise is then taken to be the level under which this share of the wanted signal lies.
    """

    lobe: Lobe
    size: int
    threshold: float
    broad: bool = False
    share: float | None = None
    cost_ns = 25.0

    @property
    def name(self) -> str:
        return "mask" if self.share is None else "notch"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        cells = analysed(_faded(x, self.size // 8) if self.size >= SHORTEST_FADED else x, self.size)
        power = power_of(cells)
        floors = _floors(power[:, 1:-1])
        if self.broad:
            power = _with_neighbours(power.T, 1, 2.0).T
        gains = gains_under(self.threshold * floors[:, None], _with_neighbours(power, 1, 2.0))
        if self.share is not None:
            gains *= self._notches(floors, self.share, cells.shape[1])[:, None]
        cells *= gains
        return synthesised(cells, len(x))

    def _notches(self, floors: np.ndarray, share: float, frames: int) -> np.ndarray:
        """Give each bin's gain, which is the inverse of how far its floor stands over the noise."""
        order = floors.argsort()
        signal = self.lobe.density(self.size)[order].cumsum()
        noise = floors[order[np.searchsorted(signal, share * signal[-1])]]
        error = min(frames, max(MOST_SAMPLED // self.size, FEWEST_FRAMES)) ** -0.5
        return np.asarray(np.minimum(noise * np.float32(RAISED + RAISED_ERRORS * error) / floors, 1))


def _floors(power: np.ndarray) -> np.ndarray:
    """Estimate the mean power of each row while no pulse is on."""
    step = power.shape[1] // max(min(MOST_SAMPLED // len(power), MOST_FRAMES), FEWEST_FRAMES)
    odd_step = max(step - 1 + step % 2, 1)  # It is less likely to keep in step with a jammer.
    sampled = np.ascontiguousarray(power[:, ::odd_step])
    calm = sampled <= CALM * noise_under(sampled, QUIET_SHARE)[:, None]
    return (sampled * calm).sum(axis=1) / (calm.sum(axis=1, dtype=np.float32) * np.float32(TRIMMED_MEAN)) + TINY


def _with_neighbours(power: np.ndarray, step: int, own: float) -> np.ndarray:
    """Average each column, which counts `own` times, with those a step away on each side."""
    sums = power * np.float32(own)
    sums[:, step:] += power[:, :-step]
    sums[:, :-step] += power[:, step:]
    sums *= np.float32(1 / (own + 2))
    return sums


def gains_under(limit: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Give gains that are 1 up to the limit. They then fall as the square, since the limit is well over the noise."""
    gains = np.maximum(power, limit)
    return np.square(np.divide(limit, gains, out=gains), out=gains)


def _faded(x: np.ndarray, length: int) -> np.ndarray:
    """Fade both ends. A strong tone that began at once would spill into every bin of the first frame."""
    ramp, x = np.hanning(2 * length)[:length].astype(np.float32), x.copy()
    x[:length] *= ramp
    x[-length:] *= ramp[::-1]
    return x
