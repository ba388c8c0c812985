"""The fast forms of the monitor's views, against their definition in torch."""

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper

import rfibench
from rfibench.generators.generate import generate
from rfibench.generators.rows import waveforms
from rfibench.kernels.views import SHAPES, cpu
from rfibench.kernels.views.onnx import views_graph
from rfibench.models.monitor_views import Views
from rfibench.monitor.runtime import open_session
from rfibench.suites.plan import make_plan

LENGTHS = pytest.mark.parametrize("length", [960, 1023, 2000, 4096, 5000])


@pytest.fixture(scope="module")
def records():
    """Every class of the suite, then silence, a large DC offset, and very small and very large values."""
    iq = np.tile(waveforms(generate(make_plan("gnss"), "validation", 0, 32)), 2)
    iq[0], iq[1], iq[2], iq[3] = 0, iq[1] + 5 * iq[1].std(), iq[2] * 1e-12, iq[3] * 1e12
    return iq


def assert_are_the_views(found, iq):
    for view, expected in zip(found, Views().definition(torch.from_numpy(iq)), strict=True):
        np.testing.assert_allclose(view, expected.numpy(), atol=1e-3)


@LENGTHS
def test_the_kernel_gives_the_views(records, length):
    assert_are_the_views(cpu.views(records[:, :, :length]), records[:, :, :length])


@LENGTHS
def test_the_onnx_graph_gives_the_views(records, length):
    graph, iq = views_graph("iq"), records[:, :, :length].copy()
    graph.name = "views"
    graph.input.append(helper.make_tensor_value_info("iq", TensorProto.FLOAT, ["batch", 2, "length"]))
    graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in SHAPES)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    assert_are_the_views(open_session(model.SerializeToString(), 1).run(None, {"iq": iq}), iq)


def test_the_kernel_keeps_a_nan_within_its_record(records):
    iq = records[4:7, :, :4096].copy()
    iq[1, 0, 7] = np.nan
    for view in cpu.views(iq)[:4]:
        assert np.isnan(view).reshape(3, -1).any(axis=1).tolist() == [False, True, False]


def test_training_uses_the_kernel_unless_it_is_switched_off(records, monkeypatch):
    model, iq, calls = rfibench.create_model("monitor", suite="gnss"), torch.from_numpy(records[:4]), []
    monkeypatch.setattr(cpu, "views", lambda iq, views=cpu.views: calls.append(len(iq)) or views(iq))
    model(iq).sum().backward()
    monkeypatch.setenv("RFIBENCH_KERNELS", "off")
    model(iq)
    assert calls == [4]


def test_a_gradient_reaches_the_samples(records):
    iq = torch.from_numpy(records[4:6]).requires_grad_()
    rfibench.load_model("monitor")(iq).square().sum().backward()
    assert iq.grad.abs().sum() > 0
