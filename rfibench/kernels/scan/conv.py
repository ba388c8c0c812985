"""The causal depthwise convolution and SiLU that come before the scan, fused on a CPU."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import conv1d, pad, silu
from torch.utils.flop_counter import register_flop_formula

from rfibench.dsp.jit import inline, kernel
from rfibench.kernels.buffers import applies, launch, padded, storage_dtype, trimmed
from rfibench.kernels.lanes import WIDTH, Lanes, accumulate, load, sigmoid, silu_slope, store

TAPS = 4


def causal_conv(x: Tensor, weight: Tensor, bias: Tensor, reverse: bool = False) -> Tensor:
    """Compute y_t = silu(bias + Σ_k weight[:, k] x_{t-3+k}) for x of shape (batch, L, D).

    With `reverse`, time runs backwards.
    """
    if x.device.type == "cpu" and not torch.compiler.is_exporting():
        return _fused(x, weight, bias, reverse)
    return reference_conv(x, weight, bias, reverse)


def reference_conv(x: Tensor, weight: Tensor, bias: Tensor, reverse: bool) -> Tensor:
    history = pad(x.transpose(1, 2), (0, TAPS - 1) if reverse else (TAPS - 1, 0))
    taps = weight.flip(1) if reverse else weight
    return silu(conv1d(history, taps[:, None].to(x.dtype), bias.to(x.dtype), groups=len(weight))).transpose(1, 2)


@inline
def _at(x: np.ndarray, row: int, t: int, channel: int) -> Lanes:
    """Load the lanes at time t, or zeros if t is outside the sequence."""
    inside = min(max(t, 0), x.shape[1] - 1)
    return load(x, (row, inside, channel)) * np.float32(inside == t)


@inline
def _filtered(x: np.ndarray, weight: np.ndarray, row: int, t: int, channel: int, direction: int) -> Lanes:
    """Sum weight[k] times x at 3 - k steps before t, over the taps k."""
    y = load(weight, (TAPS - 1, channel)) * load(x, (row, t, channel))
    for k in range(TAPS - 1):
        y = y + load(weight, (k, channel)) * _at(x, row, t - direction * (TAPS - 1 - k), channel)
    return y


@inline
def convolve_step(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray, row: int, t: int, direction: int
) -> None:
    for channel in range(0, x.shape[2], WIDTH):
        y = _filtered(x, weight, row, t, channel, direction) + load(bias, (channel,))
        store(out, (row, t, channel), y * sigmoid(y))


@kernel(parallel=True)
def _forward(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray, direction: int) -> None:
    for job in prange(x.shape[0] * x.shape[1]):
        row, t = divmod(np.intp(job), x.shape[1])
        convolve_step(x, weight, bias, out, row, t, direction)


@kernel
def _backward_row(arrays: Any, row: int, direction: int) -> None:
    x, weight, bias, d_out, d_x, d_parameters = arrays
    length, channels = x.shape[1:]
    d_y = np.empty((1, length, channels), np.float32)
    for t in range(length):
        for channel in range(0, channels, WIDTH):
            y = _filtered(x, weight, row, t, channel, direction) + load(bias, (channel,))
            store(d_y, (0, t, channel), load(d_out, (row, t, channel)) * silu_slope(y, sigmoid(y)))
    for t in range(length):
        for channel in range(0, channels, WIDTH):
            store(d_x, (row, t, channel), _filtered(d_y, weight, 0, t, channel, -direction))
            sample = load(x, (row, t, channel))
            for k in range(TAPS):
                accumulate(
                    d_parameters, (row, k, channel), sample * _at(d_y, 0, t + direction * (TAPS - 1 - k), channel)
                )
            accumulate(d_parameters, (row, TAPS, channel), load(d_y, (0, t, channel)))


@kernel(parallel=True)
def _backward(arrays: Any, direction: int) -> None:
    for row in prange(arrays[0].shape[0]):
        _backward_row(arrays, np.intp(row), direction)


@torch.library.custom_op("rfibench::causal_conv", mutates_args=(), device_types="cpu")
def _fused(x: Tensor, weight: Tensor, bias: Tensor, reverse: bool) -> Tensor:
    if not applies(x):  # The op stays, so that its FLOPs are counted alike.
        return reference_conv(x, weight, bias, reverse).contiguous()
    samples = padded(x, storage_dtype(x))
    out = torch.empty_like(samples)
    launch(_forward, samples, padded(weight.T), padded(bias), out, -1 if reverse else 1)
    return trimmed(out, x)


def _gradients(inputs: tuple[Tensor, ...], d_out: Tensor, reverse: bool) -> list[Tensor]:
    x, weight, bias = inputs
    if not applies(d_out):
        return torch.func.vjp(partial(reference_conv, reverse=reverse), x, weight, bias)[1](d_out)
    samples = padded(x, storage_dtype(x))
    d_x, d_parameters = torch.empty_like(samples), torch.zeros(len(x), TAPS + 1, samples.shape[2])
    tensors = samples, padded(weight.T), padded(bias), padded(d_out, samples.dtype), d_x, d_parameters
    launch(_backward, tensors, -1 if reverse else 1)
    d_weight = d_parameters[:, :TAPS, : len(weight)].sum(0).T.to(weight.dtype).contiguous()
    return [trimmed(d_x, x), d_weight, trimmed(d_parameters[:, TAPS].sum(0), bias)]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.reverse = inputs[3]


_fused.register_fake(lambda x, *_: x.new_empty(x.shape))
_fused.register_autograd(
    lambda ctx, d_out: (*_gradients(ctx.saved_tensors, d_out, ctx.reverse), None), setup_context=_remember
)


@register_flop_formula(torch.ops.rfibench.causal_conv)
def _flops(x_shape: torch.Size, *_: Any, **__: Any) -> int:
    return 2 * TAPS * x_shape.numel()
