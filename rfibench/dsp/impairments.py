"""What channels and receivers do to a signal of shape (2, n). Each function changes it in place."""

import numpy as np

from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import TAU, amplitude_ratio, cis, power_ratio


@kernel
def add_scaled(signal: np.ndarray, other: np.ndarray, gain: float, phase_rad: float) -> None:
    """Add another signal, scaled and turned: x += gain exp(j phase) other."""
    cosine, sine = cis(phase_rad / TAU)
    a, b = gain * cosine, gain * sine
    for n in range(signal.shape[1]):
        signal[0, n] += a * other[0, n] - b * other[1, n]
        signal[1, n] += a * other[1, n] + b * other[0, n]


@kernel
def add_tone(signal: np.ndarray, amplitude: float, frequency: float, phase_rad: float) -> None:
    """Add a tone: x += amplitude exp(j (2π frequency n + phase)).

    The frequency is in cycles a sample. At 0, the tone is a DC offset.
    """
    i, q = signal[0], signal[1]
    for n in range(len(i)):
        cosine, sine = cis(phase_rad / TAU + frequency * np.float64(np.int32(n)))
        i[n] += amplitude * cosine
        q[n] += amplitude * sine


@kernel
def mistune(signal: np.ndarray, offset: float, linewidth: float, steps: np.ndarray) -> None:
    """Apply an oscillator's frequency offset and phase noise: x *= exp(j (2π offset n + φ[n])).

    The offset and the linewidth are in cycles a sample. φ is a random walk whose variance grows by 2π linewidth a
    sample, and `steps` are its random numbers, which must be normal with variance 1/2.
    """
    scale, wander = np.sqrt(2.0 * TAU * linewidth) / TAU, 0.0
    for n in range(signal.shape[1]):
        cosine, sine = cis(offset * n + wander)
        i, q = signal[0, n], signal[1, n]
        signal[0, n], signal[1, n] = cosine * i - sine * q, cosine * q + sine * i
        wander += scale * steps[n]


@kernel
def unbalance(signal: np.ndarray, gain_db: float, skew_rad: float) -> None:
    """Apply IQ imbalance: Q becomes g (Q cos θ - I sin θ), for the gain g and the skew θ.

    This gives each tone a mirror image, at a power ratio of |1 - g e^(jθ)|² / |1 + g e^(jθ)|².
    """
    gain = amplitude_ratio(gain_db)
    cosine, sine = cis(skew_rad / TAU)
    for n in range(signal.shape[1]):
        signal[1, n] = gain * (signal[1, n] * cosine - signal[0, n] * sine)


@kernel
def quantise(signal: np.ndarray, bits: int, full_scale: float, has_zero: bool) -> None:
    """Clip I and Q at ±full_scale, and take each to one of 2^bits even levels, which may include zero."""
    half = float(1 << (bits - 1))
    step, shift = full_scale / half, 0.0 if has_zero else 0.5
    samples = signal.reshape(-1)
    for n in range(len(samples)):
        samples[n] = step * (min(max(np.floor(samples[n] / step + (0.5 - shift)), -half), half - 1.0) + shift)


@kernel
def make_impulsive(noise: np.ndarray, share: float, excess_db: float, fractions: np.ndarray) -> None:
    """Make a share of the noise samples stronger than the rest by `excess_db`, and keep the mean power.

    The samples that are raised are those whose uniform random number in `fractions` is below `share`.
    """
    quiet = 1.0 / np.sqrt(1.0 - share + share * power_ratio(excess_db))
    loud = quiet * amplitude_ratio(excess_db)
    for n in range(noise.shape[1]):
        gain = loud if fractions[n] < share else quiet
        noise[0, n] *= gain
        noise[1, n] *= gain
