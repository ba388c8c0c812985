"""Where the wanted signal lies in a recording's complex samples, and how much of it the front end passes."""

from dataclasses import replace

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ
from rfibench.monitor.mitigation.lobe import CORE, Lobe
from rfibench.monitor.series import quantile
from rfibench.monitor.sky.lobe import Tuning
from rfibench.monitor.windows import Axes
from rfibench.recordings.recording import Recording

PASSED_SHARE = 0.35  # of the density at the carrier, which the satellites' own hump lifts by a few decibels
FLAT, STEP = 1.6, 4.0  # ratios of power: within a shelf, and from a shelf to what lies over and under it
NARROWEST_SHELF = 0.2  # of the band


def lobe_of(recording: Recording, tuning: Tuning | None, clean: np.ndarray | None, jammed: np.ndarray | None) -> Lobe:
    """That of L1 C/A. Another band is taken to hold a code ten times as fast at its centre, as L5 does.

    The spectra are the monitor's, of a clean sky and of the jammed one, where it has them.
    """
    axes = Axes.of(recording, 1)
    carrier = axes.offset + (tuning.l1_hz / axes.rate_hz if tuning else 0.0)
    lobe = Lobe(carrier, min(CHIP_RATE_HZ * (1 if tuning else 10) / recording.complex_rate_hz, 0.5))
    if clean is None and jammed is not None:
        clean = _under_the_jammer(jammed, _usual(lobe, jammed))
    if clean is not None:
        apart = _chips_apart(lobe, len(clean))
        edge = apart[clean < PASSED_SHARE * _usual(lobe, clean)].min(initial=apart.max())
        lobe = replace(lobe, reach=int(2 * (edge - 1 / (len(clean) * lobe.chip_rate))) / 2)
    # The monitor puts a quarter of the rate of real samples at 0 Hz, and the filters put it at half of theirs.
    return replace(lobe, carrier=carrier + 0.5 * recording.is_real)


def _chips_apart(lobe: Lobe, bins: int) -> np.ndarray:
    return np.abs(lobe.in_chips(np.arange(bins) / bins - 0.5))


def _usual(lobe: Lobe, spectrum: np.ndarray) -> float:
    """The density around the carrier."""
    apart = _chips_apart(lobe, len(spectrum))
    return float(np.median(spectrum[apart <= max(CORE, 2 * apart.min())]))


def _under_the_jammer(spectrum: np.ndarray, usual: float) -> np.ndarray | None:
    """The passband, if it shows as a flat shelf beside a jammer on the carrier, and falls away beyond that.

    A shelf that does not fall may be the floor of a stopband, which holds no signal.
    """
    levels = np.sort(spectrum[(spectrum < usual / STEP) & (spectrum > quantile(spectrum, 0.03) * STEP)])
    counts = np.searchsorted(levels, levels * FLAT) - np.arange(len(levels))
    if counts.max(initial=0) < NARROWEST_SHELF * len(spectrum):
        return None
    return np.minimum(spectrum, levels[counts.argmax()] * FLAT)
