"""Each kind of jammer's parameters, and its waveform before the receiver's filter, of shape (2, samples)."""

from typing import NamedTuple

import numpy as np

from rfibench.dsp.impairments import add_tone
from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import LN2, amplitude_ratio, cis, exp
from rfibench.dsp.streams import Purpose, gaussian, uniforms, words
from rfibench.generators.gnss.clock import Clock, rate_hz, samples, time_s

SEQUENCE = int(Purpose.JAMMER_SEQUENCE)
DME_WIDTH_S, DME_SPACING_S = 3.5e-6, 12e-6
SETTLING_CYCLES = 8.0  # of its bandwidth, that a noise band's filter runs before the record


@kernel
def _carrier(amplitudes: np.ndarray, frequencies_hz: np.ndarray, clock: Clock, phase_turns: float) -> np.ndarray:
    """A signal from its envelope and its instantaneous frequency."""
    turns, signal = np.empty(len(amplitudes)), np.empty((2, len(amplitudes)))
    step_s = 1.0 / rate_hz(clock)
    for n in range(len(turns)):
        turns[n] = phase_turns
        phase_turns += frequencies_hz[n] * step_s
    i, q = signal[0], signal[1]
    for n in range(len(turns)):
        cosine, sine = cis(turns[n])
        i[n], q[n] = amplitudes[n] * cosine, amplitudes[n] * sine
    return signal


class Tones(NamedTuple):
    frequencies_hz: np.ndarray
    levels_db: np.ndarray
    phases_rad: np.ndarray


