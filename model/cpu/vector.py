"""A Numba type for 16 floats, which LLVM lowers to the processor's SIMD registers.

Numba's own vectoriser gives up on loops with dozens of input and output streams, as the kernels have.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic
_LLVM = ir.VectorType(ir.FloatType(), WIDTH)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("float32x16")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LLVM))


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _VECTOR:
        return value
    first = builder.insert_element(_LLVM(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The 16 floats from a flat offset of a contiguous array. Bounds are not checked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _LLVM.as_pointer()), align=4)

    return _VECTOR(array, types.intp), build


@_intrinsic
def repeat(_: Any, array: Any, offset: Any) -> Any:
    """The float at a flat offset, 16 times."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(_address(context, builder, signature, arguments))
        return _as_vector(context, builder, types.float32, value)

    return _VECTOR(array, types.intp), build


@_intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _LLVM.as_pointer()), align=4)

    return types.void(array, types.intp, _VECTOR), build


@_intrinsic
def zeros(_: Any) -> Any:
    return _VECTOR(), lambda *_: _LLVM(None)


@_intrinsic
def clamp(_: Any, vector: Any, limit: Any) -> Any:
    """Clip to ±limit; NaN stays NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, high = arguments[0], _as_vector(context, builder, signature.args[1], arguments[1])
        for comparison, bound in ((">", high), ("<", builder.fneg(high))):
            value = builder.select(builder.fcmp_ordered(comparison, value, bound), bound, value)
        return value

    return _VECTOR(_VECTOR, limit), build


def _define(operation: Any, instruction: str) -> None:
    """Arithmetic between two vectors, or a vector and a number."""
    type_callable(operation)(lambda _: lambda left, right: _VECTOR if _VECTOR in (left, right) else None)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [_as_vector(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True)]
        return getattr(builder, instruction)(*operands, flags=("contract",))

    for kinds in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(operation, *kinds)(build)


for _pair in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"), (operator.truediv, "fdiv")):
    _define(*_pair)
