"""The selective scan as Triton kernels.

A program owns one record and one block of channels. It takes a chunk of steps at a time, as a (steps, states, channels)
tile, and solves the recurrence within the chunk by an associative scan. In that order, each thread holds every step of
a few states, so the scan stays within its registers.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

CHUNK = 8
BLOCK_CHANNELS = 8
WARPS = 1
LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _compose(decay_1: tl.tensor, drive_1: tl.tensor, decay_2: tl.tensor, drive_2: tl.tensor) -> tuple:
    """Combine two steps into one: h -> decay_2 (decay_1 h + drive_1) + drive_2."""
    return decay_1 * decay_2, decay_2 * drive_1 + drive_2


@triton.jit
def _share(width: int, n_states: int, block: tl.constexpr, block_states: tl.constexpr) -> tuple:
    """Find this program's record, channels and states, and their offsets and mask in a (width, n_states) tensor."""
    channels, ns = tl.program_id(1) * block + tl.arange(0, block), tl.arange(0, block_states)
    in_cell = (ns < n_states)[:, None] & (channels < width)[None, :]
    return tl.program_id(0).to(tl.int64), channels, ns, ns[:, None] + channels[None, :] * n_states, in_cell


@triton.jit
def _places(
    row: tl.tensor, steps: tl.tensor, length: int, columns: tl.tensor, width: int, reverse: tl.constexpr
) -> tuple:
    """Return the offsets and mask of some steps and columns in a (batch, length, width) tensor."""
    t = length - 1 - steps if reverse else steps
    inside = (steps < length)[:, None] & (columns < width)[None, :]
    return row * length * width + (t[:, None] * width + columns[None, :]), inside


@triton.jit
def _load(pointer: tl.tensor, offsets: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointer + offsets, mask, other=0.0).to(tl.float32)


