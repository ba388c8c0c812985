"""The selective scan as fused, threaded Numba kernels.

Channels are cut into tiles of one vector each, and time into chunks. Working through a chunk tile by tile keeps a
tile's states in the first-level cache while the activations stream past once.
"""

import math
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from rfibench.dsp.jit import inline, kernel
from rfibench.dsp.lanes import (
    LOG2_E,
    WIDTH,
    accumulate,
    exp2,
    load,
    prefetch,
    sigmoid,
    silu_slope,
    softplus,
    store,
    total,
)
from rfibench.models.buffers import as_arrays, match_threads, padded, storage_dtype, trimmed
from rfibench.models.scan.reference import CHUNK

Arrays = Any  # a tuple of NumPy arrays, in the order in which it is unpacked


@inline
def _time(chunk: int, step: int, length: int, reverse: bool) -> int:
    return length - 1 - (chunk * CHUNK + step) if reverse else chunk * CHUNK + step


@kernel
def _forward_row(
    inputs: Arrays, out: np.ndarray, saved: np.ndarray, row: int, first: int, last: int, reverse: bool
) -> None:
    u, delta, a, b, c, d, z, bias = inputs
    length, n_states = u.shape[1], a.shape[1]
    state = np.zeros(a.shape, np.float32)
    dts, ys = np.empty((CHUNK, WIDTH), np.float32), np.empty((CHUNK, WIDTH), np.float32)
    for chunk in range((length + CHUNK - 1) // CHUNK):
        steps = min(CHUNK, length - chunk * CHUNK)
        for tile in range(first, last):
            channel = tile * WIDTH
            if saved.shape[1]:
                for n in range(n_states):
                    store(saved, (row, chunk, tile, n, 0), load(state, (tile, n, 0)))
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                store(dts, (step, 0), softplus(load(delta, at) + load(bias, (channel,))))
            for step in range(steps):
                t = np.uintp(_time(chunk, step, length, reverse))
                dt, x = load(dts, (step, 0)), load(u, (row, t, channel))
                ahead = (row, t, channel + WIDTH)
                prefetch(u, ahead)
                prefetch(delta, ahead)
                prefetch(z, ahead)
                prefetch(out, ahead)
                rate, drive, y = dt * LOG2_E, dt * x, load(d, (channel,)) * x
                for n in range(n_states):
                    h = exp2(rate * load(a, (tile, n, 0))) * load(state, (tile, n, 0)) + drive * b[row, t, n]
                    store(state, (tile, n, 0), h)
                    y = y + h * c[row, t, n]
                store(ys, (step, 0), y)
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                gate = load(z, at)
                store(out, at, load(ys, (step, 0)) * gate * sigmoid(gate))


@kernel(parallel=True)
def _forward(inputs: Arrays, out: np.ndarray, saved: np.ndarray, parts: int, reverse: bool) -> None:
    tiles = saved.shape[2]
    for job in prange(out.shape[0] * parts):
        row, part = divmod(np.intp(job), parts)
        first, last = tiles * part // parts, tiles * (part + 1) // parts
        _forward_row(inputs, out, saved, row, first, last, reverse)


@kernel
def _backward_row(inputs: Arrays, grads: Arrays, d_out: np.ndarray, saved: np.ndarray, row: int, reverse: bool) -> None:
    u, delta, a, b, c, d, z, bias = inputs
    d_u, d_delta, d_a, d_b, d_c, d_d, d_z, d_bias = grads
    length, n_states = u.shape[1], a.shape[1]
    carry = np.zeros(a.shape, np.float32)
    states, decays = np.empty((CHUNK + 1, n_states, WIDTH), np.float32), np.empty((CHUNK, n_states, WIDTH), np.float32)
    b_sums, c_sums = np.zeros((CHUNK, n_states, WIDTH), np.float32), np.zeros((CHUNK, n_states, WIDTH), np.float32)
    work = np.empty((5, CHUNK, WIDTH), np.float32)
    dt_slot, dt_slope_slot, d_y_slot, d_gate_slot, x_slot = 0, 1, 2, 3, 4
    for chunk in range((length - 1) // CHUNK, -1, -1):
        steps = min(CHUNK, length - chunk * CHUNK)
        for tile in range(a.shape[0]):
            channel = tile * WIDTH
            skip = load(d, (channel,))
            for n in range(n_states):
                store(states, (0, n, 0), load(saved, (row, chunk, tile, n, 0)))
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                raw = load(delta, at) + load(bias, (channel,))
                store(work, (dt_slot, step, 0), softplus(raw))
                store(work, (dt_slope_slot, step, 0), sigmoid(raw))
            for step in range(steps):
                at = (row, _time(chunk, step, length, reverse), channel)
                gate, upstream = load(z, at), load(d_out, at)
                opening = sigmoid(gate)
                store(work, (d_y_slot, step, 0), upstream * gate * opening)
                store(work, (d_gate_slot, step, 0), upstream * silu_slope(gate, opening))
                store(work, (x_slot, step, 0), load(u, at))
            for step in range(steps):
                t = np.uintp(_time(chunk, step, length, reverse))
                dt, x, d_y = (
                    load(work, (dt_slot, step, 0)),
                    load(work, (x_slot, step, 0)),
                    load(work, (d_y_slot, step, 0)),
                )
                ahead = (row, t, channel + WIDTH)
                prefetch(u, ahead)
                prefetch(delta, ahead)
                prefetch(z, ahead)
                prefetch(d_out, ahead)
                prefetch(d_u, ahead)
                prefetch(d_delta, ahead)
                prefetch(d_z, ahead)
                rate, drive, y = dt * LOG2_E, dt * x, skip * x
                for n in range(n_states):
                    store(decays, (step, n, 0), exp2(rate * load(a, (tile, n, 0))))
                for n in range(n_states):
                    h = load(decays, (step, n, 0)) * load(states, (step, n, 0)) + drive * b[row, t, n]
                    store(states, (step + 1, n, 0), h)
                    accumulate(c_sums, (step, n, 0), d_y * h)
                    y = y + h * c[row, t, n]
                store(d_z, (row, t, channel), y * load(work, (d_gate_slot, step, 0)))
            for step in range(steps - 1, -1, -1):
                t = np.uintp(_time(chunk, step, length, reverse))
                dt, x, d_y = (
                    load(work, (dt_slot, step, 0)),
                    load(work, (x_slot, step, 0)),
                    load(work, (d_y_slot, step, 0)),
                )
                drive, d_drive, d_dt = dt * x, dt * 0.0, dt * 0.0
                for n in range(n_states):
                    d_h = load(carry, (tile, n, 0)) + d_y * c[row, t, n]
                    accumulate(b_sums, (step, n, 0), d_h * drive)
                    d_drive = d_drive + d_h * b[row, t, n]
                    d_previous = d_h * load(decays, (step, n, 0))
                    store(carry, (tile, n, 0), d_previous)
                    d_exponent = d_previous * load(states, (step, n, 0))
                    d_dt = d_dt + d_exponent * load(a, (tile, n, 0))
                    accumulate(d_a, (row, tile, n, 0), d_exponent * dt)
                d_raw = (d_dt + d_drive * x) * load(work, (dt_slope_slot, step, 0))
                store(d_delta, (row, t, channel), d_raw)
                store(d_u, (row, t, channel), d_drive * dt + d_y * skip)
                accumulate(d_bias, (row, channel), d_raw)
                accumulate(d_d, (row, channel), d_y * x)
        for step in range(steps):
            t = np.uintp(_time(chunk, step, length, reverse))
            for n in range(n_states):
                d_b[row, t, n], d_c[row, t, n] = total(load(b_sums, (step, n, 0))), total(load(c_sums, (step, n, 0)))
                store(b_sums, (step, n, 0), 0.0)
                store(c_sums, (step, n, 0), 0.0)


@kernel(parallel=True)
def _backward(inputs: Arrays, grads: Arrays, d_out: np.ndarray, saved: np.ndarray, reverse: bool) -> None:
    for row in prange(d_out.shape[0]):
        _backward_row(inputs, grads, d_out, saved, np.intp(row), reverse)


def _prepared(inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    u, delta, a, b, c, d, z, bias = inputs
    u, delta, z = (padded(tensor, storage_dtype(inputs[0])) for tensor in (u, delta, z))
    tiled_a = padded(a.T).view(a.shape[1], -1, WIDTH).transpose(0, 1).contiguous()
    return u, delta, tiled_a, b.float().contiguous(), c.float().contiguous(), padded(d), z, padded(bias)


def forward(inputs: tuple[Tensor, ...], saved: Tensor, reverse: bool) -> Tensor:
    prepared = _prepared(inputs)
    u, a = prepared[0], prepared[2]
    out, threads = torch.empty_like(u), match_threads()
    parts = min(threads // math.gcd(len(u), threads), len(a))  # A small batch is also split by channel.
    _forward(as_arrays(*prepared), *as_arrays(out, saved.view(*saved.shape[:2], *a.shape)), parts, reverse)
    return trimmed(out, inputs[0])


def backward(inputs: tuple[Tensor, ...], saved: Tensor, d_out: Tensor, reverse: bool) -> list[Tensor]:
    prepared = _prepared(inputs)
    u, a = prepared[0], prepared[2]
    # Each row sums its own share of a parameter's gradient, so the result does not depend on the threads.
    shared = (2, 5, 7)
    grads = [t.new_zeros(len(u), *t.shape) if k in shared else torch.empty_like(t) for k, t in enumerate(prepared)]
    match_threads()
    extras = as_arrays(padded(d_out, u.dtype), saved.view(*saved.shape[:2], *a.shape))
    _backward(as_arrays(*prepared), as_arrays(*grads), *extras, reverse)
    grads = [grad.sum(0) if k in shared else grad for k, grad in enumerate(grads)]
    grads[2] = grads[2].transpose(1, 2).flatten(0, 1)[: len(inputs[2])]
    return [trimmed(grad, like) for grad, like in zip(grads, inputs, strict=True)]
