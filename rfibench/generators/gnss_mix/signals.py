"""The building blocks of waveforms and receivers.

A signal is float32 of shape (2, POINTS): a record with a margin at each end, which takes up what filters wrap around.
Times are in samples from the record's start, and frequencies in cycles a sample.
"""

import numpy as np

from rfibench.dsp import portable
from rfibench.dsp.jit import inline, kernel
from rfibench.generators.gnss_mix.fourier import POINTS, transform
from rfibench.generators.gnss_mix.schema import RECORD
from rfibench.generators.gnss_mix.single import (
    HALF,
    LANES,
    ONE,
    ZERO,
    cis,
    clamped,
    f32,
    filled,
    floats,
    mean_size,
    wrapped,
)

MARGIN = (POINTS - RECORD) // 2
CELLS = 144  # A filter's response is given at the edges of this many cells, from 0 up to the sample rate.
CELL = POINTS // CELLS
TAPS = 16  # of a low-pass filter, at the output's rate


@kernel
def silence() -> np.ndarray:
    return filled(0.0, 2 * POINTS).reshape(2, POINTS)


@kernel
def new_signal(count: int) -> np.ndarray:
    """Allocate a signal whose samples are yet to be written."""
    return floats(2 * count).reshape(2, count)


@kernel
def record_power(signal: np.ndarray) -> float:
    return mean_size(signal[0][MARGIN:-MARGIN], True) + mean_size(signal[1][MARGIN:-MARGIN], True)


@kernel
def carrier(amplitudes: np.ndarray, frequencies: np.ndarray, turns: float) -> np.ndarray:
    """Make a signal from its envelope, its instantaneous frequency and its first phase."""
    signal, phases = new_signal(len(amplitudes)), floats(len(amplitudes)).view(np.int32)
    for n in range(len(phases)):
        phases[n] = np.int32(wrapped(frequencies[n]) * f32(2147483648))
    phase = np.int64(turns * 2147483648)
    for n in range(len(phases)):  # An integer phase wraps by itself, and gathers no rounding error.
        phase += phases[n]
        phases[n] = phase + phase
    i, q = signal[0], signal[1]
    for n in range(len(phases)):
        cosine, sine = cis(f32(phases[n]) * f32(1 / 4294967296))
        i[n], q[n] = amplitudes[n] * cosine, amplitudes[n] * sine
    return signal


@kernel
def _phasors(amplitude: float, frequency: float, turns: float, count: int) -> np.ndarray:
    out = new_signal(count)
    for n in range(count):
        angle = turns + frequency * np.float64(np.int32(n))
        cosine, sine = cis(f32(angle - np.floor(angle + 0.5)))
        out[0, n], out[1, n] = f32(amplitude) * cosine, f32(amplitude) * sine
    return out


