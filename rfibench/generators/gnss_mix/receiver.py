"""A receiver: what is drawn for it, and what it makes of the noise, the sky and the emitters."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from rfibench.dsp import portable
from rfibench.dsp.filters import Passband, response
from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import TAU, amplitude_ratio, decibels, power_ratio
from rfibench.generators.gnss_mix.dice import between, chance, fill_gaussian, integer, log_between
from rfibench.generators.gnss_mix.fourier import POINTS, transform
from rfibench.generators.gnss_mix.schema import RECORD
from rfibench.generators.gnss_mix.signals import CELLS, MARGIN, low_pass, new_signal, oscillate, silence, spread, weigh
from rfibench.generators.gnss_mix.single import HALF, ONE, ZERO, clamped, f32, mean_size
from rfibench.generators.gnss_mix.sky import MOST_SATELLITES, sky_signal
from rfibench.suites.base import Decibels, Positive, Range, Share

MOST_SPURS = 8
OPEN_WIDTH = 0.96  # of the rate, where emitters pass the whole sampled band
LARGEST_STEP_DEVIATIONS = 1.2
MOST_AUTOMATIC_DEVIATIONS, MOST_FIXED_DEVIATIONS = 16.0, 1000.0
FLICKER_KNEE = (0.0003, 0.02)  # of the rate: closer to its centre than this, flicker noise rises no further


class ReceiverRanges(NamedTuple):
    """Widths and offsets are shares of the sample rate, and levels are against the noise power."""

    sample_rate_hz: Range[Annotated[float, Field(ge=1e6, le=2e8)]]
    real_if_share: Share
    mixed_down_share: Share
    passband: Range[Annotated[float, Field(ge=0.3, le=1)]]
    offset: Share
    order: Range[Annotated[float, Field(ge=1, le=32)]]
    tilt_db: Annotated[float, Field(ge=0, le=20)]
    ripple_db: Range[Annotated[float, Field(ge=0, le=10)]]
    ripple_cycles: Range[Annotated[float, Field(ge=0, le=12)]]
    edge_delay_samples: Range[Annotated[float, Field(ge=0, le=8)]]
    hump_share: Share
    hump_db: Range[Annotated[float, Field(ge=-20, le=20)]]
    hump_width: Range[Positive]
    floor_db: Range[Decibels]
    open_share: Share
    flicker_share: Share
    flicker_db: Range[Decibels]
    spurs: Range[Annotated[int, Field(ge=0, le=MOST_SPURS)]]
    spur_db: Range[Decibels]
    spurs_total_db: Decibels
    dc_db: Range[Decibels]
    imbalance_db: Range[Decibels]
    skew_deg: Range[float]
    bits: Annotated[tuple[Annotated[int, Field(ge=1, le=16)], ...], Field(min_length=1)]
    automatic_gain_share: Share
    saturated_share: Share
    saturated_clip_deviations: Range[Positive]
    compressed_share: Share
    no_sky_share: Share
    satellites: Range[Annotated[int, Field(ge=0, le=MOST_SATELLITES)]]
    best_cn0_dbhz: Range[Decibels]


# Each of these is a column. Flags are 0 or 1, and NaN marks a part that a receiver lacks.
FIELDS = (
    *("sample_rate_hz", "real_if", "mixer_hz", "mixer_real", "bits", "automatic_gain", "clip_deviations"),
    *("compression", "gain_db", "passband_width", "passband_centre", "passband_order", "passband_tilt_db"),
    *("passband_ripple_db", "passband_hump_db", "open_band", "floor_db", "flicker_db", "dc_db", "imbalance_db"),
    *("skew_deg", "satellites", "best_cn0_dbhz", "carrier_hz"),
)
RECEIVER = np.dtype(
    [(name, np.float64) for name in FIELDS]
    + [("spur_frequencies_hz", np.float64, MOST_SPURS), ("spur_levels_db", np.float64, MOST_SPURS)]
)
Receiver = Any  # one element of an array of RECEIVER, whose fields a kernel reads as attributes


@kernel
def _draw_spurs(dice: np.ndarray, ranges: ReceiverRanges, receiver: Receiver) -> None:
    count, total = integer(dice, *ranges.spurs), 1e-30
    for k in range(count):
        reach = 0.003 if chance(dice, 0.15) else 0.5
        receiver.spur_frequencies_hz[k] = between(dice, -reach, reach) * receiver.sample_rate_hz
        receiver.spur_levels_db[k] = between(dice, *ranges.spur_db)
        total += power_ratio(receiver.spur_levels_db[k])
    for k in range(count):
        receiver.spur_levels_db[k] -= max(decibels(total) - ranges.spurs_total_db, 0.0)


@kernel
def _draw_converter(dice: np.ndarray, ranges: ReceiverRanges, receiver: Receiver) -> None:
    sampling, bits = between(dice, 0.0, 1.0), ranges.bits[integer(dice, 0, len(ranges.bits) - 1)]
    receiver.real_if, receiver.bits = sampling < ranges.real_if_share, bits
    if sampling > 1 - ranges.mixed_down_share and not receiver.real_if:
        receiver.mixer_hz = between(dice, 0.05, 0.45) * (1 if chance(dice, 0.5) else -1) * receiver.sample_rate_hz
        receiver.mixer_real = chance(dice, 0.7)
    elif not receiver.real_if:
        receiver.imbalance_db, receiver.skew_deg = between(dice, *ranges.imbalance_db), between(dice, *ranges.skew_deg)
    if not receiver.real_if:
        # A mixer turns the converter's offset into a line, which must be no stronger than a spur.
        receiver.dc_db = min(
            between(dice, *ranges.dc_db), np.inf if np.isnan(receiver.mixer_hz) else ranges.spur_db[1] - 3
        )
    receiver.automatic_gain = chance(dice, ranges.automatic_gain_share)
    least = ranges.saturated_clip_deviations[1]
    most = min(
        LARGEST_STEP_DEVIATIONS * (1 << (bits - 1)),
        MOST_AUTOMATIC_DEVIATIONS if receiver.automatic_gain else MOST_FIXED_DEVIATIONS,
    )
    receiver.clip_deviations = log_between(dice, least, max(least, most))
    if chance(dice, ranges.saturated_share):
        receiver.clip_deviations = log_between(dice, *ranges.saturated_clip_deviations)
    if chance(dice, ranges.compressed_share):
        receiver.compression = between(dice, 0.7, 2.0)


@kernel
def draw_receiver(dice: np.ndarray, ranges: ReceiverRanges, receiver: Receiver, shape: np.ndarray) -> None:
    """Draw a receiver, whatever the row's label.

    `shape` gets the passband's ripple cycles, edge delay and hump width.
    """
    receiver.sample_rate_hz = log_between(dice, *ranges.sample_rate_hz)
    _draw_converter(dice, ranges, receiver)
    _draw_spurs(dice, ranges, receiver)
    width = between(dice, *ranges.passband)
    # A real-sampled band often begins at 0 Hz, which is the edge of the complex band that is made from it.
    room = (1 - width) / 2 + 0.1 if receiver.real_if and width > 0.5 else min(ranges.offset, (1 - width) / 2)
    receiver.passband_width, receiver.passband_centre = width, between(dice, -room, room)
    receiver.passband_order = log_between(dice, *ranges.order)
    receiver.passband_tilt_db = ranges.tilt_db * between(dice, -1.0, 1.0) * between(dice, 0.0, 1.0)
    receiver.passband_ripple_db = between(dice, *ranges.ripple_db)
    receiver.passband_hump_db = between(dice, *ranges.hump_db) if chance(dice, ranges.hump_share) else 0.0
    shape[0], shape[1] = between(dice, *ranges.ripple_cycles), between(dice, *ranges.edge_delay_samples)
    shape[2] = between(dice, *ranges.hump_width)
    receiver.open_band = chance(dice, ranges.open_share)
    # The floor is drawn toward its high end, where most real receivers have it.
    receiver.floor_db = max(between(dice, *ranges.floor_db), between(dice, *ranges.floor_db))
    if chance(dice, ranges.flicker_share):
        receiver.flicker_db = between(dice, *ranges.flicker_db)
    receiver.satellites = 0 if chance(dice, ranges.no_sky_share) else integer(dice, *ranges.satellites)
    receiver.best_cn0_dbhz = between(dice, *ranges.best_cn0_dbhz)
    # Half of all receivers put the satellites' carrier at zero, and the rest at an offset within their passband.
    place = receiver.passband_centre + between(dice, -0.25, 0.25) * width
    receiver.carrier_hz = place * receiver.sample_rate_hz if chance(dice, 0.5) else 0.0


@kernel
def tabulate(band: Passband, out: np.ndarray) -> None:
    """Write a passband's response at the edges of the cells into `out`, as I and Q."""
    real, imaginary = out[0], out[1]
    for cell in range(CELLS):
        frequency = np.float64(np.int32(cell)) / CELLS
        gain, turns = response(band, frequency - np.floor(frequency + 0.5))
        cosine, sine = portable.cis(turns)
        real[cell], imaginary[cell] = (gain + 1e-5) * cosine, (gain + 1e-5) * sine
    real[CELLS], imaginary[CELLS] = real[0], imaginary[0]


