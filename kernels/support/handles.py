"""Handles: named tuples of arrays on the heap, with one reference count.

Passing the tuple itself would copy dozens of fields, and count a reference to each array.
"""

from typing import Any, ClassVar

from llvmlite import ir
from numba import types
from numba.core.imputils import lower_constant as lower_constant
from numba.extending import NativeValue, box, models, register_model, unbox

from .intrinsics import define_intrinsic
from .numba_compat import cgutils
from .pointers import Pointer


class Handle:
    """A handle in Python. A subclass names the Numba type of its tuple as `target`."""

    _numba_type_: ClassVar[Any]

    def __init_subclass__(cls, target: Any) -> None:
        cls._numba_type_ = HandleType(cls, target)

    def __init__(self, meminfo: Any) -> None:
        if type(meminfo).__name__ != "_MemInfo":
            raise TypeError(f"{type(self).__name__} objects are created by primitives only")
        self._meminfo = meminfo

    def __reduce__(self) -> Any:
        raise TypeError(f"{type(self).__name__} objects cannot be copied or pickled")


class HandleType(types.Type):  # type: ignore[misc]
    def __init__(self, handle_class: type, target: Any) -> None:
        self.handle_class, self.target = handle_class, target
        super().__init__(handle_class.__name__)


@register_model(HandleType)
class _HandleModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, handle_type: HandleType) -> None:
        # The type in a MemInfoPointer must hold no references, or Numba would count them too.
        fields = [("meminfo", types.MemInfoPointer(types.byte)), ("data", types.voidptr)]
        super().__init__(manager, handle_type, fields)


def _wrap_meminfo(context: Any, builder: Any, handle_type: HandleType, meminfo: Any) -> Any:
    handle = context.make_helper(builder, handle_type)
    handle.meminfo, handle.data = meminfo, context.nrt.meminfo_data(builder, meminfo)
    return handle._getvalue()


def _get_target_address(context: Any, builder: Any, handle_type: HandleType, handle: Any) -> Any:
    data = context.make_helper(builder, handle_type, handle).data
    return builder.bitcast(data, context.get_value_type(handle_type.target).as_pointer())


def _define_destructor(context: Any, module: Any, target: Any) -> Any:
    parameters = [cgutils.voidptr_t, cgutils.intp_t, cgutils.voidptr_t]
    destructor = ir.Function(
        module, ir.FunctionType(ir.VoidType(), parameters), module.get_unique_name("destructor")
    )
    destructor.linkage = "internal"
    builder = ir.IRBuilder(destructor.append_basic_block())
    address = builder.bitcast(destructor.args[0], context.get_value_type(target).as_pointer())
    context.nrt.decref(builder, target, builder.load(address))
    builder.ret_void()
    return destructor


def define_handle_constructor(handle_class: type[Handle]) -> Any:
    """Return an intrinsic that moves a named tuple into a new handle of `handle_class`."""
    handle_type = handle_class._numba_type_
    target = handle_type.target

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = cgutils.intp_t(context.get_abi_sizeof(args[0].type))
        destructor = _define_destructor(context, builder.module, target)
        meminfo = context.nrt.meminfo_alloc_dtor(builder, size, destructor)
        handle = _wrap_meminfo(context, builder, handle_type, meminfo)
        context.nrt.incref(builder, target, args[0])
        builder.store(args[0], _get_target_address(context, builder, handle_type, handle))
        return handle

    return define_intrinsic(lambda _, named_tuple: (handle_type(target), emit_ir))


@define_intrinsic
def borrow_target(_: Any, handle: Any) -> Any:
    """Return a `Pointer` to the tuple of `handle`, in a function without reference counting."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        assert not context.enable_nrt, "use load_target"
        return _get_target_address(context, builder, handle, args[0])

    return Pointer(handle.target)(handle), emit_ir


@define_intrinsic
def load_target(_: Any, handle: Any) -> Any:
    """Return the tuple of `handle`.

    Unlike through a `Pointer`, its fields are not loaded again after each store to an array.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        named_tuple = builder.load(_get_target_address(context, builder, handle, args[0]))
        if context.enable_nrt:
            context.nrt.incref(builder, handle.target, named_tuple)
        return named_tuple

    return handle.target(handle), emit_ir


def _unbox_handle(handle_type: HandleType, value: Any, c: Any) -> Any:
    attribute = c.pyapi.object_getattr_string(value, "_meminfo")
    meminfo = c.pyapi.nrt_meminfo_from_pyobject(attribute)
    c.pyapi.decref(attribute)
    return NativeValue(_wrap_meminfo(c.context, c.builder, handle_type, meminfo))


def _box_handle(handle_type: HandleType, value: Any, c: Any) -> Any:
    meminfo = c.context.make_helper(c.builder, handle_type, value).meminfo
    owner = c.pyapi.nrt_meminfo_as_pyobject(meminfo)  # takes over the reference
    handle_class = c.pyapi.unserialize(c.pyapi.serialize_object(handle_type.handle_class))
    handle = c.pyapi.call_function_objargs(handle_class, [owner])
    c.pyapi.decref(handle_class)
    c.pyapi.decref(owner)
    return handle


unbox(HandleType)(_unbox_handle)
box(HandleType)(_box_handle)
