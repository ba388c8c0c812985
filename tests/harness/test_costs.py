import time

import pytest
import torch
from torch import nn

import rfibench
from rfibench.harness.costs import measure_costs
from rfibench.harness.device import choose_device
from rfibench.harness.flops import count_flops
from rfibench.harness.latency import peak_bytes, time_once
from rfibench.models.layers import BatchNorm1d, Conv1d


def resnet18_multiply_adds():
    total, before = 112**2 * 3 * 64 * 49, 64
    for side, width in ((56, 64), (28, 128), (14, 256), (7, 512)):
        total += side**2 * width * (9 * before + 27 * width + before * (before != width))
        before = width
    return total


def vgg16_multiply_adds():
    total, before = 49 * 512 * 4096 + 4096**2, 3
    for side, width, layers in ((224, 64, 2), (112, 128, 2), (56, 256, 3), (28, 512, 3), (14, 512, 3)):
        total += side**2 * 9 * width * (before + (layers - 1) * width)
        before = width
    return total


PATCHES = 196 * 768 * 192
MULTIPLY_ADDS = {
    "resnet18": resnet18_multiply_adds(),
    "vgg16": vgg16_multiply_adds(),
    "vit": PATCHES + 12 * (197 * 12 * 192**2 + 2 * 197**2 * 192),
    "vision-mamba": PATCHES + 24 * 197 * 384 * (3 * 192 + 2 * (4 + 44 + 12)),
}


@pytest.mark.parametrize("name", MULTIPLY_ADDS)
def test_flops_agree_with_hand_formulas(name):
    costs = rfibench.profile(name, "paper", latency=False)
    scan = 48 * 197 * 384 * (9 * 16 + 2) * (name == "vision-mamba")
    assert costs.flops == pytest.approx(2 * MULTIPLY_ADDS[name] + scan, rel=0.02)
    assert costs.flops_breakdown.scan == scan
    assert costs.flops_breakdown.front_end > 31 * 5 * 256 * 8
    assert costs.uncounted_ops == ()


def test_matched_cnn_costs_a_fiftieth_of_the_full_size_hybrid():
    assert (
        50 * rfibench.profile("matched-cnn", latency=False).flops
        <= rfibench.profile("hybrid", "paper", latency=False).flops
    )


class Applies(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    ("function", "flagged"),
    [
        (lambda x: torch.linalg.svdvals(x), "aten._linalg_svd"),
        (lambda x: torch.tensor(x.numpy() ** 2), "work outside torch"),
    ],
)
def test_an_op_that_cannot_be_counted_is_flagged(function, flagged):
    assert count_flops(Applies(function), 64)[1] == (flagged,)


@pytest.mark.parametrize(
    ("layer", "multiply_adds"),
    [
        (nn.TransformerEncoderLayer(256, 4, 512, batch_first=True), 2 * (4 * 256**2 + 2 * 256 * 512) + 2 * 4 * 256),
        (nn.LSTM(256, 128, batch_first=True), 2 * 4 * 128 * (256 + 128)),
    ],
)
def test_fused_layers_are_counted(layer, multiply_adds):
    breakdown, uncounted = count_flops(layer, 256)
    assert (breakdown.layers, uncounted) == (pytest.approx(2 * multiply_adds, rel=0.02), ())


def test_peak_memory_is_the_most_held_at_once():
    assert peak_bytes(Applies(lambda x: x.repeat(10).sum() + x.repeat(5).sum()), torch.zeros(1000)) == pytest.approx(
        44_000, abs=20
    )


def test_fused_attention_counts_its_softmax():
    def attend(iq):
        tokens = iq.view(1, 1, 32, 16)
        return nn.functional.scaled_dot_product_attention(tokens, tokens, tokens)

    assert measure_costs(Applies(attend), 256, []).flops == 32 * 32 * (2 * 16 + 3 + 2 * 16)


def test_a_known_delay_is_measured():
    assert time_once(lambda: time.sleep(0.02), torch.device("cpu")) >= 20


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_known_delay_on_a_gpu_is_waited_for():
    assert time_once(lambda: torch.cuda._sleep(200_000_000), torch.device("cuda")) >= 50  # at any clock up to 4 GHz


def test_profile_reports_torch_and_onnxruntime(cli):
    pytest.importorskip("onnxruntime")
    costs = cli("profile", "--model", "matched-cnn", "--device", "cpu", "--threads", 2, "--json").json()
    rows = [(row["device"], row["threads"], row["batch_size"]) for row in costs["latency"]]
    assert rows == [
        (device, threads, batch)
        for device, threads in (("cpu", 2), ("onnxruntime", 2), ("onnxruntime", 1))
        for batch in (1, 48)
    ]
    assert all(
        row["million_samples_per_s"] == pytest.approx(4.096 * row["batch_size"] / row["median_ms"], rel=0.02)
        for row in costs["latency"]
    )
    assert costs["onnx_bytes"] > 3.9 * costs["parameters"]


class ComplexLinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(256, 100, bias=False, dtype=torch.complex64)

    def forward(self, iq):
        return self.layer(torch.complex(iq[:, 0], iq[:, 1]))


def test_a_complex_layer_costs_what_its_four_real_products_do():
    costs = measure_costs(ComplexLinear(), 256, [])
    assert (costs.flops, costs.parameters, costs.uncounted_ops) == (4 * 2 * 256 * 100, 2 * 256 * 100, ())


@pytest.mark.parametrize(("convolution", "norm"), [(nn.Conv1d, nn.BatchNorm1d), (Conv1d, BatchNorm1d)])
def test_every_model_is_timed_with_all_its_layers_and_without_tf32(convolution, norm):
    model, seen = nn.Sequential(convolution(2, 4, 3), norm(4)), []
    model[1].register_forward_hook(lambda *_: seen.append(torch.backends.cudnn.conv.fp32_precision))
    costs = measure_costs(model, 64, [torch.device("cpu")])
    assert seen.count("ieee") >= sum(row.passes for row in costs.latency)
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which torch cannot reach a GPU")
def test_a_gpu_that_cannot_run_an_op_is_not_chosen(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto").type == "cpu"
    assert "cannot run on the GPU" in capsys.readouterr().err
    with pytest.raises(rfibench.RfibenchError, match="use --device cpu"):
        choose_device("cuda")
