"""Rows of a `gnss-mix` suite: draw a receiver and its emitters, render them, and add the noise and the sky."""

import functools
from itertools import chain
from typing import NamedTuple

import numpy as np

from rfibench.dsp.ca_code import ca_codes
from rfibench.dsp.filters import Passband
from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import TAU, power_ratio
from rfibench.dsp.streams import Purpose, words
from rfibench.errors import RfibenchError, suggest
from rfibench.generators.gnss_mix import waveforms
from rfibench.generators.gnss_mix.dice import between, chance, integer
from rfibench.generators.gnss_mix.fourier import POINTS, roots_of_unity
from rfibench.generators.gnss_mix.receiver import (
    FIELDS,
    OPEN_WIDTH,
    RECEIVER,
    Receiver,
    ReceiverRanges,
    add_background,
    convert,
    distortion,
    draw_receiver,
    tabulate,
)
from rfibench.generators.gnss_mix.schema import RECORD, UNSEEN, MixSuite
from rfibench.generators.gnss_mix.signals import CELLS, MARGIN, add_at_level
from rfibench.generators.gnss_mix.single import filled
from rfibench.generators.gnss_mix.waveforms import EMITTER, WAVEFORMS, Emitter, View, WaveformRanges
from rfibench.generators.rows import Batch, Ragged, Rows
from rfibench.suites.base import typed

EMITTERS = ("first", "second")
RECEIVER_DICE, EMITTER_DICE, WAVEFORM_DICE, NOISE_DICE = range(4)
LOWEST_WEAKER_DB = -10.0
COARSE_DEVIATIONS = 2.5
MOST_DRAWS = 64
CHUNK_ROWS = 24  # rendered at a time, so that they stay in the processor's cache


class Scenes(NamedTuple):
    """What was drawn for some rows. `responses` holds each row's filter for the noise, and then for its emitters."""

    dice: np.ndarray
    receivers: np.ndarray
    emitters: np.ndarray
    responses: np.ndarray


def typed_ranges(suite: MixSuite) -> tuple[ReceiverRanges, WaveformRanges]:
    """Check a suite's ranges, and return them in the form that kernels take."""
    for name in chain(*suite.kinds.values(), *suite.unseen.values()):
        if name not in WAVEFORMS:
            raise RfibenchError(f"The suite {suite.name} has the unknown waveform {name!r}; {suggest(name, WAVEFORMS)}")
    return typed(ReceiverRanges, suite.receiver, "receiver"), typed(WaveformRanges, suite.ranges, "ranges")


@functools.cache
def _codes() -> np.ndarray:
    return np.tile(1 - 2 * ca_codes().astype(np.float32), 6)


@kernel
def _dice(key: np.ndarray, indices: np.ndarray, purpose: int) -> np.ndarray:
    dice = np.empty((len(indices), 8), np.uint64)
    for row in range(len(indices)):
        for place, word in enumerate(words(key, indices[row], purpose, 8)):
            dice[row, place] = word
    return dice.reshape(-1, 4, 2)


@kernel
def _draw_receivers(ranges: ReceiverRanges, dice: np.ndarray, receivers: np.ndarray, responses: np.ndarray) -> None:
    shape = np.empty(3)
    for row in range(len(receivers)):
        own, receiver = dice[row, RECEIVER_DICE], receivers[row]
        draw_receiver(own, ranges, receiver, shape)
        plain = receiver.passband_width, receiver.passband_centre, receiver.passband_order, receiver.passband_tilt_db
        uneven = receiver.passband_ripple_db, shape[0], between(own, 0.0, TAU), shape[1]
        tabulate(
            Passband(*plain, *uneven, receiver.passband_hump_db, between(own, -0.8, 0.8), shape[2]), responses[row, 0]
        )
        if receiver.open_band:
            tabulate(Passband(OPEN_WIDTH, 0.0, 24.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0), responses[row, 1])
        else:
            tabulate(Passband(*plain, *uneven, 0.0, 0.0, 1.0), responses[row, 1])


