"""Guessing a receiver's noise spectrum from one scene, when nothing is known of the receiver.

Narrow humps are always emitters. A wide plateau may be an emitter or the front end's own filter, and what lies
beside it decides which. Spectra have `BINS` bins, and levels are in dB.
"""

from typing import NamedTuple

import numpy as np

from rfibench.monitor.bands import ROUGH, without_humps
from rfibench.monitor.series import BINS, neighbours, quantile, runs, smoothed

HUMP = 1.3  # times what lies under it. A passband's own ripple is less.
NOTCH_BINS = 4  # on each side of 0 Hz, which a receiver that blocks DC may have cut out
EDGE_BINS, EDGE_DB = 6, 4.0  # A transmitter's band ends at least this steeply.
UPRIGHT_BINS, UPRIGHT_SHARE = 4, 0.55  # An edge that makes this much of its fall so soon is no analogue filter's.
FOOT_DB = 0.4  # a bin: a slope under this, beside an edge, belongs to what lies beneath
FOOT_BINS = 7  # over which a foot's level is averaged
REBOUND_DB = 2.0  # Beyond a true edge, nothing comes back to within this of the plateau.
WIDEST_PLATEAU = 0.8  # of the rate. Too little is left beside a wider one.
STOPBAND_DB = 2.5  # by which a passband falls towards the ends of the sampled band, at least
RIM_BINS = 23  # at each end, where a last digital filter falls whatever came before it
SKIRT_BINS = 5  # beside a foot, which the emitter's own skirt may still raise
# How far a plateau's middle lies from the tuned frequency, in halves of its width. A filter would be centred on it.
OFF_CENTRE, OFF_CENTRE_IF_SUSPECTED = 1.0, 0.6
SLOPE_BINS = 20  # beside a foot, in which the passband's slope is measured
KNEE_BINS, KNEE_DB = 30, 3.5  # A skirt that shows at a foot levels off in about this far, and at most this much higher.


class _Plateau(NamedTuple):
    """Its bins, the levels at its one or two feet, and whether its edges are upright."""

    start: int
    stop: int
    feet: list[float]
    upright: bool


def guessed_floor(spectrum: np.ndarray, deviation: float, centre: float, suspected: bool, clipped: bool) -> np.ndarray:
    """Estimate the noise under a spectrum's steady emitters.

    `deviation` is each bin's relative error, and `centre` the frequency to which the receiver is tuned. `suspected`
    says that the network proposes a wide emitter, and `clipped` that the converter distorts.
    """
    floor, in_hump = _under_humps(spectrum, deviation)
    levels = 10 * np.log10(floor + 1e-9 * floor.max())
    if (plateau := _highest_plateau(levels)) is None:
        return floor
    start, stop = plateau.start, plateau.stop
    off_centre = abs(start + stop - BINS * (1 + 2 * centre)) / (stop - start)
    if suspected:
        fall_db = max(plateau.feet) - quantile(np.append(levels[:start], levels[stop:]), 0.06)
        if off_centre > OFF_CENTRE_IF_SUSPECTED or fall_db > STOPBAND_DB:
            return _with_passband_under(floor, levels, plateau)
    # The slope beside it may also be the skirt of a gentle filter, or the distortion of a coarse converter.
    # And where a hump lies on a filter's slope, bridging it leaves a step that only looks like an upright edge.
    is_bridged = any(in_hump[max(foot - EDGE_BINS, 0) : foot + EDGE_BINS].any() for foot in (start, stop))
    is_plain = plateau.upright and deviation < ROUGH and not (clipped or is_bridged)
    if off_centre > OFF_CENTRE or (is_plain and _inner_fall_db(levels, plateau) > STOPBAND_DB / 2):
        return _with_passband_under(floor, levels, plateau)
    return floor


