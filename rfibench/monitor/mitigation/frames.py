"""Cutting complex samples into frames that overlap by half, and putting frames or their spectra together again."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LONGEST_BY_MATRIX = 32  # Up to this size, a product with the DFT's matrix is faster than an FFT.
TINY = np.float32(1e-36)  # keeps a divisor from being zero


def power_of(x: np.ndarray) -> np.ndarray:
    """Compute the power of each value. Unlike `series.squared`, this makes no copy of a transposed array."""
    return np.square(magnitudes := np.abs(x), out=magnitudes)


def _padded(x: np.ndarray, hop: int) -> np.ndarray:
    padded = np.zeros((-(-len(x) // hop) + 2) * hop, np.complex64)
    padded[hop : hop + len(x)] = x
    return padded


def framed(x: np.ndarray, size: int) -> np.ndarray:
    """Give a view of shape (frames, size), in which every sample lies in two frames. Zeros fill both ends."""
    return sliding_window_view(_padded(x, size // 2), size)[:: size // 2]


def joined(frames: np.ndarray, length: int) -> np.ndarray:
    """Add the frames up where they overlap."""
    hop = frames.shape[1] // 2
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()[:length]


@functools.cache
def _taper(size: int) -> np.ndarray:
    """Make a Kaiser-Bessel-derived taper, whose squares add up to 1. A long one trades bins for far less leakage."""
    sums = np.kaiser(size // 2 + 1, min(1.2 * np.log2(size), 12)).cumsum()
    half = np.sqrt(sums[:-1] / sums[-1])
    return np.concatenate([half, half[::-1]]).astype(np.float32)


def _tapered(frames: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Taper each frame. I and Q are scaled as real numbers, which is faster than a product of complex ones."""
    return np.multiply(frames.view(np.float32), np.repeat(_taper(frames.shape[1]), 2), out=out).view(np.complex64)


def tapered_spectra(frames: np.ndarray) -> np.ndarray:
    """Compute the DFT of each tapered frame."""
    return np.fft.fft(_tapered(frames), norm="ortho")


@functools.cache
def _matrices(size: int) -> tuple[np.ndarray, ...]:
    """Make the matrices for the tapered DFT of a frame's first half and of its second."""
    return tuple(half.copy() for half in np.hsplit(np.fft.fft(np.diag(_taper(size)), axis=0, norm="ortho"), 2))


def analysed(x: np.ndarray, size: int) -> np.ndarray:
    """Compute the cells of time and frequency, with shape (bins, frames). White noise gives them half its power."""
    if size > LONGEST_BY_MATRIX:
        return tapered_spectra(framed(x, size)).T
    halves, (first, second) = _padded(x, size // 2).reshape(-1, size // 2), _matrices(size)
    cells = first @ halves[:-1].T
    cells += second @ halves[1:].T
    return cells


def synthesised(cells: np.ndarray, length: int) -> np.ndarray:
    """Put this many samples together again from the cells that `analysed` gave."""
    if (size := len(cells)) > LONGEST_BY_MATRIX:
        frames = np.fft.ifft(cells.T, norm="ortho")
        return joined(_tapered(frames, out=frames.view(np.float32)), length)
    first, second = _matrices(size)
    halves = cells[:, :-1].T @ second.conj()
    halves += cells[:, 1:].T @ first.conj()
    return halves.ravel()[:length]
