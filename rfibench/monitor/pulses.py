"""Finding pulses in an envelope, which is the power of each sample. Times are in samples."""

from typing import NamedTuple

import numpy as np

from rfibench.monitor.looks import SPIKE
from rfibench.monitor.modulation import kurtosis_of
from rfibench.monitor.periods import folded, phases_of
from rfibench.monitor.series import neighbours, noise_under, quantile, runs, smoothed, transform

PEAK = 0.8 * SPIKE  # over the noise, for a pulse to count. Smoothing takes a little off a spike.
FOOT = 5.0  # over the noise: where a pulse begins and ends
WEAKEST_PEAK, LOWEST_FOOT = 0.01, 0.002  # of the strongest peak. A filter's ringing lies under these.
LONGEST_SMOOTHING = 64
NOISE_VALUES = 8192  # from which the noise is estimated
MOST_MEASURED = 200  # pulses
FOLD_CELLS = 128
HALF_HEIGHT, GAP_HEIGHT = 0.4, 0.1  # of a folded pulse: where its width is read, and where the gap begins


class Pulses(NamedTuple):
    """How many pulses there are and in which rows, their usual width, and the share of time that they take.

    `share` is theirs of all power over the noise. `kurtosis` is that within them: 1 for a carrier or a sweep, and 2 for
    noise or OFDM. `gaps` marks the other samples.
    """

    number: int
    rows: np.ndarray
    width: float
    duty: float
    share: float
    kurtosis: float
    gaps: np.ndarray


def in_band(x: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Filter each window with these gains, which run from the lowest frequency to the highest."""
    places = ((np.fft.fftfreq(x.shape[1]) + 0.5) * len(gains)).astype(int)
    return np.fft.ifft(transform(x) * (gains[places] * x.shape[1]).astype(np.float32))


def pulses_in(envelopes: np.ndarray, band: float) -> Pulses | None:
    """Find the pulses that stand clear of the noise, in the envelopes of windows that were filtered to this band."""
    envelope, length = envelopes.ravel(), envelopes.shape[1]
    size = min(max(round(0.5 / band), 1), LONGEST_SMOOTHING)  # Nothing in the band changes faster.
    level = smoothed(envelope, size)
    noise = float(noise_under(envelope[:: max(len(envelope) // NOISE_VALUES, 1)], 0.1))
    if not level.max() > PEAK * noise:
        return None
    raised = level > max(FOOT * noise, LOWEST_FOOT * level.max())
    # A noisy pulse dips now and then, so a pulse ends only where the level stays low for a while.
    spans, longest_dip = runs(raised), 3 * size + 2
    apart = np.flatnonzero(spans[1:, 0] - spans[:-1, 1] > longest_dip)
    starts, stops = spans[np.append(0, apart + 1), 0], spans[np.append(apart, -1), 1]
    peaks = np.maximum.reduceat(level, starts)
    clear = peaks > max(PEAK * noise, WEAKEST_PEAK * peaks.max())
    starts, stops = starts[clear], stops[clear]
    whole = (starts - longest_dip) // length == (stops + longest_dip) // length  # not cut by a window's end
    chosen = np.flatnonzero(whole | ~whole.any())[:MOST_MEASURED]
    tops = [_top_of(level, starts[number], stops[number], noise) for number in chosen]
    widths = np.array([top.stop - top.start for top in tops])
    energies = np.append(0, np.cumsum(envelope - noise, dtype=np.float64))
    energy = float((energies[stops] - energies[starts]).sum())
    return Pulses(
        number=len(starts),
        rows=np.unique(np.concatenate([starts, stops - 1]) // length),
        width=float(np.sort(widths)[len(widths) // 4 : len(widths) - len(widths) // 4].mean()),
        duty=float((stops - starts).sum() / len(envelope)),
        share=energy / max(float(energies[-1]), energy, noise),
        kurtosis=float(np.average([kurtosis_of(envelope[top]) for top in tops], weights=widths)),
        gaps=~raised.reshape(envelopes.shape),
    )


def _top_of(level: np.ndarray, start: int, stop: int, noise: float) -> slice:
    """Find the part of a pulse that is over half its amplitude, which is a quarter of its power."""
    inside = level[start:stop]
    above = np.flatnonzero(inside > noise + (quantile(inside, 0.9) - noise) / 4)
    return slice(start + above[0], start + above[-1] + 1)


def _heights(envelope: np.ndarray, period: float, cells: int) -> np.ndarray:
    """Fold an envelope at its period, and scale it to be 0 in the gap and 1 at the pulse's top."""
    profile = folded(envelope, period, cells)
    low, high = quantile(profile, 0.1), np.sort(profile)[-max(len(profile) // FOLD_CELLS * 4, 1) :].mean()
    return (profile - low) / (high - low or 1.0)


def folded_width(envelope: np.ndarray, period: float, cells: int = FOLD_CELLS) -> float:
    """Measure the width of pulses from their mean over all periods, which shows those too weak to see one by one."""
    return float((_heights(envelope, period, cells) > HALF_HEIGHT).mean() * period)


def gaps_of(envelope: np.ndarray, period: float) -> np.ndarray:
    """Mark the samples that lie between the pulses of a train with this period."""
    in_pulse = neighbours(_heights(envelope, period, FOLD_CELLS) > GAP_HEIGHT, 1, "wrap").max(axis=0)
    return ~in_pulse[phases_of(len(envelope), period, len(in_pulse))]
