"""Passing a named tuple by reference.

Numba passes a tuple field by field. With dozens of arrays that is slow at every call, and much
slower to compile. A `Pointer` exposes the tuple's fields, and a nested tuple as another `Pointer`.
It has no reference counting, so never pass one to a `jit_alloc` function.
"""

from typing import Any

from numba import types
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

from .intrinsics import define_intrinsic
from .numba_compat import AttributeTemplate, cgutils


class Pointer(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target, self.instance_class = target, target.instance_class
        super().__init__(f"Pointer({target})")

    @property
    def key(self) -> Any:
        return self.target

    def get_field_type(self, name: str) -> Any:
        field_type = self.target[self.target.fields.index(name)]
        return Pointer(field_type) if isinstance(field_type, types.NamedTuple) else field_type


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer_type: Pointer) -> None:
        super().__init__(
            manager, pointer_type, manager.lookup(pointer_type.target).get_value_type().as_pointer()
        )


@infer_getattr
class _PointerAttributes(AttributeTemplate):  # type: ignore[misc]
    key = Pointer

    def generic_resolve(self, pointer_type: Pointer, name: str) -> Any:
        return pointer_type.get_field_type(name) if name in pointer_type.target.fields else None


def _lower_getattr(context: Any, builder: Any, pointer_type: Pointer, value: Any, name: str) -> Any:
    address = cgutils.gep_inbounds(builder, value, 0, pointer_type.target.fields.index(name))
    return (
        address if isinstance(pointer_type.get_field_type(name), Pointer) else builder.load(address)
    )


lower_getattr_generic(Pointer)(_lower_getattr)


@define_intrinsic
def make_pointer(_: Any, named_tuple: Any) -> Any:
    """Return a pointer to `named_tuple`, which is valid until the caller returns.

    It keeps no array alive, so `named_tuple` must be an argument of the caller.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return Pointer(named_tuple)(named_tuple), emit_ir


@define_intrinsic
def get_address(_: Any, value: Any) -> Any:
    """Return the address of a copy of `value`, which must be an argument of the caller."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), cgutils.intp_t)

    return types.intp(value), emit_ir


def make_loader(value_type: Any) -> Any:
    """Return the intrinsic `load(address)`, for functions without reference counting."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer_type = context.get_value_type(value_type).as_pointer()
        return builder.load(builder.inttoptr(args[0], pointer_type))

    return define_intrinsic(lambda _, address: (value_type(address), emit_ir))
