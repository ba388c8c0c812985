"""The peers' side of each comparison. It runs in the peers' environment and prints seconds for one unit of work.

Each peer gets the best of the settings that it offers: batch size, precision, and mambapy's two scans.
"""

import statistics
import sys
import time
from pathlib import Path

import torch

DEVICE = "cuda" if sys.argv[1].endswith("_gpu") else "cpu"
WARM_UPS = 3
CPU_INFO = Path("/proc/cpuinfo")
MIXED = (False, True) if CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text() else (False,)


def median_s(work, rounds=3):
    times = []
    for _ in range(WARM_UPS + rounds):
        started = time.perf_counter()
        work()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[WARM_UPS:])


def autocast(mixed):
    return torch.autocast("cpu", torch.bfloat16, enabled=mixed)


def vim(layers=24, pscan=True):
    from mambapy.vim import MambaConfig, VMamba

    return VMamba(MambaConfig(d_model=192, n_layers=layers, pscan=pscan))


def step_s(model, inputs, loss_of, mixed, rounds=2, **options):
    """Of one training step, for each sample."""
    optimizer = torch.optim.AdamW(model.parameters(), **options)

    def step():
        with autocast(mixed):
            loss = loss_of(model(inputs).float())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return median_s(step, rounds) / len(inputs)


def vim_training():
    return min(
        step_s(vim(), torch.randn(batch, 197, 192), torch.mean, mixed, fused=True)
        for batch in (1, 2)
        for mixed in MIXED
    )


@torch.inference_mode()
def vim_forward():
    def seconds(model, mixed):
        with autocast(mixed):
            return median_s(lambda: model(torch.randn(1, 197, 192)), 15)

    return min(seconds(vim(pscan=pscan), mixed) for pscan in (True, False) for mixed in MIXED)


def scan():
    block, batch = vim(1).layers[0].mixer, 48 if DEVICE == "cuda" else 8
    shapes = [(batch, 197, 384)] * 3 + [(batch, 197, 16)] * 2 + [(384, 16), (384,), (384,)]
    inputs = u, delta, z, b, c, a, d, bias = [(-torch.rand(shape, device=DEVICE)).requires_grad_() for shape in shapes]

    def both_ways():
        y = block.selective_scan(u, torch.nn.functional.softplus(delta + bias), a, b, c, d) * torch.nn.functional.silu(
            z
        )
        torch.autograd.grad(y, inputs, torch.ones_like(y))

    return median_s(both_ways, 5)


def mamba_ssm_gpu():
    from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

    sequence, coupling = (48, 384, 197), (48, 16, 197)
    shapes = sequence, sequence, (384, 16), coupling, coupling, (384,), sequence, (384,)
    inputs, upstream = (
        [(-torch.rand(shape, device=DEVICE)).requires_grad_() for shape in shapes],
        torch.ones(sequence, device=DEVICE),
    )
    return median_s(lambda: torch.autograd.grad(selective_scan_fn(*inputs, delta_softplus=True), inputs, upstream), 100)


def resnet18(tuned):
    import timm

    layout = torch.channels_last if tuned else torch.contiguous_format
    images, labels = torch.randn(48, 3, 224, 224).contiguous(memory_format=layout), torch.randint(6, (48,))
    model, options = (
        timm.create_model("resnet18", num_classes=6).to(memory_format=layout),
        {"fused": True} if tuned else {},
    )
    return min(
        step_s(model, images, lambda y: torch.nn.functional.cross_entropy(y, labels), mixed, 3, **options)
        for mixed in (MIXED if tuned else [False])
    )


def generation():
    from torchsig.datasets.datasets import TorchSigIterableDataset
    from torchsig.utils.defaults import TorchSigDefaults

    sizes = {"num_iq_samples_dataset": 4096, "fft_size": 64, "fft_stride": 64}
    durations = {"signal_duration_in_samples_min": 3277, "signal_duration_in_samples_max": 4096}
    records = iter(
        TorchSigIterableDataset(["tone"], metadata=TorchSigDefaults().default_dataset_metadata | sizes | durations)
    )
    return median_s(lambda: [next(records) for _ in range(300)]) / 300


WORKS = {
    "vim_training": vim_training,
    "vim_forward": vim_forward,
    "scan": scan,
    "scan_gpu": scan,
    "mamba_ssm_gpu": mamba_ssm_gpu,
    "resnet18_defaults": lambda: resnet18(tuned=False),
    "resnet18_tuned": lambda: resnet18(tuned=True),
    "generation": generation,
}
print(WORKS[sys.argv[1]]())
