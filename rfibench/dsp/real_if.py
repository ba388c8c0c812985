"""Converting between complex samples and real ones at twice the rate, whose band is centred on a quarter of it."""

import functools

import numpy as np

from rfibench.dsp.filters import Passband, convolve, design

# exp(j 2π n / 4), which mixing by a quarter of the rate comes down to.
QUARTER_TURNS = np.array([[1.0, 0.0, -1.0, 0.0], [0.0, 1.0, 0.0, -1.0]])


@functools.cache
def _half_band() -> np.ndarray:
    return 2 * design(Passband(0.96, 0.0, 48.0), 2)


def _oscillator(count: int) -> np.ndarray:
    return np.tile(QUARTER_TURNS, -(-count // 4))[:, :count]


def to_real(signal: np.ndarray) -> np.ndarray:
    """Turn complex samples of shape (2, n) into real ones at twice the rate, of shape (2 n - 4 HALF_SPAN,)."""
    stuffed = np.zeros((2, 2 * signal.shape[1]))
    stuffed[:, ::2] = signal
    mixed = convolve(stuffed, _half_band(), 1)
    mixed *= _oscillator(mixed.shape[1])
    return mixed[0] - mixed[1]


def from_real(samples: np.ndarray) -> np.ndarray:
    """Turn n real samples into complex ones at half the rate, of shape (2, n / 2 - 2 HALF_SPAN)."""
    mixed = _oscillator(len(samples)) * samples
    mixed[1] *= -1
    return convolve(mixed, _half_band(), 2)
