"""Every kind of jammer: its parameters, its waveform before the receiver's filter, its ranges, and how it is drawn.

A waveform has the shape (2, samples). A sampler also gives the clock at which its jammer must be rendered.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from rfibench.dsp.impairments import add_tone
from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import LN2, amplitude_ratio, cis, exp, log
from rfibench.dsp.streams import Draw, Purpose, gaussian, uniforms, words
from rfibench.files import Frozen
from rfibench.generators.gnss.clock import MARGIN, Clock, rate_hz, samples, time_s
from rfibench.suites.base import Decibels, Duration, Part, Range, Share

SEQUENCE = int(Purpose.JAMMER_SEQUENCE)
DME_WIDTH_S, DME_SPACING_S = 3.5e-6, 12e-6
SETTLING_CYCLES = 8.0  # of its bandwidth, that a noise band's filter runs before the record
UNIT, EITHER_WAY = (0.0, 1.0), (-1.0, 1.0)
SHORTEST_DWELL_SAMPLES = 32
SAMPLES_PER_DME_PAIR = 32  # at least, on average
SWEEP_RIPPLE_CYCLES = (0.3, 3.0)


class Band(NamedTuple):
    """The passband that a jammer is seen through."""

    centre_hz: float
    width_hz: float

    def frequency_hz(self, draw: Draw, jammer_width_hz: float = 0.0) -> float:
        """Draw the centre of a jammer that lies within the band."""
        return self.centre_hz + draw.uniform(EITHER_WAY) * max(0.95 * self.width_hz - jammer_width_hz, 0.0) / 2


@kernel
def _carrier(amplitudes: np.ndarray, frequencies_hz: np.ndarray, clock: Clock, phase_turns: float) -> np.ndarray:
    """Make a signal from its envelope and its instantaneous frequency."""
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


class ToneRanges(Frozen):
    kind: Literal["tones"]
    tones: Range[Annotated[int, Field(ge=1, le=32)]]
    level_db: Range[Decibels]


def tones(draw: Draw, ranges: ToneRanges, band: Band, clock: Clock) -> tuple[Tones, Clock]:
    drawn = [
        (band.frequency_hz(draw), draw.uniform(ranges.level_db), draw.phase())
        for _ in range(draw.integer(ranges.tones))
    ]
    return Tones._make(np.array(drawn).T.copy()), clock


class Sweep(NamedTuple):
    """A tone whose frequency rises for the share `rise` of each period, and falls for the rest.

    A `rise` of 0.5 gives a triangle, or a sine if the sweep is `smooth`.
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


class SweepRanges(Frozen):
    kind: Literal["sweep"]
    period_s: Range[Duration]
    span_hz: Range[PositiveFloat]
    flyback: Range[Annotated[float, Field(ge=0, le=0.5)]]
    jitter: Range[Annotated[float, Field(ge=0, le=0.5)]]
    nonlinearity: Range[Annotated[float, Field(ge=-0.25, le=0.25)]]
    ripple: Range[Share]


def sweep(draw: Draw, ranges: SweepRanges, band: Band, clock: Clock) -> tuple[Sweep, Clock]:
    """Draw a sweep. Half of them are sawtooths, and the rest are triangles or sines.

    The sweep is placed so that it covers most of the passband, or if it is narrower, lies mostly within it.
    """
    period_s, span_hz = draw.log_uniform(ranges.period_s), draw.log_uniform(ranges.span_hz)
    flyback = draw.uniform(ranges.flyback) * draw.chance(0.5)
    rise, smooth = draw.choice(((1.0 - flyback, 0.0), (flyback, 0.0), (0.5, 0.0), (0.5, 1.0)))
    slack_hz = abs(span_hz - band.width_hz) / 2 + min(span_hz, band.width_hz) / 5
    jammer = Sweep(
        centre_hz=band.centre_hz + draw.uniform(EITHER_WAY) * slack_hz,
        span_hz=span_hz,
        period_s=period_s,
        rise=rise,
        smooth=smooth,
        start=draw.uniform(UNIT),
        jitter=draw.uniform(ranges.jitter),
        nonlinearity=draw.uniform(ranges.nonlinearity),
        ripple=draw.uniform(ranges.ripple),
        ripple_cycles=draw.uniform(SWEEP_RIPPLE_CYCLES),
        phase_turns=draw.uniform(UNIT),
    )
    # A fast sweep excites the band from about the square root of its rate away.
    return jammer, clock.at_least(6 * math.sqrt(2 * span_hz / period_s))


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


class HopRanges(Frozen):
    kind: Literal["hops"]
    channels: Range[Annotated[int, Field(ge=2, le=1024)]]
    spread: Range[Part]
    shortest_dwell_s: Duration


def hops(draw: Draw, ranges: HopRanges, band: Band, clock: Clock) -> tuple[Hops, Clock]:
    """Draw hops over evenly spaced channels, never to the same one twice in a row."""
    channels, spread_hz = draw.integer(ranges.channels), draw.uniform(ranges.spread) * band.width_hz
    shortest_s = max(ranges.shortest_dwell_s, SHORTEST_DWELL_SAMPLES / clock.sample_rate_hz)
    dwell_s = draw.log_uniform((shortest_s, max(clock.record_s / 4, shortest_s)))
    lowest_hz, jumps = band.frequency_hz(draw, spread_hz) - spread_hz / 2, draw.chance(0.5)
    channel, drawn = draw.integer((0, channels - 1)), []
    for _ in range(int((clock.record_length + 2 * MARGIN) / (clock.sample_rate_hz * dwell_s)) + 2):
        channel = (channel + draw.integer((1, channels - 1))) % channels
        drawn.append((lowest_hz + spread_hz * channel / (channels - 1), draw.uniform(UNIT) * jumps))
    frequencies_hz, jumps_turns = np.array(drawn).T.copy()
    return Hops(frequencies_hz, jumps_turns, dwell_s, draw.uniform(UNIT)), clock


