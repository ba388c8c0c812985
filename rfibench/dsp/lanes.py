"""Sixteen float32 channels as one Numba value, so that kernels vectorise by construction on any CPU."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from rfibench.dsp.jit import inline

WIDTH = 16
LOG2_E = 1.4426950408889634
_FLOATS, _INTS, _HALVES = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(16)))

Lanes = Any


class _LanesType(types.Type):
    pass


_lanes = _LanesType("rfibench.lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(0))


def _address(context: Any, builder: Any, kinds: Any, values: Any, vector: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kinds[0], array, index), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that start at array[index]. An int16 array holds the bits of bfloat16 values."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature.args, values, _FLOATS), align=4, typ=_FLOATS)
        halves = builder.load(_address(context, builder, signature.args, values, _HALVES), align=2, typ=_HALVES)
        return builder.bitcast(builder.shl(builder.zext(halves, _INTS), _INTS(16)), _FLOATS)

    return _lanes(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        floats = _broadcast(context, builder, values[2], value)
        if array.dtype == types.float32:
            builder.store(floats, _address(context, builder, signature.args, values, _FLOATS), align=4)
        else:
            rounded = builder.lshr(builder.add(builder.bitcast(floats, _INTS), _INTS(0x8000)), _INTS(16))
            address = _address(context, builder, signature.args, values, _HALVES)
            builder.store(builder.trunc(rounded, _HALVES), address, align=2)

    return types.void(array, index, value), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for array[index] to be brought into cache. An index outside the array is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, word = _address(context, builder, signature.args, values, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, index), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, width = values[0], WIDTH
        while width := width // 2:
            halves = (ir.VectorType(ir.IntType(32), width)(list(range(k, k + width))) for k in (0, width))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(value), emit


def _binary(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two operands, either of which may be a scalar."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return instruction(
                builder, *(_broadcast(context, builder, *pair) for pair in zip(values, (a, b), strict=True))
            )

        return _lanes(a, b), emit

    return apply


def _define(python_operator: Any, name: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",)))

    @overload(python_operator, jit_options={"forceinline": True})
    def _(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if _lanes in (a, b) else None


for _operator, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(_operator, _name)

# Both keep a NaN in their first operand.
at_least = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
at_most = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
# Adds the low bits of b to the exponent of a.
_add_exponent = _binary(
    lambda builder, a, b: builder.bitcast(
        builder.add(builder.bitcast(a, _INTS), builder.shl(builder.bitcast(b, _INTS), _INTS(23))), _FLOATS
    )
)


@inline
def accumulate(array: Any, index: Any, value: Lanes) -> None:
    store(array, index, load(array, index) + value)


@inline
def exp2(x: Lanes) -> Lanes:
    """2^x to 3e-7. Holding x within ±60 keeps products clear of denormals, which are slow."""
    bounded = at_most(at_least(x, -60.0), 60.0)
    shifted = bounded + 12582912.0  # 1.5 · 2^23: rounds to an integer, and leaves it in the low bits
    f = bounded - (shifted - 12582912.0)
    series = 1.0 + f * (0.69314700 + f * (0.24022242 + f * (0.05550734 + f * (0.00967152 + f * 0.00132647))))
    return _add_exponent(series, shifted)


@inline
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp2(x * -LOG2_E))


@inline
def softplus(x: Lanes) -> Lanes:
    """max(x, 0) + log(1 + e) with e = exp(-|x|), where log(1 + e) = 2 atanh(e / (2 + e))."""
    e = exp2(at_most(x * LOG2_E, x * -LOG2_E))
    s = e / (2.0 + e)
    q = s * s
    return at_least(x, 0.0) + s * (2.0 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11))))))


@inline
def silu_slope(x: Lanes, gate: Lanes) -> Lanes:
    """The derivative of x · sigmoid(x), given that sigmoid."""
    return gate * (1.0 + x * (1.0 - gate))
