"""Adding a jammer ahead of a receiver's converter, when only the converter's output was recorded.

Every step is exact or uses `rfibench.dsp`, and every sort is stable, so the result has the same bits everywhere.
"""

import numpy as np

from rfibench.dsp.filters import HALF_SPAN
from rfibench.dsp.impairments import add_tone
from rfibench.dsp.portable import energy
from rfibench.dsp.real_if import to_real
from rfibench.dsp.streams import Purpose, gaussian
from rfibench.suites.real import Stream

STEPS_16_BIT = 32768
PHASE_TRIALS = 32


def jammed(window: np.ndarray, jammer: np.ndarray, stream: Stream, key: np.ndarray, index: int) -> np.ndarray:
    """Return what the converter would have given with a jammer present. A jammer of zeros gives the window back.

    The window has shape (2, n), or (1, n) if it is real. The jammer is complex, in units where the noise has power 1,
    and is longer than the window, whose middle it shares.
    """
    real, count = len(window) == 1, window.shape[1]
    length = count // 2 + 2 * HALF_SPAN if real else count
    start = (jammer.shape[1] - length) // 2
    jammer = jammer[:, start : start + length].astype(np.float64)
    if real:
        jammer = to_real(jammer)[None]
    if stream.bits == 16:
        return _at_fixed_gain(window, jammer)
    sizes, ties = (gaussian(key, index, int(purpose), count) for purpose in (Purpose.NOISE, Purpose.FLOOR_NOISE))
    if stream.mixer_hz is not None:
        return _mixed_down(window, jammer, np.abs(sizes[0]), stream.mixer_hz / stream.sample_rate_hz)
    return _at_automatic_gain(window, jammer, np.abs(sizes[: len(window)]), ties[: len(window)])


def _at_fixed_gain(window: np.ndarray, jammer: np.ndarray) -> np.ndarray:
    """Add the jammer to 16-bit samples, then round and clip the sum."""
    total = window + np.sqrt(energy(np.ascontiguousarray(window)) / window.shape[1]) * jammer
    return np.clip(np.floor(total * STEPS_16_BIT + 0.5), -STEPS_16_BIT, STEPS_16_BIT - 1) / STEPS_16_BIT


def _at_automatic_gain(window: np.ndarray, jammer: np.ndarray, sizes: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Draw a Gaussian voltage that fits each recorded level, add the jammer, and quantise again.

    Both steps go by rank. The largest voltages belong to the largest levels, so no threshold need be known, and the
    share of large levels stays what it was, which is what the gain control of a 2-bit receiver holds.
    """
    levels = np.abs(window).ravel()
    ranked = np.empty(levels.size)
    ranked[np.lexsort((ties.ravel(), levels))] = np.sort(sizes, axis=None)
    voltage = np.copysign(ranked, window.ravel()) + jammer.ravel()
    ranked[np.argsort(np.abs(voltage), kind="stable")] = np.sort(levels)
    return np.copysign(ranked, voltage).reshape(window.shape)


def _mixed_down(window: np.ndarray, jammer: np.ndarray, sizes: np.ndarray, frequency: float) -> np.ndarray:
    """Flip each sample whose real voltage the jammer would have carried across zero.

    A sample is the sign of that voltage times the square oscillator sign(cos θ) - j sign(sin θ). So I Q is free of the
    voltage, and shows the phase θ, to within a half turn that cancels.
    """
    trials = np.zeros((PHASE_TRIALS, *window.shape))
    for number, trial in enumerate(trials):
        add_tone(trial, 1.0, frequency, np.pi * number / PHASE_TRIALS)
    agreement = np.count_nonzero(window[0] * window[1] * trials[:, 0] * trials[:, 1] < 0, axis=1)
    cosine, sine = trials[agreement.argmax()]
    signs = np.sign(window[0] * cosine - window[1] * sine)
    return np.where(sizes + signs * (jammer[0] * cosine - jammer[1] * sine) < 0, -window, window)
