"""Handing torch tensors to the Numba kernels."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numba
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from rfibench.kernels import switch
from rfibench.kernels.lanes import WIDTH

# On OpenMP, Numba's loops run on torch's own threads. With a second pool, the two fight for the cores.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
_ONE_AT_A_TIME = threading.Lock()


def applies(tensor: Tensor) -> bool:
    """Say whether a CPU kernel may stand in for torch's ops: not while a counter, tracer or compiler follows them."""
    followed = torch.compiler.is_compiling() or torch.jit.is_tracing() or is_in_torch_dispatch_mode()
    return not followed and type(tensor) is Tensor and tensor.is_cpu and switch.enabled()


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Run a parallel kernel on as many threads as torch has, with NumPy views in place of tensors."""
    wanted = torch.get_num_threads()
    numba.set_num_threads(min(wanted, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != wanted:  # Starting Numba's pool resets OpenMP's thread count.
        torch.set_num_threads(wanted)
    # Without OpenMP, Numba falls back on a work queue, which aborts the process if two threads use it at once.
    with _ONE_AT_A_TIME if numba.threading_layer() == "workqueue" else nullcontext():
        kernel(*map(_as_array, arguments))


def _as_array(value: Any) -> Any:
    if isinstance(value, Tensor):
        return (value.detach().view(torch.int16) if value.dtype == torch.bfloat16 else value.detach()).numpy()
    return tuple(map(_as_array, value)) if isinstance(value, tuple | list) else value


def storage_dtype(tensor: Tensor) -> torch.dtype:
    """Choose the dtype in which kernels read and write a tensor: bfloat16 or float32. All arithmetic is float32."""
    return torch.bfloat16 if tensor.dtype == torch.bfloat16 else torch.float32


def padded(tensor: Tensor, dtype: torch.dtype = torch.float32, width: int = WIDTH) -> Tensor:
    """Make a tensor contiguous, and pad its last axis with zeros to a whole number of vectors."""
    extra = -tensor.shape[-1] % width
    tensor = pad(tensor, (0, extra)) if extra else tensor
    return (tensor if tensor.dtype == dtype else tensor.to(dtype)).contiguous()


def trimmed(tensor: Tensor, like: Tensor) -> Tensor:
    """Undo `padded`."""
    if tensor.shape == like.shape and tensor.dtype == like.dtype:
        return tensor.contiguous()
    return tensor[..., : like.shape[-1]].to(like.dtype).contiguous()
