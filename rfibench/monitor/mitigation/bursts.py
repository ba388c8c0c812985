"""Finding bursts: windows that are much louder than the time just before them and just after.

No filter can take out a burst of noise that fills the band. But a receiver that sums over several milliseconds is
better off without the burst's samples, so they are turned down.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LONGEST_BURST_S = 0.01  # half of a data bit, over which a receiver may sum
LOUDER_NOISE = 3.0  # times the noise around it, as a correlator feels that, from which a window is in a burst
LOUDER_POWER = 2.0  # times the power around it. Automatic gain may change the noise alone, and the satellites with it.


def calm_under_bursts(noise: np.ndarray, power: np.ndarray, longest: int) -> np.ndarray:
    """Give the noise around each window that is in a burst of under `longest` windows, and infinity for the others.

    `noise` and `power` have a value for each window, which is infinite where there are no valid samples.
    """
    calm = _without_peaks(noise, longest)
    is_burst = (noise > LOUDER_NOISE * calm) & (power > LOUDER_POWER * _without_peaks(power, longest))
    return np.where(is_burst, calm, np.inf)


def _without_peaks(levels: np.ndarray, length: int) -> np.ndarray:
    """Give for each place the highest level that is held throughout some span of this length which takes it in."""
    length = min(length, len(levels))
    held = sliding_window_view(levels, length).min(axis=1)
    return np.asarray(sliding_window_view(np.pad(held, length - 1), length).max(axis=1))
