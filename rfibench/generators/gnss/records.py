"""Rows of a `gnss` suite: noise and satellites, a jammer at its level, then the converter."""

import math
from typing import Any, NamedTuple

import numpy as np

from rfibench.dsp.ca_code import ca_codes
from rfibench.dsp.filters import HALF_SPAN, Passband, convolve, design
from rfibench.dsp.portable import amplitude_ratio, energy, power_ratio
from rfibench.dsp.streams import Draw, Purpose, draws, gaussian
from rfibench.errors import RfibenchError
from rfibench.generators.gnss.clock import MARGIN, Clock
from rfibench.generators.gnss.receiver import OPEN_BAND, Receiver, convert, draw_passband, draw_receiver
from rfibench.generators.gnss.schema import GnssSuite
from rfibench.generators.gnss.sky import Sky, add_sky, draw_sky
from rfibench.generators.gnss.waveforms import (
    KINDS,
    SAMPLERS,
    Band,
    CleanRanges,
    JammerRanges,
    PulseRanges,
    SweepRanges,
)
from rfibench.generators.rows import Batch, Ragged, Rows
from rfibench.suites.base import typed
from rfibench.suites.task import CLEAN

RECORD = slice(2 * HALF_SPAN, -2 * HALF_SPAN)  # of a filtered signal
PREFIXES: dict[Any, str] = {Receiver: "", Passband: "passband_", Sky: "gps_"} | {
    kind: f"{prefix}_" for kind, (prefix, _) in KINDS.items()
}


class Scene(NamedTuple):
    receiver: Receiver
    passband: Passband
    sky: Sky
    jammer: Any
    jammer_clock: Clock

    @property
    def jammer_passband(self) -> Passband:
        return _jammer_passband(self.receiver, self.passband)


def typed_classes(suite: GnssSuite) -> dict[str, JammerRanges]:
    """Return each class's ranges, once they are checked against its kind and against the shortest record."""
    classes = typed(dict[str, JammerRanges], suite.classes, "classes")
    record_s = suite.record_length / suite.receiver.sample_rate_hz[1]
    shortest = f"the shortest record ({record_s * 1e6:.1f} µs)"
    for name, ranges in classes.items():
        if (name == CLEAN) != isinstance(ranges, CleanRanges):
            raise RfibenchError(f"the class named {CLEAN}, and no other, has the kind clean.")
        if isinstance(ranges, SweepRanges) and ranges.period_s[1] > record_s:
            raise RfibenchError(f"a sweep of {name} can outlast {shortest}; shorten period_s.")
        if isinstance(ranges, PulseRanges) and record_s < max(1.5 * ranges.shortest_period_s, 20e-6):
            raise RfibenchError(f"the pulses of {name} do not fit {shortest}; lower sample_rate_hz.")
    return classes


def _jammer_passband(receiver: Receiver, passband: Passband) -> Passband:
    return OPEN_BAND if receiver.open_band else passband._replace(hump_db=0.0)


def draw_scene(draw: Draw, suite: GnssSuite, ranges: JammerRanges) -> Scene:
    receiver, passband = draw_receiver(draw, suite.receiver), draw_passband(draw, suite.receiver)
    rate_hz, clock = receiver.sample_rate_hz, Clock(receiver.sample_rate_hz, suite.record_length)
    # Half of all receivers put the GPS carrier at zero, and the rest at an offset within their passband.
    carrier_hz = (passband.centre + draw.uniform((-0.25, 0.25)) * passband.width) * rate_hz * draw.chance(0.5)
    sky = draw_sky(draw, suite.sky, carrier_hz)
    if isinstance(ranges, CleanRanges):
        return Scene(receiver, passband, sky, None, clock)
    seen = _jammer_passband(receiver, passband)
    return Scene(
        receiver,
        passband,
        sky,
        *SAMPLERS[ranges.kind](draw, ranges, Band(seen.centre * rate_hz, seen.width * rate_hz), clock),
    )


def background(scene: Scene, key: np.ndarray, index: int) -> np.ndarray:
    """Render noise of power 1 and the satellites, as they leave the receiver's filter."""
    clock, taps, floor = (
        scene.jammer_clock._replace(oversampling=1),
        design(scene.passband, 1),
        amplitude_ratio(scene.receiver.floor_db),
    )
    white = gaussian(key, index, int(Purpose.NOISE), clock.record_length + 2 * MARGIN)
    add_sky(white, scene.sky, ca_codes(), clock)
    shaped = convolve(white, taps, 1)
    return (shaped + floor * gaussian(key, index, int(Purpose.FLOOR_NOISE), shaped.shape[1])) / math.sqrt(
        energy(taps) + floor * floor
    )


def jamming(scene: Scene, key: np.ndarray, index: int, jnr_db: float) -> np.ndarray:
    """Render the jammer as it leaves the receiver's filter, with a mean power over the record of exactly `jnr_db`."""
    clock = scene.jammer_clock
    rendered = KINDS[type(scene.jammer)][1](scene.jammer, clock, key, index)
    filtered = convolve(rendered, design(scene.jammer_passband, clock.oversampling), clock.oversampling)
    return filtered * math.sqrt(power_ratio(jnr_db) * clock.record_length / energy(filtered[:, RECORD].copy()))


def draw_scenes(suite: GnssSuite, key: np.ndarray, indices: np.ndarray, labels: np.ndarray) -> list[Scene]:
    classes = list(typed_classes(suite).values())
    most_draws = 512 + suite.record_length // 14
    return [
        draw_scene(draw, suite, classes[label])
        for draw, label in zip(draws(key, indices, Purpose.PARAMETERS, most_draws), labels, strict=True)
    ]


def _parameter_columns(scenes: list[Scene]) -> Rows:
    """Make a column of each parameter of the scenes. It is null or empty in the rows to which it does not apply."""
    parts, columns = [{type(part): part for part in scene} for scene in scenes], Rows()
    for kind, prefix in PREFIXES.items():
        for field, annotation in kind.__annotations__.items():
            absent = () if annotation is np.ndarray else math.nan
            values: list[Any] = [getattr(row[kind], field) if kind in row else absent for row in parts]
            columns[prefix + field] = Ragged.of(values) if annotation is np.ndarray else np.array(values, np.float64)
    return columns


def render(suite: GnssSuite, batch: Batch) -> Rows:
    key, indices, labels, snr_db, *_ = batch
    scenes, iq = draw_scenes(suite, key, indices, labels), np.empty((2, len(indices), suite.record_length), np.float32)
    for row, (scene, index) in enumerate(zip(scenes, indices.tolist(), strict=True)):
        signal = background(scene, key, index)
        if scene.jammer is not None:
            signal += jamming(scene, key, index, snr_db[row])
        iq[:, row] = convert(signal, scene.receiver)
    return {"id": indices, "i": iq[0], "q": iq[1], "label": labels, "snr_db": snr_db, **_parameter_columns(scenes)}
