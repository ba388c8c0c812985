"""A receiver's front end: its passband, spurs, imbalance and converter."""

import math
from typing import NamedTuple

import numpy as np

from rfibench.dsp.filters import HALF_SPAN, Passband
from rfibench.dsp.impairments import add_tone, quantise, unbalance
from rfibench.dsp.portable import TAU, amplitude_ratio, decibels, energy, power_ratio
from rfibench.dsp.real_if import from_real, to_real
from rfibench.dsp.streams import Draw
from rfibench.generators.gnss.schema import ReceiverRanges

OPEN_BAND = Passband(0.96, 0.0, 24.0)
NEAR_DC = 0.003  # of the sample rate: where a direct-conversion receiver's flicker noise lies
LARGEST_STEP_DEVIATIONS = 1.2


class Receiver(NamedTuple):
    """One record's receiver. Flags are 0 or 1, and levels are against the noise power, which is 1."""

    sample_rate_hz: float
    real_if: float
    open_band: float  # the jammer passes the whole sampled band, whatever shapes the noise
    floor_db: float  # white noise, against the passband's density
    spur_frequencies_hz: np.ndarray
    spur_levels_db: np.ndarray
    spur_phases_rad: np.ndarray
    dc_db: float
    dc_phase_rad: float
    imbalance_db: float
    skew_deg: float
    bits: float
    automatic_gain: float
    clip_deviations: float  # of all that is received under automatic gain, and else of the noise alone


def draw_passband(draw: Draw, ranges: ReceiverRanges) -> Passband:
    width = draw.uniform(ranges.passband)
    centre = draw.uniform((-1, 1)) * min(ranges.offset, (1 - width) / 2)
    return Passband(
        width=width,
        centre=centre,
        order=draw.log_uniform(ranges.order),
        tilt_db=draw.uniform(ranges.tilt_db),
        ripple_db=draw.uniform(ranges.ripple_db),
        ripple_cycles=draw.uniform(ranges.ripple_cycles),
        ripple_phase_rad=draw.phase(),
        edge_delay=draw.uniform(ranges.edge_delay_samples),
        hump_db=draw.uniform(ranges.hump_db) * draw.chance(ranges.hump_share),
        hump_place=draw.uniform((-0.8, 0.8)),
        hump_width=draw.uniform(ranges.hump_width),
    )


def _draw_spurs(draw: Draw, ranges: ReceiverRanges, sample_rate_hz: float) -> np.ndarray:
    """Draw the frequencies, levels and phases of spurs. If their total passes its limit, all are weakened alike."""
    spurs, total = [], 0.0
    for _ in range(draw.integer(ranges.spurs)):
        reach = NEAR_DC if draw.chance(0.15) else 0.5
        spurs.append((draw.uniform((-reach, reach)) * sample_rate_hz, draw.uniform(ranges.spur_db), draw.phase()))
        total += power_ratio(spurs[-1][1])
    columns = np.array(spurs).reshape(-1, 3).T.copy()
    if spurs:
        columns[1] -= max(decibels(total) - ranges.spurs_total_db, 0.0)
    return columns


def draw_receiver(draw: Draw, ranges: ReceiverRanges) -> Receiver:
    sample_rate_hz, bits = draw.log_uniform(ranges.sample_rate_hz), draw.choice(ranges.bits)
    frequencies_hz, levels_db, phases_rad = _draw_spurs(draw, ranges, sample_rate_hz)
    most_clip_deviations = max(LARGEST_STEP_DEVIATIONS * (1 << (bits - 1)), ranges.least_clip_deviations)
    # The floor is drawn toward its high end, where most real receivers have it.
    floor_db = max(draw.uniform(ranges.floor_db), draw.uniform(ranges.floor_db))
    return Receiver(
        sample_rate_hz=sample_rate_hz,
        real_if=draw.chance(ranges.real_if_share),
        open_band=draw.chance(ranges.open_share),
        floor_db=floor_db,
        spur_frequencies_hz=frequencies_hz,
        spur_levels_db=levels_db,
        spur_phases_rad=phases_rad,
        dc_db=draw.uniform(ranges.dc_db),
        dc_phase_rad=draw.phase(),
        imbalance_db=draw.uniform(ranges.imbalance_db),
        skew_deg=draw.uniform(ranges.skew_deg),
        bits=bits,
        automatic_gain=draw.chance(ranges.automatic_gain_share),
        clip_deviations=draw.log_uniform((ranges.least_clip_deviations, most_clip_deviations)),
    )


def convert(signal: np.ndarray, receiver: Receiver) -> np.ndarray:
    """Add the receiver's spurs and flaws to a filtered signal, and quantise it. Its margins are cut off."""
    for frequency_hz, level_db, phase_rad in zip(
        receiver.spur_frequencies_hz, receiver.spur_levels_db, receiver.spur_phases_rad, strict=True
    ):
        add_tone(signal, amplitude_ratio(level_db), frequency_hz / receiver.sample_rate_hz, phase_rad)
    power = energy(signal) / signal.shape[1] if receiver.automatic_gain else 1.0
    converter = int(receiver.bits), receiver.clip_deviations * math.sqrt(power / 2), receiver.bits >= 8
    if receiver.real_if:
        quantise(real := to_real(signal), *converter)
        return from_real(real)
    record = signal[:, 2 * HALF_SPAN : -2 * HALF_SPAN].copy()
    unbalance(record, receiver.imbalance_db, receiver.skew_deg * TAU / 360)
    add_tone(record, amplitude_ratio(receiver.dc_db), 0.0, receiver.dc_phase_rad)
    quantise(record, *converter)
    return record
