"""Elementary functions from IEEE `+ - * / sqrt floor` alone, so that they give the same bits on every machine."""

import math

import numpy as np

from rfibench.dsp.jit import inline, kernel

TAU = 6.283185307179586
LN2 = 0.6931471805599453
LN10 = 2.302585092994046
SQRT2 = 1.4142135623730951

# Taylor coefficients, highest power first. Python divides integers with correct rounding.
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(8)))
_COS = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(8)))
_ATANH = tuple(1 / (2 * k + 1) for k in reversed(range(10)))
_EXP = tuple(1 / math.factorial(k) for k in reversed(range(14)))


@inline
def _horner(coefficients: tuple[float, ...], x: float) -> float:
    """Evaluate a polynomial with an even number of terms.

    Its odd and even powers are summed side by side, for speed.
    """
    square, odd, even = x * x, coefficients[0], coefficients[1]
    for k in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[k], even * square + coefficients[k + 1]
    return odd * x + even


@inline
def cis(turns: float) -> tuple[float, float]:
    """Return the cosine and sine of 2π · turns."""
    quarters = np.floor(4.0 * turns + 0.5)
    angle = TAU * (turns - 0.25 * quarters)
    square = angle * angle
    cosine, sine = _horner(_COS, square), angle * _horner(_SIN, square)
    quadrant = quarters - 4.0 * np.floor(0.25 * quarters)
    odd = (quadrant == 1.0) | (quadrant == 3.0)
    x = -sine if odd else cosine
    y = cosine if odd else sine
    sign = -1.0 if quadrant >= 2.0 else 1.0
    return sign * x, sign * y


@inline
def log(x: float) -> float:
    """Return the natural logarithm of a positive, normal number."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64((bits & 0x000FFFFFFFFFFFFF) | 0x3FF0000000000000).view(np.float64)
    # Placing the exponent in the mantissa of 2^52 converts it to a float in a way that vectorises.
    exponent = np.int64((bits >> 52) | 0x4330000000000000).view(np.float64) - (4503599627370496.0 + 1023.0)
    high = mantissa > SQRT2
    reduced = mantissa * (0.5 if high else 1.0)
    ratio = (reduced - 1.0) / (reduced + 1.0)
    return (exponent + (1.0 if high else 0.0)) * LN2 + 2.0 * ratio * _horner(_ATANH, ratio * ratio)


@inline
def exp(x: float) -> float:
    """Return e to the power x, with x held within ±700."""
    bounded = min(max(x, -700.0), 700.0)
    twos = np.floor(bounded / LN2 + 0.5)
    return _horner(_EXP, bounded - twos * LN2) * np.int64((np.int64(twos) + 1023) << 52).view(np.float64)


@inline
def power_ratio(db: float) -> float:
    return exp(db * (LN10 / 10.0))


@inline
def amplitude_ratio(db: float) -> float:
    return exp(db * (LN10 / 20.0))


@inline
def decibels(ratio: float) -> float:
    return log(ratio) * (10.0 / LN10)


@kernel
def energy(signal: np.ndarray) -> float:
    """Return Σ|x|² of a signal of shape (2, n). It is summed in order, since NumPy's rounding depends on the CPU."""
    total = 0.0
    for n in range(signal.shape[1]):
        total += signal[0, n] * signal[0, n] + signal[1, n] * signal[1, n]
    return total
