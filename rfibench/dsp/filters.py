"""A receiver's passband, as an FIR filter. Signals have shape (2, n), and frequencies are in cycles a sample."""

from typing import NamedTuple

import numpy as np

from rfibench.dsp.jit import inline, kernel
from rfibench.dsp.portable import TAU, amplitude_ratio, cis, exp, log

HALF_SPAN = 32  # samples of the output on each side of a filter's centre
GRID = 4 * HALF_SPAN  # frequencies for each unit of the sample rate at which a response is taken
TAPS_A_PASS = 4  # so that the outputs are loaded and stored less often


class Passband(NamedTuple):
    """A Butterworth magnitude, tilted from edge to edge and rippled, with a group delay that grows toward the edges."""

    width: float
    centre: float
    order: float
    tilt_db: float = 0.0
    ripple_db: float = 0.0  # peak to peak
    ripple_cycles: float = 0.0  # across the width
    ripple_phase_rad: float = 0.0
    edge_delay: float = 0.0  # samples
    hump_db: float = 0.0  # a Gaussian rise or dip, as other satellites' signals or a mismatch leave
    hump_place: float = 0.0  # from -1 at the lower edge to 1 at the upper
    hump_width: float = 1.0  # as a share of the width


@inline
def response(band: Passband, frequency: float) -> tuple[float, float]:
    """Return the passband's gain at a frequency, and its phase there in turns."""
    x = 2.0 * (frequency - band.centre) / band.width
    within = min(max(x, -1.0), 1.0)
    ripple = cis(0.5 * band.ripple_cycles * x + band.ripple_phase_rad / TAU)[0]
    away = (x - band.hump_place) / band.hump_width
    shape = amplitude_ratio(0.5 * (band.tilt_db * within + band.ripple_db * ripple) + band.hump_db * exp(-away * away))
    gain = shape / np.sqrt(1.0 + exp(band.order * log(x * x + 1e-30)))
    return gain, -band.edge_delay * 0.5 * band.width * (within * within * within / 3.0 + (x - within))


@kernel
def design(band: Passband, oversampling: int) -> np.ndarray:
    """Design a passband's Hann-windowed taps, for a signal at `oversampling` times the output's sample rate.

    The filter passes nothing that is further from 0 Hz than the output's sample rate.
    """
    half, reach = HALF_SPAN * oversampling, GRID // 2 if oversampling == 1 else GRID
    taps = np.zeros((2, 2 * half + 1))
    real, imaginary = taps[0], taps[1]
    for k in range(-reach, reach):
        frequency = (k + 0.5) / GRID
        gain, turns = response(band, frequency)
        step = frequency / oversampling
        for n in range(2 * half + 1):
            cosine, sine = cis(turns + step * np.float64(np.int32(n - half)))
            real[n] += gain * cosine
            imaginary[n] += gain * sine
    for n in range(2 * half + 1):
        window = (0.5 + 0.5 * cis(0.5 * (n - half) / (half + 1))[0]) / (GRID * oversampling)
        real[n] *= window
        imaginary[n] *= window
    return taps


@kernel
def convolve(signal: np.ndarray, taps: np.ndarray, step: int) -> np.ndarray:
    """Filter a signal, and keep every `step`-th output.

    Only the outputs that the taps cover fully are made, so `HALF_SPAN` of them are lost at each end.
    """
    count = taps.shape[1]
    length = (signal.shape[1] - count) // step + 1
    out = np.zeros((2, length))
    out_i, out_q = out[0], out[1]
    lags = ((count - 1) // step // TAPS_A_PASS + 1) * TAPS_A_PASS
    for phase in range(step):
        inputs, weights = np.zeros((2, length + lags)), np.zeros((2, lags))
        for part in range(2):
            for n in range(min(length + lags, (signal.shape[1] - phase + step - 1) // step)):
                inputs[part, n] = signal[part, phase + n * step]
            for lag in range((count - phase + step - 1) // step):
                weights[part, lag] = taps[part, count - 1 - phase - lag * step]
        for lag in range(0, lags, TAPS_A_PASS):
            i, q, w = inputs[0, lag:], inputs[1, lag:], weights[:, lag:]
            a, b = (w[0, 0], w[0, 1], w[0, 2], w[0, 3]), (w[1, 0], w[1, 1], w[1, 2], w[1, 3])
            for n in range(length):
                sum_i, sum_q = out_i[n], out_q[n]
                for k in range(TAPS_A_PASS):
                    sum_i += a[k] * i[n + k] - b[k] * q[n + k]
                    sum_q += a[k] * q[n + k] + b[k] * i[n + k]
                out_i[n], out_q[n] = sum_i, sum_q
    return out