@kernel
def _view(receiver: Receiver, power: float) -> View:
    """Describe the receiver for the code that draws waveforms, given the total power of the emitters."""
    headroom, added_noise = distortion(receiver, power)
    low = max(receiver.passband_centre - receiver.passband_width / 2, -0.5)
    high = min(receiver.passband_centre + receiver.passband_width / 2, 0.5)
    has_edges = high - low <= 0.85 and receiver.floor_db <= -6 and np.isnan(receiver.mixer_hz)
    shows_passband = has_edges and added_noise <= 1.2 and not receiver.open_band
    centre, width = (0.0, OPEN_WIDTH) if receiver.open_band else ((low + high) / 2, high - low)
    coarse, rate_hz = receiver.bits <= 2 or headroom < COARSE_DEVIATIONS, receiver.sample_rate_hz
    return View(rate_hz, centre, width, receiver.carrier_hz / rate_hz, coarse, shows_passband, receiver.mixer_real == 1)


@kernel
def _buries(cover: Emitter, other: Emitter, view: View) -> bool:
    """Say whether `cover`, an emitter that fills its band, hides `other`.

    It does if `other` lies mostly within that band, and has less than twice its power density.
    """
    cover_width, width = min(cover.bandwidth, view.width), min(max(other.bandwidth, waveforms.BIN), view.width)
    overlap = (cover_width + width) / 2 - abs(cover.frequency - other.frequency)
    return (
        min(overlap, cover_width) > 0.6 * width and power_ratio(other.jnr_db - cover.jnr_db) * cover_width < 2 * width
    )


@kernel
def _draw_emitters(
    ranges: WaveformRanges,
    choices: np.ndarray,
    weaker_by_db: float,
    labels: np.ndarray,
    snr_db: np.ndarray,
    dice: np.ndarray,
    receivers: np.ndarray,
    emitters: np.ndarray,
) -> None:
    """Draw each row's emitters, the stronger first. A pair is drawn again if one would hide the other.

    `choices` has a row for each kind, which holds the number of its waveforms and then their indices.
    """
    values, fills = emitters.view(np.float64).reshape(len(emitters), 2, -1), np.zeros(2, np.bool_)
    for row in range(len(labels)):
        own, pair, count = dice[row, EMITTER_DICE], emitters[row], 0
        for kind in range(len(choices)):
            if labels[row] >> kind & 1 and count < 2:
                pair[count].kind, pair[count].waveform = kind + 1, choices[kind, integer(own, 1, choices[kind, 0])]
                count += 1
        if count == 2 and chance(own, 0.5):
            for field in range(2):
                values[row, 0, field], values[row, 1, field] = values[row, 1, field], values[row, 0, field]
        for _ in range(MOST_DRAWS if count else 0):
            below_db = between(own, 0.0, min(weaker_by_db, max(snr_db[row] - LOWEST_WEAKER_DB, 0.0)))
            view = _view(receivers[row], power_ratio(snr_db[row]) * (1 + (count - 1) * power_ratio(-below_db)))
            for k in range(count):
                values[row, k, 2:] = np.nan
                pair[k].jnr_db = snr_db[row] - k * below_db
                fills[k] = waveforms.draw(own, ranges, view, pair[k])
            if count == 1 or not (
                (fills[0] and _buries(pair[0], pair[1], view)) or (fills[1] and _buries(pair[1], pair[0], view))
            ):
                break


@kernel
def _render_emitters(dice: np.ndarray, emitters: np.ndarray, responses: np.ndarray, roots: np.ndarray) -> np.ndarray:
    signals = filled(0.0, len(emitters) * 2 * POINTS).reshape(len(emitters), 2, POINTS)
    for row in range(len(emitters)):
        for emitter in emitters[row]:
            if not np.isnan(emitter.kind):
                signal = waveforms.render(dice[row, WAVEFORM_DICE], emitter, responses[row, 1], roots)
                add_at_level(signals[row], signal, emitter.jnr_db)
    return signals


@kernel
def _receive(
    signals: np.ndarray,
    dice: np.ndarray,
    receivers: np.ndarray,
    responses: np.ndarray,
    roots: np.ndarray,
    codes: np.ndarray,
    i: np.ndarray,
    q: np.ndarray,
) -> None:
    for row in range(len(signals)):
        add_background(signals[row], dice[row, NOISE_DICE], receivers[row], responses[row, 0], roots, codes)
        record = convert(signals[row], dice[row, NOISE_DICE], receivers[row])
        for n in range(RECORD):
            i[row, n], q[row, n] = record[0, MARGIN + n], record[1, MARGIN + n]