class DmePairs(NamedTuple):
    frequency_hz: float
    times_s: np.ndarray
    levels_db: np.ndarray
    phase_turns: float


@kernel
def render_dme(pairs: DmePairs, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    """Render pairs of Gaussian pulses, 3.5 µs wide at half amplitude and 12 µs apart."""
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


class PulseRanges(Frozen):
    kind: Literal["pulses"]
    dme_share: Share
    dme_pairs_per_s: Range[PositiveFloat]
    dme_level_db: Range[Decibels]
    shortest_period_s: Duration
    duty: Range[Part]
    shortest_pulse_s: Duration


def pulses(draw: Draw, ranges: PulseRanges, band: Band, clock: Clock) -> tuple[DmePairs | Gated, Clock]:
    frequency_hz, phase_turns, record_s = band.frequency_hz(draw), draw.uniform(UNIT), clock.record_s
    if not draw.chance(ranges.dme_share):
        period_s = draw.log_uniform((ranges.shortest_period_s, record_s / 1.5))
        width_s = max(draw.uniform(ranges.duty) * period_s, ranges.shortest_pulse_s)
        return Gated(frequency_hz, period_s, width_s, draw.uniform((0, period_s)), phase_turns), clock.at_least(0)
    # One pair lies wholly in the record, and the rest arrive as a Poisson process.
    rate = draw.log_uniform(ranges.dme_pairs_per_s)
    times_s, time_s = [draw.uniform((DME_WIDTH_S, record_s - DME_SPACING_S - DME_WIDTH_S))], -DME_SPACING_S
    while (
        len(times_s) < clock.record_length // SAMPLES_PER_DME_PAIR
        and (time_s := time_s - log(1 - draw.uniform(UNIT)) / rate) < record_s
    ):
        times_s.append(time_s)
    levels_db = [draw.uniform(ranges.dme_level_db) for _ in times_s]
    return DmePairs(frequency_hz, np.array(times_s), np.array(levels_db), phase_turns), clock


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


class NoiseRanges(Frozen):
    kind: Literal["noise_band"]
    width: Range[Annotated[float, Field(ge=0.005, le=0.9)]]
    sections: Range[Annotated[int, Field(ge=1, le=8)]]


def noise_band(draw: Draw, ranges: NoiseRanges, band: Band, clock: Clock) -> tuple[NoiseBand, Clock]:
    width_hz = draw.log_uniform(ranges.width) * band.width_hz
    return NoiseBand(band.frequency_hz(draw, width_hz), width_hz, float(draw.integer(ranges.sections))), clock


class Code(NamedTuple):
    frequency_hz: float
    chip_rate_hz: float
    start: float  # how far into the first chip the rendering starts
    phase_turns: float


@kernel
def render_code(code: Code, clock: Clock, key: np.ndarray, index: int) -> np.ndarray:
    """Render BPSK with random chips."""
    amplitudes, step = np.empty(samples(clock)), code.chip_rate_hz / rate_hz(clock)
    bits = words(key, index, SEQUENCE, int(len(amplitudes) * step + 1.0) // 64 + 1)
    for n in range(len(amplitudes)):
        chip = int(code.start + step * n)
        amplitudes[n] = 1.0 - 2.0 * np.float64((bits[chip >> 6] >> np.uint64(chip & 63)) & np.uint64(1))
    return _carrier(amplitudes, np.full(len(amplitudes), code.frequency_hz), clock, code.phase_turns)


class CodeRanges(Frozen):
    kind: Literal["code"]
    chip_rates_hz: tuple[Annotated[float, Field(gt=0, le=1e8)], ...] = Field(min_length=1)
    offset: Annotated[float, Field(ge=0, le=0.5)]


def code(draw: Draw, ranges: CodeRanges, band: Band, clock: Clock) -> tuple[Code, Clock]:
    """Draw a BPSK jammer. One in five lies on the nominal carrier, as one that imitates the satellites does."""
    chip_rate_hz, offset_hz = (
        draw.choice(ranges.chip_rates_hz),
        draw.uniform(EITHER_WAY) * ranges.offset * band.width_hz,
    )
    frequency_hz = offset_hz / 1000 if draw.chance(0.2) else band.centre_hz + offset_hz
    return Code(frequency_hz, chip_rate_hz, draw.uniform(UNIT), draw.uniform(UNIT)), clock.at_least(2.5 * chip_rate_hz)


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
SAMPLERS: dict[str, Callable[[Draw, Any, Band, Clock], tuple[Any, Clock]]] = {
    sampler.__name__: sampler for sampler in (tones, sweep, hops, pulses, noise_band, code)
}


class CleanRanges(Frozen):
    kind: Literal["clean"]


JammerRanges = Annotated[
    CleanRanges | ToneRanges | SweepRanges | HopRanges | PulseRanges | NoiseRanges | CodeRanges,
    Field(discriminator="kind"),
]
