"""The device that a model runs on, and how to get the most from it."""

import ctypes
import functools
import os
import platform
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import torch

import rfibench
from rfibench.errors import RfibenchError
from rfibench.models.scan.backends import backend_for
from rfibench.scoring.result import Environment

PRECISION_VARIABLE = "RFIBENCH_PRECISION"
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def choose_device(name: str = "auto") -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise RfibenchError(f"Unknown device {name!r}; choose from auto, cpu, cuda.")
    if name == "cuda" and not torch.cuda.is_available():
        raise RfibenchError("--device cuda needs an NVIDIA GPU, and torch finds none; use --device cpu.")
    keep_freed_memory()
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda", torch.cuda.current_device())


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors. Faulting their pages in again at each step can cost more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_ARENA_MAX, 1)  # Other threads' arenas would give their memory back regardless.
        libc.mallopt(M_TRIM_THRESHOLD, -1)


@functools.cache
def _cpu_info() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().partition("\n\n")[0].splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = _cpu_info()
    name = info.get("model name") or platform.processor() or platform.machine()
    # Cloud machines give one name to several generations of processor.
    return f"{name} (family {info['cpu family']}, model {info['model']})" if "cpu family" in info else name


def training_precision(device: torch.device) -> str:
    """Mixed bfloat16 where the hardware has it natively. Predictions are always made in float32."""
    wanted = os.environ.get(PRECISION_VARIABLE, "auto")
    if wanted in ("float32", "bfloat16"):
        return wanted
    if wanted != "auto":
        raise RfibenchError(f"{PRECISION_VARIABLE}={wanted} is unknown; choose from auto, float32, bfloat16.")
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "bfloat16" if "avx512_bf16" in _cpu_info().get("flags", "") else "float32"


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=training_precision(device) == "bfloat16")


@contextmanager
def torch_threads(count: int | None) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(count or usual)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def _commit() -> str | None:
    checkout = Path(rfibench.__file__).parent.parent
    if not (checkout / ".git").exists():
        return None
    described = subprocess.run(
        ["git", "-C", checkout, "describe", "--always", "--dirty"], capture_output=True, text=True
    )
    return described.stdout.strip() or None


def describe_environment(device: torch.device, scans: bool) -> Environment:
    versions = {"rfibench": rfibench.__version__, "python": platform.python_version(), "torch": str(torch.__version__)}
    return Environment(
        device=device.type,
        device_name=device_name(device),
        threads=torch.get_num_threads(),
        precision=training_precision(device),
        scan_backend=backend_for(device) if scans else None,
        versions=versions | {package: version(package) for package in ("numpy", "numba", "timm")},
        commit=_commit(),
    )
