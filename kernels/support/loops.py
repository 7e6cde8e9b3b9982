"""`short_range`: a `range` for loops that are too short to gain from unrolling.

LLVM would unroll and vectorize each such loop. That makes the context model up to 75% slower to
compile, and no faster to execute.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from .intrinsics import define_intrinsic
from .numba_compat import RefType, cgutils, iternext_impl

_I64 = ir.IntType(64)


class ShortRange(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("short_range", types.int64)


@register_model(ShortRange)
class _ShortRangeModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: ShortRange) -> None:
        counter = ("next", types.EphemeralPointer(types.int64))
        super().__init__(
            manager, numba_type, [counter, ("stop", types.int64), ("step", types.int64)]
        )


@define_intrinsic
def short_range(_: Any, *bounds: Any) -> Any:
    """Iterate like `range(*bounds)`. The start and the step must not be negative."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typed_bounds = zip(cgutils.unpack_tuple(builder, args[0]), bounds, strict=True)
        integers = [
            context.cast(builder, value, numba_type, types.int64)
            for value, numba_type in typed_bounds
        ]
        if len(integers) == 1:
            integers.insert(0, _I64(0))
        start, stop, step, *_ = [*integers, _I64(1)]
        loop = context.make_helper(builder, signature.return_type)
        loop.next, loop.stop, loop.step = cgutils.alloca_once_value(builder, start), stop, step
        return loop._getvalue()

    return ShortRange()(types.StarArgTuple.from_types(bounds)), emit_ir


def _lower_iternext(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    loop = context.make_helper(builder, signature.args[0], args[0])
    current = builder.load(loop.next)
    is_valid = builder.icmp_signed("<", current, loop.stop)
    result.set_valid(is_valid)
    with builder.if_then(is_valid):
        builder.store(builder.add(current, loop.step, flags=["nsw"]), loop.next)
        # Empty inline assembly hides the counter from the optimizer, except for its sign.
        opaque = builder.asm(
            ir.FunctionType(_I64, [_I64]), "", "=r,0", [current], side_effect=False
        )
        builder.assume(builder.icmp_signed(">=", opaque, _I64(0)))
        result.yield_(opaque)


lower_builtin("iternext", ShortRange)(iternext_impl(RefType.BORROWED)(_lower_iternext))
