"""Portable SIMD vectors of eight floats.

LLVM vectorizes a sum or a maximum only if it may reorder the operations, and then the result
depends on the compilation target. These explicit vectors fix the order on every CPU. The arithmetic
operators apply elementwise.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from .intrinsics import define_intrinsic, get_element_pointer
from .jit import INTERNAL_OPTIONS, jit_inline
from .numba_compat import get_cpu_features

WIDTH, HALF = 8, 4
REGISTER_WIDTH = WIDTH if "+avx512f" in get_cpu_features() else HALF  # it affects only speed


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: Vector) -> None:
        element = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element, vector_type.width))


def _shuffle_lanes(builder: Any, vector: Any, lanes: list[int]) -> Any:
    mask = ir.VectorType(ir.IntType(32), len(lanes))(lanes)
    return builder.shuffle_vector(vector, vector.type(None), mask)


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _split_vectors(builder: Any, wide_vector: Any, width: int = WIDTH) -> list[Any]:
    starts = range(0, wide_vector.type.count, width)
    return [_shuffle_lanes(builder, wide_vector, [*range(i, i + width)]) for i in starts]


def _reduce_lanes(builder: Any, combine: Callable[..., Any], vector: Any) -> Any:
    """Emit the reduction of `vector` by `combine`, with the result in every lane."""
    width = vector.type.count
    for distance in (2, 1) if width < WIDTH else (4, 2, 1):
        swapped = _shuffle_lanes(builder, vector, [lane ^ distance for lane in range(width)])
        vector = combine(builder, vector, swapped)
    return vector


def _make_load(width: int, duplicate: bool = False) -> Any:
    def resolve_types(_: Any, row: Any, start: Any) -> Any:
        def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector_type = context.get_value_type(Vector(row.dtype, width))
            pointer = builder.bitcast(
                get_element_pointer(context, builder, row, *args), vector_type.as_pointer()
            )
            vector = builder.load(pointer, align=4)
            return _shuffle_lanes(builder, vector, [*range(width)] * 2) if duplicate else vector

        return Vector(row.dtype, WIDTH if duplicate else width)(row, types.int64), emit_ir

    return define_intrinsic(resolve_types)


load_vector = _make_load(WIDTH)  # (row, start) -> row[start : start + WIDTH], with no bounds check
load_half = _make_load(HALF)
load_pair = _make_load(2 * WIDTH)  # two vectors as one, for CPUs with wider registers
load_triple, load_quadruple = _make_load(3 * WIDTH), _make_load(4 * WIDTH)
load_half_twice = _make_load(HALF, duplicate=True)  # HALF elements, in both halves of a vector


@define_intrinsic
def store_vector(_: Any, row: Any, start: Any, vector: Any) -> Any:
    """Assign `vector` to `row[start : start + WIDTH]`, with no bounds check."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = get_element_pointer(context, builder, row, args[0], args[1])
        value = _convert_vector(context, builder, args[2], vector, row.dtype)
        builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)

    return types.void(row, types.int64, vector), emit_ir


def _convert_vector(context: Any, builder: Any, value: Any, vector_type: Vector, dtype: Any) -> Any:
    convert = builder.fpext if dtype == types.float64 else builder.fptrunc
    return (
        value
        if vector_type.dtype == dtype
        else convert(value, context.get_value_type(Vector(dtype)))
    )


@define_intrinsic
def to_float64(_: Any, vector: Any) -> Any:
    """Convert `vector` to float64."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _convert_vector(context, builder, args[0], vector, types.float64)

    return Vector(types.float64)(vector), emit_ir


@define_intrinsic
def extract_lane(_: Any, vector: Any, index: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return vector.dtype(vector, types.int64), emit_ir


def _make_broadcast(width: int) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        undefined = context.get_value_type(signature.return_type)(None)
        first = builder.insert_element(undefined, args[0], ir.IntType(32)(0))
        return _shuffle_lanes(builder, first, [0] * width)

    return define_intrinsic(lambda _, scalar: (Vector(scalar, width)(scalar), emit_ir))


broadcast, broadcast_half = (
    _make_broadcast(WIDTH),
    _make_broadcast(HALF),
)  # copy a scalar to each lane


def _make_elementwise(emit_operation: Callable[..., Any]) -> Any:
    def resolve_types(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, args: emit_operation(builder, *args)

    return define_intrinsic(resolve_types)


def _make_reduction(emit_operation: Callable[..., Any]) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(
            _reduce_lanes(builder, emit_operation, args[0]), ir.IntType(32)(0)
        )

    return define_intrinsic(lambda _, vector: (vector.dtype(vector), emit_ir))


def _register_operator(operator_function: Callable[..., Any], operation: Any) -> None:
    overload(operator_function, jit_options=INTERNAL_OPTIONS | {"forceinline": True})(
        lambda a, b: (lambda a, b: operation(a, b)) if isinstance(a, Vector) else None
    )


_register_operator(operator.add, _make_elementwise(ir.IRBuilder.fadd))
_register_operator(operator.sub, _make_elementwise(ir.IRBuilder.fsub))
_register_operator(operator.mul, _make_elementwise(ir.IRBuilder.fmul))
_register_operator(operator.truediv, _make_elementwise(ir.IRBuilder.fdiv))
maximum = _make_elementwise(_emit_maximum)
reduce_sum = _make_reduction(ir.IRBuilder.fadd)
reduce_max = _make_reduction(_emit_maximum)


@define_intrinsic
def select_if_greater(_: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Return `np.where(a > b, if_true, if_false)`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), emit_ir


@define_intrinsic
def get_lane_indices(_: Any) -> Any:
    """Return the float64 vector 0.0, 1.0, ..., 7.0."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)([float(i) for i in range(WIDTH)])

    return Vector(types.float64)(), emit_ir


