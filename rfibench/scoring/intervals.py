"""95% intervals for rates and for macro-F1."""

import math

import numpy as np

from rfibench.scoring.scores import Interval, Rate

Z = 1.959963984540054


def wilson(rate: float, n: float) -> Interval:
    """Return Wilson's 95% interval for a share of n rows. Unlike the normal one, it does not vanish at 0 and 1."""
    centre = rate + Z * Z / (2 * n)
    margin = Z * math.sqrt(rate * (1 - rate) / n + Z * Z / (4 * n * n))
    low, high = ((centre + side) / (1 + Z * Z / n) for side in (-margin, margin))
    return round(max(low, 0.0), 6), round(min(high, 1.0), 6)


def rate(hits: np.ndarray) -> Rate | None:
    """Return the share of true values among booleans of shape (seeds, rows), or None if there are no rows.

    More seeds do not narrow the interval, since they share the rows.
    """
    if not hits.size:
        return None
    value, n = np.count_nonzero(hits) / hits.size, hits.shape[1]
    return Rate(value=value, interval=wilson(value, n), n=n)


def macro_f1_interval(macro_f1: float, true: np.ndarray, named: np.ndarray, counts: np.ndarray, n: int) -> Interval:
    """Return a 95% interval for macro-F1.

    It is Wilson's interval for a share whose variance equals that of macro-F1, which the delta method gives.

    `true` and `named` are booleans of shape (outcomes, classes), and `counts` says how often each outcome occurred.
    """
    shares, hits, mentions = counts / counts.sum(), true & named, true.astype(int) + named
    margins = shares @ mentions
    inverse = np.divide(1, margins, out=np.zeros_like(margins), where=margins > 0)
    gradient = 2 * (hits @ inverse - mentions @ (shares @ hits * inverse**2)) / max(np.count_nonzero(margins), 1)
    variance = float(shares @ gradient**2) / n
    effective_n = macro_f1 * (1 - macro_f1) / variance if variance > 1e-20 else n
    return wilson(macro_f1, max(effective_n, 1))
