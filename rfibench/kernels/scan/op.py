"""The selective scan: one custom op in front of all back ends."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

from rfibench.kernels.scan import backends


def selective_scan(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor, z: Tensor, bias: Tensor, reverse: bool = False
) -> Tensor:
    """Run Mamba's selective scan, with its state in float32:

        Δ = softplus(delta + bias);   h_t = exp(Δ_t A) h_{t-1} + Δ_t B_t u_t;   y_t = (C_t · h_t + D u_t) silu(z_t)

    Args:
        u: The input, of shape (batch, L, D).
        delta: The step before its bias and softplus, of the same shape.
        a: The negative decay rates, of shape (D, N).
        b: How the input enters the state, of shape (batch, L, N).
        c: How the state leaves, of the same shape.
        d: The skip's weights, of shape (D,).
        z: The gate, of the shape of `u`.
        bias: The step's bias, of shape (D,).
        reverse: Whether time runs from the last step to the first.

    Returns:
        y, of the shape of `u`.

    Example:
        >>> import torch, rfibench
        >>> u, b, d = torch.randn(1, 9, 32), torch.randn(1, 9, 16), torch.ones(32)
        >>> rfibench.selective_scan(u, u, -torch.ones(32, 16), b, b, d, u, d).shape
        torch.Size([1, 9, 32])
    """
    inputs = u, delta, a, b, c, d, z, bias
    # The kernels do not check bounds.
    sequence, channels = (*u.shape[:2], a.shape[1]), (u.shape[2],)
    expected = [u.shape, u.shape, (*channels, a.shape[1]), sequence, sequence, channels, u.shape, channels]
    if (shapes := [tensor.shape for tensor in inputs]) != expected:
        raise ValueError(f"selective_scan needs shapes {[*map(tuple, expected)]}, and got {[*map(tuple, shapes)]}.")
    save = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
    return scan_op(*inputs, reverse, save, backends.backend_for(u.device))[0]


@torch.library.custom_op("rfibench::selective_scan", mutates_args=())
def scan_op(
    u: Tensor,
    delta: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    d: Tensor,
    z: Tensor,
    bias: Tensor,
    reverse: bool,
    save: bool,
    backend: str,
) -> tuple[Tensor, Tensor]:
    """Return the scan's output, and the states that the backward pass starts from, in the back end's own layout."""
    return backends.forward(backend, (u, delta, a, b, c, d, z, bias), reverse, save)


@torch.library.custom_op("rfibench::selective_scan_backward", mutates_args=())
def _fused_backward(inputs: list[Tensor], saved: Tensor, d_out: Tensor, reverse: bool, backend: str) -> list[Tensor]:
    return backends.backward(inputs, saved, d_out, reverse, backend)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:8], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.reverse, _, ctx.backend = inputs[8:]


def _backward(ctx: Any, d_out: Tensor, _: Tensor | None) -> tuple[Tensor | None, ...]:
    *inputs, saved = ctx.saved_tensors
    gradients = _fused_backward if ctx.backend in backends.FUSED else backends.backward
    return *gradients(inputs, saved, d_out, ctx.reverse, ctx.backend), None, None, None


scan_op.register_autograd(_backward, setup_context=_remember)
scan_op.register_fake(lambda u, _, a, *rest: (u.new_empty(u.shape), backends.saved_states(u, a, *rest[-2:])))
_fused_backward.register_fake(lambda inputs, *_: [tensor.new_empty(tensor.shape) for tensor in inputs])


@register_flop_formula(torch.ops.rfibench.selective_scan)
def _flops(u_shape: torch.Size, _: torch.Size, a_shape: torch.Size, *__: Any, **___: Any) -> int:
    """Count 9 L D N FLOPs for the recurrence, and L D each for the skip and the gate."""
    return u_shape.numel() * (9 * a_shape[1] + 2)
