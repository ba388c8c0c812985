import pytest
import torch

import rfibench
from rfibench.harness.device import choose_device
from rfibench.harness.precision import autocast
from rfibench.kernels.scan import backends
from rfibench.kernels.scan.op import scan_op

CPU = choose_device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="not measured: there is no GPU")
SETTLING_STEPS = 3  # until the heap stops growing; the peers get as many


def test_vision_mamba_training(timed, peer, report, training_step):
    ours_s = timed(training_step("vision-mamba", 48), 3, SETTLING_STEPS) / 48
    report("Vision Mamba, training, a sample", ours_s, "mambapy", peer("vim_training"), 10)


def test_vision_mamba_forward(timed, peer, report):
    model, iq = rfibench.create_model("vision-mamba", "paper").eval(), torch.randn(1, 2, 4096)
    with torch.inference_mode(), autocast(CPU):
        ours_s = timed(lambda: model(iq), 200)
    report("Vision Mamba, one forward pass", ours_s, "mambapy", peer("vim_forward"), 6)


def scan_inputs(batch, device):
    """Make inputs of the sizes that the full-size Vision Mamba scans."""
    sequence, coupling = (batch, 197, 384), (batch, 197, 16)
    shapes = sequence, sequence, (384, 16), coupling, coupling, (384,), sequence, (384,)
    return [-torch.rand(shape, device=device) for shape in shapes]


def scan_both_ways(backend, batch, device):
    inputs = [each.requires_grad_() for each in scan_inputs(batch, device)]
    upstream = torch.ones_like(inputs[0])

    def work():
        torch.autograd.grad(scan_op(*inputs, False, True, backend)[0], inputs, upstream)
        if device == "cuda":
            torch.cuda.synchronize()

    return work


def test_scan(timed, peer, report):
    report(
        "Scan, forward and backward, batch 8", timed(scan_both_ways("numba", 8, "cpu"), 50), "mambapy", peer("scan"), 20
    )


def test_resnet18_training(timed, peer, report, training_step):
    ours_s = timed(training_step("resnet18", 48), 3, SETTLING_STEPS) / 48
    report("ResNet18, training, a sample", ours_s, "timm, torch's defaults", peer("resnet18_defaults", tuned=False), 2)
    report("ResNet18, training, a sample", ours_s, "timm, tuned", peer("resnet18_tuned"), 0.9)


@needs_gpu
@pytest.mark.parametrize(("channels", "steps"), [(4, 8), (4, 16), (8, 4), (8, 8), (8, 16), (16, 4), (16, 8)])
def test_tiles_of_the_scan_on_a_gpu(channels, steps, add_row, monkeypatch):
    """Time the kernels alone, on bfloat16 activations as in training, to choose their two constants."""
    from triton.testing import do_bench_cudagraph

    monkeypatch.setattr(backends.implementation("triton"), "BLOCK_CHANNELS", channels)
    monkeypatch.setattr(backends.implementation("triton"), "CHUNK", steps)
    inputs = [each.bfloat16() if each.ndim == 3 else each for each in scan_inputs(48, "cuda")]
    y, saved = backends.forward("triton", inputs, False, True)
    passes = (
        lambda: backends.forward("triton", inputs, False, True),
        lambda: backends.backward(inputs, saved, y, False, "triton"),
    )
    times = (f"{do_bench_cudagraph(work, return_mode='median') * 1e3:.0f} µs" for work in passes)
    add_row(("The GPU scan's tile", "Forward", "Backward"), f"{channels} channels, {steps} steps", *times)


@needs_gpu
def test_scan_on_a_gpu(timed, peer, report):
    ours_s = timed(scan_both_ways("triton", 48, "cuda"), 100)
    report("GPU scan, forward and backward, batch 48", ours_s, "mambapy", peer("scan_gpu"), 5)
    pytest.importorskip("selective_scan_cuda", reason="not measured: mamba-ssm's kernel is not built")
    report("GPU scan, forward and backward, batch 48", ours_s, "mamba-ssm", peer("mamba_ssm_gpu"), 1)
