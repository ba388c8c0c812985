"""The spectrum of the wanted signal, by which a correlator weighs all noise and interference."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from rfibench.monitor.series import squared
from rfibench.monitor.sky.lobe import FOLDS

CORE = 0.7  # of the chip rate, on each side of the carrier: what even a narrow front end passes
SEGMENT_CHIPS = 64  # at least, in a segment


@dataclass(frozen=True)
class Lobe:
    """A code's carrier and its chip rate, both in cycles a complex sample.

    `reach` is how many chip rates the front end passes on each side of the carrier, if a clean sky has shown that.
    """

    carrier: float
    chip_rate: float
    reach: float | None = None

    @property
    def segment(self) -> int:
        """The number of samples over which `noise` is measured at a time."""
        return 2 ** math.ceil(math.log2(SEGMENT_CHIPS / self.chip_rate))

    def in_chips(self, frequencies: np.ndarray) -> np.ndarray:
        """Say how many chip rates each frequency lies from the carrier."""
        return ((frequencies - self.carrier + 0.5) % 1 - 0.5) / self.chip_rate

    def density(self, bins: int, core: bool = False) -> np.ndarray:
        """Give the signal's density in each bin of a DFT, against 1 at the carrier.

        With `core`, only the part that is sure to get through the front end counts.
        """
        chips = self.in_chips(np.fft.fftfreq(bins))
        return np.square(np.sinc(chips)) * (np.abs(chips) < max(self.reach or 0, CORE) if core else 1)

    def spectra(self, x: np.ndarray) -> np.ndarray:
        """Compute the power spectrum of each segment. Zeros fill the last one."""
        rest = -len(x) % self.segment
        segments = (np.pad(x, (0, rest)) if rest else x).reshape(-1, self.segment)
        return squared(np.fft.fft(segments, norm="ortho"))

    def felt(self, spectra: np.ndarray) -> np.ndarray:
        """Give the power of each spectrum, as a correlator feels it."""
        return np.asarray(spectra @ _pickup(self, spectra.shape[1]))

    def noise(self, x: np.ndarray) -> np.ndarray:
        """Measure the power in each segment, as a correlator feels it."""
        return self.felt(self.spectra(x))


@functools.lru_cache(64)
def _pickup(lobe: Lobe, bins: int) -> np.ndarray:
    """Give each bin's share of a correlator's noise. Its replica is sampled too, which folds the side lobes in."""
    chips = lobe.in_chips(np.fft.fftfreq(bins)) + np.arange(-FOLDS, FOLDS + 1)[:, None] / lobe.chip_rate
    weights = np.square(np.sinc(chips)).sum(axis=0)
    return (weights / weights.sum()).astype(np.float32)
