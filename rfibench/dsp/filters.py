"""A receiver's passband, as an FIR filter. Signals have shape (2, n), and frequencies are in cycles a sample."""

from typing import NamedTuple

import numpy as np

from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import TAU, amplitude_ratio, cis, exp, log

HALF_SPAN = 32  # samples of the output on each side of a filter's centre
GRID = 4 * HALF_SPAN  # frequencies for each unit of the sample rate at which a response is taken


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


@kernel
def response(band: Passband, frequency: float) -> tuple[float, float]:
    """The gain and the phase in turns."""
    x = 2.0 * (frequency - band.centre) / band.width
    within = min(max(x, -1.0), 1.0)
    ripple = cis(0.5 * band.ripple_cycles * x + band.ripple_phase_rad / TAU)[0]
    away = (x - band.hump_place) / band.hump_width
    shape = amplitude_ratio(0.5 * (band.tilt_db * within + band.ripple_db * ripple) + band.hump_db * exp(-away * away))
    gain = shape / np.sqrt(1.0 + exp(band.order * log(x * x + 1e-30)))
    return gain, -band.edge_delay * 0.5 * band.width * (within * within * within / 3.0 + (x - within))


@kernel
def design(band: Passband, oversampling: int) -> np.ndarray:
    """Hann-windowed taps for a signal at `oversampling` times the output's rate. They pass nothing beyond ±1."""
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
    """Every `step`-th output of those that the taps cover fully: the input needs HALF_SPAN outputs' worth at each end."""
    count = taps.shape[1]
    length = (signal.shape[1] - count) // step + 1
    out = np.zeros((2, length))
    out_i, out_q = out[0], out[1]
    for phase in range(step):
        phase_i, phase_q = signal[0, phase::step].copy(), signal[1, phase::step].copy()
        for lag in range((count - phase + step - 1) // step):
            a, b = taps[0, count - 1 - phase - lag * step], taps[1, count - 1 - phase - lag * step]
            i, q = phase_i[lag : lag + length], phase_q[lag : lag + length]
            for n in range(length):
                out_i[n] += a * i[n] - b * q[n]
                out_q[n] += a * q[n] + b * i[n]
    return out
