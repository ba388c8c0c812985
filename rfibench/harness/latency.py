"""Latency and peak memory of inference."""

import time
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rfibench.harness.environment import device_name
from rfibench.harness.precision import exact_float32
from rfibench.runs.result import Latency

WARM_UP_S = 0.1
ENOUGH_PASSES, ENOUGH_S, MOST_S = 30, 0.5, 10.0


def time_once(work: Callable[[], object], device: torch.device) -> float:
    """Return the milliseconds that some work takes. A GPU runs behind the host, so it is timed by its own events."""
    if device.type == "cuda":
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize(device)
        start.record()
        work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end)
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1e3


def time_passes(work: Callable[[], object], device: torch.device) -> list[float]:
    """Warm up, then time passes until there are enough, or another would pass the limit."""
    started = time.perf_counter()
    while time.perf_counter() - started < WARM_UP_S:
        time_once(work, device)
    times_ms, spent_s = [], 0.0
    while True:
        times_ms.append(time_once(work, device))
        spent_s += times_ms[-1] / 1e3
        if (len(times_ms) >= ENOUGH_PASSES and spent_s >= ENOUGH_S) or spent_s + times_ms[-1] / 1e3 > MOST_S:
            return times_ms


class _LiveTensors(TorchDispatchMode):
    """Tracks the bytes that live tensors hold, since the CPU's allocator does not record its peak."""

    def __init__(self) -> None:
        super().__init__()
        self.live: dict[int, int] = {}
        self.peak = 0

    def hold(self, values: Any) -> None:
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(values) if isinstance(leaf, Tensor)):
            if id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, id(storage))
        self.peak = max(self.peak, sum(self.live.values()))

    def __torch_dispatch__(self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        out = op(*args, **(kwargs or {}))
        self.hold(out)
        return out


def peak_bytes(model: nn.Module, iq: Tensor) -> int:
    """Measure the most memory that weights, input and activations take at once in one pass."""
    tracker = _LiveTensors()
    tracker.hold([iq, *model.parameters(), *model.buffers()])
    with torch.no_grad(), tracker:
        model(iq)
    return tracker.peak


def measure_latency(model: nn.Module, record_length: int, batch_size: int, device: torch.device) -> Latency:
    """Time a model that is already on the device. It runs in float32, as it does for predictions."""
    iq = torch.randn(batch_size, 2, record_length, generator=torch.Generator().manual_seed(0)).to(device)
    memory = peak_bytes(model.eval(), iq)
    with torch.inference_mode(), exact_float32():
        times_ms = time_passes(lambda: model(iq), device)
    return latency_row(times_ms, record_length, batch_size, device, memory)


def latency_row(
    times_ms: list[float], record_length: int, batch_size: int, device: torch.device, memory: int | None
) -> Latency:
    median_ms, p95_ms = np.percentile(times_ms, [50, 95])
    return Latency(
        device=device.type,
        device_name=device_name(device),
        threads=torch.get_num_threads(),
        precision="float32",
        batch_size=batch_size,
        median_ms=round(median_ms, 4),
        p95_ms=round(p95_ms, 4),
        passes=len(times_ms),
        peak_memory_mb=memory and round(memory / 1e6, 2),
        million_samples_per_s=round(batch_size * record_length / median_ms / 1e3, 4),
    )
