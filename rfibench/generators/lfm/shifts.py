"""The rows of `test`, with the same parameters and noise, under one shift."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rfibench.dsp.filters import HALF_SPAN, Passband, convolve, design
from rfibench.dsp.impairments import add_scaled, add_tone, make_impulsive, mistune, quantise, unbalance
from rfibench.dsp.portable import TAU, amplitude_ratio, energy
from rfibench.dsp.streams import Draw, Purpose, draws, gaussian, uniforms
from rfibench.generators.lfm.records import Pulse, Scenes, as_rows, clean_signal, draw_scenes
from rfibench.generators.lfm.schema import LfmSuite
from rfibench.generators.rows import Batch, Rows
from rfibench.suites.shifts import (
    MOST_PATHS,
    FrontEndShift,
    ImpulsiveShift,
    MultipathShift,
    OscillatorShift,
    Shift,
    WaveformShift,
)

RIPPLE_CYCLES = (1.0, 4.0)


@dataclass(frozen=True)
class Record:
    """One row before its shift: `signal + noise` is the row of `test`."""

    pulse: Pulse
    scenes: Scenes
    row: int
    signal: np.ndarray
    echo_amplitude: float
    noise: np.ndarray
    key: np.ndarray
    index: int

    def resampled(self, delay_s: float = 0.0, clock_error: float = 0.0) -> np.ndarray:
        """Render the signal again, delayed or with a clock error. Unlike interpolating it, this is exact."""
        pulse = self.pulse._replace(sample_rate_hz=self.pulse.sample_rate_hz * (1 + clock_error))
        scenes = self.scenes._replace(start_s=self.scenes.start_s + delay_s)
        signal, echo_amplitude, _ = clean_signal(pulse, scenes, self.row, self.signal.shape[1])
        return signal * (self.echo_amplitude / echo_amplitude)


def multipath(record: Record, draw: Draw, shift: MultipathShift) -> np.ndarray:
    """Add delayed copies of the signal, and scale the sum to keep its mean energy."""
    total, power = record.signal.copy(), 1.0
    for _ in range(draw.integer(shift.paths)):
        delay_s, gain = draw.uniform(shift.delay_s), amplitude_ratio(draw.uniform(shift.gain_db))
        add_scaled(total, record.resampled(delay_s), gain, draw.phase())
        power += gain * gain
    return total / math.sqrt(power) + record.noise


def oscillator(record: Record, draw: Draw, shift: OscillatorShift) -> np.ndarray:
    signal, rate_hz = (
        record.resampled(clock_error=draw.uniform(shift.clock_error_ppm) * 1e-6),
        record.pulse.sample_rate_hz,
    )
    steps = gaussian(record.key, record.index, int(Purpose.SHIFT_NOISE), signal.shape[1])[0]
    mistune(signal, draw.uniform(shift.carrier_offset_hz) / rate_hz, shift.linewidth_hz / rate_hz, steps)
    return signal + record.noise


def front_end(record: Record, draw: Draw, shift: FrontEndShift) -> np.ndarray:
    """Apply a filter, IQ imbalance and a DC offset, and then a converter whose gain follows the record's power."""
    width = shift.passband_hz / record.pulse.sample_rate_hz
    band = Passband(
        width, 0.0, float(shift.order), 0.0, shift.ripple_db, draw.uniform(RIPPLE_CYCLES), draw.phase(), 0.0
    )
    x = convolve(
        np.pad(record.signal + record.noise, ((0, 0), (HALF_SPAN, HALF_SPAN)), mode="wrap"), design(band, 1), 1
    )
    unbalance(x, draw.uniform(shift.imbalance_db), draw.uniform(shift.skew_deg) * TAU / 360)
    add_tone(x, amplitude_ratio(shift.dc_db), 0.0, draw.phase())
    quantise(x, shift.bits, shift.clip_deviations * math.sqrt(energy(x) / x.size), False)
    return x


def impulsive(record: Record, _: Draw, shift: ImpulsiveShift) -> np.ndarray:
    fractions = uniforms(record.key, np.array([record.index]), int(Purpose.SHIFT_NOISE), record.noise.shape[1])[0]
    make_impulsive(record.noise, shift.share, shift.excess_db, fractions)
    return record.signal + record.noise


def waveform(record: Record, _: Draw, shift: WaveformShift) -> np.ndarray:
    """Return the record as it is, since it was already rendered with the shift's chirp."""
    return record.signal + record.noise


SHIFTS: dict[str, Callable[[Record, Draw, Any], np.ndarray]] = {
    apply.__name__: apply for apply in (multipath, oscillator, front_end, impulsive, waveform)
}


def render(suite: LfmSuite, shift: Shift, batch: Batch) -> Rows:
    chirp, length = shift if isinstance(shift, WaveformShift) else suite.waveform, suite.record_length
    pulse = Pulse(chirp.duration_s, chirp.bandwidth_hz, suite.sample_rate_hz)
    scenes, key, indices = draw_scenes(suite, batch), batch.key, batch.indices
    iq, solved = np.empty((2, len(indices), length), np.float32), np.empty((2, len(indices)))
    for row, draw in enumerate(draws(key, indices, Purpose.SHIFT_PARAMETERS, 1 + 3 * MOST_PATHS)):
        index = int(indices[row])
        signal, solved[0, row], solved[1, row] = clean_signal(pulse, scenes, row, length)
        record = Record(
            pulse, scenes, row, signal, solved[0, row], gaussian(key, index, int(Purpose.NOISE), length), key, index
        )
        iq[:, row] = SHIFTS[shift.kind](record, draw, shift)
    return as_rows(pulse, scenes, batch, iq, solved)
