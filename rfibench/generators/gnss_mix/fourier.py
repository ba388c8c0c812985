"""A Fourier transform of one length whose operations have a fixed order, so that it gives the same bits everywhere.

The samples are read as a matrix. Its columns are transformed side by side, which fills the vector registers; then it
is turned by the twiddle factors, transposed, and its columns are transformed again.
"""

import functools

import numpy as np

from rfibench.dsp.jit import inline, kernel
from rfibench.dsp.portable import cis
from rfibench.generators.gnss_mix.single import HALF, f32, floats

ROWS, COLUMNS = 48, 96
POINTS = ROWS * COLUMNS
SINE_OF_THIRD = f32(0.8660254037844386)


def _places(radices: tuple[int, ...]) -> np.ndarray:
    """Find the row in which passes of these radices leave each frequency: its index with the digits reversed."""
    return np.arange(np.prod(radices)).reshape(radices).T.flatten()


FIRST_PLACES, SECOND_PLACES = _places((4, 4, 3)), _places((4, 4, 2, 3))


@kernel
def _fill_roots(roots: np.ndarray) -> None:
    for n in range(POINTS):
        place = FIRST_PLACES[n // COLUMNS] * COLUMNS + n % COLUMNS
        roots[0, n], roots[1, n] = cis(-n / POINTS)
        roots[2, place], roots[3, place] = cis(-(n // COLUMNS) * (n % COLUMNS) / POINTS)


@functools.cache
def roots_of_unity() -> np.ndarray:
    """Make the table that `transform` needs: I and Q of exp(-j 2π n / POINTS), and then of the twiddle factors."""
    roots = floats(4 * POINTS).reshape(4, POINTS)
    _fill_roots(roots)
    return roots


@inline
def _store_turned(x: np.ndarray, place: int, i: f32, q: f32, root: tuple[f32, f32]) -> None:
    x[place], x[POINTS + place] = i * root[0] - q * root[1], i * root[1] + q * root[0]


@inline
def _pass_of_four(x: np.ndarray, roots: np.ndarray, length: int, width: int) -> None:
    """Split each transform of `length` rows, `width` columns wide, into four."""
    apart = length // 4 * width
    for block in range(POINTS // (length * width)):
        for row in range(length // 4):
            k = row * (POINTS // length)
            w1, w2 = (roots[0, k], roots[1, k]), (roots[0, 2 * k], roots[1, 2 * k])
            w3 = roots[0, 3 * k], roots[1, 3 * k]
            for column in range(width):
                a = (block * length + row) * width + column
                b, c, d = a + apart, a + 2 * apart, a + 3 * apart
                sum_i, sum_q, gap_i, gap_q = (
                    x[a] + x[c],
                    x[POINTS + a] + x[POINTS + c],
                    x[a] - x[c],
                    x[POINTS + a] - x[POINTS + c],
                )
                odd_i, odd_q, turn_i, turn_q = (
                    x[b] + x[d],
                    x[POINTS + b] + x[POINTS + d],
                    x[POINTS + b] - x[POINTS + d],
                    x[d] - x[b],
                )
                x[a], x[POINTS + a] = sum_i + odd_i, sum_q + odd_q
                _store_turned(x, b, gap_i + turn_i, gap_q + turn_q, w1)
                _store_turned(x, c, sum_i - odd_i, sum_q - odd_q, w2)
                _store_turned(x, d, gap_i - turn_i, gap_q - turn_q, w3)


@inline
def _pass_of_two(x: np.ndarray, roots: np.ndarray, length: int, width: int) -> None:
    for block in range(POINTS // (length * width)):
        for row in range(length // 2):
            root = roots[0, row * (POINTS // length)], roots[1, row * (POINTS // length)]
            for column in range(width):
                a = (block * length + row) * width + column
                b = a + length // 2 * width
                gap_i, gap_q = x[a] - x[b], x[POINTS + a] - x[POINTS + b]
                x[a], x[POINTS + a] = x[a] + x[b], x[POINTS + a] + x[POINTS + b]
                _store_turned(x, b, gap_i, gap_q, root)


@inline
def _last_pass_of_three(x: np.ndarray, width: int) -> None:
    for block in range(POINTS // (3 * width)):
        for column in range(width):
            a = 3 * block * width + column
            b, c = a + width, a + 2 * width
            sum_i, sum_q = x[b] + x[c], x[POINTS + b] + x[POINTS + c]
            turn_i, turn_q = SINE_OF_THIRD * (x[POINTS + b] - x[POINTS + c]), SINE_OF_THIRD * (x[c] - x[b])
            rest_i, rest_q = x[a] - HALF * sum_i, x[POINTS + a] - HALF * sum_q
            x[a], x[POINTS + a] = x[a] + sum_i, x[POINTS + a] + sum_q
            x[b], x[POINTS + b] = rest_i + turn_i, rest_q + turn_q
            x[c], x[POINTS + c] = rest_i - turn_i, rest_q - turn_q


@inline
def _shuffle(source: np.ndarray, target: np.ndarray, ways: int, length: int) -> None:
    """Interleave each group of `ways` runs of this length."""
    for group in range(2 * POINTS // (ways * length)):
        for n in range(length):
            for way in range(ways):
                target[(group * length + n) * ways + way] = source[(group * ways + way) * length + n]


@kernel
def transform(signal: np.ndarray, roots: np.ndarray, sign: float) -> None:
    """Transform float32 of shape (2, POINTS) in place: X[k] = Σ x[n] exp(sign j 2π k n / POINTS)."""
    x, y, mirror = signal.reshape(-1), floats(2 * POINTS), f32(-sign)
    for n in range(POINTS):
        x[POINTS + n] *= mirror
    _pass_of_four(x, roots, ROWS, COLUMNS)
    _pass_of_four(x, roots, ROWS // 4, COLUMNS)
    _last_pass_of_three(x, COLUMNS)
    for n in range(POINTS):
        _store_turned(x, n, x[n], x[POINTS + n], (roots[2, n], roots[3, n]))
    # Three shuffles transpose the matrix, and undo the order in which the passes left its rows.
    _shuffle(x, y, 3, COLUMNS)
    _shuffle(y, x, 4, 3 * COLUMNS)
    _shuffle(x, y, 4, 12 * COLUMNS)
    _pass_of_four(y, roots, COLUMNS, ROWS)
    _pass_of_four(y, roots, COLUMNS // 4, ROWS)
    _pass_of_two(y, roots, COLUMNS // 16, ROWS)
    _last_pass_of_three(y, ROWS)
    for row in range(COLUMNS):
        source = np.uint32(SECOND_PLACES[row]) * ROWS
        for column in range(ROWS):
            x[row * ROWS + column] = y[source + column]
            x[POINTS + row * ROWS + column] = mirror * y[POINTS + source + column]
