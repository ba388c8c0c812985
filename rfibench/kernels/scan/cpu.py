"""The selective scan as fused, threaded Numba kernels.

Channels are cut into tiles of one vector each, and time into chunks. Within a chunk and a tile, one state at a time
runs through the steps in registers, and all else that it touches stays in the first-level cache.
"""

import math
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from rfibench.dsp.jit import inline, kernel
from rfibench.kernels.buffers import launch, padded, storage_dtype, trimmed
from rfibench.kernels.lanes import (
    LOG2_E,
    WIDE,
    WIDTH,
    accumulate,
    accumulate_wide,
    exp2_of_product,
    load,
    load_wide,
    narrowed,
    prefetch,
    sigmoid,
    silu_slope,
    softplus,
    store,
    total,
)

Arrays = Any  # a tuple of NumPy arrays, in the order in which it is unpacked

# The state is saved once every CHUNK steps, and the backward pass recomputes the states in between.
CHUNK = 16

# What the scratch array holds for each step of a chunk.
SLOTS = 11
DT, DRIVE, Y, D_Y, DECAY, KEPT, D_DRIVE, D_DT, DT_SLOPE, D_GATE, X = range(SLOTS)


@inline
def _scratch() -> np.ndarray:
    """Allocate scratch space on a cache line, since a vector that straddles two lines takes twice as long."""
    size = CHUNK * SLOTS * WIDE
    spare = np.empty(size + WIDTH, np.float32)
    start = -np.intp(spare.ctypes.data) // 4 % WIDTH
    return spare[start : start + size].reshape(CHUNK, SLOTS, WIDE)


@inline
def _gather(b: np.ndarray, c: np.ndarray, out: np.ndarray, row: int, chunk: int, steps: int, reverse: bool) -> None:
    """Copy a chunk's B and C into `out`, in the order in which they are used."""
    for step in range(steps):
        t = _time(chunk, step, b.shape[1], reverse)
        for n in range(b.shape[2]):
            out[n, step, 0], out[n, step, 1] = b[row, t, n], c[row, t, n]


@inline
def _time(chunk: int, step: int, length: int, reverse: bool) -> int:
    return length - 1 - (chunk * CHUNK + step) if reverse else chunk * CHUNK + step


