"""The one renderer of the `lfm` family.

With t = n / fs, u = t - start_s and u_k = u - delays_s[k]:

    x[n] = echo_amplitude (exp(j echo_phase_rad) s(u)
                           + 10^(jsr_db/20) Σ_k exp(j phases_rad[k]) gate(u_k) s(u_k) exp(j 2π doppler_hz u_k)) + w[n]
"""

from typing import NamedTuple

import numpy as np

from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import TAU, amplitude_ratio, cis, decibels, energy, power_ratio
from rfibench.dsp.streams import Purpose, draws, gaussian
from rfibench.generators.lfm.jammers import MOST_COPIES
from rfibench.generators.lfm.schema import LfmSuite
from rfibench.generators.rows import Batch, Ragged, Rows

NOISE = int(Purpose.NOISE)


class Pulse(NamedTuple):
    duration_s: float
    bandwidth_hz: float
    sample_rate_hz: float


class Scenes(NamedTuple):
    """The drawn parameters of some rows. Row r's copies are those from copies[r] up to copies[r + 1]."""

    snr_db: np.ndarray
    start_s: np.ndarray
    echo_phase_rad: np.ndarray
    jsr_db: np.ndarray
    doppler_hz: np.ndarray
    slice_period_s: np.ndarray
    slice_width_s: np.ndarray
    copies: np.ndarray
    delays_s: np.ndarray
    phases_rad: np.ndarray


def draw_scenes(suite: LfmSuite, batch: Batch) -> Scenes:
    classes, (key, indices, labels, snr_db, *_) = list(suite.classes.values()), batch
    scalars, delays_s, phases_rad = [], [], []
    for draw, label in zip(draws(key, indices, Purpose.PARAMETERS, 4 + 2 * MOST_COPIES), labels.tolist(), strict=True):
        echo = draw.uniform(suite.start_s), draw.phase(), draw.uniform(suite.jsr_db)
        jammer = classes[label].sample(draw)
        scalars.append((*echo, jammer.doppler_hz, jammer.slice_period_s, jammer.slice_width_s))
        delays_s.append(jammer.delays_s)
        phases_rad.append(jammer.phases_rad)
    delays, phases = Ragged.of(delays_s), Ragged.of(phases_rad)
    return Scenes._make([snr_db, *np.array(scalars).T.copy(), delays.offsets, delays.values, phases.values])


@kernel
def add_chirp(
    signal: np.ndarray,
    on: np.ndarray,
    pulse: Pulse,
    start_s: float,
    delay_s: float,
    amplitude: float,
    phase_rad: float,
    doppler_hz: float,
    period_s: float,
    width_s: float,
) -> tuple[int, int]:
    """Add one gated copy of the chirp to a signal of shape (2, n), and mark the samples where it is on.

    Returns the span of samples that it may have changed.
    """
    duration_s, bandwidth_hz, sample_rate_hz = pulse
    first = max(int((start_s + delay_s) * sample_rate_hz) - 1, 0)
    last = min(first + int(duration_s * sample_rate_hz) + 4, signal.shape[1])
    lowest_hz, half_rate = doppler_hz - bandwidth_hz / 2, bandwidth_hz / (2 * duration_s)
    i, q, marks = signal[0, first:last], signal[1, first:last], on[first:last]
    for n in range(last - first):
        u = np.float64(np.int32(first + n)) / sample_rate_hz - start_s - delay_s
        # Without slices the period is NaN, so the last comparison is false and the gate stays open.
        lit = (u >= 0.0) & (u < duration_s) & (not u - period_s * np.floor(u / period_s) >= width_s)
        gate = 1.0 if lit else 0.0
        cosine, sine = cis(phase_rad / TAU + u * (lowest_hz + half_rate * u))
        i[n] += gate * amplitude * cosine
        q[n] += gate * amplitude * sine
        marks[n] += gate
    return first, last


@kernel
def clean_signal(pulse: Pulse, scenes: Scenes, row: int, length: int) -> tuple[np.ndarray, float, float]:
    """Render a row without noise, of shape (2, length), and return it with its `echo_amplitude` and `snr_record_db`."""
    signal, on = np.zeros((2, length)), np.zeros(length)
    start_s, gain = scenes.start_s[row], amplitude_ratio(scenes.jsr_db[row])
    first, last = add_chirp(signal, on, pulse, start_s, 0.0, 1.0, scenes.echo_phase_rad[row], 0.0, np.nan, np.nan)
    doppler_hz, period_s, width_s = scenes.doppler_hz[row], scenes.slice_period_s[row], scenes.slice_width_s[row]
    for k in range(scenes.copies[row], scenes.copies[row + 1]):
        delay_s, phase_rad = scenes.delays_s[k], scenes.phases_rad[k]
        span = add_chirp(signal, on, pulse, start_s, delay_s, gain, phase_rad, doppler_hz, period_s, width_s)
        first, last = min(first, span[0]), max(last, span[1])
    lit = 0
    for mark in on[first:last]:
        lit += mark > 0.0
    echo_amplitude = np.sqrt(power_ratio(scenes.snr_db[row]) * lit / energy(signal[:, first:last]))
    for part in range(2):
        samples = signal[part, first:last]
        for n in range(len(samples)):
            samples[n] *= echo_amplitude
    return signal, echo_amplitude, scenes.snr_db[row] + decibels(lit / length)


@kernel
def _render(
    pulse: Pulse, scenes: Scenes, key: np.ndarray, indices: np.ndarray, iq: np.ndarray, solved: np.ndarray
) -> None:
    length = iq.shape[2]
    for row in range(len(indices)):
        signal, solved[0, row], solved[1, row] = clean_signal(pulse, scenes, row, length)
        noise = gaussian(key, indices[row], NOISE, length)
        for part in range(2):
            for n in range(length):
                iq[part, row, n] = signal[part, n] + noise[part, n]


def as_rows(pulse: Pulse, scenes: Scenes, batch: Batch, iq: np.ndarray, solved: np.ndarray) -> Rows:
    indices = batch.indices
    return {
        "id": indices,
        "i": iq[0],
        "q": iq[1],
        "label": batch.labels,
        "snr_db": scenes.snr_db,
        "snr_record_db": solved[1],
        "sample_rate_hz": np.full(len(indices), pulse.sample_rate_hz),
        "duration_s": np.full(len(indices), pulse.duration_s),
        "bandwidth_hz": np.full(len(indices), pulse.bandwidth_hz),
        "start_s": scenes.start_s,
        "echo_amplitude": solved[0],
        "echo_phase_rad": scenes.echo_phase_rad,
        "jsr_db": scenes.jsr_db,
        "delays_s": Ragged(scenes.copies, scenes.delays_s),
        "phases_rad": Ragged(scenes.copies, scenes.phases_rad),
        "doppler_hz": scenes.doppler_hz,
        "slice_period_s": scenes.slice_period_s,
        "slice_width_s": scenes.slice_width_s,
    }


def render(suite: LfmSuite, batch: Batch) -> Rows:
    pulse, rows = (
        Pulse(suite.waveform.duration_s, suite.waveform.bandwidth_hz, suite.sample_rate_hz),
        len(batch.indices),
    )
    scenes, iq, solved = (
        draw_scenes(suite, batch),
        np.empty((2, rows, suite.record_length), np.float32),
        np.empty((2, rows)),
    )
    _render(pulse, scenes, batch.key, batch.indices, iq, solved)
    return as_rows(pulse, scenes, batch, iq, solved)
