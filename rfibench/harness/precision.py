"""The precision in which a model trains and predicts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from rfibench.errors import RfibenchError
from rfibench.harness.cpu import cpu_info

PRECISION_VARIABLE = "RFIBENCH_PRECISION"


def training_precision(device: torch.device) -> str:
    """Choose the precision for training: mixed bfloat16 where the hardware has it natively, and otherwise float32."""
    wanted = os.environ.get(PRECISION_VARIABLE, "auto")
    if wanted in ("float32", "bfloat16"):
        return wanted
    if wanted != "auto":
        raise RfibenchError(f"{PRECISION_VARIABLE}={wanted} is unknown; choose from auto, float32, bfloat16.")
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "bfloat16" if "avx512_bf16" in cpu_info().get("flags", "") else "float32"


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=training_precision(device) == "bfloat16")


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep CUDA from running float32 convolutions and matrix products as TF32, which has only 10 bits of mantissa."""
    cudnn: Any = torch.backends.cudnn
    backends: list[Any] = [cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul]
    usual = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, usual, strict=True):
            backend.fp32_precision = precision