@kernel
def _noise_spectrum(dice: np.ndarray, receiver: Receiver, gains: np.ndarray) -> tuple[np.ndarray, float]:
    """Draw the spectrum of noise of power 1, and return it with the power of white noise at the passband's density."""
    edges, floor, mean = np.empty(CELLS + 1, np.float32), power_ratio(receiver.floor_db), 0.0
    for cell in range(CELLS + 1):
        edges[cell] = gains[0, cell] * gains[0, cell] + gains[1, cell] * gains[1, cell] + floor
    for cell in range(CELLS):
        mean += edges[cell] / CELLS
    density, spectrum, scale = spread(edges), new_signal(POINTS), f32(1 / (mean * POINTS))
    if not np.isnan(receiver.flicker_db):
        knee, centre = log_between(dice, *FLICKER_KNEE) * POINTS, f32(POINTS // 2 * receiver.real_if)
        height = f32(power_ratio(receiver.flicker_db) * mean * POINTS / (2 * portable.log(1 + POINTS / 2 / knee)))
        for n in range(POINTS):
            away = abs(f32(np.int32(n)) - centre)
            density[n] += height / (f32(knee) + clamped(away, ZERO, f32(POINTS) - away))
    fill_gaussian(dice, spectrum)
    i, q = spectrum[0], spectrum[1]
    for n in range(POINTS):
        size = np.sqrt(density[n] * scale)
        i[n], q[n] = i[n] * size, q[n] * size
    return spectrum, 1 / mean


@kernel
def add_background(
    signal: np.ndarray, dice: np.ndarray, receiver: Receiver, gains: np.ndarray, roots: np.ndarray, codes: np.ndarray
) -> None:
    """Add the noise, the satellites and the spurs. `gains` is the response that the first two pass through."""
    rate_hz = receiver.sample_rate_hz
    spectrum, white_power = _noise_spectrum(dice, receiver, gains)
    total = spectrum.reshape(-1)
    if receiver.satellites:
        sky = sky_signal(dice, int(receiver.satellites), receiver.best_cn0_dbhz, rate_hz, codes)
        oscillate(sky, np.sqrt(white_power / rate_hz) / POINTS, receiver.carrier_hz / rate_hz, 0.0, True)
        transform(sky, roots, -1.0)
        weigh(sky, gains)
        bins = sky.reshape(-1)
        for n in range(2 * POINTS):
            total[n] += bins[n]
    transform(spectrum, roots, 1.0)
    samples = signal.reshape(-1)
    for n in range(2 * POINTS):
        samples[n] += total[n]
    for k in range(MOST_SPURS):
        level_db = receiver.spur_levels_db[k]
        if not np.isnan(level_db):
            oscillate(
                signal,
                amplitude_ratio(level_db),
                receiver.spur_frequencies_hz[k] / rate_hz,
                between(dice, 0.0, 1.0),
                False,
            )


@kernel
def _quantise(signal: np.ndarray, receiver: Receiver, gain: float) -> None:
    """Amplify, clip at ±1, and take I and Q each to one of 2^bits even levels, which from 8 bits up include zero."""
    i, q, samples = signal[0], signal[1], signal.reshape(-1)
    if not np.isnan(receiver.compression):
        softness = f32(gain * gain / (receiver.compression * receiver.compression))
        for n in range(POINTS):
            squeeze = ONE / np.sqrt(ONE + softness * (i[n] * i[n] + q[n] * q[n]))
            i[n], q[n] = i[n] * squeeze, q[n] * squeeze
    half, shift = f32(1 << (int(receiver.bits) - 1)), ZERO if receiver.bits >= 8 else HALF
    scale, step = f32(gain * half), ONE / half
    for n in range(2 * POINTS):
        samples[n] = step * (clamped(np.floor(samples[n] * scale + (HALF - shift)), -half, half - ONE) + shift)


@kernel
def _mix_down(signal: np.ndarray, dice: np.ndarray, receiver: Receiver, frequency: float) -> None:
    """Multiply the converter's samples by a digital oscillator, which behind a coarse converter may be square."""
    oscillator, square = silence(), receiver.bits <= 2 and chance(dice, 0.5)
    oscillate(oscillator, 1.0, -frequency, between(dice, 0.0, 1.0), False)
    i, q, cosines, sines = signal[0], signal[1], oscillator[0], oscillator[1]
    for n in range(POINTS):
        cosine = (ONE if cosines[n] > ZERO else -ONE) if square else cosines[n]
        sine = (ONE if sines[n] > ZERO else -ONE) if square else sines[n]
        image = ZERO if receiver.mixer_real else q[n]
        i[n], q[n] = i[n] * cosine - image * sine, i[n] * sine + image * cosine
    if chance(dice, 0.3):  # A short filter after the mixer weakens the image, and leaves it in.
        weight, samples = f32(between(dice, 0.2, 1.0)), signal.reshape(-1)
        for n in range(2 * POINTS - 1):
            samples[n] += weight * samples[n + 1]


@kernel
def convert(signal: np.ndarray, dice: np.ndarray, receiver: Receiver) -> np.ndarray:
    """Sample and quantise a signal, in units of the converter's full scale. This sets the receiver's gain_db."""
    mixer = receiver.mixer_hz / receiver.sample_rate_hz
    if not np.isnan(mixer):
        oscillate(signal, 1.0, mixer, 0.0, True)
    if receiver.real_if:
        # Real samples at twice the rate, around a quarter of it, are I and Q in turn, with changing signs.
        signal = low_pass(signal, 1, 0.5)
    else:
        balanced, turns = np.isnan(receiver.imbalance_db), between(dice, 0.0, 1.0)
        along, across = portable.cis(0.0 if balanced else receiver.skew_deg / 360)
        q_gain, offset = 1.0 if balanced else amplitude_ratio(receiver.imbalance_db), amplitude_ratio(receiver.dc_db)
        a, b, i, q = f32(q_gain * along), f32(q_gain * across), signal[0], signal[1]
        dc_i, dc_q = f32(offset * portable.cis(turns)[0]), f32(offset * portable.cis(turns)[1])
        for n in range(POINTS):
            i[n], q[n] = i[n] + dc_i, q[n] * a - i[n] * b + dc_q
    deviation = np.sqrt(0.5)
    if receiver.automatic_gain:  # It follows the mean size, as a detector does, so a rare pulse hardly moves it.
        sizes = (
            mean_size(signal[0][MARGIN : MARGIN + RECORD], False),
            mean_size(signal[1][MARGIN : MARGIN + RECORD], False),
        )
        deviation = (sizes[0] + sizes[1]) / 2 * np.sqrt(TAU / 4)
    gain = 1 / (receiver.clip_deviations * deviation)
    receiver.gain_db = 2 * decibels(gain)
    _quantise(signal, receiver, gain)
    if not np.isnan(mixer):
        _mix_down(signal, dice, receiver, mixer)
    return low_pass(signal, 1, -0.5) if receiver.real_if else signal


@kernel
def distortion(receiver: Receiver, power: float) -> tuple[float, float]:
    """Return the clipping level in deviations, and about how much noise the converter adds, at this emitter power."""
    headroom = receiver.clip_deviations / (1.0 if receiver.automatic_gain else np.sqrt(1 + power))
    step = headroom / (1 << (int(receiver.bits) - 1))
    share = step * step / 12 + 0.5 * portable.exp(-0.8 * headroom * headroom)
    if not np.isnan(receiver.compression):
        loading = 1 / (receiver.compression * receiver.compression * headroom * headroom)
        share += min(loading * loading, 0.3)
    return headroom, (1 + power) * (0.57 if receiver.bits == 1 else min(share, 0.57))
