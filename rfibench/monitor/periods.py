"""The period of a sweep, of hops or of a pulse train, from the autocorrelation of series that repeat with it."""

import math
from typing import NamedTuple

import numpy as np

from rfibench.monitor.series import squared, transform, vertex

# Each of these is a share of a series' variance.
WEAKEST = 0.02  # what repeats of a sweep 8 dB under the noise
CLEAR = 0.3  # from which a period of a few pulses is no coincidence
BEYOND_DOUBT = 0.6  # which counts however few independent values the series has

CHANCE_ERRORS = 7  # standard errors, which the highest chance peak of an autocorrelation does not reach
FIRST_PEAK = 0.65  # of the highest peak. That may lie at any multiple of the period, so the first this high is taken.
MOST_PEAKS = 64  # that are tried
RECURS = 0.4  # of the first peak's height, which its multiples must have despite jitter
MULTIPLES = (2, 3, 5, 9, 17, 33, 65, 129)  # Each is near enough to the last that its peak is found again.
REPEATS = 2.4  # periods that a series must hold
LONGEST_LAG = 0.9  # of the series. Too little of it overlaps beyond that.
SHORTEST_SERIES = 16
WHOLE_TIMES = 0.03  # The ratio of two periods is a whole number if it lies this near to one.


class Period(NamedTuple):
    """A period in steps of the series, and the share of the series' variance that repeats with it."""

    steps: float
    share: float

    @property
    def is_beyond_doubt(self) -> bool:
        return self.share > BEYOND_DOUBT

    def is_multiple_of(self, other: "Period") -> bool:
        times = self.steps / other.steps
        return round(times) > 1 and abs(times - round(times)) < WHOLE_TIMES


def clearest(*periods: Period | None) -> Period | None:
    """Pick the period with which the most repeats."""
    return max(filter(None, periods), key=lambda period: period.share, default=None)


def period_of(*rows: np.ndarray) -> Period | None:
    """Find the clearest period in any of these series, if one holds a period at all."""
    return clearest(*map(_period, rows))


def phases_of(count: int, period: float, cells: int) -> np.ndarray:
    """Cut a period into equal cells, and give the cell in which each of so many steps lies."""
    return (np.arange(count) * (cells / period)).astype(int) % cells


def folded(values: np.ndarray, period: float, most_cells: int) -> np.ndarray:
    """Average a series over all its periods, in at most this many cells."""
    cells = min(max(int(period), 2), most_cells)
    phases = phases_of(len(values), period, cells)
    return np.bincount(phases, values, cells) / np.maximum(np.bincount(phases, minlength=cells), 1)


def _likeness(row: np.ndarray) -> np.ndarray | None:
    """Compute the real part of a series' autocorrelation, as a share of its variance. A constant series has none."""
    count, centred = len(row), row - row.mean()
    if not (scale := np.abs(centred).max()) > 0:
        return None
    points = 1 << int((1 + LONGEST_LAG) * count).bit_length()
    spectrum = squared(transform((centred / scale).astype(np.complex64), points))
    half, lags = points // 2 + 1, int(LONGEST_LAG * count)
    sums = np.fft.irfft(spectrum[:half] + np.append(spectrum[0], spectrum[:-half:-1]))
    return sums[:lags] / sums[0] * (count / (count - np.arange(lags)))


def _period(row: np.ndarray) -> Period | None:
    if len(row) < SHORTEST_SERIES or (likeness := _likeness(row)) is None:
        return None
    searched = likeness[: int(len(row) / REPEATS)]
    if not (negative := searched < 0).any():
        return None
    dip = int(negative.argmax())  # where the peak at lag 0 ends
    independent = len(row) / (2 * np.square(searched[:dip]).sum() - 1)
    best = searched[dip:].max()
    if best < max(WEAKEST, min(BEYOND_DOUBT, CHANCE_ERRORS / math.sqrt(independent))):
        return None
    # Smoothed, a peak that falls between two lags is nearly as high as one that does not.
    likeness = np.convolve(likeness, [0.25, 0.5, 0.25], "same")
    searched = likeness[: len(searched)]
    peaks = 1 + np.flatnonzero((searched[1:-1] >= searched[:-2]) & (searched[1:-1] > searched[2:]))
    for first in peaks[(peaks >= dip) & (searched[peaks] >= FIRST_PEAK * searched[dip:].max())][:MOST_PEAKS]:
        top = first + int(likeness[first : first + first // 4 + 1].argmax())  # past any ripple on the peak's flank
        if steps := _refined(likeness, top):
            return Period(steps, float(best))
    return None


def _refined(likeness: np.ndarray, first: int) -> float | None:
    """Refine a period at ever later multiples. Give None unless it recurs, which the gap in a pulse pair does not."""
    steps, height, reach = vertex(likeness, first), likeness[first], max(1, min(first // 8, 8))
    for multiple in MULTIPLES:
        near = round(multiple * steps)
        if near + reach + 1 >= len(likeness):
            break
        place = near - reach + int(likeness[near - reach : near + reach + 1].argmax())
        if likeness[place] < RECURS * height:
            return steps if multiple > MULTIPLES[1] else None
        steps = vertex(likeness, place) / multiple
    return steps
