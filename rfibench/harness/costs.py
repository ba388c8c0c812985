"""Measuring a model's parameters, FLOPs and latency together."""

import torch
from torch import nn

from rfibench.harness.flops import count_flops
from rfibench.harness.latency import measure_latency
from rfibench.progress import say
from rfibench.runs.result import Costs

BATCH_SIZES = (1, 48)


def measure_costs(model: nn.Module, record_length: int, device: torch.device, latency: bool = True) -> Costs:
    """Count a model's parameters and FLOPs, and time it on the CPU, and on the device too if that is a GPU.

    Every model is timed just as it predicts, with no layer folded or replaced.
    """
    breakdown, uncounted = count_flops(model.cpu(), record_length)
    if uncounted:
        say(f"Warning: no FLOP formula for {', '.join(uncounted)}, so the count is too low.")
    devices = dict.fromkeys([torch.device("cpu"), device] if latency else [])
    return Costs(
        parameters=sum(each.numel() * (2 if each.is_complex() else 1) for each in model.parameters()),
        flops=breakdown.front_end + breakdown.layers + breakdown.scan,
        flops_breakdown=breakdown,
        uncounted_ops=uncounted,
        latency=tuple(
            measure_latency(model.to(each), record_length, batch, each) for each in devices for batch in BATCH_SIZES
        ),
    )
