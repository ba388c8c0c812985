"""The C/A codes of GPS L1, as IS-GPS-200 defines them."""

import functools

import numpy as np

CHIPS, CHIP_RATE_HZ = 1023, 1.023e6
# The delay of the G2 sequence, in chips, for PRN 1 to 32.
G2_DELAYS = (5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258)
G2_DELAYS_FROM_17 = (469, 470, 471, 472, 473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862)


@functools.cache
def ca_codes() -> np.ndarray:
    """Return the chips of PRN 1 to 32 as 0 or 1, in an array of shape (32, 1023)."""

    def sequence(taps: tuple[int, ...]) -> np.ndarray:
        register, chips = [1] * 10, []
        for _ in range(CHIPS):
            chips.append(register[-1])
            register = [sum(register[tap - 1] for tap in taps) % 2, *register[:-1]]
        return np.array(chips)

    g1, g2 = sequence((3, 10)), sequence((2, 3, 6, 8, 9, 10))
    return np.stack([g1 ^ np.roll(g2, delay) for delay in (*G2_DELAYS, *G2_DELAYS_FROM_17)])
