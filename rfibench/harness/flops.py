"""FLOPs for one record, at 2 per multiply-add, with every op either counted or named.

Matrix products, convolutions and attention follow their usual formulas, an FFT of n points is 5 n log2 n, ranking n
values is n log2 n, the scan has a formula of its own, and other arithmetic counts once for each element. Moving data is
free. Complex numbers count as the real arithmetic that they need, so a complex multiply-add is four real ones.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from rfibench.models.front_ends import FrontEnd
from rfibench.runs.result import FlopsBreakdown

MOVES_DATA = {
    *("_conj_physical", "_local_scalar_dense", "_to_copy", "_unsafe_index", "_unsafe_view", "arange", "cat", "clone"),
    *("complex", "constant_pad_nd", "copy", "embedding", "empty", "empty_like", "eye", "fill", "flip", "full"),
    *("full_like", "gather", "hamming_window", "hann_window", "im2col", "index", "index_put", "index_select"),
    *("linspace", "new_empty", "new_full", "new_ones", "new_zeros", "ones", "ones_like", "pixel_shuffle"),
    *("pixel_unshuffle", "reflection_pad1d", "reflection_pad2d", "repeat", "replication_pad1d", "replication_pad2d"),
    *("roll", "scalar_tensor", "scatter", "stack", "tril", "triu", "unsafe_split", "upsample_nearest1d"),
    *("upsample_nearest2d", "zero", "zeros", "zeros_like"),
}
# Light ops that torch tags neither as pointwise nor as reductions: FLOPs for each element of the largest tensor.
PER_ELEMENT = {
    **dict.fromkeys(("cumsum", "gelu", "glu", "hardswish", "masked_fill", "max", "min", "_prelu_kernel"), 1),
    **dict.fromkeys(("avg_pool2d", "_adaptive_avg_pool2d", "max_pool2d_with_indices", "adaptive_max_pool2d"), 1),
    **dict.fromkeys(("native_batch_norm", "_native_batch_norm_legit_no_training", "log_sigmoid_forward"), 2),
    **dict.fromkeys(("_softmax", "_safe_softmax", "_log_softmax", "_fused_rms_norm", "_weight_norm_interface"), 3),
    **dict.fromkeys(("native_layer_norm", "native_group_norm", "upsample_linear1d"), 4),
    **dict.fromkeys(("upsample_bilinear2d", "_upsample_bilinear2d_aa"), 8),
}
# For each complex element. Any other light op counts twice its real form.
COMPLEX_FLOPS = {
    **dict.fromkeys(("abs", "linalg_vector_norm", "var", "std"), 4),
    **dict.fromkeys(("mul", "pow", "prod", "reciprocal", "sgn"), 6),
    **{"addcmul": 8, "div": 11, "addcdiv": 13},
}


def _fft(name: str, signal: Tensor, dims: list[int]) -> int:
    points = math.prod(signal.shape[dim] for dim in dims)
    return round((5 if name == "_fft_c2c" else 2.5) * signal.numel() * math.log2(points))


def _ranked(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
    """Return how many values an op ranks against one another."""
    place = 2 if name in ("topk", "kthvalue") else 1
    dim = args[place] if len(args) > place else kwargs.get("dim", None if name == "median" else -1)
    return max(args[0].numel() if dim is None else args[0].size(dim), 1)


def op_flops(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> int | None:
    """Count one call of a torch op, or return None if it has no formula."""
    name = op.overloadpacket.__name__.removesuffix("_")
    is_complex = any(isinstance(leaf, Tensor) and leaf.is_complex() for leaf in tree_leaves((args, out)))
    real_products = 4 if is_complex else 1
    if name == "_scaled_dot_product_flash_attention_for_cpu":  # Torch's own formula leaves out the softmax.
        query, key, value = args[:3]
        return math.prod(query.shape[:-1]) * key.shape[-2] * (2 * query.shape[-1] + 2 * value.shape[-1] + 3)
    if op.overloadpacket in flop_registry:
        return real_products * flop_registry[op.overloadpacket](*args, **kwargs, out_val=out)
    if op.is_view or name in MOVES_DATA or torch.Tag.inplace_view in op.tags:
        return 0
    if name.startswith("_fft_"):
        return _fft(name, out if name == "_fft_c2r" else args[0], args[1])
    if name in ("sort", "topk", "median", "kthvalue"):
        return round(args[0].numel() * math.log2(_ranked(name, args, kwargs)))
    if name in ("mv", "dot", "vdot"):
        return real_products * 2 * args[0].numel()
    # An in-place op often lacks the tags of its plain form.
    tags = {
        *op.tags,
        *getattr(getattr(getattr(torch.ops.aten, name, None), op._overloadname or "default", None), "tags", ()),
    }
    if name in PER_ELEMENT or tags & {torch.Tag.pointwise, torch.Tag.reduction}:
        tensors = [leaf for leaf in tree_leaves((args, out)) if isinstance(leaf, Tensor)]
        each = COMPLEX_FLOPS.get(name, 2 * PER_ELEMENT.get(name, 1)) if is_complex else PER_ELEMENT.get(name, 1)
        return each * max(tensor.numel() for tensor in tensors)
    return None


class _Counter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.front_end_depth = 0
        self.flops: Counter[str] = Counter()
        self.uncounted: set[str] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        out = op(*args, **(kwargs or {}))
        name, flops = str(op.overloadpacket), op_flops(op, args, kwargs or {}, out)
        if flops is None:
            self.uncounted.add(name)
        else:
            self.flops[
                "scan" if name == "rfibench.selective_scan" else "front_end" if self.front_end_depth else "layers"
            ] += flops
        return out


class _Escapes(TorchFunctionMode):
    """Notices when values leave torch, as for NumPy, since the work done there cannot be counted."""

    def __init__(self, uncounted: set[str]) -> None:
        super().__init__()
        self.uncounted = uncounted

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "") in ("numpy", "__array__", "tolist"):
            self.uncounted.add("work outside torch")
        return function(*args, **(kwargs or {}))


@contextmanager
def _tracking_front_ends(model: nn.Module, counter: _Counter) -> Iterator[None]:
    def step(change: int) -> None:
        counter.front_end_depth += change

    hooks = []
    for module in model.modules():
        if isinstance(module, FrontEnd):
            hooks += [
                module.register_forward_pre_hook(lambda *_: step(1)),
                module.register_forward_hook(lambda *_: step(-1)),
            ]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def count_flops(model: nn.Module, record_length: int) -> tuple[FlopsBreakdown, tuple[str, ...]]:
    """Count the FLOPs of a model that is on the CPU, and name any ops that have no formula."""
    counter, record = _Counter(), torch.randn(1, 2, record_length, generator=torch.Generator().manual_seed(0))
    # oneDNN would run a recurrent layer as one opaque op. A function mode likewise turns off fused attention.
    onednn, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore[assignment]
    try:
        with torch.no_grad(), _tracking_front_ends(model, counter), _Escapes(counter.uncounted), counter:
            model.eval()(record)
    finally:
        torch.backends.mkldnn.enabled = onednn
    return FlopsBreakdown(**{part: counter.flops[part] for part in FlopsBreakdown.model_fields}), tuple(
        sorted(counter.uncounted)
    )
