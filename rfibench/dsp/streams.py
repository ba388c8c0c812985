"""Random streams, one for each row and purpose, so that any row can be made alone on any worker.

A stream is Philox4x64-10 under a split's key, with the counter (position, row index, purpose, 0).
It is computed inside the kernels, and gives the words of NumPy's `Philox`.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rfibench.dsp.jit import inline, kernel
from rfibench.dsp.portable import TAU, cis, exp, log


class Purpose(IntEnum):
    PARAMETERS = 0
    NOISE = 1
    SHIFT_PARAMETERS = 2
    SHIFT_NOISE = 3
    FLOOR_NOISE = 4
    JAMMER_SEQUENCE = 5


@intrinsic
def _product(_: Any, a: Any, b: Any) -> Any:
    """Multiply two 64-bit words in one instruction, and return the high and the low word of the product."""
    pair = types.UniTuple(types.uint64, 2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        halves = builder.lshr(product, wide(64)), product
        return context.make_tuple(builder, pair, [builder.trunc(half, ir.IntType(64)) for half in halves])

    return pair(types.uint64, types.uint64), emit


@inline
def _round(counter: tuple[np.uint64, ...], k0: np.uint64, k1: np.uint64) -> tuple[np.uint64, ...]:
    high0, low0 = _product(np.uint64(0xD2E7470EE14C6C93), counter[0])
    high1, low1 = _product(np.uint64(0xCA5A826395121157), counter[2])
    return high1 ^ counter[1] ^ k0, low1, high0 ^ counter[3] ^ k1, low0


@kernel
def words(key: np.ndarray, index: int, purpose: int, count: int) -> np.ndarray:
    """Return a stream's first `count` 64-bit words.

    Two counters run side by side, since each round waits on the last.
    """
    key0, key1, rest = key[0], key[1], (np.uint64(index), np.uint64(purpose), np.uint64(0))
    out = np.empty(((count + 7) // 8, 8), np.uint64)
    for pair in range(len(out)):
        first, second, k0, k1 = (np.uint64(2 * pair + 1), *rest), (np.uint64(2 * pair + 2), *rest), key0, key1
        for _ in range(10):
            first, second = _round(first, k0, k1), _round(second, k0, k1)
            k0, k1 = k0 + np.uint64(0x9E3779B97F4A7C15), k1 + np.uint64(0xBB67AE8584CAA73B)
        for place in range(4):
            out[pair, place], out[pair, 4 + place] = first[place], second[place]
    return out.reshape(-1)[:count]


@inline
def _fraction(bits: np.uint64) -> float:
    """Make a number in [0, 1) from the low 52 bits of a word."""
    one_to_two = np.uint64((bits & np.uint64(0x000FFFFFFFFFFFFF)) | np.uint64(0x3FF0000000000000))
    return one_to_two.view(np.float64) - 1.0


@kernel
def uniforms(key: np.ndarray, indices: np.ndarray, purpose: int, count: int) -> np.ndarray:
    """Return the first `count` numbers in [0, 1) of each row's stream."""
    out = np.empty((len(indices), count))
    for row in range(len(indices)):
        source = words(key, indices[row], purpose, count)
        for n in range(count):
            out[row, n] = _fraction(source[n])
    return out


@kernel
def gaussian(key: np.ndarray, index: int, purpose: int, count: int) -> np.ndarray:
    """Draw circular complex Gaussian noise of power 1 and shape (2, count).

    It uses the Box-Muller transform on the halves of each word.
    """
    source = words(key, index, purpose, count)
    radius, noise = np.empty(count), np.empty((2, count))
    for n in range(count):
        radius[n] = np.sqrt(-log(_fraction(source[n] >> np.uint64(32) << np.uint64(20)) + 0.5 / 4294967296.0))
    i, q = noise[0], noise[1]
    for n in range(count):
        cosine, sine = cis(_fraction(source[n] << np.uint64(20)))
        i[n], q[n] = radius[n] * cosine, radius[n] * sine
    return noise


class Draw:
    """Draws parameters, in order, from one row's uniform numbers."""

    def __init__(self, fractions: list[float]) -> None:
        self._next = iter(fractions).__next__

    def uniform(self, bounds: tuple[float, float]) -> float:
        return bounds[0] + (bounds[1] - bounds[0]) * self._next()

    def integer(self, bounds: tuple[int, int]) -> int:
        """Draw an integer between two bounds, both included."""
        return bounds[0] + int((bounds[1] - bounds[0] + 1) * self._next())

    def log_uniform(self, bounds: tuple[float, float]) -> float:
        return bounds[0] * exp(log(bounds[1] / bounds[0]) * self._next())

    def choice[Option](self, options: Sequence[Option]) -> Option:
        return options[self.integer((0, len(options) - 1))]

    def chance(self, probability: float) -> bool:
        return self._next() < probability

    def phase(self) -> float:
        return TAU * self._next()


def draws(key: np.ndarray, indices: np.ndarray, purpose: Purpose, count: int) -> list[Draw]:
    """Make a `Draw` for each row, which can draw `count` parameters. The values do not depend on `count`."""
    return [Draw(fractions) for fractions in uniforms(key, indices, int(purpose), count).tolist()]
