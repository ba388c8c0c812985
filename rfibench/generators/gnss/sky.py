"""GPS C/A signals."""

from typing import NamedTuple

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ, CHIPS, ca_codes
from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import TAU, cis, power_ratio
from rfibench.dsp.streams import Draw
from rfibench.generators.gnss.clock import Clock, time_s
from rfibench.generators.gnss.schema import SkyRanges


class Sky(NamedTuple):
    """The satellites of one record. Each array has one value for each satellite."""

    prns: np.ndarray
    cn0_dbhz: np.ndarray
    carriers_hz: np.ndarray
    code_phases_chips: np.ndarray
    phases_rad: np.ndarray


def draw_sky(draw: Draw, ranges: SkyRanges, carrier_hz: float) -> Sky:
    unseen = list(range(1, len(ca_codes()) + 1))
    satellites = [
        (
            unseen.pop(draw.integer((0, len(unseen) - 1))),
            draw.uniform(ranges.cn0_dbhz),
            carrier_hz + draw.uniform(ranges.doppler_hz),
            draw.uniform((0, CHIPS)),
            draw.phase(),
        )
        for _ in range(draw.integer(ranges.satellites))
    ]
    return Sky._make(np.array(satellites, np.float64).reshape(-1, len(Sky._fields)).T.copy())


@kernel
def add_sky(signal: np.ndarray, sky: Sky, codes: np.ndarray, clock: Clock) -> None:
    """Add the satellites to white noise of power 1."""
    i, q, chips = signal[0], signal[1], np.empty(signal.shape[1])
    for k in range(len(sky.prns)):
        amplitude, code = np.sqrt(power_ratio(sky.cn0_dbhz[k]) / clock.sample_rate_hz), codes[int(sky.prns[k]) - 1]
        first_chip, chip_step = (
            sky.code_phases_chips[k] + CHIPS + CHIP_RATE_HZ * time_s(clock, 0),
            CHIP_RATE_HZ / clock.sample_rate_hz,
        )
        for n in range(len(chips)):
            chips[n] = amplitude * (1 - 2 * code[np.uint32(first_chip + chip_step * n) % np.uint32(CHIPS)])
        first_turns, step = (
            sky.phases_rad[k] / TAU + sky.carriers_hz[k] * time_s(clock, 0),
            sky.carriers_hz[k] / clock.sample_rate_hz,
        )
        for n in range(len(chips)):
            cosine, sine = cis(first_turns + step * np.float64(np.int32(n)))
            i[n] += chips[n] * cosine
            q[n] += chips[n] * sine
