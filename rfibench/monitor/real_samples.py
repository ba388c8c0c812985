"""From windows of real samples, of shape (windows, samples), to complex ones at half the rate."""

import functools
from typing import Any

import numpy as np

from rfibench.recordings.recording import REAL_MARGIN

REACH = 2 * REAL_MARGIN  # of the filter, in real samples on each side


def portable_from_real(windows: np.ndarray) -> np.ndarray:
    """Convert with the generator's own filter, so that an imported dataset has the same bytes everywhere."""
    from rfibench.dsp import real_if  # It loads Numba, which takes longer than classifying a small file.

    return np.array([real_if.from_real(window) for window in windows], np.float32)


def from_real(windows: np.ndarray) -> np.ndarray:
    """Convert with that filter in NumPy. Mixing by a quarter of the rate leaves even samples in I and odd ones in Q."""
    padded = np.pad(windows, ((0, 0), (0, windows.shape[1] % 2)))
    iq = np.array([[np.correlate(window[part::2], taps()[part]) for part in range(2)] for window in padded])
    iq[:, :, 1::2] *= -1
    return iq


class Converted:
    """Windows of real samples that read as complex ones with the same power. Only those that are read are converted."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.shape = rows, (len(rows), (rows.shape[1] + 1) // 2 - REACH)
        self._done, self._x = np.zeros(len(rows), bool), np.empty(self.shape, np.complex64)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, windows: Any) -> np.ndarray:
        wanted = np.atleast_1d(np.arange(len(self))[windows])
        if len(missing := wanted[~self._done[wanted]]):
            real = self.rows[missing]
            iq = from_real(real - real.mean(axis=1, keepdims=True)) * np.float32(0.5**0.5)
            self._x[missing], self._done[missing] = iq[:, 0] + 1j * iq[:, 1], True
        return self._x[windows]


@functools.cache
def taps() -> np.ndarray:
    """Make the filter's taps for the even and for the odd samples, with the mixer's signs."""
    frequencies, lags = (np.arange(-2 * REACH, 2 * REACH) + 0.5) / (2 * REACH), np.arange(-REACH, REACH + 2)
    gains = (1 + (frequencies / 0.48) ** 96) ** -0.5  # the half band of `dsp.real_if`, to which a test holds these
    response = np.cos(np.pi * np.outer(lags, frequencies)) @ gains * np.hanning(2 * REACH + 3)[1:] / (2 * REACH)
    return np.array((response * np.resize([1, -1, -1, 1], len(lags))).reshape(-1, 2).T, np.float32, order="C")