@kernel
def oscillate(signal: np.ndarray, amplitude: float, frequency: float, turns: float, mix: bool) -> None:
    """Add a tone to a signal, or multiply by it. Each of its samples is a coarse phasor times a fine one."""
    fine = _phasors(amplitude, frequency, 0.0, LANES)
    coarse, i, q = _phasors(1.0, frequency * LANES, turns, POINTS // LANES), signal[0], signal[1]
    for row in range(POINTS // LANES):
        a, b = coarse[0, row], coarse[1, row]
        for lane in range(LANES):
            n, cosine, sine = (
                row * LANES + lane,
                a * fine[0, lane] - b * fine[1, lane],
                a * fine[1, lane] + b * fine[0, lane],
            )
            if mix:
                i[n], q[n] = i[n] * cosine - q[n] * sine, i[n] * sine + q[n] * cosine
            else:
                i[n], q[n] = i[n] + cosine, q[n] + sine


@inline
def _tapered_sinc(x: f32, reach: f32) -> f32:
    """Return sin(π x) / (π x) under a Hann window that ends at ±reach."""
    away = abs(x) + f32(1e-6)
    taper = HALF + HALF * cis(HALF * clamped(away / reach, ZERO, ONE))[0]
    return taper * cis(wrapped(HALF * away))[1] / (f32(np.pi) * away)


@kernel
def shaped(symbols: np.ndarray, rate: float, offset: float) -> np.ndarray:
    """Interpolate symbols into a smooth curve, by cubic convolution. Its bandwidth is about the symbol rate."""
    samples = filled(0.0, POINTS)
    for k in range(len(symbols) - 3):
        begin = (k - offset) / rate
        first = max(int(begin + 1), 0)
        run, (before, left, right, after) = samples[first : int(begin + 1 / rate + 1) + 1], symbols[k : k + 4]
        slope, start = HALF * (right - before), f32(first - begin)
        cubic = HALF * (after - before) + f32(1.5) * (left - right)
        square = right - left - slope - cubic
        for n in range(len(run)):
            t = (start + f32(np.int32(n))) * f32(rate)
            run[n] = ((cubic * t + square) * t + slope) * t + left
    return samples


@inline
def symbols_needed(rate: float) -> int:
    return int(POINTS * rate) + 5


@kernel
def gate(samples: np.ndarray, start: float, period: float, width: float, ramp: float) -> None:
    """Let samples through for `width` of each period, with edges that take `ramp` samples."""
    middle = start + width / 2 + MARGIN
    middle -= period * np.floor((middle - POINTS / 2) / period + 0.5)
    for n in range(len(samples)):
        away = abs(wrapped((f32(np.int32(n)) - f32(middle)) * f32(1 / period))) * f32(period)
        samples[n] *= clamped((f32(width / 2) - away) * f32(1 / ramp) + HALF, ZERO, ONE)


@kernel
def low_pass(signal: np.ndarray, step: int, q_advance: float) -> np.ndarray:
    """Filter just under the new Nyquist frequency, and keep every `step`-th sample.

    Q is taken `q_advance` later than I.
    """
    out, picked, taps = silence(), floats(POINTS), floats(TAPS)
    for part in range(2):
        for phase in range(step):
            for k in range(TAPS):
                lag = k - TAPS // 2 + phase / step - part * q_advance
                taps[k] = f32(0.96 / step) * _tapered_sinc(f32(0.96 * lag), f32(0.96 * TAPS / 2))
            source, target = signal[part][phase:], out[part][TAPS // 2 :]
            if step == 2:  # A constant stride loads whole vectors.
                for n in range(POINTS):
                    picked[n] = source[2 * n]
            elif step > 2:
                for n in range(POINTS):
                    picked[n] = source[np.uint32(step * n)]
            inputs = source if step == 1 else picked
            for n in range(POINTS - TAPS):
                total = target[n]
                for k in range(TAPS):
                    total += taps[k] * inputs[n + k]
                target[n] = total
    return out


@kernel
def weigh(spectrum: np.ndarray, response: np.ndarray) -> None:
    """Multiply a spectrum by a filter's response, which has the shape (2, CELLS + 1)."""
    i, q, real, imaginary = spectrum[0], spectrum[1], spread(response[0]), spread(response[1])
    for n in range(POINTS):
        i[n], q[n] = i[n] * real[n] - q[n] * imaginary[n], i[n] * imaginary[n] + q[n] * real[n]


@kernel
def spread(edges: np.ndarray) -> np.ndarray:
    """Interpolate from the edges of the cells to every bin."""
    bins = floats(POINTS)
    for pair in range(CELLS // 2):  # Two cells make a loop that is long enough to run in vector registers.
        low, middle, high = edges[2 * pair], edges[2 * pair + 1], edges[2 * pair + 2]
        for place in range(2 * CELL):
            away = f32(np.int32(place - CELL)) * f32(1 / CELL)
            bins[pair * 2 * CELL + place] = middle + away * (middle - low if place < CELL else high - middle)
    return bins


@kernel
def filtered(signal: np.ndarray, response: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Filter a signal in place, through its spectrum. The result is POINTS times too large, since callers scale it."""
    transform(signal, roots, -1.0)
    weigh(signal, response)
    transform(signal, roots, 1.0)
    return signal


@kernel
def add_at_level(total: np.ndarray, signal: np.ndarray, level_db: float) -> None:
    """Add a signal, scaled so that its mean power over the record is this level."""
    gain = f32(np.sqrt(portable.power_ratio(level_db) / (record_power(signal) + 1e-30)))
    target, source = total.reshape(-1), signal.reshape(-1)
    for n in range(2 * POINTS):
        target[n] += gain * source[n]
