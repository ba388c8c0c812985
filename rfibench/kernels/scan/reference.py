"""The selective scan in plain torch: the definition that every other back end is tested against."""

import torch
from torch import Tensor
from torch.nn.functional import silu, softplus


def scan(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor, z: Tensor, bias: Tensor, reverse: bool
) -> Tensor:
    dtype = u.dtype
    wide = torch.promote_types(dtype, torch.float32)
    u, delta, a, b, c, d, z, bias = (tensor.to(wide) for tensor in (u, delta, a, b, c, d, z, bias))
    steps = list(zip(softplus(delta + bias).unbind(1), u.unbind(1), b.unbind(1), c.unbind(1), strict=True))
    state, outputs = u.new_zeros(len(u), *a.shape), []
    for dt, u_t, b_t, c_t in reversed(steps) if reverse else steps:
        state = torch.exp(dt[..., None] * a) * state + (dt * u_t)[..., None] * b_t[:, None]
        outputs.append((state * c_t[:, None]).sum(-1))
    y = torch.stack(outputs[::-1] if reverse else outputs, dim=1)
    return ((y + d * u) * silu(z)).to(dtype)
