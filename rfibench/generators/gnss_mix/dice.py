"""Random numbers inside kernels.

`dice` is the state of a generator: two words from a row's Philox stream. The generator is SplitMix64, which unlike
Philox runs in vector registers. The first word is its counter, and the second is mixed in, so that two rows whose
counters meet still get different numbers.
"""

import numpy as np

from rfibench.dsp import portable
from rfibench.dsp.jit import inline, kernel
from rfibench.generators.gnss_mix.single import HALF, ZERO, cis, f32, log

STEP = np.uint64(0x9E3779B97F4A7C15)


@inline
def _word(counter: np.uint64, key: np.uint64) -> np.uint64:
    word = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9) ^ key
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def between(dice: np.ndarray, lowest: float, highest: float) -> float:
    dice[0] += STEP
    return lowest + (highest - lowest) * (np.int64(_word(dice[0], dice[1]) >> np.uint64(11)) / 9007199254740992.0)


@kernel
def log_between(dice: np.ndarray, lowest: float, highest: float) -> float:
    return lowest * portable.exp(between(dice, 0.0, portable.log(highest / lowest)))


@kernel
def integer(dice: np.ndarray, lowest: int, highest: int) -> int:
    """Draw an integer between two bounds, both included."""
    return lowest + int(between(dice, 0.0, highest - lowest + 1.0))


@kernel
def chance(dice: np.ndarray, probability: float) -> bool:
    return between(dice, 0.0, 1.0) < probability


@kernel
def fill_uniform(dice: np.ndarray, out: np.ndarray) -> None:
    """Fill an array with numbers from -1/2 to 1/2."""
    counter, key = dice[0], dice[1]
    for n in range(len(out)):
        counter += STEP
        out[n] = f32(np.int32(_word(counter, key))) * f32(1 / 4294967296)
    dice[0] = counter


@kernel
def fill_gaussian(dice: np.ndarray, out: np.ndarray) -> None:
    """Fill shape (2, n) with circular complex Gaussian noise of power 1, by Box-Muller on the halves of each word."""
    counter, key, i, q = dice[0], dice[1], out[0], out[1]
    for n in range(len(i)):
        counter += STEP
        word = _word(counter, key)
        i[n], q[n] = f32(np.int32(word >> np.uint64(33))), f32(np.int32(word))
    dice[0] = counter
    for n in range(len(i)):
        power = -log((i[n] + HALF) * f32(1 / 2147483648))
        i[n] = np.sqrt(power if power > ZERO else ZERO)
    for n in range(len(i)):
        cosine, sine = cis(q[n] * f32(1 / 4294967296))
        i[n], q[n] = i[n] * cosine, i[n] * sine
