"""Measuring a model's parameters, FLOPs and latency together."""

from collections.abc import Sequence

import torch
from torch import nn

from rfibench.harness.flops import count_flops
from rfibench.harness.latency import measure_latency
from rfibench.progress import say
from rfibench.runs.result import Costs

BATCH_SIZES = (1, 48)


def timed_on(device: torch.device) -> list[torch.device]:
    """List the devices on which a model is usually timed: the CPU, and the GPU too if it runs on one."""
    return list(dict.fromkeys([torch.device("cpu"), device]))


def measure_costs(model: nn.Module, record_length: int, devices: Sequence[torch.device]) -> Costs:
    """Count a model's parameters and FLOPs, and time it on each of the devices, of which there may be none.

    Every model is timed just as it predicts, with no layer folded or replaced.
    """
    breakdown, uncounted = count_flops(model.cpu(), record_length)
    if uncounted:
        say(f"Warning: no FLOP formula for {', '.join(uncounted)}, so the count is too low.")
    return Costs(
        parameters=sum(each.numel() * (2 if each.is_complex() else 1) for each in model.parameters()),
        flops=breakdown.front_end + breakdown.layers + breakdown.scan,
        flops_breakdown=breakdown,
        uncounted_ops=uncounted,
        latency=tuple(
            measure_latency(model.to(each), record_length, batch, each) for each in devices for batch in BATCH_SIZES
        ),
    )