@kernel
def forward_row(
    inputs: Arrays, out: np.ndarray, saved: np.ndarray, row: int, first: int, last: int, reverse: bool
) -> None:
    """Scan one record, for the tiles of channels from `first` up to `last`."""
    u, delta, a, b, c, d, z, bias = inputs
    length, n_states = u.shape[1], a.shape[1]
    state, work, couplings = np.zeros(a.shape, np.float32), _scratch(), np.empty((n_states, CHUNK, 2), np.float32)
    for chunk in range((length + CHUNK - 1) // CHUNK):
        steps = min(CHUNK, length - chunk * CHUNK)
        _gather(b, c, couplings, row, chunk, steps, reverse)
        for tile in range(first, last):
            channel = tile * WIDE
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                dt, x = softplus(load_wide(delta, at) + load_wide(bias, (channel,))), load_wide(u, at)
                store(work, (step, DT, 0), dt)
                store(work, (step, DRIVE, 0), dt * x)
                store(work, (step, Y, 0), load_wide(d, (channel,)) * x)
            next_chunk, next_tile = (chunk, tile + 1) if tile + 1 < last else (chunk + 1, first)
            for n in range(n_states):
                prefetch((u, delta, z, out), (row, _time(next_chunk, n, length, reverse), next_tile * WIDE))
                h, rate = load_wide(state, (tile, n, 0)), load_wide(a, (tile, n, 0)) * LOG2_E
                if saved.shape[1]:
                    store(saved, (row, chunk, tile, n, 0), h)
                for step in range(steps):
                    decay = exp2_of_product(load_wide(work, (step, DT, 0)), rate)
                    h = decay * h + load_wide(work, (step, DRIVE, 0)) * couplings[n, step, 0]
                    accumulate_wide(work, (step, Y, 0), h * couplings[n, step, 1])
                store(state, (tile, n, 0), h)
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                gate = load_wide(z, at)
                store(out, at, load_wide(work, (step, Y, 0)) * gate * sigmoid(gate))


@kernel(parallel=True)
def _forward(inputs: Arrays, out: np.ndarray, saved: np.ndarray, parts: int, reverse: bool) -> None:
    tiles = saved.shape[2]
    for job in prange(out.shape[0] * parts):
        row, part = divmod(np.intp(job), parts)
        first, last = tiles * part // parts, tiles * (part + 1) // parts
        forward_row(inputs, out, saved, row, first, last, reverse)


@kernel
def _backward_row(inputs: Arrays, grads: Arrays, d_out: np.ndarray, saved: np.ndarray, row: int, reverse: bool) -> None:
    u, delta, a, b, c, d, z, bias = inputs
    d_u, d_delta, d_a, d_b, d_c, d_d, d_z, d_bias = grads
    length, n_states = u.shape[1], a.shape[1]
    carries, work, couplings = np.zeros(a.shape, np.float32), _scratch(), np.empty((n_states, CHUNK, 2), np.float32)
    b_sums, c_sums = np.zeros((n_states, CHUNK, WIDTH), np.float32), np.zeros((n_states, CHUNK, WIDTH), np.float32)
    for chunk in range((length - 1) // CHUNK, -1, -1):
        steps = min(CHUNK, length - chunk * CHUNK)
        _gather(b, c, couplings, row, chunk, steps, reverse)
        for tile in range(len(a)):
            channel = tile * WIDE
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                raw, x = load_wide(delta, at) + load_wide(bias, (channel,)), load_wide(u, at)
                dt = softplus(raw)
                store(work, (step, DT, 0), dt)
                store(work, (step, DT_SLOPE, 0), sigmoid(raw))
                store(work, (step, X, 0), x)
                store(work, (step, DRIVE, 0), dt * x)
                store(work, (step, Y, 0), load_wide(d, (channel,)) * x)
                store(work, (step, D_DRIVE, 0), x * 0.0)
                store(work, (step, D_DT, 0), x * 0.0)
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                gate, upstream = load_wide(z, at), load_wide(d_out, at)
                opening = sigmoid(gate)
                store(work, (step, D_Y, 0), upstream * gate * opening)
                store(work, (step, D_GATE, 0), upstream * silu_slope(gate, opening))
            next_chunk, next_tile = (chunk, tile + 1) if tile + 1 < len(a) else (chunk - 1, 0)
            for n in range(n_states):
                ahead = (row, _time(next_chunk, n, length, reverse), next_tile * WIDE)
                prefetch((u, delta, z, d_out, d_u, d_delta, d_z), ahead)
                prefetch((saved,), (row, next_chunk, next_tile, n, 0))
                h, rate = load_wide(saved, (row, chunk, tile, n, 0)), load_wide(a, (tile, n, 0)) * LOG2_E
                for step in range(steps):
                    store(work, (step, DECAY, 0), exp2_of_product(load_wide(work, (step, DT, 0)), rate))
                for step in range(steps):
                    kept = load_wide(work, (step, DECAY, 0)) * h
                    store(work, (step, KEPT, 0), kept)
                    h = kept + load_wide(work, (step, DRIVE, 0)) * couplings[n, step, 0]
                    accumulate_wide(work, (step, Y, 0), h * couplings[n, step, 1])
                    accumulate(c_sums, (n, step, 0), narrowed(load_wide(work, (step, D_Y, 0)) * h))
                carry, d_rate = load_wide(carries, (tile, n, 0)), load_wide(d_a, (row, tile, n, 0))
                for step in range(steps - 1, -1, -1):
                    d_h = carry + load_wide(work, (step, D_Y, 0)) * couplings[n, step, 1]
                    accumulate(b_sums, (n, step, 0), narrowed(d_h * load_wide(work, (step, DRIVE, 0))))
                    accumulate_wide(work, (step, D_DRIVE, 0), d_h * couplings[n, step, 0])
                    carry = d_h * load_wide(work, (step, DECAY, 0))
                    d_exponent = d_h * load_wide(work, (step, KEPT, 0))
                    accumulate_wide(work, (step, D_DT, 0), d_exponent * load_wide(a, (tile, n, 0)))
                    d_rate = d_rate + d_exponent * load_wide(work, (step, DT, 0))
                store(carries, (tile, n, 0), carry)
                store(d_a, (row, tile, n, 0), d_rate)
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                x, d_y, d_drive = (
                    load_wide(work, (step, X, 0)),
                    load_wide(work, (step, D_Y, 0)),
                    load_wide(work, (step, D_DRIVE, 0)),
                )
                d_raw = (load_wide(work, (step, D_DT, 0)) + d_drive * x) * load_wide(work, (step, DT_SLOPE, 0))
                store(d_delta, at, d_raw)
                store(d_u, at, d_drive * load_wide(work, (step, DT, 0)) + d_y * load_wide(d, (channel,)))
                store(d_z, at, load_wide(work, (step, Y, 0)) * load_wide(work, (step, D_GATE, 0)))
                accumulate_wide(d_bias, (row, channel), d_raw)
                accumulate_wide(d_d, (row, channel), d_y * x)
        for step in range(steps):
            t = _time(chunk, step, length, reverse)
            for n in range(n_states):
                d_b[row, t, n], d_c[row, t, n] = total(load(b_sums, (n, step, 0))), total(load(c_sums, (n, step, 0)))
                store(b_sums, (n, step, 0), 0.0)
                store(c_sums, (n, step, 0), 0.0)


@kernel(parallel=True)
def _backward(inputs: Arrays, grads: Arrays, d_out: np.ndarray, saved: np.ndarray, reverse: bool) -> None:
    for row in prange(d_out.shape[0]):
        _backward_row(inputs, grads, d_out, saved, np.intp(row), reverse)


def _prepared(inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    u, delta, a, b, c, d, z, bias = inputs
    u, delta, z = (padded(tensor, storage_dtype(inputs[0]), WIDE) for tensor in (u, delta, z))
    tiled_a = padded(a.T, width=WIDE).view(a.shape[1], -1, WIDE).transpose(0, 1).contiguous()
    return (
        u,
        delta,
        tiled_a,
        b.float().contiguous(),
        c.float().contiguous(),
        padded(d, width=WIDE),
        z,
        padded(bias, width=WIDE),
    )


def forward(inputs: tuple[Tensor, ...], saved: Tensor, reverse: bool) -> Tensor:
    prepared = _prepared(inputs)
    u, a = prepared[0], prepared[2]
    out, threads = torch.empty_like(u), torch.get_num_threads()
    parts = min(threads // math.gcd(len(u), threads), len(a))  # A small batch is also split by channel.
    launch(_forward, prepared, out, saved.view(*saved.shape[:2], *a.shape), parts, reverse)
    return trimmed(out, inputs[0])


def backward(inputs: tuple[Tensor, ...], saved: Tensor, d_out: Tensor, reverse: bool) -> list[Tensor]:
    prepared = _prepared(inputs)
    u, a = prepared[0], prepared[2]
    # Each row sums its own share of a parameter's gradient, so the result does not depend on the threads.
    shared = (2, 5, 7)
    grads = [t.new_zeros(len(u), *t.shape) if k in shared else torch.empty_like(t) for k, t in enumerate(prepared)]
    launch(_backward, prepared, grads, padded(d_out, u.dtype, WIDE), saved.view(*saved.shape[:2], *a.shape), reverse)
    grads = [grad.sum(0) if k in shared else grad for k, grad in enumerate(grads)]
    grads[2] = grads[2].transpose(1, 2).flatten(0, 1)[: len(inputs[2])]
    return [trimmed(grad, like) for grad, like in zip(grads, inputs, strict=True)]
