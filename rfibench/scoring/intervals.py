"""95% intervals for rates and for macro-F1."""

import math

import numpy as np

Z = 1.959963984540054
Interval = tuple[float, float]


def wilson(rate: float, n: float) -> Interval:
    """Wilson's score interval, which stays honest at 0 and 1."""
    centre = rate + Z * Z / (2 * n)
    margin = Z * math.sqrt(rate * (1 - rate) / n + Z * Z / (4 * n * n))
    low, high = ((centre + side) / (1 + Z * Z / n) for side in (-margin, margin))
    return round(max(low, 0.0), 6), round(min(high, 1.0), 6)


def macro_f1_interval(macro_f1: float, confusion: np.ndarray, n: int) -> Interval:
    """Wilson's interval at the sample size that has macro-F1's variance, which the delta method gives."""
    shares = confusion / confusion.sum()
    margins = shares.sum(axis=0) + shares.sum(axis=1)
    inverse = np.divide(1, margins, out=np.zeros_like(margins), where=margins > 0)
    falls = 2 * np.diag(shares) * inverse**2
    gradient = (np.diag(2 * inverse) - falls[:, None] - falls[None, :]) / np.count_nonzero(margins)
    variance = float((shares * gradient**2).sum()) / n
    effective_n = macro_f1 * (1 - macro_f1) / variance if variance > 1e-20 else n
    return wilson(macro_f1, max(effective_n, 1))
