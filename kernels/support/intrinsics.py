"""Machine instructions that Numba does not expose."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as numba_intrinsic

_I64, _I128 = ir.IntType(64), ir.IntType(128)


def define_intrinsic(definition: Callable[..., Any]) -> Any:
    """Apply Numba's `intrinsic` decorator, with a signature that mypy accepts."""
    return numba_intrinsic(definition)


def get_element_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emit the address of `array[index]`, for a contiguous one-dimensional `array`."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@define_intrinsic
def multiply_wide(_: Any, a: Any, b: Any) -> Any:
    """Return the high and the low 64 bits of `a * b`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(builder.zext(args[0], _I128), builder.zext(args[1], _I128))
        halves = [builder.trunc(x, _I64) for x in (builder.lshr(product, _I128(64)), product)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), emit_ir


@define_intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of `bits`, which must not be 0."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit_ir


@define_intrinsic
def fetch_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add `amount` to `array[index]` atomically, and return the previous value."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = get_element_pointer(context, builder, array, args[0], args[1])
        return builder.atomic_rmw("add", pointer, args[2], "seq_cst")

    return array.dtype(array, types.int64, array.dtype), emit_ir


@define_intrinsic
def load_atomic(_: Any, array: Any, index: Any) -> Any:
    """Load `array[index]` atomically, so that writes by other threads are seen."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = get_element_pointer(context, builder, array, args[0], args[1])
        return builder.load_atomic(pointer, "monotonic", array.dtype.bitwidth // 8)

    return array.dtype(array, types.int64), emit_ir


@define_intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """Return the number of set bits in `bits`."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(*args)
