"""Finding bands in spectra of `BINS` bins: which bins stand over the noise, their humps, and their edges."""

import numpy as np

from rfibench.monitor.series import BINS, neighbours, quantile, runs, smoothed

NARROW = 0.18  # of the rate: the widest `narrowband`. A passband is wider.
ROUGH = 0.2  # the error of a bin, as with fewer than four windows, from which shapes alone prove little

SMOOTHINGS = (1, 5, 25)  # bins, for a line, a narrow band and a weak wide one
STOPBAND_NOISE = 0.02  # of the mean noise. It is added to each bin, so that leakage into a deep stopband is no band.
SURE_ERRORS = 5  # standard errors that chance does not reach in any bin
LIKELY_RATIO, LIKELY_ERRORS = 1.15, 2  # Bins that are this much raised belong to a band that is sure nearby.

HUMP_NOISE = 0.1  # of the noise, by which a hump must stand out even where nothing lies under it
SCATTER_ERRORS = 1.5  # A hump ends where it falls to this many errors of a bin, or to a third of its top.
MAIN_SHARE = 0.3  # of the power, which the main hump must hold for the rest to count as scatter

FAINT = 0.03  # of a band's densest part. A converter that clips spreads that much power everywhere.
TAIL = 0.02  # of a band's power, at each end, from which its edges are worked out


def significant(spectrum: np.ndarray, noise: np.ndarray, deviation: float, least: float) -> np.ndarray:
    """Mark the bins of each stretch that is `least` times the noise, and more than chance would make it.

    `deviation` is the relative error of one bin.
    """
    ratio = spectrum / (noise + STOPBAND_NOISE * noise.mean())
    sure, likely = np.zeros(BINS, bool), np.zeros(BINS, bool)
    for size in SMOOTHINGS:
        mean, error = smoothed(ratio, size), deviation / size**0.5
        sure |= mean > least * (1 + SURE_ERRORS * error + 8 * error**2)  # The square allows for the skew of χ².
        likely |= mean > LIKELY_RATIO + LIKELY_ERRORS * error
    for start, stop in runs(likely):
        likely[start:stop] = sure[start:stop].any()
    return likely


def without_humps(values: np.ndarray) -> np.ndarray:
    """Cut off whatever stands out for less than `NARROW` of the band, and keep slopes and wider plateaus."""
    reach = int(NARROW * BINS / 2)
    return neighbours(neighbours(values, reach, "wrap").min(axis=0), reach, "wrap").max(axis=0)


def humps_in(excess: np.ndarray, noise: np.ndarray) -> list[np.ndarray]:
    """Give the spectrum of each narrow band that is at least as high as what lies under it, strongest first."""
    under = without_humps(quantile(neighbours(excess, 2), 0.5, axis=0))
    over, humps = np.maximum(excess - under, 0), []
    for start, stop in runs(neighbours(over > under + HUMP_NOISE * noise, 2).max(axis=0)):
        humps.append(_only(over, start, stop))
    return sorted(humps, key=lambda hump: -hump.sum())


def main_hump(power: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Leave out what lies beyond the first gap on each side of the peak, if that may be scatter with these errors."""
    even = smoothed(power, 3)
    peak = even.argmax()
    spans = runs(even > min(SCATTER_ERRORS * float(errors[peak]), even[peak] / 3))
    near = _only(power, *spans[np.searchsorted(spans[:, 1], peak, "right")])
    return near if near.sum() > MAIN_SHARE * power.sum() else power


def _only(power: np.ndarray, start: int, stop: int) -> np.ndarray:
    part = np.zeros(len(power))
    part[start:stop] = power[start:stop]
    return part


def edges(power: np.ndarray) -> tuple[float, float]:
    """Find the band that would hold all of a spectrum's power if it were flat. The spectrum may have any length."""
    dense = smoothed(power, max(len(power) // 1024, 1) * 2 + 1)
    sums = np.maximum.accumulate(np.cumsum(np.where(dense > FAINT * dense.max(), power, 0)))
    passed = [TAIL * sums[-1], (1 - TAIL) * sums[-1]]
    low, high = np.interp(passed, np.append(0, sums), np.arange(len(sums) + 1)) / len(sums)
    margin = (high - low) * TAIL / (1 - 2 * TAIL)
    return max(float(low - margin), 0.0) - 0.5, min(float(high + margin), 1.0) - 0.5


def width_of(power: np.ndarray) -> float:
    low, high = edges(power)
    return high - low
