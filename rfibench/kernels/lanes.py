"""Several float32 channels as one Numba value, so that kernels vectorise by construction on any CPU.

A value has `WIDTH` lanes, or `WIDE` where a long chain of operations needs more work in flight than registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from rfibench.dsp.jit import inline

WIDTH, WIDE = 16, 32
LOG2_E = 1.4426950408889634
_ROUNDER = 12582912.0  # 1.5 · 2^23: adding it rounds to an integer, and leaves that in the low bits

Lanes = Any


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"rfibench.lanes{width}")
        self.width = width


def _floats(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def _ints(width: int, bits: int = 32) -> Any:
    return ir.VectorType(ir.IntType(bits), width)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _floats(kind.width))


def _width(*kinds: Any) -> int:
    return next((kind.width for kind in kinds if isinstance(kind, _LanesType)), WIDTH)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, _LanesType):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_floats(width)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _ints(width)(0))


def _address(context: Any, builder: Any, kinds: Any, values: Any, vector: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kinds[0], array, index), vector.as_pointer())


def _loader(width: int) -> Any:
    floats, ints, halves = _floats(width), _ints(width), _ints(width, 16)

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """Load the lanes that start at array[index]. An int16 array holds the bits of bfloat16 values."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if array.dtype == types.float32:
                return builder.load(_address(context, builder, signature.args, values, floats), align=4, typ=floats)
            bits = builder.load(_address(context, builder, signature.args, values, halves), align=2, typ=halves)
            return builder.bitcast(builder.shl(builder.zext(bits, ints), ints(16)), floats)

        return _LanesType(width)(array, index), emit

    return load


load, load_wide = _loader(WIDTH), _loader(WIDE)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store lanes from array[index] on. A scalar is stored in each of `WIDTH` lanes."""
    width = _width(value)
    ints, halves = _ints(width), _ints(width, 16)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        floats = _broadcast(context, builder, values[2], value, width)
        if array.dtype == types.float32:
            builder.store(floats, _address(context, builder, signature.args, values, floats.type), align=4)
        else:
            rounded = builder.lshr(builder.add(builder.bitcast(floats, ints), ints(0x8000)), ints(16))
            address = _address(context, builder, signature.args, values, halves)
            builder.store(builder.trunc(rounded, halves), address, align=2)

    return types.void(array, index, value), emit


@intrinsic
def prefetch(_: Any, arrays: Any, index: Any) -> Any:
    """Ask for the `WIDE` lanes at an index of each array to be brought into cache. One outside them is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word, line = ir.IntType(32), _floats(WIDTH)
        kind = ir.FunctionType(ir.VoidType(), [line.as_pointer(), word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for array, value in zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True):
            address = _address(context, builder, (array, index), (value, values[1]), line)
            for number in range(WIDE // WIDTH):
                builder.call(function, [builder.gep(address, [word(number)]), word(0), word(3), word(1)])

    return types.void(arrays, index), emit


def _add_halves(builder: Any, vector: Any, until_width: int) -> Any:
    while (width := vector.type.count // 2) >= until_width:
        halves = (_ints(width)(list(range(k, k + width))) for k in (0, width))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves), flags=("contract",))
    return vector


@intrinsic
def narrowed(_: Any, value: Any) -> Any:
    """Add the halves of a value together until it has `WIDTH` lanes, which keeps its sum."""
    return _LanesType(WIDTH)(value), lambda _, builder, __, values: _add_halves(builder, values[0], WIDTH)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(_add_halves(builder, values[0], 1), ir.IntType(32)(0))

    return types.float32(value), emit


def _elementwise(instruction: Callable[..., Any], *kinds: Any) -> Any:
    """Make the signature and the code of an intrinsic that works lane by lane. Any operand may be a scalar."""
    width = _width(*kinds)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(
            builder, *(_broadcast(context, builder, *pair, width) for pair in zip(values, kinds, strict=True))
        )

    return _LanesType(width)(*kinds), emit


def _binary(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    return intrinsic(lambda _, a, b: _elementwise(instruction, a, b))


def _define(python_operator: Any, name: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",)))

    @overload(python_operator, jit_options={"forceinline": True})
    def _(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, _LanesType) or isinstance(b, _LanesType) else None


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


@_binary
def _add_exponent(builder: Any, a: Any, b: Any) -> Any:
    """Add the low bits of b to the exponent of a."""
    ints = _ints(a.type.count)
    return builder.bitcast(
        builder.add(builder.bitcast(a, ints), builder.shl(builder.bitcast(b, ints), ints(23))), a.type
    )


@intrinsic
def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute a b + c as one instruction, even where the product is used twice."""

    def instruction(builder: Any, *values: Any) -> Any:
        vector = values[0].type
        name = f"llvm.fmuladd.v{vector.count}f32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name), values
        )

    return _elementwise(instruction, a, b, c)


@inline
def accumulate(array: Any, index: Any, value: Lanes) -> None:
    store(array, index, load(array, index) + value)


@inline
def accumulate_wide(array: Any, index: Any, value: Lanes) -> None:
    store(array, index, load_wide(array, index) + value)


@inline
def exp2_of_product(a: Lanes, b: Lanes) -> Lanes:
    """Compute 2^(a b) to 3e-7, for a b below 127. It stays above 2^-61, to keep products clear of slow denormals."""
    shifted = _multiply_add(a, b, _ROUNDER)
    f = _multiply_add(a, b, _ROUNDER - shifted)
    series = 1.0 + f * (0.69314700 + f * (0.24022242 + f * (0.05550734 + f * (0.00967152 + f * 0.00132647))))
    return _add_exponent(series, at_least(shifted, _ROUNDER - 60.0))


@inline
def exp(x: Lanes) -> Lanes:
    """Compute e to the power x, with x held within ±40."""
    return exp2_of_product(at_most(at_least(x, -40.0), 40.0), LOG2_E)


@inline
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(x * -1.0))


@inline
def softplus(x: Lanes) -> Lanes:
    """Compute max(x, 0) + log(1 + e) with e = exp(-|x|), where log(1 + e) = 2 atanh(e / (2 + e))."""
    e = exp(at_most(x, x * -1.0))
    s = e / (2.0 + e)
    q = s * s
    return at_least(x, 0.0) + s * (2.0 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11))))))


@inline
def silu_slope(x: Lanes, gate: Lanes) -> Lanes:
    """Return the derivative of x · sigmoid(x), given that sigmoid."""
    return gate * (1.0 + x * (1.0 - gate))