def _under_humps(spectrum: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    """Smooth a spectrum, the more the rougher it is, and bridge its narrow humps. Also mark the bins of those."""
    size = 1 + 2 * round(20 * deviation**2 + 0.6)
    error = deviation / size**0.5
    even = quantile(neighbours(spectrum, size // 2), 0.5, axis=0)
    base = without_humps(_without_notch(even)) * (1 + error)  # Cutting off humps takes the scatter's upper half too.
    in_hump = neighbours(even > base * (HUMP + 2 * error), 2).max(axis=0)
    return np.where(in_hump, base, np.minimum(smoothed(np.minimum(spectrum, 2 * even), size), 2 * base)), in_hump


def _without_notch(spectrum: np.ndarray) -> np.ndarray:
    """Fill a dip at 0 Hz, which would cut a narrow passband into two halves that each pass for a hump."""
    start, stop, filled = BINS // 2 - NOTCH_BINS, BINS // 2 + NOTCH_BINS, spectrum.copy()
    filled[start:stop] = np.maximum(spectrum[start:stop], min(spectrum[start - 1], spectrum[stop]))
    return filled


def _highest_plateau(levels: np.ndarray) -> _Plateau | None:
    """Find the plateau around the highest levels, if it has a steep edge with room beside it."""
    top = int(smoothed(levels, 15).argmax())
    left, right = _foot(levels[top::-1]), _foot(levels[top:])
    start, stop = top - left[0] if left else 0, top + right[0] + 1 if right else BINS
    sides = levels[max(start + 1 - FOOT_BINS, 0) : start + 1], levels[stop - 1 : stop - 1 + FOOT_BINS]
    feet = [float(side.mean()) for side in sides if len(side) == FOOT_BINS]
    if not feet or stop - start > WIDEST_PLATEAU * BINS:
        return None
    return _Plateau(start, stop, feet, all(foot[1] for foot in (left, right) if foot))


def _foot(levels: np.ndarray) -> tuple[int, bool] | None:
    """Go outwards from a plateau's top, and find where its first steep edge levels off and whether it is upright."""
    falls = levels[:-EDGE_BINS] - levels[EDGE_BINS:]
    for start, stop in runs(falls > EDGE_DB):
        gentle = np.flatnonzero(falls[stop:] < min(FOOT_DB * EDGE_BINS, falls[start:stop].max() / 3))
        if len(gentle) and levels[(foot := int(stop + gentle[0])) :].max() < levels[start] - REBOUND_DB:
            sharpest = (levels[:-UPRIGHT_BINS] - levels[UPRIGHT_BINS:])[start : stop + 2].max()
            return foot + 1, bool(sharpest > UPRIGHT_SHARE * (levels[start] - levels[foot]))
    return None


def _inner_fall_db(levels: np.ndarray, plateau: _Plateau) -> float:
    """Measure how far the levels beside a plateau fall, clear of its skirts and of the band's rim."""
    sides = levels[RIM_BINS : plateau.start][::-1], levels[plateau.stop : -RIM_BINS]
    outwards = [side[SKIRT_BINS:] for side in sides if len(side) >= 2 * SKIRT_BINS + 3]
    if not outwards:
        return 0.0
    return max(side[:SKIRT_BINS].mean() for side in outwards) - min(smoothed(side, 9)[2:].min() for side in outwards)


def _with_passband_under(floor: np.ndarray, levels: np.ndarray, plateau: _Plateau) -> np.ndarray:
    """Replace a plateau by the passband that it hides.

    A passband is flat on top. So where it still climbs at both feet, it goes on climbing for a little under the
    plateau, and otherwise it runs straight from foot to foot.
    """
    start, stop, feet, _ = plateau
    hidden = np.linspace(feet[0], feet[-1], stop - start)
    if len(feet) == 2:
        left, right = _climb(levels[: start + 1][::-1], len(hidden)), _climb(levels[stop - 1 :], len(hidden))
        arch = np.minimum(feet[0] + left, feet[1] + right[::-1])
        hidden = np.maximum(hidden, np.minimum(arch, levels[start:stop] - EDGE_DB / 2))
    lowered = floor.copy()
    lowered[start:stop] = np.minimum(floor[start:stop], 10 ** (hidden / 10))
    return lowered


def _climb(outwards: np.ndarray, bins: int) -> np.ndarray:
    """Continue the slope that lies outwards of a foot inwards for so many bins, levelling off as a filter's does."""
    half = SLOPE_BINS // 2
    if len(outwards) < SLOPE_BINS:
        return np.zeros(bins)
    slope = max(float(outwards[:half].mean() - outwards[half:SLOPE_BINS].mean()) / half, 0.0)
    return min(slope * KNEE_BINS, KNEE_DB) * -np.expm1(-np.arange(bins) / KNEE_BINS)