@kernel
def render_tones(tones: Tones, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    signal = np.zeros((2, samples(clock)))
    for k in range(len(tones.frequencies_hz)):
        add_tone(
            signal, amplitude_ratio(tones.levels_db[k]), tones.frequencies_hz[k] / rate_hz(clock), tones.phases_rad[k]
        )
    return signal


class Sweep(NamedTuple):
    """The frequency rises for a share `rise` of each period and falls for the rest: 0.5 is a triangle, or a sine if
    `smooth`.
    """

    centre_hz: float
    span_hz: float
    period_s: float
    rise: float
    smooth: float
    start: float  # how far into a period the rendering starts
    jitter: float
    nonlinearity: float
    ripple: float
    ripple_cycles: float
    phase_turns: float


@kernel
def render_sweep(sweep: Sweep, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    count, rate = samples(clock), rate_hz(clock)
    stretches = uniforms(key, np.array([index]), SEQUENCE, int(2 * count / (rate * sweep.period_s)) + 3)[0]
    heights, amplitudes, frequencies_hz = np.empty(count), np.empty(count), np.empty(count)
    position = sweep.start
    for n in range(count):
        heights[n] = position - np.floor(position)
        position += (1.0 + sweep.jitter * (2.0 * stretches[int(position)] - 1.0)) / (rate * sweep.period_s)
    for n in range(count):
        part = heights[n]
        ramp = part / sweep.rise if part < sweep.rise else (1.0 - part) / (1.0 - sweep.rise)
        height = 0.5 - 0.5 * cis(part)[0] if sweep.smooth else ramp
        height += 4.0 * sweep.nonlinearity * height * (1.0 - height)
        frequencies_hz[n] = sweep.centre_hz + sweep.span_hz * (height - 0.5)
        # Faded out on its way to the rendering's Nyquist frequency, so that it leaves the band and does not alias.
        inside = min(max((0.5 - abs(frequencies_hz[n]) / rate) * 5.0, 0.0), 1.0)
        amplitudes[n] = (
            inside
            * inside
            * (3.0 - 2.0 * inside)
            * (1.0 + sweep.ripple * cis(sweep.ripple_cycles * height + sweep.phase_turns)[0])
        )
    return _carrier(amplitudes, frequencies_hz, clock, sweep.phase_turns)


class Hops(NamedTuple):
    frequencies_hz: np.ndarray
    jumps_turns: np.ndarray  # of the phase at each hop; zeros for a continuous phase
    dwell_s: float
    start: float  # how far into the first dwell the rendering starts


@kernel
def render_hops(hops: Hops, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    frequencies_hz, previous = np.empty(samples(clock)), -1
    for n in range(len(frequencies_hz)):
        hop = int(hops.start + n / (rate_hz(clock) * hops.dwell_s))
        frequencies_hz[n] = hops.frequencies_hz[hop] + (
            hops.jumps_turns[hop] * rate_hz(clock) if hop != previous else 0.0
        )
        previous = hop
    return _carrier(np.ones(len(frequencies_hz)), frequencies_hz, clock, 0.0)


class DmePairs(NamedTuple):
    frequency_hz: float
    times_s: np.ndarray
    levels_db: np.ndarray
    phase_turns: float


@kernel
def render_dme(pairs: DmePairs, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    """Pairs of Gaussian pulses, 3.5 µs wide at half amplitude and 12 µs apart."""
    amplitudes, reach = np.zeros(samples(clock)), int(3.0 * DME_WIDTH_S * rate_hz(clock)) + 1
    for k in range(2 * len(pairs.times_s)):
        peak_s, level = pairs.times_s[k // 2] + DME_SPACING_S * (k % 2), amplitude_ratio(pairs.levels_db[k // 2])
        centre = int((peak_s - time_s(clock, 0)) * rate_hz(clock))
        for n in range(max(centre - reach, 0), min(centre + reach, len(amplitudes))):
            widths = (time_s(clock, n) - peak_s) / DME_WIDTH_S
            amplitudes[n] += level * exp(-4.0 * LN2 * widths * widths)
    return _carrier(amplitudes, np.full(len(amplitudes), pairs.frequency_hz), clock, pairs.phase_turns)


class Gated(NamedTuple):
    frequency_hz: float
    period_s: float
    width_s: float
    start_s: float
    phase_turns: float


@kernel
def render_gated(gated: Gated, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    amplitudes = np.empty(samples(clock))
    for n in range(len(amplitudes)):
        since_s = time_s(clock, n) - gated.start_s
        amplitudes[n] = 1.0 if since_s - gated.period_s * np.floor(since_s / gated.period_s) < gated.width_s else 0.0
    return _carrier(amplitudes, np.full(len(amplitudes), gated.frequency_hz), clock, gated.phase_turns)


class NoiseBand(NamedTuple):
    centre_hz: float
    width_hz: float
    sections: float  # of second order, in its Butterworth filter


@kernel
def render_noise_band(band: NoiseBand, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    count, width = samples(clock), band.width_hz / rate_hz(clock)
    settling = int(SETTLING_CYCLES / width)
    noise = gaussian(key, index, SEQUENCE, settling + count)
    cosine, sine = cis(0.5 * width)
    for section in range(int(band.sections)):
        alpha = sine * cis((2 * section + 1) / (8.0 * band.sections))[1]
        gain, a1, a2 = (
            0.5 * (1.0 - cosine) / (1.0 + alpha),
            -2.0 * cosine / (1.0 + alpha),
            (1.0 - alpha) / (1.0 + alpha),
        )
        for part in range(2):
            first, second = 0.0, 0.0
            for n in range(settling + count):
                x = gain * noise[part, n]
                y = x + first
                noise[part, n], first, second = y, 2.0 * x + second - a1 * y, x - a2 * y
    signal = np.empty((2, count))
    for n in range(count):
        cosine, sine = cis(band.centre_hz / rate_hz(clock) * n)
        i, q = noise[0, settling + n], noise[1, settling + n]
        signal[0, n], signal[1, n] = cosine * i - sine * q, cosine * q + sine * i
    return signal


class Code(NamedTuple):
    frequency_hz: float
    chip_rate_hz: float
    start: float  # how far into the first chip the rendering starts
    phase_turns: float


@kernel
def render_code(code: Code, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    """BPSK with random chips."""
    amplitudes, step = np.empty(samples(clock)), code.chip_rate_hz / rate_hz(clock)
    bits = words(key, index, SEQUENCE, int(len(amplitudes) * step + 1.0) // 64 + 1)
    for n in range(len(amplitudes)):
        chip = int(code.start + step * n)
        amplitudes[n] = 1.0 - 2.0 * np.float64((bits[chip >> 6] >> np.uint64(chip & 63)) & np.uint64(1))
    return _carrier(amplitudes, np.full(len(amplitudes), code.frequency_hz), clock, code.phase_turns)


# By parameter type: the prefix of its columns, and its renderer.
KINDS = {
    Tones: ("tone", render_tones),
    Sweep: ("sweep", render_sweep),
    Hops: ("hop", render_hops),
    DmePairs: ("dme", render_dme),
    Gated: ("gate", render_gated),
    NoiseBand: ("band", render_noise_band),
    Code: ("code", render_code),
}
