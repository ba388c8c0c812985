"""The selective scan in ONNX, as one Scan node."""

from typing import Any

import onnxscript
import torch
from onnxscript import FLOAT
from onnxscript import opset18 as op

import rfibench.kernels.scan.op  # noqa: F401  (registers the torch op)

OPSET = 18


@onnxscript.script()
def _recurrence(
    start: FLOAT[...], dt: FLOAT[...], u: FLOAT[...], a: FLOAT[...], b: FLOAT[...], c: FLOAT[...]
) -> FLOAT[...]:
    """Scan sequences with time first: dt and u are (L, batch, D, 1), b is (L, batch, 1, N), c is (L, batch, N, 1)."""

    # It has no return type, because onnxscript would take that for the outer function's.
    @onnxscript.graph()
    def step(  # type: ignore[no-untyped-def]  # noqa: ANN202
        before: FLOAT[...], dt_t: FLOAT[...], u_t: FLOAT[...], b_t: FLOAT[...], c_t: FLOAT[...]
    ):
        after = op.Exp(dt_t * a) * before + dt_t * u_t * b_t
        y_t = op.MatMul(after, c_t)
        return after, y_t

    _state, y = op.Scan(start, dt, u, b, c, body=step, num_scan_inputs=4)
    return y


def _selective_scan(
    u: Any, delta: Any, a: Any, b: Any, c: Any, d: Any, z: Any, bias: Any, reverse: bool, save: bool, backend: str
) -> Any:
    def turned(sequence: Any) -> Any:
        return op.Slice(sequence, [-1], [-(2**62)], [0], [-1]) if reverse else sequence

    def steps(sequence: Any, new_axis: int) -> Any:
        return op.Unsqueeze(turned(op.Transpose(sequence, perm=[1, 0, 2])), [new_axis])

    start = op.ConstantOfShape(op.Concat(op.Shape(u, end=1), op.Shape(a), axis=0))
    y = _recurrence(start, steps(op.Softplus(op.Add(delta, bias)), 3), steps(u, 3), a, steps(b, 2), steps(c, 3))
    y = op.Transpose(turned(op.Squeeze(y, [3])), perm=[1, 0, 2])
    return op.Mul(op.Add(y, op.Mul(d, u)), op.Mul(z, op.Sigmoid(z))), op.Slice(u, [0], [0], [1])


TRANSLATIONS: dict[Any, Any] = {torch.ops.rfibench.selective_scan.default: _selective_scan}
