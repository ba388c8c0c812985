"""Portable maths in single precision, which fits twice as many samples in a vector register as `dsp.portable`.

A Python number would promote a float32 to float64, so every constant in a loop over samples goes through `f32`.
"""

import math

import numpy as np

from rfibench.dsp.jit import inline, kernel
from rfibench.dsp.portable import LN2

f32 = np.float32
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
LANES = 64  # partial sums that run side by side

# Taylor coefficients, highest power first.
_SIN = tuple(f32((-1) ** k / math.factorial(2 * k + 1)) for k in reversed(range(5)))
_COS = tuple(f32((-1) ** k / math.factorial(2 * k)) for k in reversed(range(6)))
_ATANH = tuple(f32(2 / (2 * k + 1)) for k in reversed(range(4)))


@inline
def _horner(coefficients: tuple[f32, ...], x: f32) -> f32:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@inline
def wrapped(turns: f32) -> f32:
    """Return the same angle, within half a turn of zero."""
    return turns - np.floor(turns + HALF)


@inline
def cis(turns: f32) -> tuple[f32, f32]:
    """Return the cosine and sine of 2π · turns, to 1e-5, for an angle within half a turn of zero."""
    half = f32(math.pi) * turns
    square = half * half
    cosine, sine = _horner(_COS, square), half * _horner(_SIN, square)
    return (cosine - sine) * (cosine + sine), TWO * cosine * sine


@inline
def log(x: f32) -> f32:
    """Return the natural logarithm of a positive, normal number."""
    bits = f32(x).view(np.int32)
    twos = np.int32(bits - 0x3F3504F3) >> 23  # That constant is the square root of a half.
    reduced = np.int32(bits - (twos << 23)).view(np.float32)
    ratio = (reduced - ONE) / (reduced + ONE)
    return f32(np.int32(twos)) * f32(LN2) + ratio * _horner(_ATANH, ratio * ratio)


@inline
def clamped(x: f32, lowest: f32, highest: f32) -> f32:
    above = x if x > lowest else lowest
    return above if above < highest else highest


@kernel
def floats(count: int) -> np.ndarray:
    """Allocate float32 values that start on a cache line, which nearly doubles the speed of vector loops."""
    room = np.empty(count + 15, np.float32)
    first = -np.int64(room.ctypes.data) % 64 // 4
    return room[first : first + count]


@kernel
def filled(value: float, count: int) -> np.ndarray:
    samples = floats(count)
    for n in range(count):
        samples[n] = value
    return samples


@kernel
def mean_size(samples: np.ndarray, squared: bool) -> float:
    """Return the mean of |x| or x² over a multiple of LANES samples, summed in an order that no processor changes."""
    sums = filled(0.0, LANES)
    for row in range(len(samples) // LANES):
        for lane in range(LANES):
            x = samples[row * LANES + lane]
            sums[lane] += x * x if squared else abs(x)
    total = 0.0
    for lane in range(LANES):
        total += sums[lane]
    return total / len(samples)
