import importlib.util
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch

from rfibench.errors import RfibenchError
from rfibench.kernels.scan import backends, reference
from rfibench.kernels.scan.backends import backend_for
from rfibench.kernels.scan.conv import causal_conv, reference_conv
from rfibench.kernels.scan.op import scan_op, selective_scan

SIZES = [(1, 1, 1, 1), (3, 37, 21, 5), (2, 16, 16, 16), (1, 197, 48, 16)]
needs_triton = pytest.mark.skipif(
    not importlib.util.find_spec("triton"), reason="Triton comes with torch on Linux only"
)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
both_ways = pytest.mark.parametrize("reverse", [False, True])


def make_inputs(batch, length, width, states, device="cpu"):
    torch.manual_seed(0)
    sequence, coupling = (batch, length, width), (batch, length, states)
    u, delta, a, b, c, d, z, bias = map(
        torch.randn, (sequence, sequence, (width, states), coupling, coupling, width, sequence, width)
    )
    return [tensor.to(device).requires_grad_() for tensor in (u, 3 * delta, -a.exp(), b, c, d, z, bias - 2)]


def with_gradients(function, inputs, *settings):
    y = function(*inputs, *settings)
    return y, *torch.autograd.grad(y, inputs, torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y))


def assert_match(found, expected, tolerance=2e-5):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).abs().max() <= tolerance * max(theirs.abs().max(), 1e-2)


def on(backend):
    return lambda *arguments: scan_op(*arguments, True, backend)[0]


def check_against_reference(backend, size, reverse, device="cpu"):
    inputs = make_inputs(*size, device)
    assert_match(
        with_gradients(on(backend), inputs, reverse),
        with_gradients(reference.scan, [x.double() for x in inputs], reverse),
    )


@both_ways
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("backend", ["numba", "reference"])
def test_output_and_gradients_match_the_reference(backend, size, reverse):
    check_against_reference(backend, size, reverse)


@needs_gpu
@both_ways
@pytest.mark.parametrize("size", SIZES)
def test_triton_on_a_gpu(size, reverse):
    check_against_reference("triton", size, reverse, "cuda")


@pytest.fixture(scope="module")
def mamba_interface():
    """mamba-ssm's own module, imported past the package's `__init__`, which needs CUDA."""
    if (spec := importlib.util.find_spec("mamba_ssm")) is None:
        pytest.skip("mamba-ssm is not installed; make test installs its Python part on Linux")
    package = types.ModuleType("mamba_ssm")
    package.__path__ = list(spec.submodule_search_locations)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "mamba_ssm", package)
        patch.setitem(sys.modules, "selective_scan_cuda", types.ModuleType("selective_scan_cuda"))
        interface = importlib.import_module("mamba_ssm.ops.selective_scan_interface")
        patch.setattr(interface, "selective_scan_fn", interface.selective_scan_ref)
        yield interface


@pytest.mark.parametrize("size", SIZES)
def test_numba_matches_mamba_ssms_reference(mamba_interface, size):
    def theirs(u, delta, a, b, c, d, z, bias):
        return mamba_interface.selective_scan_ref(u.mT, delta.mT, a, b.mT, c.mT, d, z.mT, bias, delta_softplus=True).mT

    inputs = make_inputs(*size)
    assert_match(with_gradients(selective_scan, inputs), with_gradients(theirs, inputs))


@both_ways
def test_the_mamba_ssm_adapter_over_that_packages_reference(mamba_interface, reverse):
    check_against_reference("mamba-ssm", SIZES[1], reverse)


def run_apart(function, **env):
    code = f"import runpy; runpy.run_path({str(Path(__file__))!r})[{function.__name__!r}]()"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def interpret_triton():
    check_against_reference("triton", (2, 19, 18, 3), False)
    check_against_reference("triton", (1, 33, 3, 2), True)


def compile_triton():
    import triton
    from triton.backends.compiler import GPUTarget

    from rfibench.kernels.scan import triton as kernels

    sizes = {"chunk_steps": kernels.CHUNK, "block": kernels.BLOCK_CHANNELS, "block_states": 16}
    settings = {"reverse": True, "save": True, **sizes}
    for kernel in (kernels.forward_kernel, kernels.backward_kernel):
        for dtype in ("*fp32", "*bf16"):
            kinds = dict.fromkeys(settings, "constexpr") | dict.fromkeys(("length", "width", "n_states"), "i32")
            kinds |= dict.fromkeys(("u", "delta", "z", "b", "c", "out", "d_out", "d_u", "d_delta", "d_z"), dtype)
            signature = {name: kinds.get(name, "*fp32") for name in kernel.arg_names}
            source = triton.compiler.ASTSource(
                kernel, signature, {name: settings[name] for name in signature if name in settings}
            )
            assert triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": kernels.WARPS}).asm[
                "cubin"
            ]


@needs_triton
def test_triton_in_its_interpreter():
    run_apart(interpret_triton, TRITON_INTERPRET="1")


@needs_triton
def test_triton_compiles_for_sm_90():
    run_apart(compile_triton, TRITON_INTERPRET="0")


@both_ways
@pytest.mark.parametrize("size", [*SIZES, (2, 2, 5, 1)])
def test_the_fused_convolution_matches_torchs(size, reverse):
    x, *_, bias = make_inputs(*size)
    inputs = [x, torch.randn(size[2], 4, requires_grad=True), bias]
    assert_match(with_gradients(causal_conv, inputs, reverse), with_gradients(reference_conv, inputs, reverse))


def test_bfloat16_activations():
    inputs = [x.bfloat16() if x.ndim == 3 else x for x in make_inputs(*SIZES[1])]
    found = with_gradients(selective_scan, inputs, True)
    assert found[0].dtype == torch.bfloat16
    assert_match(found, with_gradients(reference.scan, [x.float() for x in inputs], True), 0.02)


def test_the_result_does_not_depend_on_threads():
    inputs, usual, results = make_inputs(3, 50, 64, 16), torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        results.append(with_gradients(selective_scan, inputs))
    torch.set_num_threads(usual)
    assert all(map(torch.equal, *results))


def test_the_op_is_registered_correctly():
    checks = torch.library.opcheck(
        scan_op,
        (*make_inputs(*SIZES[1]), True, True, "numba"),
        test_utils=("test_schema", "test_autograd_registration", "test_faketensor"),
    )
    assert set(checks.values()) == {"SUCCESS"}


def test_mismatched_shapes_never_reach_a_kernel():
    inputs = make_inputs(*SIZES[1])
    with pytest.raises(ValueError, match="needs shapes"):
        selective_scan(inputs[0], inputs[1][:, :5], *inputs[2:])


def test_choosing_a_back_end(monkeypatch):
    assert backend_for(torch.device("cpu")) == "numba"
    monkeypatch.setenv("RFIBENCH_SCAN", "triton")
    with pytest.raises(RfibenchError, match="does not work on cpu"):
        backend_for(torch.device("cpu"))


def test_a_back_end_that_fails_its_trial_says_why(monkeypatch, capsys):
    monkeypatch.setitem(backends.FASTEST_FIRST, "cpu", ("triton", "numba"))
    assert backends._choose.__wrapped__("auto", torch.device("cpu")) == "numba"
    assert "the triton scan does not work on cpu (" in capsys.readouterr().err
