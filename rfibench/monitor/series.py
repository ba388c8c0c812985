"""Operations on rows of numbers that the measurements share. Frequencies are in cycles a sample, lowest first."""

import functools
import math
from typing import Literal

import numpy as np

POINTS = 4096  # of a fine spectrum
BINS = 256  # of the spectra in which bands are measured
FRAME = 64  # samples in a frame, and bins in its spectrum
GOLDEN = (math.sqrt(5) - 1) / 2
PEDESTAL = 0.087  # under a raised cosine, which makes it Hamming's taper


def decibels(ratio: float) -> float:
    return 10 * math.log10(max(ratio, 1e-30))


def squared(x: np.ndarray) -> np.ndarray:
    """Compute the power of each complex value."""
    parts = np.square(np.ascontiguousarray(x).view(x.real.dtype))
    return parts[..., ::2] + parts[..., 1::2]


def transform(x: np.ndarray, points: int | None = None) -> np.ndarray:
    """Compute the DFT along the last axis, over its length. Unscaled, NumPy would use float64, nine times slower."""
    return np.fft.fft(x, points, norm="forward")


@functools.cache
def _taper(length: int, points: int, pedestal: float) -> np.ndarray:
    """Make a raised cosine, for I and Q in turn, that centres zero frequency and makes the bins sum to the power."""
    taper = pedestal + np.hanning(length + 1)[:-1]
    taper *= (-1) ** np.arange(length) * math.sqrt(points / np.sum(taper**2))
    return np.repeat(taper, 2).astype(np.float32)


def _spectra(x: np.ndarray, points: int, pedestal: float) -> np.ndarray:
    tapered = np.ascontiguousarray(x).view(np.float32) * _taper(x.shape[-1], points, pedestal)
    return squared(transform(tapered.view(np.complex64), points))


def fine_spectra(x: np.ndarray) -> np.ndarray:
    """Compute each window's power in `POINTS` bins, under Hann's taper."""
    return _spectra(x[:, :POINTS], POINTS, 0.0)


def frames_of(x: np.ndarray, size: int = FRAME) -> np.ndarray:
    """Cut windows of shape (windows, samples) into frames, of shape (windows, frames, size)."""
    return x[:, : x.shape[1] // size * size].reshape(len(x), -1, size)


def cells_of(x: np.ndarray) -> np.ndarray:
    """Compute each frame's power in `FRAME` bins. Hamming's taper still shows a pulse at a frame's edge.

    Real samples take frames of twice the length, and give the bins that they would have as complex ones.
    """
    if x.dtype.kind == "c":
        return _spectra(frames_of(x), FRAME, PEDESTAL)
    tapered = frames_of(x, 2 * FRAME) * np.abs(_taper(2 * FRAME, 4 * FRAME, PEDESTAL)[::2])
    return squared(np.fft.rfft(tapered, norm="forward"))[..., :FRAME]


def spectra_in(x: np.ndarray, bins: int) -> np.ndarray:
    """Compute each window's power in this many bins, as the mean over frames side by side."""
    return _spectra(frames_of(x, bins), bins, 0.0).mean(axis=1)


def pooled(values: np.ndarray, bins: int) -> np.ndarray:
    """Sum neighbouring bins along the last axis until this many are left."""
    return values.reshape(*values.shape[:-1], bins, -1).sum(axis=-1)


def stretched(values: np.ndarray, bins: int) -> np.ndarray:
    """Interpolate values to more bins."""
    return np.interp((np.arange(bins) + 0.5) * len(values) / bins - 0.5, np.arange(len(values)), values)


def smoothed(values: np.ndarray, size: int) -> np.ndarray:
    """Average each value with its neighbours, `size` in all. Near the ends there are fewer."""
    if size <= 1:
        return values
    sums = np.zeros(len(values) + 1, np.result_type(values, np.float64))
    np.cumsum(values, dtype=sums.dtype, out=sums[1:])
    low, high, counts = (_bounds if len(values) > POINTS else _kept_bounds)(len(values), size)
    return (sums[high] - sums[low]) / counts


def _bounds(count: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give where each value's neighbours start and stop, and how many they are."""
    first = np.arange(count) - size // 2
    low, high = np.maximum(first, 0), np.minimum(first + size, count)
    return low, high, high - low


_kept_bounds = functools.lru_cache(32)(_bounds)  # for spectra, which come in a few short lengths


def neighbours(values: np.ndarray, reach: int, mode: Literal["clip", "wrap"] = "clip") -> np.ndarray:
    """Give a column for each value, which holds it and those up to `reach` places away."""
    return values.take(_neighbour_places(len(values), reach, mode))


@functools.lru_cache(32)
def _neighbour_places(count: int, reach: int, mode: Literal["clip", "wrap"]) -> np.ndarray:
    return np.arange(count).take(np.arange(-reach, reach + 1)[:, None] + np.arange(count), mode=mode)


def around(spectrum: np.ndarray, frequency: float, reach: float) -> np.ndarray:
    """Pick the bins within `reach` of a frequency, going round the ends of the band."""
    middle, bins = int((frequency + 0.5) * len(spectrum)), int(reach * len(spectrum))
    return spectrum.take(middle + np.arange(-bins, bins + 1), mode="wrap")


def quantile(values: np.ndarray, share: float, axis: int = -1) -> np.ndarray:
    """Pick the value at the nearest rank. NumPy's own interpolates, which takes ten times as long on a short row."""
    return np.sort(values, axis=axis).take(int(share * values.shape[axis]), axis=axis)


def noise_under(powers: np.ndarray, share: float, axis: int = -1) -> np.ndarray:
    """Estimate the mean power of Gaussian noise from a low quantile, to which whatever is on briefly adds little."""
    return quantile(powers, share, axis) / -math.log1p(-share)


def runs(flags: np.ndarray) -> np.ndarray:
    """Find the start and the stop of each run of true values, as rows."""
    padded = np.concatenate([[False], flags, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def evenly(values: np.ndarray, most: int) -> np.ndarray:
    """Pick at most this many of the values, one from each equal part.

    The place within a part moves on by the golden ratio, so that the picks do not fall in step with any period.
    """
    if len(values) <= most:
        return values
    bounds, places = np.arange(most + 1) * len(values) // most, (0.5 + GOLDEN * np.arange(most)) % 1
    return values[bounds[:-1] + (places * np.diff(bounds)).astype(int)]


def vertex(values: np.ndarray, place: int) -> float:
    """Find where the parabola through a peak and its two neighbours has its top."""
    before, at, after = values[place - 1], values[place], values[(place + 1) % len(values)]
    bend = float(before - 2 * at + after)
    return place + (min(max(0.5 * float(before - after) / bend, -0.5), 0.5) if bend < 0 else 0.0)