@define_intrinsic
def compare_mask(_: Any, a: Any, b: Any) -> Any:
    """Return a bit mask of the lanes in which `a > b`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), emit_ir


@define_intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return `a * b + c` for float64 vectors, rounded once on every CPU."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fma.v{a.width}f64"
        function = builder.module.globals.get(name) or ir.Function(
            builder.module, vector_type, name
        )
        return builder.call(function, args)

    return a(a, a, a), emit_ir


def make_shuffle(*lane_indices: int) -> Any:
    """Return an intrinsic that selects `lane_indices` (0 to 15) from two concatenated vectors."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.shuffle_vector(
            *args, ir.VectorType(ir.IntType(32), len(lane_indices))(lane_indices)
        )

    return define_intrinsic(lambda _, a, b: (Vector(a.dtype, len(lane_indices))(a, a), emit_ir))


@define_intrinsic
def clamp_min(_: Any, vector: Any, minimum: Any) -> Any:
    """Return `np.maximum(vector, minimum)`, for a `vector` of any width."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(args[0].type(None), args[1], ir.IntType(32)(0))
        mask = ir.VectorType(ir.IntType(32), vector.width)(None)
        return _emit_maximum(builder, args[0], builder.shuffle_vector(first, first, mask))

    return vector(vector, vector.dtype), emit_ir


@define_intrinsic
def add_pair(_: Any, pair: Any) -> Any:
    """Return the sum of the two vectors in `pair`, a result of `load_pair`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*_split_vectors(builder, args[0]))

    return Vector(pair.dtype)(pair), emit_ir


@define_intrinsic
def reduce_argmax(_: Any, vector: Any) -> Any:
    """Return `np.argmax(vector)`. The width of `vector` must be a multiple of WIDTH."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # One mask per register: without AVX-512, LLVM packs a wider mask with slow shuffles.
        vectors = _split_vectors(builder, args[0], REGISTER_WIDTH)
        maxima = vectors
        while len(maxima) > 1:  # pairwise, which shortens the chain of dependencies
            maxima = [*maxima[2:], _emit_maximum(builder, *maxima[:2])]
        max_value = _reduce_lanes(builder, _emit_maximum, maxima[0])
        bits = ir.IntType(64)(0)
        for i, register in enumerate(vectors):
            equal = builder.fcmp_ordered("==", register, max_value)
            mask = builder.zext(builder.bitcast(equal, ir.IntType(REGISTER_WIDTH)), bits.type)
            bits = builder.or_(bits, builder.shl(mask, bits.type(i * REGISTER_WIDTH)))
        return builder.cttz(bits, ir.IntType(1)(1))

    return types.int64(vector), emit_ir


@define_intrinsic
def load_transposed(_: Any, rows: Any, start: Any, stride: Any, count: Any) -> Any:
    """Load `count` vectors, `stride` elements apart from `start`, and return their transpose.

    If `count` is less than WIDTH, the last vector is repeated.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type, (array, offset, step, row_count) = (
            context.get_value_type(Vector(rows.dtype)),
            args,
        )
        vectors = []
        for i in range(WIDTH):
            pointer = builder.bitcast(
                get_element_pointer(context, builder, rows, array, offset), vector_type.as_pointer()
            )
            vectors.append(builder.load(pointer, align=4))
            has_next_row = builder.icmp_signed(">", row_count, row_count.type(i + 1))
            offset = builder.select(has_next_row, builder.add(offset, step), offset)
        for _ in range(3):  # three perfect shuffles swap the bits of the row and column indices
            vectors = [
                builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), WIDTH)(lanes))
                for a, b in zip(vectors[:HALF], vectors[HALF:], strict=True)
                for lanes in ([0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15])
            ]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(Vector(rows.dtype), WIDTH)(rows, *[types.int64] * 3), emit_ir


# Shuffles that treat a vector as a low half and a high half.
concat_low_halves = make_shuffle(0, 1, 2, 3, 8, 9, 10, 11)
concat_high_halves = make_shuffle(4, 5, 6, 7, 12, 13, 14, 15)
_select_low, _select_high = make_shuffle(0, 1, 2, 3), make_shuffle(4, 5, 6, 7)


@jit_inline
def get_low_half(vector: Any) -> Any:
    return _select_low(vector, vector)


@jit_inline
def get_high_half(vector: Any) -> Any:
    return _select_high(vector, vector)
