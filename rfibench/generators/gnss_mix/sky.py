"""A constellation: GPS C/A signals, and signals with the BOC(1,1) subcarrier of Galileo and BeiDou."""

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ, CHIPS
from rfibench.dsp.jit import kernel
from rfibench.dsp.portable import amplitude_ratio
from rfibench.generators.gnss_mix.dice import between, integer
from rfibench.generators.gnss_mix.fourier import POINTS
from rfibench.generators.gnss_mix.single import cis, f32, filled, floats, wrapped

MOST_SATELLITES = 32
MOST_GPS = 12
DOPPLER_HZ = 5e3
SPREAD_DB = 12.0  # from the best satellite to the worst
QUARTERS = 4


@kernel
def sky_signal(
    dice: np.ndarray, satellites: int, best_cn0_dbhz: float, rate_hz: float, codes: np.ndarray
) -> np.ndarray:
    """Render the satellites around 0 Hz, in units where the noise density is 1 per Hz.

    They are summed for each quarter of a chip and only then sampled, so that the work for each of them follows the
    number of chips. `codes` holds each C/A code as ±1, repeated to the length of the longest record and one more code.
    """
    chips = (int(POINTS * CHIP_RATE_HZ / rate_hz) + 19) // 16 * 16
    groups, first_code = filled(0.0, QUARTERS * 2 * chips).reshape(QUARTERS, 2, chips), integer(dice, 0, len(codes) - 1)
    for k in range(satellites):
        amplitude = f32(amplitude_ratio(best_cn0_dbhz - (between(dice, 0.0, SPREAD_DB) if k else 0.0)))
        code = codes[(first_code + 5 * k) % len(codes)][integer(dice, 0, CHIPS - 1) :]
        doppler, turns = f32(between(dice, -DOPPLER_HZ, DOPPLER_HZ) / CHIP_RATE_HZ), f32(between(dice, 0.0, 1.0))
        group = QUARTERS - 1 if k >= MOST_GPS or k % 4 == 3 else integer(dice, 0, QUARTERS - 2)
        i, q = groups[group, 0], groups[group, 1]
        for n in range(chips):
            cosine, sine = cis(wrapped(turns + doppler * f32(np.int32(n))))
            i[n], q[n] = i[n] + amplitude * code[n] * cosine, q[n] + amplitude * code[n] * sine
    # Group g starts its chips g quarters late, and the last group has the subcarrier.
    # The sums share an array with the samples, which keeps the compiler from slow vector gathers in the last loop.
    room = floats(2 * POINTS + 2 * QUARTERS * chips)
    sums = room[2 * POINTS :].reshape(2, QUARTERS * chips)
    for part in range(2):
        a, b, c, d, out = groups[0, part], groups[1, part], groups[2, part], groups[3, part], sums[part]
        for n in range(chips - 1):
            out[4 * n] = a[n + 1] + b[n] + c[n] + d[n]
            out[4 * n + 1] = a[n + 1] + b[n + 1] + c[n] - d[n]
            out[4 * n + 2] = a[n + 1] + b[n + 1] + c[n + 1] - d[n]
            out[4 * n + 3] = a[n + 1] + b[n + 1] + c[n + 1] + d[n + 1]
    step, position = (
        np.int64(QUARTERS * CHIP_RATE_HZ / rate_hz * 4294967296),
        np.int64(between(dice, 0.0, 4.0) * 4294967296),
    )
    for n in range(POINTS):
        place = 2 * POINTS + ((position + n * step) >> 32)
        room[n], room[POINTS + n] = room[np.uint32(place)], room[np.uint32(place + QUARTERS * chips)]
    return room[: 2 * POINTS].reshape(2, POINTS)
