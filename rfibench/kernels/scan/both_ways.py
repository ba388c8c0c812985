"""Inference through a block's two directions on a CPU, each from its convolution to its gate on one thread.

Op by op, the threads hand every activation back and forth, which for one record costs a third of the time.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numba import prange
from torch import Tensor

from rfibench.dsp.jit import kernel
from rfibench.kernels.buffers import applies, launch
from rfibench.kernels.lanes import WIDE, WIDTH, exp, load, load_wide, store
from rfibench.kernels.scan.backends import backend_for
from rfibench.kernels.scan.conv import convolve_step
from rfibench.kernels.scan.cpu import Arrays, forward_row

ROWS = 6  # of a product at once: their sums fill AVX2's registers


@kernel
def _some_rows(a: np.ndarray, b: np.ndarray, out: np.ndarray, first: int) -> None:
    """Compute `ROWS` rows of a @ b, from row `first` on. Any columns of a beyond the rows of b are ignored."""
    last = np.uintp(len(a) - 1)  # It stands in for the rows past the end.
    r0, r1, r2 = np.uintp(first), min(np.uintp(first + 1), last), min(np.uintp(first + 2), last)
    r3, r4, r5 = min(np.uintp(first + 3), last), min(np.uintp(first + 4), last), min(np.uintp(first + 5), last)
    for column in range(0, b.shape[1], WIDTH):
        y = load(b, (0, column))
        s0, s1, s2, s3, s4, s5 = y * a[r0, 0], y * a[r1, 0], y * a[r2, 0], y * a[r3, 0], y * a[r4, 0], y * a[r5, 0]
        for k in range(np.uintp(1), np.uintp(len(b))):
            y = load(b, (k, column))
            s0, s1, s2 = s0 + y * a[r0, k], s1 + y * a[r1, k], s2 + y * a[r2, k]
            s3, s4, s5 = s3 + y * a[r3, k], s4 + y * a[r4, k], s5 + y * a[r5, k]
        for row, sums in ((r0, s0), (r1, s1), (r2, s2), (r3, s3), (r4, s4), (r5, s5)):
            store(out, (row, column), sums)


@kernel
def _transposed(weight: np.ndarray) -> np.ndarray:
    """Transpose a matrix, and pad its rows with zeros to a whole number of vectors."""
    out = np.zeros((weight.shape[1], -(-len(weight) // WIDTH) * WIDTH), np.float32)
    for j in range(weight.shape[1]):
        for k in range(len(weight)):
            out[j, k] = weight[k, j]
    return out


@kernel
def _linear(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Apply a linear layer to one record. If x has more columns than the layer has inputs, the first are used."""
    matrix = _transposed(weight)
    out = np.empty((1, x.shape[1], matrix.shape[1]), np.float32)
    for first in range(0, x.shape[1], ROWS):
        _some_rows(x[0], matrix, out[0], first)
    return out


@kernel
def _direction(x: np.ndarray, z: np.ndarray, parameters: Arrays, out: np.ndarray, reverse: bool) -> None:
    conv_weight, conv_bias, x_proj, dt_proj, dt_bias, a_log, skip = parameters
    rank, states, tiles = dt_proj.shape[1], a_log.shape[1], len(a_log) // WIDE
    u, taps = np.empty(x.shape, np.float32), _transposed(conv_weight)
    for t in range(x.shape[1]):
        convolve_step(x, taps, conv_bias, u, 0, t, -1 if reverse else 1)
    coupled = _linear(u, x_proj)
    b, c = coupled[:, :, rank : rank + states].copy(), coupled[:, :, rank + states : rank + 2 * states].copy()
    a, logs = np.empty((tiles, states, WIDE), np.float32), _transposed(a_log)
    for tile in range(tiles):
        for n in range(states):
            store(a, (tile, n, 0), exp(load_wide(logs, (n, tile * WIDE))) * -1.0)
    unsaved = np.empty((1, 0, tiles, states, WIDE), np.float32)
    forward_row((u, _linear(coupled, dt_proj), a, b, c, skip, z, dt_bias), out, unsaved, 0, 0, tiles, reverse)


@kernel(parallel=True)
def _directions(x: np.ndarray, z: np.ndarray, onward: Arrays, back: Arrays, out: np.ndarray) -> None:
    for job in prange(2 * len(x)):
        record, way = divmod(np.intp(job), 2)
        own = slice(record, record + 1)
        _direction(x[own], z[own], back if way else onward, out[way][own], way == 1)


def gains(x: Tensor, parameter: Tensor) -> bool:
    """Say whether `both_ways` can take this input, and has work for every thread."""
    fits = applies(x) and not torch.is_grad_enabled() and x.shape[2] % WIDE == 0
    fits = fits and parameter.dtype == torch.float32 and x.dtype != torch.float16
    return fits and 2 * len(x) >= torch.get_num_threads() and backend_for(x.device) == "numba"


def both_ways(x: Tensor, z: Tensor, onward: Sequence[Tensor], back: Sequence[Tensor]) -> Tensor:
    """Run both directions of a block and add them. Each one's parameters are in the order that `_direction` unpacks."""
    out = torch.empty(2, *x.shape, dtype=torch.float32)
    launch(_directions, x, z, onward, back, out)
    return out[0] + out[1]
