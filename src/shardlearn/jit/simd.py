"""Explicit vectors for kernels: `WIDTH` numbers that are added, compared and chosen between at once.

LLVM will not keep a tile of running distances in registers by itself. These intrinsics state the
vectors outright, and LLVM maps them to whatever the processor has. They exist only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

# Four accumulators of this width fill half the registers, with AVX-512 and with AVX2 or NEON.
WIDTH = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16

STRIP = 8  # columns that are transposed at once

_CACHE_LINE = 64
_INT32 = ir.IntType(32)

Lanes = Any
"""A vector, in a kernel's annotations."""


def padded(count: int) -> int:
    """The next multiple of `WIDTH`."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(count: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[start : start + size].view(dtype)


class _Vector(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype} x {WIDTH})")


_MASK = _Vector(types.boolean)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, lanes: int = WIDTH) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), lanes)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _load(context: Any, builder: Any, array_type: Any, array: Any, start: Any, lanes: int = WIDTH) -> Any:
    vector = ir.VectorType(context.get_value_type(array_type.dtype), lanes)
    return builder.load(_address(context, builder, array_type, array, start, lanes), align=1, typ=vector)


def _call(builder: Any, name: str, result: Any, arguments: list[Any], flags: tuple[str, ...] = ()) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the vector that is its last argument."""
    suffix = f"v{WIDTH}{arguments[-1].type.element.intrinsic_name}"
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments, fastmath=flags)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + WIDTH]` of a contiguous array."""
    signature = _Vector(array.dtype)(array, types.intp)
    return signature, lambda context, builder, signature, args: _load(context, builder, array, *args)


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Overwrite `array.flat[start : start + WIDTH]` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, _Vector(array.dtype)), emit


@intrinsic
def transpose_strip(_: Any, tile: Any, X: Any, starts: Any, origin: Any, column: Any) -> Any:
    """`tile[j, lane] = X.flat[starts[lane] + j] - origin[j]`, for every lane and `STRIP` j from `column`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile_value, X_value, starts_value, origin_value, first = arguments

        def converted(values: Any, dtype: Any) -> Any:
            wanted = ir.VectorType(context.get_value_type(dtype), STRIP)
            return (builder.fpext if dtype == types.float64 else builder.fptrunc)(values, wanted)

        def strip(lane: int) -> Any:
            start = builder.extract_element(
                _load(context, builder, starts, starts_value, first.type(lane), 1), _INT32(0)
            )
            values = converted(_load(context, builder, X, X_value, builder.add(start, first), STRIP), origin.dtype)
            return converted(builder.fsub(values, offsets), tile.dtype)

        def pairwise(vectors: list[Any], lanes: range) -> list[Any]:
            mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
            return [builder.shuffle_vector(*pair, mask) for pair in zip(vectors[::2], vectors[1::2], strict=True)]

        offsets = _load(context, builder, origin, origin_value, first, STRIP)
        vectors = [strip(lane) for lane in range(WIDTH)]
        while len(vectors) > STRIP:
            vectors = pairwise(vectors, range(2 * vectors[0].type.count))
        # Parting even places from odd moves one bit of the column's number from the bottom of the index to the top.
        for _ in range(STRIP.bit_length() - 1):
            vectors = pairwise(vectors, range(0, 2 * WIDTH, 2)) + pairwise(vectors, range(1, 2 * WIDTH, 2))
        for j, vector in enumerate(vectors):
            start = builder.mul(builder.add(first, first.type(j)), first.type(WIDTH))
            builder.store(vector, _address(context, builder, tile, tile_value, start), align=1)

    return types.void(tile, X, starts, origin, types.intp), emit


@intrinsic
def splat(_: Any, value: Any, like: Any) -> Any:
    """`value` in every lane, in the element type of the array or vector `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        first = builder.insert_element(blank, arguments[0], _INT32(0))
        return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT32, WIDTH), None))

    return _Vector(like.dtype)(like.dtype, like), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", arguments[0].type, list(arguments))

    return left(left, left, left), emit


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, signature, args: _call(builder, "sqrt", args[0].type, list(args))


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As `numpy.where`."""
    return chosen(_MASK, chosen, chosen), lambda context, builder, signature, args: builder.select(*args)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = arguments[0].type.element
        return _call(builder, "vector.reduce.fadd", element, [element(-0.0), *arguments], ("reassoc",))

    return vector.dtype(vector), emit


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    """The least of lanes that are all zero or above: such floats are ordered as their bits are."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = ir.IntType(vector.dtype.bitwidth)
        patterns = builder.bitcast(arguments[0], ir.VectorType(integer, WIDTH))
        least = _call(builder, "vector.reduce.umin", integer, [patterns])
        return builder.bitcast(least, arguments[0].type.element)

    return vector.dtype(vector), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_MASK), emit


@intrinsic
def lowest_bit(_: Any, integer: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def _define(symbol: Callable[..., Any], emit: Callable[..., Any], result: _Vector | None = None) -> None:
    def typer(left: Any, right: Any) -> Any:
        return (result or left) if isinstance(left, _Vector) and left == right else None

    type_callable(symbol)(lambda context: typer)
    lower_builtin(symbol, _Vector, _Vector)(lambda context, builder, signature, args: emit(builder, *args))


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        is_integer = isinstance(left.type.element, ir.IntType)
        return (builder.icmp_signed if is_integer else builder.fcmp_ordered)(sign, left, right)

    return emit


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.lt, _comparison("<"), _MASK)
_define(operator.eq, _comparison("=="), _MASK)
