"""Finding a jammer's brief pauses in a receiver whose output has a steady power.

Under fast automatic gain, or in samples of one bit, a jammer presses the noise down and the satellites with it. In its
pauses they come back, and a filter would take them for the pulses of another jammer. So pauses are left as they are.
"""

from typing import NamedTuple, Self

import numpy as np

from rfibench.monitor.mitigation.frames import TINY, analysed, power_of, tapered_spectra
from rfibench.monitor.mitigation.lobe import CORE, Lobe
from rfibench.monitor.series import noise_under, quantile

FREE_SHARE = 0.25  # of the bins around the carrier, which are taken to hold no jammer
PLAIN_NOISE = 0.5  # of what a correlator feels, from which a spectrum's floor leaves no room for a jammer
LONG_FRAME = 4  # segments, which show the floor between the lines of a fast sweep
PRESSED_SHARE = 0.1  # of the long frames, whose floors show how far the jammer presses the noise down
RECOVERED = 3.0  # times the pressed floor, from which the noise has come back
SAME_POWER = 1.5  # times the power while the noise is pressed down. A segment with more holds a pulse.
LEAST_SHARE = 0.08  # of a stretch, in pauses. A sweep with jitter may look like noise for less.
SHORT_FRAMES = 16  # side by side in a segment
NOISE_KURTOSIS = 2.3  # at most. It is 2 for the cells of Gaussian noise, and more for those of a sweep.


class Pauses(NamedTuple):
    """For each of a lobe's segments, whether it `is_pause`, and a satellite's `amplitude` against that in a pause."""

    is_pause: np.ndarray
    amplitude: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, spectra: np.ndarray, lobe: Lobe) -> Self:
        """Find them in samples whose segments have these spectra. Without any, the amplitude is 1 throughout."""
        floors, is_pause = _floors(spectra, lobe)
        if is_pause.mean() >= LEAST_SHARE:
            is_pause &= _recovered(x, spectra.sum(axis=1), lobe)
        if is_pause.mean() >= LEAST_SHARE and _is_gaussian(x[np.repeat(is_pause, lobe.segment)[: len(x)]], lobe):
            return cls(is_pause, np.sqrt(np.minimum(floors / floors[is_pause].mean(), 1)))
        return cls(np.zeros(len(spectra), bool), np.ones(len(spectra)))


def _recovered(x: np.ndarray, power: np.ndarray, lobe: Lobe) -> np.ndarray:
    """Find the segments whose noise stands far over that of the others, although their `power` does not."""
    if len(x) < (size := LONG_FRAME * lobe.segment):
        return np.zeros(len(power), bool)
    floors, is_plain = _floors(power_of(tapered_spectra(x[: len(x) // size * size].reshape(-1, size))), lobe)
    frame_of = np.minimum(np.arange(len(power)) // LONG_FRAME, len(floors) - 1)
    is_pressed = (floors <= RECOVERED * quantile(floors, PRESSED_SHARE))[frame_of]
    return np.asarray(is_plain[frame_of] & ~is_pressed & (power < SAME_POWER * quantile(power[is_pressed], 0.5)))


def _around_the_carrier(spectra: np.ndarray, lobe: Lobe) -> np.ndarray:
    return spectra.compress(np.abs(lobe.in_chips(np.fft.fftfreq(spectra.shape[1]))) < CORE, axis=1)


def _floors(spectra: np.ndarray, lobe: Lobe) -> tuple[np.ndarray, np.ndarray]:
    """Estimate each spectrum's noise, and say whether it holds nothing else."""
    floors = noise_under(_around_the_carrier(spectra, lobe), FREE_SHARE)
    return floors, floors > PLAIN_NOISE * lobe.felt(spectra)


def _is_gaussian(x: np.ndarray, lobe: Lobe) -> bool:
    """Tell noise from a sweep whose spectrum is as flat. In short frames, a sweep lights only a few cells at a time."""
    cells = _around_the_carrier(power_of(analysed(x, lobe.segment // SHORT_FRAMES)).T, lobe)
    return bool(np.square(cells / (cells.mean(axis=0) + TINY)).mean() < NOISE_KURTOSIS)
