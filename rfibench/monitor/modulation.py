"""What samples do over time: sweep, hop, carry a code, or repeat. Times are in samples."""

import math
from typing import NamedTuple

import numpy as np

from rfibench.monitor.periods import Period, clearest, folded, period_of
from rfibench.monitor.series import POINTS, fine_spectra, frames_of, quantile, smoothed, squared

# Each is at most twice the last, so that one of them turns any sweep by a good part of a cycle.
LAGS = (1, 2, 3, 5, 8, 13, 21, 34, 55, 90, 150, 250, 400, 640, 1024)
PART = 256  # samples. The scatter among such parts gives a bend's standard error.
CLEAR_BEND = 0.3  # a share from which a sweep is beyond doubt
WEAKEST_BEND, BEND_ERRORS = 0.015, 5  # the share and the standard errors that noise never reaches
CONSTANT_KURTOSIS = 1.2  # An envelope under this is constant, but for a little noise.
LONGEST_LAG = 32  # of the product whose angle follows the frequency
HOP_SMOOTHING = (6, 48)  # samples, for quick hops and for weak ones
COHERENT = 1024  # samples over which a sweep's phase is taken to repeat, despite its jitter
MOST_MULTIPLES = 8  # of a period, among which one lies close to a whole number of samples
OWN_DRIFT = 1.5  # times its first share, up to which a line in x² is still the receiver's own
GAP_CELLS = 24  # few enough that each cell of a folded period has a steady mean


class Bend(NamedTuple):
    """How clearly the frequency moves steadily: as a share of the fourth moment, and in standard errors.

    `one_way` is the part of that share which only a frequency that keeps rising, or keeps falling, can have.
    """

    share: float
    errors: float
    one_way: float

    @property
    def is_significant(self) -> bool:
        return self.errors > BEND_ERRORS and self.share > WEAKEST_BEND

    @property
    def is_clear(self) -> bool:
        return self.is_significant and self.share > CLEAR_BEND


class Code(NamedTuple):
    """The strongest line of x²: the carrier of a BPSK signal, up to half the rate, and that signal's share of power."""

    frequency: float
    share: float


def kurtosis_of(envelope: np.ndarray) -> float:
    """Compute the fourth moment of samples with these powers: 1 for a constant envelope, and 2 for noise."""
    return float(np.square(envelope / envelope.mean()).mean())


