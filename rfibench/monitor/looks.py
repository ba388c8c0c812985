"""A look: up to 96 windows that follow each other, with the cheap statistics that every window gets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rfibench.monitor.real_samples import REACH, Converted
from rfibench.monitor.series import cells_of, quantile, squared
from rfibench.monitor.windows import Cuts, faults

LOOK_WINDOWS = 96  # a fifth of a second at the lowest sample rate
CHUNK_WINDOWS = 12  # few enough to stay in the processor's cache
SPIKE = 25.0  # Noise passes this many times its mean power once in 10¹¹ values.
OWN_SPIKE = 14.0  # over the mean of its own window, which it raises
FINE_LEVELS = 8  # A converter with no more than these is meant to have a third of its values at its ends, or all.
LEAST_POWER = 1e-6  # of a window's power with its offset. What float32 leaves of a constant is less.


class Clipping(NamedTuple):
    """The share of values at the converter's ends, how far apart those lie, and whether it has only a few levels."""

    share: float
    span: float
    is_coarse: bool


@dataclass(frozen=True)
class Look:
    """`x` is complex, of shape (windows, samples). It keeps its DC offset, and is zero where a window is not `valid`.

    Each other array has a row for each window: its `offset` and its `power` without that, its `spectrum` in 64 bins,
    its `kurtosis` (2 for noise, 1 for a constant envelope), and whether a brief spike stands out of it.
    """

    cuts: Cuts
    x: np.ndarray | Converted
    offset: np.ndarray
    power: np.ndarray
    spectrum: np.ndarray
    kurtosis: np.ndarray
    spiky: np.ndarray
    silent: np.ndarray
    not_finite: np.ndarray

    @property
    def valid(self) -> np.ndarray:
        return ~(self.silent | self.not_finite)

    @property
    def usual_power(self) -> float:
        """The median power of the valid windows."""
        return float(quantile(self.power[self.valid], 0.5))

    def power_without(self, offset: complex) -> np.ndarray:
        """Give each window's power, with whatever its mean has beyond the receiver's own offset."""
        return self.power + squared(self.offset - np.complex64(offset))

    def clipping(self, windows: np.ndarray) -> Clipping:
        """Measure how the converter clips in these windows, taking their extreme values for its ends."""
        values = np.sort(self.cuts.rows[windows, 0], axis=None)
        at_ends = np.searchsorted(values, values[0], "right") + len(values) - np.searchsorted(values, values[-1])
        has_few_levels = np.count_nonzero(values[1:] != values[:-1]) < FINE_LEVELS
        # Samples at the very ends of an integer format are from a fine converter, however few levels are left.
        fills_format = values[0] == -1 and 0.99 < values[-1] < 1
        return Clipping(
            float(at_ends / len(values)), float(values[-1] - values[0]), bool(has_few_levels and not fills_format)
        )


def look_at(cuts: Cuts) -> Look:
    """Compute the statistics of each window."""
    samples = np.ascontiguousarray(cuts.samples, np.float32)
    if samples.shape[1] == 1:
        rows = cuts._replace(samples=samples).rows[:, 0]
        x: np.ndarray | Converted = Converted(rows)
        rows = rows[:, REACH : REACH + 2 * x.shape[1]]
    else:
        rows = x = samples.view(np.complex64).reshape(cuts.windows, -1)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # Such windows are reported as not finite.
        chunks = (rows[start : start + CHUNK_WINDOWS] for start in range(0, len(rows), CHUNK_WINDOWS))
        parts = zip(*map(_statistics, chunks), strict=True)
        offset, total, peak, kurtosis, spectrum, crest = map(np.concatenate, parts)
        power = np.maximum(total - squared(offset.astype(np.complex128)), LEAST_POWER * total)
    silent, not_finite = faults(cuts, power)
    valid = ~(silent | not_finite)
    if not valid.all():
        offset = np.where(valid, offset, 0)
        x = _only(valid, x)
    spiky = np.zeros(len(x), bool)
    if valid.any():
        usual = quantile(spectrum[valid], 0.5, axis=0)
        limits = SPIKE * np.maximum(usual, quantile(usual, 0.5) / 2)
        # Under automatic gain, a clean window's noise may be far above that of the jammed ones around it.
        in_frequency = (crest > np.maximum(limits, OWN_SPIKE * spectrum)).any(axis=1)
        in_time = peak > np.maximum(SPIKE * quantile(total[valid], 0.5), OWN_SPIKE * total)
        spiky = valid & (in_frequency | in_time)
    return Look(cuts, x, offset, power, spectrum, kurtosis, spiky, silent, not_finite)


def _only(valid: np.ndarray, x: np.ndarray | Converted) -> np.ndarray | Converted:
    """Set the windows that are not valid to zero."""
    if isinstance(x, Converted):
        return Converted(np.where(valid[:, None], x.rows, 0))
    return np.where(valid[:, None], x, 0)


def _statistics(rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give each window's offset, total power, peak power, kurtosis, spectrum, and the highest value of each bin.

    Each two real samples stand in for a complex one, which saves converting them.
    """
    if rows.dtype.kind == "c":
        offset, envelope = rows.mean(axis=1), squared(rows)
    else:
        rows = rows - (means := rows.mean(axis=1, keepdims=True))
        offset, envelope = 0j * means[:, 0], squared(rows.view(np.complex64))
        envelope /= 2
    cells, total = cells_of(rows), envelope.mean(axis=1)
    envelope /= total[:, None]
    spectrum = np.full(cells.shape[1], 1 / cells.shape[1], np.float32) @ cells
    kurtosis = np.vecdot(envelope, envelope) / envelope.shape[1]
    return offset, total.astype(np.float64), envelope.max(axis=1) * total, kurtosis, spectrum, cells.max(axis=1)
