"""Training as a share of the ceiling, which is the speed of a large matrix product at the same precision."""

import functools
import timeit

import pytest
import torch

import rfibench
from benchmarks.workloads import command
from rfibench.harness.device import choose_device
from rfibench.harness.precision import training_precision
from rfibench.runs.recipe import Recipe

PRECISION = training_precision(choose_device("cpu"))
HEADERS = "Work", "Time", "GFLOP/s", "Share of the ceiling"
PASSES = 3  # A training step counts as this many forward passes.


@functools.cache
def ceiling(precision):
    """Return the most FLOP a second that a product of two large matrices reaches."""
    a = torch.randn(2048, 2048, dtype=getattr(torch, precision))
    return 2 * 2048**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=20))


def test_ceilings(add_row):
    for precision in dict.fromkeys([PRECISION, "float32"]):
        add_row(HEADERS, f"A matrix product in {precision}", "", f"{ceiling(precision) / 1e9:.0f}", "100%")


@pytest.mark.parametrize("name", ["hybrid", "self-onn", "vision-mamba", "resnet18", "vgg16", "vit"])
def test_a_full_size_step(name, timed, training_step, add_row):
    seconds = timed(training_step(name, 48), 3, 2)
    speed = PASSES * 48 * rfibench.profile(name, "paper", latency=False).flops / seconds
    add_row(HEADERS, f"A step of {name}", f"{seconds:.2f} s", f"{speed / 1e9:.0f}", f"{speed / ceiling(PRECISION):.0%}")


def test_the_default_run(dataset, tmp_path, add_row):
    """The time is the whole process's. Its predictions are made in float32, and count against that ceiling."""
    seconds, mebibytes, _ = command(f"run --model hybrid --data {dataset.folder} --out {tmp_path / 'run'}")
    flops, rows, epochs = rfibench.profile("hybrid", latency=False).flops, dataset.manifest.rows, Recipe().epochs
    trained = PASSES * flops * epochs * rows["train"]
    predicted = flops * (epochs * rows["validation"] + rows["test"] + rows["sweep"])
    share = (trained / ceiling(PRECISION) + predicted / ceiling("float32")) / seconds
    speed = f"{(trained + predicted) / seconds / 1e9:.0f}"
    add_row(HEADERS, "rfibench run --model hybrid", f"{seconds:.0f} s, {mebibytes:,.0f} MiB", speed, f"{share:.0%}")