def bend_of(x: np.ndarray) -> Bend:
    """Measure how steadily the frequency moves within some windows.

    The mean of x[n + d] conj(x[n])² x[n - d] is real and positive for noise, tones, hops, codes and pulses. A sweep of
    k cycles a sample squared turns it by k d² cycles, so at some lag d it leaves that half of the real axis.
    """
    share = errors = one_way = 0.0
    fourth = float(np.square(squared(x)).mean())
    for lag in (lag for lag in LAGS if 4 * lag <= x.shape[1]):
        turned, size = _turned(x, lag), min(PART, (x.shape[1] - 2 * lag) // 4)
        parts = np.vecdot(frames_of(turned[:, :-lag], size), frames_of(turned[:, lag:], size)).ravel() / (size * fourth)
        mean = complex(parts.sum()) / len(parts)
        off_axis = complex(min(mean.real, 0), mean.imag)
        one_way = max(one_way, abs(mean.imag))
        if share > CLEAR_BEND and one_way > CLEAR_BEND and abs(off_axis) < share:
            break
        if abs(off_axis) > share:
            share = abs(off_axis)
            # Only parts that point the other way count as scatter, since pulses leave most parts empty.
            against = np.minimum((parts * off_axis.conjugate()).real / share, 0)
            scatter = math.sqrt(2 * float(against @ against)) / len(parts)
            errors = share / max(scatter, math.sqrt(0.5 / (size * len(parts))))
    return Bend(share, errors, one_way)


def _turned(x: np.ndarray, lag: int) -> np.ndarray:
    """Multiply each sample by the conjugate of an earlier one, which gives an angle that follows the frequency."""
    return x[..., lag:] * x[..., :-lag].conj()


def _frequencies(row: np.ndarray, band: float) -> np.ndarray:
    """Use the longest lag at which a sweep turns the product by under a cycle, since a cycle would be a period too."""
    return _turned(row, min(max(int(0.7 / band), 1), LONGEST_LAG))


def frequency_period(row: np.ndarray, band: float) -> Period | None:
    """Find the period with which the frequency repeats, for an emitter with a band of this width."""
    return period_of(_frequencies(row, band))


def sweep_period(row: np.ndarray, band: float) -> Period | None:
    """Find a sweep's period. One inside the band repeats in its frequency, and a far wider one in its envelope."""
    in_frequency = frequency_period(row, band)
    if in_frequency and in_frequency.is_beyond_doubt:
        return in_frequency
    in_envelope = period_of(squared(row))
    if in_frequency and in_envelope and in_envelope.is_multiple_of(in_frequency):
        return in_frequency  # What a coarse converter leaves of the envelope repeats only when the phase does.
    return clearest(in_envelope, in_frequency)


def dwell_of(row: np.ndarray, band: float) -> Period | None:
    """Find how long hops dwell. They may go to any frequency, but the jumps between them keep time."""
    turned = _turned(row, max(round(0.4 / band), 1))
    means = {size: smoothed(turned, size) for size in HOP_SMOOTHING}
    quick, weak = (period_of(squared(mean[size:] - mean[:-size])) for size, mean in means.items())
    if quick and weak and (quick.is_multiple_of(weak) or weak.is_multiple_of(quick)):
        return min(quick, weak, key=lambda period: period.steps)
    return clearest(quick, weak)


def code_of(x: np.ndarray, own: Code | None = None) -> Code:
    """Seek a BPSK signal. Squaring takes its signs off, and leaves a line at twice its carrier.

    A receiver that mixes coarse samples down has such a line of its `own`, which is passed over unless it has grown.
    """
    spectrum, power = fine_spectra(x * x).mean(axis=0), float(squared(x).mean())
    reach = math.ceil(2 * POINTS / min(x.shape[1], POINTS))

    def strongest() -> Code:
        place = int(spectrum.argmax())
        line = spectrum.take(place + np.arange(-reach, reach + 1), mode="wrap").sum()
        beside = quantile(spectrum.take(place + np.arange(-12 * reach, 12 * reach), mode="wrap"), 0.5)
        line -= beside * (2 * reach + 1 + 16 / math.sqrt(len(x)))  # what lies under it, and the highest peak of noise
        return Code((place / POINTS - 0.5) / 2, math.sqrt(max(line, 0)) / power)

    code = strongest()
    if own and abs(abs(code.frequency) - abs(own.frequency)) < reach / POINTS and code.share < OWN_DRIFT * own.share:
        near = spectrum.argmax() + np.arange(-2 * reach, 2 * reach + 1)
        spectrum.put([near, -near], 0, mode="wrap")  # Coarse I and Q mirror the line.
        return strongest()
    return code


def unsteady_power(x: np.ndarray) -> float:
    """Bound the noise's power under a constant envelope. If that has a share s of the power, the kurtosis is 2 - s²."""
    envelope = squared(x)
    return float(envelope.mean()) * (1 - math.sqrt(max(2 - kurtosis_of(envelope), 0)))


def unrepeated_power(row: np.ndarray, period: float, trusts_envelope: bool) -> float:
    """Bound the noise's power under a periodic emitter: by the power in its gaps, and by what does not repeat.

    The envelope repeats even if the phase does not. Noise N within a power P gives it a variance of 2 P N - N².
    """
    envelope = squared(row)
    power = float(envelope.mean())
    bounds = [float(quantile(folded(envelope, period, GAP_CELLS), 0.15))]
    multiples = (each for each in range(1, MOST_MULTIPLES + 1) if MOST_MULTIPLES * (each - 1) * period < len(row))
    for lag in {round(multiple * period) for multiple in multiples}:
        size = min(COHERENT, len(row) - lag)
        early, late = frames_of(row[None, :-lag], size), frames_of(row[None, lag:], size)
        both = envelope[: early.size].sum() + envelope[lag : lag + early.size].sum()
        bounds.append(float(both / 2 - np.abs(np.vecdot(early, late)).sum()) / early.size)
        if trusts_envelope:
            variance = float(np.square(envelope[lag:] - envelope[:-lag]).mean()) / 2
            bounds.append(power - math.sqrt(max(power**2 - variance, 0)))
    return min(bounds)
