"""The scan's back ends: choosing one, and calling it."""

import functools
import importlib
import os
from types import ModuleType

import torch
from torch import Tensor

from rfibench.errors import RfibenchError, first_line, suggest
from rfibench.kernels import switch
from rfibench.kernels.lanes import WIDE
from rfibench.progress import say

VARIABLE = "RFIBENCH_SCAN"
MODULES = {"reference": "reference", "numba": "cpu", "triton": "triton", "mamba-ssm": "mamba_ssm"}
# The modules of these back ends have `forward` and `backward`, and save their state once every `CHUNK` steps. The
# others have one differentiable function, `scan`.
FUSED = ("numba", "triton")
FASTEST_FIRST = {"cpu": ("numba",), "cuda": ("triton", "mamba-ssm")}


@functools.cache
def implementation(name: str) -> ModuleType:
    return importlib.import_module(f"rfibench.kernels.scan.{MODULES[name]}")


def saved_states(u: Tensor, a: Tensor, save: bool, name: str) -> Tensor:
    """Allocate room for the states that a fused back end saves once a chunk, for its backward pass."""
    chunks = -(-u.shape[1] // implementation(name).CHUNK) if save and name in FUSED else 0
    return u.new_empty((u.shape[0], chunks, -(-a.shape[0] // WIDE) * WIDE * a.shape[1]), dtype=torch.float32)


def forward(name: str, inputs: tuple[Tensor, ...], reverse: bool, save: bool) -> tuple[Tensor, Tensor]:
    saved = saved_states(inputs[0], inputs[2], save, name)
    if name in FUSED:
        return implementation(name).forward(inputs, saved, reverse), saved
    return implementation(name).scan(*inputs, reverse).contiguous(), saved


def backward(inputs: list[Tensor], saved: Tensor, d_out: Tensor, reverse: bool, name: str) -> list[Tensor]:
    if name in FUSED:
        return implementation(name).backward(tuple(inputs), saved, d_out, reverse)
    with torch.enable_grad():
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        return list(torch.autograd.grad(implementation(name).scan(*leaves, reverse), leaves, d_out))


def backend_for(device: torch.device) -> str:
    """Name the back end that RFIBENCH_SCAN names, or else the fastest that works on the device."""
    return _choose(os.environ.get(VARIABLE, "auto"), device) if switch.enabled() else "reference"


@functools.cache
def _choose(wanted: str, device: torch.device) -> str:
    if wanted == "auto":
        for name in FASTEST_FIRST.get(device.type, ()):
            if not (fault := _fault(name, device)):
                return name
            say(f"Note: the {name} scan does not work on {device.type} ({fault}), so a slower one takes over.")
        return "reference"
    if wanted not in MODULES:
        raise RfibenchError(f"{VARIABLE}={wanted} is not a scan back end; {suggest(wanted, ['auto', *MODULES])}")
    if fault := _fault(wanted, device):
        raise RfibenchError(f"The {wanted} scan does not work on {device.type} ({fault}); unset {VARIABLE}.")
    return wanted


def _fault(name: str, device: torch.device) -> str | None:
    """Say why a back end cannot be used, or return None.

    It is tried on a small input, since importing proves little.
    """
    if name == "reference" or (name, device.type) == ("numba", "cpu"):
        return None
    shapes = [(2, 37, 24), (2, 37, 24), (24, 16), (2, 37, 16), (2, 37, 16), (24,), (2, 37, 24), (24,)]
    generator = torch.Generator().manual_seed(0)
    try:
        with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
            inputs, outcomes = [-torch.rand(shape, generator=generator).to(device) for shape in shapes], []
            for each in (name, "reference"):
                y, saved = forward(each, tuple(inputs), True, True)
                outcomes.append([y, *backward(inputs, saved, torch.ones_like(y), True, each)])
            torch.testing.assert_close(*outcomes, rtol=1e-3, atol=1e-3)
    except Exception as error:
        return f"{type(error).__name__}: {first_line(error)}"
    return None