def _empty_scenes(batch: Batch) -> Scenes:
    rows = len(batch.indices)
    return Scenes(
        _dice(batch.key, batch.indices, int(Purpose.PARAMETERS)),
        np.full((rows, RECEIVER.itemsize // 8), np.nan).view(RECEIVER).reshape(rows),
        np.full((rows, 2, EMITTER.itemsize // 8), np.nan).view(EMITTER).reshape(rows, 2),
        np.empty((rows, 2, 2, CELLS + 1), np.float32),
    )


def _add_emitters(scenes: Scenes, suite: MixSuite, ranges: WaveformRanges, batch: Batch) -> None:
    listed = suite.unseen if batch.split == UNSEEN else suite.kinds
    choices = np.zeros((len(suite.kinds), 1 + max(map(len, listed.values()))), np.int64)
    for row, kind in zip(choices, suite.kinds, strict=True):
        names = listed.get(kind, ())
        row[: 1 + len(names)] = len(names), *map(WAVEFORMS.index, names)
    _draw_emitters(ranges, choices, suite.weaker_by_db, batch.labels, batch.snr_db, *scenes[:3])


def _emitter_columns(suite: MixSuite, scenes: Scenes) -> Rows:
    columns, rate_hz = Rows(), scenes.receivers["sample_rate_hz"]
    units = {-1: 1 / rate_hz, 0: 1.0, 1: rate_hz, 2: rate_hz * rate_hz}
    for prefix, emitters in zip(EMITTERS, scenes.emitters.T, strict=True):
        for field, names in ("kind", suite.classes), ("waveform", WAVEFORMS):
            columns[f"{prefix}_{field}"] = np.array([*names, ""])[np.fmin(emitters[field], len(names)).astype(int)]
        columns |= {
            f"{prefix}_{name}": emitters[field] * units[power] for field, (name, power) in waveforms.FIELDS.items()
        }
    return columns


def _receiver_columns(receivers: np.ndarray) -> Rows:
    present = ~np.isnan(receivers["spur_levels_db"])
    offsets = np.concatenate([[0], present.sum(axis=1).cumsum()]).astype(np.int32)
    spurs: Rows = {
        name: Ragged(offsets, receivers[name][present]) for name in ("spur_frequencies_hz", "spur_levels_db")
    }
    return {name: receivers[name].copy() for name in FIELDS} | spurs


def render(suite: MixSuite, batch: Batch) -> Rows:
    receiver_ranges, ranges = typed_ranges(suite)
    dice, receivers, emitters, responses = scenes = _empty_scenes(batch)
    _draw_receivers(receiver_ranges, dice, receivers, responses)
    _add_emitters(scenes, suite, ranges, batch)
    (i, q), roots = np.empty((2, len(dice), RECORD), np.float32), roots_of_unity()
    for start in range(0, len(dice), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        signals = _render_emitters(dice[rows], emitters[rows], responses[rows], roots)
        _receive(signals, dice[rows], receivers[rows], responses[rows], roots, _codes(), i[rows], q[rows])
    head: Rows = {"id": batch.indices, "i": i, "q": q, "label": batch.labels, "snr_db": batch.snr_db}
    return head | _receiver_columns(receivers) | _emitter_columns(suite, scenes)


def render_emitters(
    suite: MixSuite, batch: Batch, sample_rate_hz: float, passband: Passband, bits: int = 16, mixed_down: bool = False
) -> tuple[np.ndarray, Rows]:
    """Render the rows' emitters alone, for adding to the samples of a real receiver of this description.

    Returns float32 of shape (rows, 2, POINTS), in units where the noise has power 1, and the emitters' columns. The
    emitters keep to the borders between kinds for that converter, and a steady band is too narrow to pass for the
    passband.
    """
    dice, receivers, emitters, responses = scenes = _empty_scenes(batch)
    known = {"sample_rate_hz": sample_rate_hz, "passband_width": passband.width, "passband_centre": passband.centre}
    ideal = {"automatic_gain": 1, "clip_deviations": 16, "open_band": 0, "floor_db": 0, "carrier_hz": 0}
    for name, value in (known | {"bits": bits, "mixer_real": mixed_down} | ideal).items():
        receivers[name] = value
    tabulate(Passband(*map(float, passband)), responses[0, 1])
    responses[:, 1] = responses[0, 1]
    _add_emitters(scenes, suite, typed_ranges(suite)[1], batch)
    signals = _render_emitters(dice, emitters, responses, roots_of_unity())
    return signals, _emitter_columns(suite, scenes)
