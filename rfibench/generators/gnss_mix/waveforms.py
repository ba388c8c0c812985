"""Every waveform: its ranges, how it is drawn, and how it is rendered.

To add one, write those three, and name it in `WAVEFORMS`, `draw` and `render` at the end of this file. A suite file
then lists it under a kind.

A label is what the record can show, so each sampler keeps to borders that docs/gnss-mix.md explains. Times are in
samples from the record's start, and frequencies in cycles a sample.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from rfibench.dsp import portable
from rfibench.dsp.ca_code import CHIP_RATE_HZ
from rfibench.dsp.jit import inline, kernel
from rfibench.dsp.portable import LN2, TAU, amplitude_ratio, power_ratio
from rfibench.generators.gnss.waveforms import DME_SPACING_S, DME_WIDTH_S
from rfibench.generators.gnss_mix.dice import between, chance, fill_gaussian, fill_uniform, integer, log_between
from rfibench.generators.gnss_mix.fourier import POINTS, transform
from rfibench.generators.gnss_mix.schema import RECORD
from rfibench.generators.gnss_mix.signals import (
    MARGIN,
    carrier,
    filtered,
    gate,
    low_pass,
    new_signal,
    oscillate,
    shaped,
    silence,
    symbols_needed,
    weigh,
)
from rfibench.generators.gnss_mix.single import HALF, ONE, TWO, ZERO, cis, clamped, f32, filled, floats, wrapped
from rfibench.suites.base import Duration, Part, Range, Share

BIN = 1 / RECORD  # the finest difference in frequency that a record shows
MOST_OVERSAMPLING = 16

# The borders between the kinds.
WIDEST_TONE, MOST_TONE_DRIFT, SLOWEST_TONE = BIN, 4 * BIN, 0.5 * BIN
LEAST_SWEEP = 24 * BIN
NARROWEST_BAND, WIDEST_NARROWBAND, NARROWEST_WIDEBAND = 20 * BIN, 0.10, 0.14
WIDEST_BARE_WIDEBAND = 0.24  # Any wider, steady noise would pass for a passband, unless the real one shows beneath it.
MOST_PASSBAND_COVERED = 0.6
LEAST_NARROWBAND_DENSITY_DB = 5.0
LEAST_SEVERAL_TONES_DB = -4.0
LEAST_FALSE_SATELLITE_DBHZ = 60.0
LEAST_COARSE_SAMPLES = 64.0

# What an emitter's columns are made from, with the power of the sample rate that turns each into its unit.
FIELDS = {
    "jnr_db": ("jnr_db", 0),
    "frequency": ("frequency_hz", 1),
    "bandwidth": ("bandwidth_hz", 1),
    "period": ("period_s", -1),
    "width": ("width_s", -1),
    "start": ("start_s", -1),
    "symbol_rate": ("symbol_rate_hz", 1),
    "count": ("count", 0),
    "rise": ("rise", 0),
    "nonlinearity": ("nonlinearity", 0),
    "linewidth": ("linewidth_hz", 1),
    "drift": ("drift_hz_per_s", 2),
    "sideband_db": ("sideband_db", 0),
}
EMITTER = np.dtype([(name, np.float64) for name in ("kind", "waveform", *FIELDS)])
Emitter = Any  # one element of an array of EMITTER, whose fields a kernel reads as attributes
Frequency = Annotated[float, Field(ge=1e-3, le=1e9)]


class View(NamedTuple):
    """What a sampler must know of the receiver."""

    rate_hz: float
    centre: float
    width: float
    carrier: float  # of the satellites
    coarse: bool  # The converter keeps little of a signal's amplitude: it has few bits, or it saturates.
    shows_passband: bool  # The noise keeps its edges beneath the emitters.
    mirrored: bool  # Real samples were mixed down, which puts a line in x² as BPSK does.


@kernel
def _within(dice: np.ndarray, view: View, bandwidth: float) -> float:
    """Draw the centre of a signal that lies within the passband."""
    return view.centre + between(dice, -0.5, 0.5) * max(0.95 * view.width - bandwidth, 0.0)


@kernel
def _turns(dice: np.ndarray) -> float:
    return between(dice, 0.0, 1.0)


@kernel
def _on_carrier(dice: np.ndarray, emitter: Emitter, amplitudes: np.ndarray) -> np.ndarray:
    signal = silence()
    for n in range(POINTS):
        signal[0, n] = amplitudes[n]
    oscillate(signal, 1.0, emitter.frequency, _turns(dice), True)
    return signal


# Tones


class ToneRanges(NamedTuple):
    tones: Range[Annotated[int, Field(ge=1, le=32)]]
    several_share: Share
    centre_share: Share
    linewidth_hz: Range[Frequency]
    drift_hz_per_s: Range[Frequency]
    sideband_db: Range[Annotated[float, Field(ge=-100, le=-10)]]


@kernel
def _draw_tones(dice: np.ndarray, ranges: ToneRanges, view: View, emitter: Emitter) -> None:
    """Draw evenly spaced tones. Phase noise, drift and sidebands each come in half of the records."""
    several = chance(dice, ranges.several_share) and emitter.jnr_db >= LEAST_SEVERAL_TONES_DB
    emitter.count = integer(dice, *ranges.tones) if several else 1
    emitter.bandwidth = log_between(dice, 0.05, 0.9) * view.width if emitter.count > 1 else 0.0
    emitter.frequency = _within(dice, view, emitter.bandwidth)
    at_centre = emitter.count == 1 and (chance(dice, ranges.centre_share) or abs(emitter.frequency) < SLOWEST_TONE)
    if at_centre:  # It must turn, since a constant offset is the receiver's own.
        emitter.frequency = log_between(dice, SLOWEST_TONE, 16 * SLOWEST_TONE) * (1 if chance(dice, 0.5) else -1)
    linewidth = min(log_between(dice, *ranges.linewidth_hz) / view.rate_hz, WIDEST_TONE)
    drift = min(log_between(dice, *ranges.drift_hz_per_s) / (view.rate_hz * view.rate_hz), MOST_TONE_DRIFT / RECORD)
    emitter.linewidth = linewidth if chance(dice, 0.5) else 0.0
    emitter.drift = drift * (1 if chance(dice, 0.5) else -1) if chance(dice, 0.5) else 0.0
    if chance(dice, 0.5):
        emitter.sideband_db, emitter.period = (
            between(dice, *ranges.sideband_db),
            1 / log_between(dice, 2 * BIN, 256 * BIN),
        )


@kernel
def _tones(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    """Render tones within 10 dB of each other, which share one oscillator's phase noise, drift and sidebands."""
    amplitudes, frequencies = filled(1.0, POINTS), filled(0.0, POINTS)
    if emitter.linewidth:
        fill_uniform(dice, frequencies)
    wander, drift = f32(np.sqrt(12 * emitter.linewidth / TAU)), f32(emitter.drift)
    for n in range(POINTS):
        frequencies[n] = wander * frequencies[n] + drift * f32(np.int32(n - POINTS // 2))
    if not np.isnan(emitter.sideband_db):
        depth, offset, turns = 2 * amplitude_ratio(emitter.sideband_db), f32(1 / emitter.period), f32(_turns(dice))
        target, scale = (amplitudes, f32(depth)) if chance(dice, 0.4) else (frequencies, f32(depth * offset))
        for n in range(POINTS):
            target[n] += scale * cis(wrapped(turns + offset * f32(np.int32(n))))[0]
    flawed, signal = carrier(amplitudes, frequencies, 0.0), silence()
    for k in range(int(emitter.count)):
        frequency = emitter.frequency + emitter.bandwidth * (k / max(emitter.count - 1, 1) - 0.5)
        oscillate(signal, amplitude_ratio(between(dice, -10.0, 0.0)), frequency, _turns(dice), False)
    i, q, a, b = signal[0], signal[1], flawed[0], flawed[1]
    for n in range(POINTS):
        i[n], q[n] = i[n] * a[n] - q[n] * b[n], i[n] * b[n] + q[n] * a[n]
    return signal


@kernel
def _draw_comb(dice: np.ndarray, view: View, emitter: Emitter) -> None:
    emitter.count, emitter.bandwidth = integer(dice, 8, 32), between(dice, 0.2, 0.9) * view.width
    emitter.frequency, emitter.linewidth, emitter.drift = _within(dice, view, emitter.bandwidth), 0.0, 0.0


# Sweeps


class SweepRanges(NamedTuple):
    period_s: Range[Annotated[float, Field(ge=2e-6, le=1)]]
    slow_share: Share
    slow_period_s: Range[Annotated[float, Field(ge=2e-6, le=1)]]
    span_hz: Range[Annotated[float, Field(ge=1e3, le=2e8)]]
    flyback: Range[Annotated[float, Field(ge=0, le=0.4)]]
    nonlinearity: Range[Annotated[float, Field(ge=-0.2, le=0.2)]]


@inline
def _height(part: f32, rise: f32, nonlinearity: f32, sine: bool) -> f32:
    """Return how far up its span a sweep is, from 0 to 1, after this part of a period."""
    ramp = part * (ONE / rise) if part < rise else (ONE - part) * (ONE / (ONE - rise))
    height = HALF + HALF * cis(part - HALF)[0] if sine else ramp
    return height + f32(4) * nonlinearity * height * (ONE - height)


@kernel
def _draw_sweep(dice: np.ndarray, ranges: SweepRanges, view: View, emitter: Emitter, sine: bool) -> None:
    """Draw a sweep that is in the passband at some instant of the record, and moves by more than a tone may drift."""
    bounds = ranges.slow_period_s if chance(dice, ranges.slow_share) else ranges.period_s
    period, widest = log_between(dice, *bounds) * view.rate_hz, ranges.span_hz[1] / view.rate_hz
    period = min(period, max(widest / LEAST_SWEEP, 1.0) * RECORD)
    records = max(period / RECORD, 1.0)
    if view.coarse:
        widest = min(widest, records * RECORD * view.width / (2 * LEAST_COARSE_SAMPLES))
    span = log_between(dice, min(max(ranges.span_hz[0] / view.rate_hz, LEAST_SWEEP * records), widest), widest)
    flyback = max(between(dice, *ranges.flyback) if chance(dice, 0.5) else 0.0, 1e-6)
    rise = 0.5 if sine else (1 - flyback, flyback, 0.5)[integer(dice, 0, 2)]
    emitter.period, emitter.bandwidth, emitter.rise = period, span, rise
    emitter.nonlinearity = between(dice, *ranges.nonlinearity)
    along, rising = between(dice, 0.15, 0.85), chance(dice, 0.5) if rise == 0.5 else rise > 0.5
    part = along * rise if rising else rise + along * (1 - rise)
    emitter.start = between(dice, 0.15, 0.85) * RECORD - part * period
    height = _height(f32(part), f32(rise), f32(emitter.nonlinearity), sine)
    emitter.frequency = view.centre + between(dice, -0.4, 0.4) * view.width - span * (height - 0.5)
    if span < 0.95 * view.width and chance(dice, 0.7):
        emitter.frequency = _within(dice, view, span)


@kernel
def _sweep(dice: np.ndarray, emitter: Emitter, sine: bool) -> np.ndarray:
    """Render a sweep. It fades out before the rendering's Nyquist frequency, so that it does not alias."""
    # A sweep excites frequencies as far away as about the square root of its slope.
    blur = 2 * np.sqrt(emitter.bandwidth / (emitter.period * max(emitter.rise, 1 - emitter.rise)))
    inside = abs(emitter.frequency) + emitter.bandwidth / 2 + blur < 0.5
    step = 1 if inside or blur < 0.08 else min(max(int(3 * blur + 1), 2), MOST_OVERSAMPLING)
    fade = 0.001 if inside else max(blur / step, 0.04)
    amplitudes, frequencies = filled(0.0, POINTS * step), filled(0.0, POINTS * step)
    period, jitter = emitter.period * step, between(dice, 0.0, 0.02) if emitter.period < RECORD / 4 else 0.0
    begin = (emitter.start + MARGIN) * step
    begin -= period * (np.floor(begin / period) + 1)
    while begin < len(frequencies):
        length = period * (1 + jitter * between(dice, -1.0, 1.0))
        first = max(int(np.floor(begin)) + 1, 0)
        parts, before = frequencies[first : max(int(np.floor(begin + length)) + 1, 0)], (first - begin) / length
        for n in range(len(parts)):
            parts[n] = before + np.float64(np.int32(n)) * (1 / length)
        begin += length
    centre, span = f32(emitter.frequency / step), f32(emitter.bandwidth / step)
    ripple, cycles, turns = f32(between(dice, 0.0, 0.3)), f32(between(dice, 0.3, 3.0)), f32(_turns(dice))
    rise, nonlinearity, steepness = f32(emitter.rise), f32(emitter.nonlinearity), f32(1 / fade)
    for n in range(len(frequencies)):
        height = _height(frequencies[n], rise, nonlinearity, sine)
        frequencies[n] = centre + span * (height - HALF)
        on = clamped((f32(0.52) - abs(frequencies[n])) * steepness, ZERO, ONE)
        amplitudes[n] = on * on * (f32(3) - TWO * on) * (ONE + ripple * cis(wrapped(cycles * height + turns))[0])
    signal = carrier(amplitudes, frequencies, _turns(dice))
    return signal if step == 1 else low_pass(signal, step, 0.0)


# Hops


class HopRanges(NamedTuple):
    channels: Range[Annotated[int, Field(ge=4, le=1024)]]
    spread: Range[Part]
    shortest_dwell_s: Duration


@kernel
def _draw_hops(dice: np.ndarray, ranges: HopRanges, view: View, emitter: Emitter) -> None:
    emitter.count = integer(dice, *ranges.channels)
    emitter.bandwidth = max(between(dice, *ranges.spread) * view.width, NARROWEST_WIDEBAND)
    emitter.frequency = _within(dice, view, emitter.bandwidth)
    emitter.period = log_between(dice, min(max(ranges.shortest_dwell_s * view.rate_hz, 32.0), RECORD / 4), RECORD / 4)
    emitter.start = between(dice, 0.0, emitter.period)


@kernel
def _hops(dice: np.ndarray, emitter: Emitter, in_order: bool) -> np.ndarray:
    """Render hops over evenly spaced channels.

    A random hop crosses at least a quarter of the channels. In half of the records, the phase jumps at each hop.
    """
    frequencies, channels, jumps = filled(0.0, POINTS), int(emitter.count), chance(dice, 0.5)
    channel, least = integer(dice, 0, channels - 1), (channels + 3) // 4
    begin = emitter.start + MARGIN - emitter.period * np.floor(MARGIN / emitter.period + 2)
    while begin < POINTS:
        channel = (channel + (1 if in_order else integer(dice, least, channels - least))) % channels
        dwell = frequencies[max(int(begin), 0) : max(int(begin + emitter.period), 0)]
        for n in range(len(dwell)):
            dwell[n] = emitter.frequency + emitter.bandwidth * (channel / (channels - 1) - 0.5)
        if jumps and len(dwell):
            dwell[0] += _turns(dice)
        begin += emitter.period
    amplitudes = filled(1.0, POINTS)
    if not np.isnan(emitter.width):  # Bursts, as Link 16 sends them: silent between hops, and keyed by MSK.
        gate(amplitudes, emitter.start, emitter.period, emitter.width, 4.0)
        keying = _message(dice, 2, emitter.symbol_rate)
        for n in range(POINTS):
            frequencies[n] += keying[n] * f32(emitter.symbol_rate / 4)
    return carrier(amplitudes, frequencies, _turns(dice))


# Pulses


class PulseRanges(NamedTuple):
    dme_pairs_per_s: Range[Annotated[float, Field(gt=0, le=1e5)]]
    shortest_period_s: Duration
    duty: Range[Annotated[float, Field(gt=0, le=0.5)]]
    shortest_pulse_s: Duration
    radar_period_s: Range[Duration]
    radar_width_s: Range[Duration]


@kernel
def _draw_dme(dice: np.ndarray, ranges: PulseRanges, view: View, emitter: Emitter) -> None:
    emitter.period, emitter.width = DME_SPACING_S * view.rate_hz, DME_WIDTH_S * view.rate_hz
    pairs = log_between(dice, *ranges.dme_pairs_per_s) * RECORD / view.rate_hz
    least = LEAST_COARSE_SAMPLES / (2 * emitter.width) if view.coarse else 0.0
    emitter.count, emitter.bandwidth = 1 + np.floor(max(pairs * between(dice, 0.5, 1.5), least)), 1 / emitter.width
    emitter.frequency = _within(dice, view, emitter.bandwidth)
    emitter.start = between(dice, emitter.width, RECORD - emitter.period - emitter.width)


@kernel
def _dme(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    """Render pairs of Gaussian pulses. The strongest lies wholly in the record, and the rest are up to 10 dB weaker."""
    amplitudes = filled(0.0, POINTS)
    for pair in range(int(emitter.count)):
        start = between(dice, -emitter.period, RECORD * 1.0) if pair else emitter.start
        level = amplitude_ratio(between(dice, -10.0, 0.0)) if pair else 1.0
        for peak in (start + MARGIN, start + MARGIN + emitter.period):
            first = max(int(peak - 2.5 * emitter.width), 0)
            pulse, sharpness = (
                amplitudes[first : max(int(peak + 2.5 * emitter.width), 0)],
                -4 * LN2 / (emitter.width * emitter.width),
            )
            for n in range(len(pulse)):
                away = first - peak + np.float64(np.int32(n))
                pulse[n] += level * portable.exp(sharpness * away * away)
    return _on_carrier(dice, emitter, amplitudes)


@kernel
def _draw_gated(dice: np.ndarray, ranges: PulseRanges, view: View, emitter: Emitter) -> None:
    shortest = min(max(ranges.shortest_pulse_s * view.rate_hz, 4 / view.width), RECORD / 4)
    emitter.period = log_between(
        dice, min(max(ranges.shortest_period_s * view.rate_hz, 2 * shortest), RECORD / 1.5), RECORD / 1.5
    )
    emitter.width = max(between(dice, *ranges.duty) * emitter.period, shortest)
    emitter.start, emitter.bandwidth, emitter.drift = between(dice, 0.0, emitter.period), 1 / emitter.width, 0.0
    emitter.frequency = _within(dice, view, emitter.bandwidth)


@kernel
def _draw_radar(dice: np.ndarray, ranges: PulseRanges, view: View, emitter: Emitter) -> None:
    """Draw sparse pulses, one of them wholly in the record. Half of those that are long enough are chirped."""
    shortest = LEAST_COARSE_SAMPLES if view.coarse else 2 / view.width
    emitter.width = min(max(log_between(dice, *ranges.radar_width_s) * view.rate_hz, shortest), RECORD / 4)
    emitter.period = max(log_between(dice, *ranges.radar_period_s) * view.rate_hz, 4 * emitter.width)
    emitter.start = between(dice, 16.0, RECORD - 16 - emitter.width)
    chirp = between(dice, 0.02, 0.2) * view.width
    chirp = chirp if chance(dice, 0.5) and chirp * emitter.width > 4 else 0.0
    emitter.bandwidth, emitter.drift = (
        max(chirp, 1 / emitter.width),
        chirp / emitter.width * (1 if chance(dice, 0.5) else -1),
    )
    emitter.frequency = _within(dice, view, emitter.bandwidth)


@kernel
def _pulses(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    amplitudes, frequencies = filled(1.0, POINTS), filled(0.0, POINTS)
    gate(amplitudes, emitter.start, emitter.period, emitter.width, max(between(dice, -0.1, 0.1) * emitter.width, 1.0))
    middle, period = f32(emitter.start + emitter.width / 2 + MARGIN), f32(emitter.period)
    centre, slope = f32(emitter.frequency), f32(emitter.drift * emitter.period)
    for n in range(POINTS):
        frequencies[n] = centre + slope * wrapped((f32(np.int32(n)) - middle) / period)
    return carrier(amplitudes, frequencies, _turns(dice))


@kernel
def _draw_sparks(dice: np.ndarray, view: View, emitter: Emitter) -> None:
    emitter.count, emitter.width = integer(dice, 8, 40), log_between(dice, 4.0, 32.0)
    emitter.bandwidth = 1 / emitter.width
    emitter.frequency = _within(dice, view, emitter.bandwidth)


@kernel
def _sparks(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    """Render discharges at random times, each of which rings and dies away."""
    amplitudes, decay = filled(0.0, POINTS), portable.exp(-1 / emitter.width)
    for _ in range(int(emitter.count)):
        size = amplitude_ratio(between(dice, -10.0, 0.0)) * (1 if chance(dice, 0.5) else -1)
        tail = amplitudes[MARGIN + integer(dice, 0, RECORD - 1) :][: int(8 * emitter.width)]
        for n in range(len(tail)):
            tail[n] += size
            size *= decay
    return _on_carrier(dice, emitter, amplitudes)


# Narrow and wide bands


class BandRanges(NamedTuple):
    """The ranges for narrow and wide bands. Widths are shares of the passband."""

    narrow: Range[Part]
    wide: Range[Part]
    burst_share: Share
    burst_duty: Range[Annotated[float, Field(ge=0.01, le=0.9)]]
    subcarriers: Range[Annotated[int, Field(ge=8, le=512)]]


@kernel
def _draw_narrow(dice: np.ndarray, ranges: BandRanges, view: View, emitter: Emitter) -> None:
    """Draw a band that stands out further than any hump of a clean passband."""
    standing_out = power_ratio(emitter.jnr_db - LEAST_NARROWBAND_DENSITY_DB)
    widest = max(min(min(ranges.narrow[1], standing_out) * view.width, WIDEST_NARROWBAND), NARROWEST_BAND)
    emitter.bandwidth = log_between(dice, min(max(ranges.narrow[0] * view.width, NARROWEST_BAND), widest), widest)
    emitter.frequency = _within(dice, view, emitter.bandwidth)


@kernel
def _draw_wide(dice: np.ndarray, ranges: BandRanges, view: View, emitter: Emitter) -> None:
    """Draw a wide band that cannot be taken for the passband.

    Either it is too narrow for that, or the real passband shows beneath it, or it starts or stops within the record.
    """
    # Few receivers show their passband, so those are mostly kept for the steady bands that only they can take.
    bursts = chance(dice, ranges.burst_share / (3 if view.shows_passband else 1))
    covered = MOST_PASSBAND_COVERED * view.width
    if bursts:
        widest = covered if view.coarse else view.width
        emitter.period = log_between(dice, 512.0, 4.0 * RECORD)
        emitter.width = min(max(between(dice, *ranges.burst_duty) * emitter.period, 128.0), emitter.period - 128)
        emitter.start = between(dice, 0.1, 0.9) * RECORD - (emitter.width if chance(dice, 0.5) else 0.0)
    else:
        widest = covered if view.shows_passband else min(covered, WIDEST_BARE_WIDEBAND)
    narrowest = max(ranges.wide[0] * view.width, NARROWEST_WIDEBAND)
    emitter.bandwidth = between(dice, min(narrowest, widest), min(max(ranges.wide[1] * view.width, narrowest), widest))
    emitter.frequency = _within(dice, view, emitter.bandwidth)


@kernel
def _in_bursts(signal: np.ndarray, emitter: Emitter) -> np.ndarray:
    if not np.isnan(emitter.width):
        for part in range(2):
            gate(signal[part], emitter.start, emitter.period, emitter.width, 8.0)
    return signal


@kernel
def _noise(dice: np.ndarray, emitter: Emitter, order: int, response: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Render Gaussian noise with a Butterworth spectrum of order 2^order, after the receiver's filter."""
    spectrum, ratios = new_signal(POINTS), floats(POINTS)
    fill_gaussian(dice, spectrum)
    centre, scale, i, q = f32(emitter.frequency), f32(2 / emitter.bandwidth), spectrum[0], spectrum[1]
    for n in range(POINTS):
        ratios[n] = abs(wrapped(f32(np.int32(n)) * f32(1 / POINTS) - centre)) * scale
    for _ in range(order + 1):
        for n in range(POINTS):
            ratios[n] = clamped(ratios[n] * ratios[n], f32(1e-9), f32(1e9))
    for n in range(POINTS):
        gain = ONE / np.sqrt(ONE + ratios[n])
        i[n], q[n] = i[n] * gain, q[n] * gain
    weigh(spectrum, response)
    transform(spectrum, roots, 1.0)
    return _in_bursts(spectrum, emitter)


@kernel
def _message(dice: np.ndarray, levels: int, rate: float) -> np.ndarray:
    """Make a smooth curve through random symbols, each at one of `levels` levels from -1 to 1."""
    symbols = filled(0.0, symbols_needed(rate))
    for k in range(len(symbols)):
        symbols[k] = 2 * integer(dice, 0, levels - 1) / (levels - 1) - 1
    return shaped(symbols, rate, _turns(dice))


@kernel
def _draw_modulation(emitter: Emitter, count: int, index: float) -> None:
    """Set a modulation's levels and symbol rate, such that a record holds at least eight symbols.

    `index` is the peak-to-peak frequency deviation divided by the symbol rate.
    """
    emitter.count, emitter.symbol_rate = count, max(emitter.bandwidth / (1 + index), 8 * BIN)


@kernel
def _frequency_modulated(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    """Render FSK, or with many levels FM by a random message. The deviation fills the bandwidth by Carson's rule."""
    frequencies = _message(dice, int(emitter.count), emitter.symbol_rate)
    centre, deviation = f32(emitter.frequency), f32((emitter.bandwidth - emitter.symbol_rate) / 2)
    for n in range(POINTS):
        frequencies[n] = centre + deviation * frequencies[n]
    return _in_bursts(carrier(filled(1.0, POINTS), frequencies, _turns(dice)), emitter)


@kernel
def _psk(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    symbols, signal, offset = new_signal(symbols_needed(emitter.symbol_rate)), new_signal(POINTS), _turns(dice)
    for k in range(symbols.shape[1]):
        symbols[0, k], symbols[1, k] = portable.cis(integer(dice, 0, int(emitter.count) - 1) / emitter.count)
    i, q = shaped(symbols[0], emitter.symbol_rate, offset), shaped(symbols[1], emitter.symbol_rate, offset)
    for n in range(POINTS):
        signal[0, n], signal[1, n] = i[n], q[n]
    oscillate(signal, 1.0, emitter.frequency, _turns(dice), True)
    return signal


@kernel
def _am(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    amplitudes = _message(dice, int(emitter.count), emitter.symbol_rate)
    for n in range(POINTS):
        amplitudes[n] += ONE
    return _on_carrier(dice, emitter, amplitudes)


@kernel
def _draw_ofdm(dice: np.ndarray, ranges: BandRanges, emitter: Emitter) -> None:
    emitter.count = 4 * np.floor(log_between(dice, ranges.subcarriers[0], ranges.subcarriers[1]) / 4 + 0.5)
    prefix = (0.25, 0.125, 0.0703125)[integer(dice, 0, 2)]
    emitter.symbol_rate = emitter.bandwidth / emitter.count / (1 + prefix)


@kernel
def _ofdm(dice: np.ndarray, emitter: Emitter) -> np.ndarray:
    """Render OFDM with 16-QAM on each subcarrier but the middle one, and a cyclic prefix on each symbol."""
    count, signal, turn = int(emitter.count), silence(), silence()
    spacing, symbols = emitter.bandwidth / count, filled(0.0, 2 * count)
    oscillate(turn, 1.0, spacing, 0.0, False)
    begin = -_turns(dice) / emitter.symbol_rate
    while begin < POINTS:
        first, last = max(int(begin), 0), int(begin + 1 / emitter.symbol_rate)
        i, q, a, b = signal[0][first:last], signal[1][first:last], turn[0][first:last], turn[1][first:last]
        fill_uniform(dice, symbols)
        for k in range(2 * count):
            symbols[k] = ZERO if k // 2 == count // 2 else np.floor(f32(3.999) * symbols[k]) + HALF
        for k in range(0, count, 4):  # Horner's rule in powers of the first subcarrier, four steps at a time
            real = symbols[2 * k], symbols[2 * k + 2], symbols[2 * k + 4], symbols[2 * k + 6]
            imaginary = symbols[2 * k + 1], symbols[2 * k + 3], symbols[2 * k + 5], symbols[2 * k + 7]
            for n in range(len(i)):
                x, y = i[n], q[n]
                for step in range(4):
                    x, y = x * a[n] - y * b[n] + real[step], x * b[n] + y * a[n] + imaginary[step]
                i[n], q[n] = x, y
        begin += 1 / emitter.symbol_rate
    oscillate(signal, 1.0, emitter.frequency - spacing * (count - 1) / 2, _turns(dice), True)
    return _in_bursts(signal, emitter)


# Spreading codes


class CodeRanges(NamedTuple):
    chip_rates_hz: Annotated[tuple[Annotated[float, Field(ge=1e5, le=1e8)], ...], Field(min_length=1)]
    offset: Annotated[float, Field(ge=0, le=0.5)]
    on_carrier_share: Share


@kernel
def _draw_code(dice: np.ndarray, ranges: CodeRanges, view: View, emitter: Emitter) -> None:
    """Draw BPSK whose chip rate tells it from a strong satellite, and from the line that mixing real samples leaves."""
    fastest = view.width * (1.0 if view.mirrored else 5.0)
    like_a_satellite = power_ratio(emitter.jnr_db) * view.width * view.rate_hz < power_ratio(LEAST_FALSE_SATELLITE_DBHZ)
    for _ in range(64):
        rate_hz = ranges.chip_rates_hz[integer(dice, 0, len(ranges.chip_rates_hz) - 1)]
        if rate_hz <= fastest * view.rate_hz and not (like_a_satellite and rate_hz == CHIP_RATE_HZ):
            break
    emitter.symbol_rate = min(rate_hz / view.rate_hz, fastest)
    emitter.bandwidth, emitter.frequency = (
        2 * emitter.symbol_rate,
        view.centre + between(dice, -1.0, 1.0) * ranges.offset * view.width,
    )
    if chance(dice, ranges.on_carrier_share):
        emitter.frequency = view.carrier + between(dice, -5e3, 5e3) / view.rate_hz


@kernel
def _draw_boc(dice: np.ndarray, view: View, emitter: Emitter) -> None:
    emitter.symbol_rate = min((1, 2, 5, 10)[integer(dice, 0, 3)] * CHIP_RATE_HZ / view.rate_hz, view.width / 4)
    emitter.bandwidth = 4 * emitter.symbol_rate
    emitter.frequency = _within(dice, view, emitter.bandwidth)


@kernel
def _code(dice: np.ndarray, emitter: Emitter, subcarrier: bool) -> np.ndarray:
    """Render random rectangular chips, each sample as their mean over its interval. A subcarrier flips them halfway."""
    rate = emitter.symbol_rate * (2 if subcarrier else 1)
    step = 1 if rate <= 0.25 else max(int(2 * rate + 1), 2)
    count, chips = POINTS * step, floats(int(POINTS * rate) + 3)
    fill_uniform(dice, chips)
    for k in range(len(chips)):
        chips[k] = ONE if chips[k] > ZERO else -ONE
    for k in range(1, len(chips) if subcarrier else 0, 2):
        chips[k] = -chips[k - 1]
    # Each edge adds its step to the two samples that it lies between, and a running sum gives the chips. Whole numbers
    # keep that sum exact, and hold an edge's place to a thousandth of a sample.
    steps, length, offset = filled(0.0, count + 2).view(np.int32), step / rate, _turns(dice)
    steps[0] = 1024 * int(chips[0])
    for k in range(1, len(chips)):
        edge, size = min(int((k - offset) * length * 1024), 1024 * count), int(chips[k] - chips[k - 1])
        steps[np.uint32(edge >> 10)] += size * (1024 - (edge & 1023))
        steps[np.uint32((edge >> 10) + 1)] += size * (edge & 1023)
    amplitudes, level = floats(count), 0
    for n in range(count):
        level += steps[n]
        steps[n] = level
    for n in range(count):
        amplitudes[n] = f32(steps[n]) * f32(1 / 1024)
    if step == 1:
        return _on_carrier(dice, emitter, amplitudes)
    return low_pass(carrier(amplitudes, filled(emitter.frequency / step, len(amplitudes)), _turns(dice)), step, 0.0)


# The list


class WaveformRanges(NamedTuple):
    """The tables under `ranges` in a suite file."""

    tones: ToneRanges
    sweeps: SweepRanges
    hops: HopRanges
    pulses: PulseRanges
    bands: BandRanges
    codes: CodeRanges


WAVEFORMS = (
    *("tones", "comb", "sweep", "sine_sweep", "hops", "staircase", "hopped_bursts", "dme", "gated", "radar", "sparks"),
    *("narrow_noise", "fm", "fsk", "psk", "am", "wide_noise", "ofdm", "noise_fm", "bpsk", "boc"),
)
TONES, COMB, SWEEP, SINE_SWEEP, HOPS, STAIRCASE, HOPPED_BURSTS, DME, GATED, RADAR, SPARKS = range(11)
NARROW_NOISE, FM, FSK, PSK, AM, WIDE_NOISE, OFDM, NOISE_FM, BPSK, BOC = range(11, len(WAVEFORMS))
MESSAGE_LEVELS = 256


@kernel
def draw(dice: np.ndarray, ranges: WaveformRanges, view: View, emitter: Emitter) -> bool:
    """Fill in an emitter that has its waveform and level. Returns whether it fills its band all the time."""
    waveform = int(emitter.waveform)
    if waveform == TONES:
        _draw_tones(dice, ranges.tones, view, emitter)
    elif waveform == COMB:
        _draw_comb(dice, view, emitter)
    elif waveform in (SWEEP, SINE_SWEEP):
        _draw_sweep(dice, ranges.sweeps, view, emitter, waveform == SINE_SWEEP)
    elif waveform in (HOPS, STAIRCASE, HOPPED_BURSTS):
        _draw_hops(dice, ranges.hops, view, emitter)
        if waveform == HOPPED_BURSTS:
            emitter.width, emitter.symbol_rate = emitter.period / 2, emitter.bandwidth / 10
    elif waveform == DME:
        _draw_dme(dice, ranges.pulses, view, emitter)
    elif waveform == GATED:
        _draw_gated(dice, ranges.pulses, view, emitter)
    elif waveform == RADAR:
        _draw_radar(dice, ranges.pulses, view, emitter)
    elif waveform == SPARKS:
        _draw_sparks(dice, view, emitter)
    elif waveform in (NARROW_NOISE, FM, FSK, PSK, AM):
        _draw_narrow(dice, ranges.bands, view, emitter)
        levels = 2 * integer(dice, 1, 2)
        if waveform == FSK:
            _draw_modulation(emitter, levels, (levels - 1) * between(dice, 0.5, 1.0))
        elif waveform == PSK:  # Two phases would be `bpsk`.
            _draw_modulation(emitter, 2 * levels, 0.0)
        elif waveform != NARROW_NOISE:
            _draw_modulation(emitter, MESSAGE_LEVELS, between(dice, 1.5, 6.0) if waveform == FM else 0.0)
        return True
    elif waveform in (WIDE_NOISE, OFDM, NOISE_FM):
        _draw_wide(dice, ranges.bands, view, emitter)
        if waveform == OFDM:
            _draw_ofdm(dice, ranges.bands, emitter)
        elif waveform == NOISE_FM:
            _draw_modulation(emitter, MESSAGE_LEVELS, between(dice, 4.0, 20.0))
        return np.isnan(emitter.width)
    elif waveform == BPSK:
        _draw_code(dice, ranges.codes, view, emitter)
    elif waveform == BOC:
        _draw_boc(dice, view, emitter)
    return waveform in (BPSK, BOC)


@kernel
def render(dice: np.ndarray, emitter: Emitter, response: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Render an emitter after the receiver's filter, at any scale.

    A narrow signal within the passband skips the filter, which would only scale it.
    """
    waveform = int(emitter.waveform)
    if waveform in (TONES, COMB):
        return _tones(dice, emitter)
    if waveform in (NARROW_NOISE, WIDE_NOISE):
        return _noise(dice, emitter, integer(dice, 1, 4) + (2 if waveform == WIDE_NOISE else 0), response, roots)
    if waveform == PSK:
        return _psk(dice, emitter)
    if waveform == AM:
        return _am(dice, emitter)
    if waveform in (FM, FSK, NOISE_FM):
        signal = _frequency_modulated(dice, emitter)
    elif waveform in (SWEEP, SINE_SWEEP):
        signal = _sweep(dice, emitter, waveform == SINE_SWEEP)
    elif waveform in (HOPS, STAIRCASE, HOPPED_BURSTS):
        signal = _hops(dice, emitter, waveform == STAIRCASE)
    elif waveform == DME:
        signal = _dme(dice, emitter)
    elif waveform in (GATED, RADAR):
        signal = _pulses(dice, emitter)
    elif waveform == SPARKS:
        signal = _sparks(dice, emitter)
    elif waveform == OFDM:
        signal = _ofdm(dice, emitter)
    else:
        signal = _code(dice, emitter, waveform == BOC)
    return signal if waveform in (FM, FSK, DME) else filtered(signal, response, roots)