@triton.jit
def _softplus(raw: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Compute softplus, but give zero outside the mask, which makes such a step leave the state as it is."""
    e = tl.exp(-tl.abs(raw))
    log1p = tl.where(e < 0.02, e * (1 - e * (0.5 - e / 3)), tl.log(1 + e))
    return tl.where(mask, tl.maximum(raw, 0.0) + log1p, 0.0)


@triton.jit
def _is_step(step: tl.constexpr, chunk_steps: tl.constexpr) -> tl.tensor:
    return (tl.arange(0, chunk_steps) == step)[:, None, None]


@triton.jit
def _pick(tile: tl.tensor, step: tl.constexpr) -> tl.tensor:
    # Adding -0.0 changes no number, so the compiler drops those additions.
    return tl.sum(tl.where(_is_step(step, tile.shape[0]), tile, -0.0), 0)


@triton.jit
def _recur(start: tl.tensor, decay: tl.tensor, drive: tl.tensor) -> tl.tensor:
    """Return h after each step of h = decay h + drive, from its value before the chunk."""
    drive = tl.where(_is_step(0, drive.shape[0]), decay * start[None] + drive, drive)
    return tl.associative_scan((decay, drive), 0, _compose)[1]


@triton.jit
def _recur_backwards(carry: tl.tensor, decay: tl.tensor, direct: tl.tensor) -> tuple:
    """Return each state's gradient: the `direct` one from its output, plus the next state's times the next decay.

    `carry` is that second part for the chunk's last step, and the one for the chunk before is returned too. Triton's
    own reverse scan would shuffle between threads.
    """
    for step in tl.static_range(direct.shape[0] - 1, -1, -1):
        d_state = _pick(direct, step) + carry
        direct = tl.where(_is_step(step, direct.shape[0]), d_state[None], direct)
        carry = d_state * _pick(decay, step)
    return direct, carry


@triton.jit
def _decay(dt: tl.tensor, rates: tl.tensor) -> tl.tensor:
    return tl.exp2(dt[:, None, :] * (rates * LOG2_E)[None])


@triton.jit
def forward_kernel(
    u: tl.tensor, delta: tl.tensor, a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor, z: tl.tensor,
    bias: tl.tensor, out: tl.tensor, saved: tl.tensor, length: int, width: int, n_states: int, reverse: tl.constexpr,
    save: tl.constexpr, chunk_steps: tl.constexpr, block: tl.constexpr, block_states: tl.constexpr,
) -> None:  # fmt: skip
    row, channels, ns, cell, in_cell = _share(width, n_states, block, block_states)
    rates = _load(a, cell, in_cell)
    skip, shift = _load(d, channels, channels < width), _load(bias, channels, channels < width)
    state, chunks = tl.zeros((block_states, block), tl.float32), tl.cdiv(length, chunk_steps)
    for chunk in range(chunks):
        if save:
            tl.store(saved + (row * chunks + chunk) * width * n_states + cell, state, in_cell)
        steps = chunk * chunk_steps + tl.arange(0, chunk_steps)
        at, inside = _places(row, steps, length, channels, width, reverse)
        at_n, inside_n = _places(row, steps, length, ns, n_states, reverse)
        x, gate, raw = _load(u, at, inside), _load(z, at, inside), _load(delta, at, inside) + shift[None, :]
        dt, b_t, c_t = _softplus(raw, inside), _load(b, at_n, inside_n), _load(c, at_n, inside_n)
        states = _recur(state, _decay(dt, rates), (dt * x)[:, None, :] * b_t[:, :, None])
        y = tl.sum(states * c_t[:, :, None], 1) + skip[None, :] * x
        tl.store(out + at, y * gate * tl.sigmoid(gate), inside)
        state = _pick(states, chunk_steps - 1)


@triton.jit
def backward_kernel(
    u: tl.tensor, delta: tl.tensor, a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor, z: tl.tensor,
    bias: tl.tensor, d_u: tl.tensor, d_delta: tl.tensor, d_a: tl.tensor, d_b: tl.tensor, d_c: tl.tensor, d_d: tl.tensor,
    d_z: tl.tensor, d_bias: tl.tensor, d_out: tl.tensor, saved: tl.tensor, length: int, width: int, n_states: int,
    reverse: tl.constexpr, chunk_steps: tl.constexpr, block: tl.constexpr, block_states: tl.constexpr,
) -> None:  # fmt: skip
    row, channels, ns, cell, in_cell = _share(width, n_states, block, block_states)
    rates = _load(a, cell, in_cell)
    skip, shift = _load(d, channels, channels < width), _load(bias, channels, channels < width)
    carry, rates_sum = tl.zeros((block_states, block), tl.float32), tl.zeros((block_states, block), tl.float32)
    skip_sum, shift_sum = tl.zeros((block,), tl.float32), tl.zeros((block,), tl.float32)
    chunks = tl.cdiv(length, chunk_steps)
    for done in range(chunks):
        chunk = chunks - 1 - done
        steps = chunk * chunk_steps + tl.arange(0, chunk_steps)
        at, inside = _places(row, steps, length, channels, width, reverse)
        at_n, inside_n = _places(row, steps, length, ns, n_states, reverse)
        x, gate, raw = _load(u, at, inside), _load(z, at, inside), _load(delta, at, inside) + shift[None, :]
        dt, b_t, c_t = _softplus(raw, inside), _load(b, at_n, inside_n), _load(c, at_n, inside_n)
        start = _load(saved, (row * chunks + chunk) * width * n_states + cell, in_cell)
        decay, drive = _decay(dt, rates), (dt * x)[:, None, :] * b_t[:, :, None]
        states = _recur(start, decay, drive)
        upstream, opening = _load(d_out, at, inside), tl.sigmoid(gate)
        y = tl.sum(states * c_t[:, :, None], 1) + skip[None, :] * x
        tl.store(d_z + at, upstream * y * opening * (1 + gate * (1 - opening)), inside)
        d_y = upstream * gate * opening
        share, _ = _places(tl.program_id(1) * tl.num_programs(0) + row, steps, length, ns, n_states, reverse)
        tl.store(d_c + share, tl.sum(states * d_y[:, None, :], 2), inside_n)

        d_states, carry = _recur_backwards(carry, decay, d_y[:, None, :] * c_t[:, :, None])
        d_exponent, d_drive = d_states * (states - drive), tl.sum(d_states * b_t[:, :, None], 1)
        d_raw = tl.where(inside, (tl.sum(d_exponent * rates[None], 1) + d_drive * x) * tl.sigmoid(raw), 0.0)
        tl.store(d_delta + at, d_raw, inside)
        tl.store(d_u + at, d_drive * dt + d_y * skip[None, :], inside)
        tl.store(d_b + share, tl.sum(d_states * (dt * x)[:, None, :], 2), inside_n)
        rates_sum += tl.sum(d_exponent * dt[:, None, :], 0)
        skip_sum += tl.sum(d_y * x, 0)
        shift_sum += tl.sum(d_raw, 0)
    tl.store(d_a + row * width * n_states + cell, rates_sum, in_cell)
    tl.store(d_d + row * width + channels, skip_sum, channels < width)
    tl.store(d_bias + row * width + channels, shift_sum, channels < width)


def _launch(kernel: triton.JITFunction, inputs: tuple[Tensor, ...], *others: Tensor, **flags: bool) -> None:
    (batch, length, width), n_states = inputs[0].shape, inputs[2].shape[1]
    sizes = {"chunk_steps": CHUNK, "block": BLOCK_CHANNELS, "block_states": triton.next_power_of_2(n_states)}
    tensors = (tensor.contiguous() for tensor in (*inputs, *others))
    kernel[batch, triton.cdiv(width, BLOCK_CHANNELS)](
        *tensors, length, width, n_states, **flags, **sizes, num_warps=WARPS
    )


def forward(inputs: tuple[Tensor, ...], saved: Tensor, reverse: bool) -> Tensor:
    out, save = inputs[0].new_empty(inputs[0].shape), saved.numel() > 0
    _launch(forward_kernel, inputs, out, saved if save else out, reverse=reverse, save=save)
    return out


def backward(inputs: tuple[Tensor, ...], saved: Tensor, d_out: Tensor, reverse: bool) -> list[Tensor]:
    batch, blocks = len(d_out), triton.cdiv(d_out.shape[2], BLOCK_CHANNELS)
    # Programs write their own shares of the sums, by input. Atomic adds would not give the same result twice.
    shares = {2: batch, 3: blocks, 4: blocks, 5: batch, 7: batch}
    grads = [
        t.new_empty((shares[k], *t.shape), dtype=torch.float32) if k in shares else t.new_empty(t.shape)
        for k, t in enumerate(inputs)
    ]
    _launch(backward_kernel, inputs, *grads, d_out, saved, reverse=reverse)
    return [grad.sum(0).to(inputs[k].dtype) if k in shares else grad for k, grad in enumerate(grads)]
