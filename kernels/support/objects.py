"""Objects: handles with fields that can be read and assigned, virtual methods, and locks.

An `OBJECT` is an object whose type has been erased. Its first field is the address of a method
table, so a caller of its methods does not compile or link their implementations.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    register_model,
)

from .handles import Handle, HandleType, _HandleModel, define_handle_constructor
from .intrinsics import define_intrinsic, get_element_pointer
from .numba_compat import AttributeTemplate, cgutils
from .pointers import Pointer

_I64, _BYTE_POINTER = ir.IntType(64), ir.IntType(8).as_pointer()


class ObjectType(HandleType):
    def __init__(self, target: Any, handle_class: type = Handle, mutable: bool = True) -> None:
        super().__init__(handle_class, target)
        self.fields = dict(zip(target.fields, target, strict=True)) if target else {}
        self.mutable = mutable
        if handle_class is Handle:
            self.name = f"Object({target})"

    def __init_subclass__(cls) -> None:
        register_model(cls)(_HandleModel)


register_model(ObjectType)(_HandleModel)
OBJECT = ObjectType(None)


def build_tuple_type(tuple_class: Any) -> Any:
    """Return the Numba type of a named tuple whose fields are annotated with int, float or types.

    Any other type is written `Annotated[python_type, numba_type]`.
    """
    scalars = {int: types.int64, float: types.float64}
    hints = tuple_class.__annotations__.values()
    return types.NamedTuple([scalars.get(h) or h.__metadata__[0] for h in hints], tuple_class)


def _get_tuple_pointer(context: Any, builder: Any, target: Any, data: Any) -> Any:
    return builder.bitcast(data, context.get_value_type(target).as_pointer())


def get_field_pointer(
    context: Any, builder: Any, object_type: ObjectType, value: Any, name: str
) -> Any:
    pointer = _get_tuple_pointer(
        context, builder, object_type.target, builder.extract_value(value, 1)
    )
    return cgutils.gep_inbounds(builder, pointer, 0, object_type.target.fields.index(name))


def _add_reference(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    if context.enable_nrt:
        context.nrt.incref(builder, value_type, value)
    return value


@infer_getattr
class _ObjectAttributes(AttributeTemplate):  # type: ignore[misc]
    key = ObjectType

    def generic_resolve(self, object_type: ObjectType, name: str) -> Any:
        return object_type.fields.get(name)


def _lower_getattr(
    context: Any, builder: Any, object_type: ObjectType, value: Any, name: str
) -> Any:
    field = builder.load(get_field_pointer(context, builder, object_type, value, name))
    return _add_reference(context, builder, object_type.fields[name], field)


def _lower_setattr(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    object_type, value_type = signature.args
    if not object_type.mutable:
        raise TypeError(f"cannot assign to `{name}`, because a {object_type} is immutable")
    field_type = object_type.fields[name]
    pointer = get_field_pointer(context, builder, object_type, args[0], name)
    previous, value = builder.load(pointer), context.cast(builder, args[1], value_type, field_type)
    builder.store(value, pointer)
    if context.data_model_manager[field_type].contains_nrt_meminfo():
        context.nrt.incref(builder, field_type, value)  # raises without reference counting
        context.nrt.decref(builder, field_type, previous)


lower_getattr_generic(ObjectType)(_lower_getattr)
lower_setattr_generic(ObjectType)(_lower_setattr)


@define_intrinsic
def allocate_object(_: Any, named_tuple: Any) -> Any:
    """Move `named_tuple` to the heap, and return its object."""
    holder: Any = SimpleNamespace(_numba_type_=ObjectType(named_tuple))
    return define_handle_constructor(holder)._defn(None, named_tuple)


def _remove_owners(builder: Any, value_type: Any, value: Any) -> Any:
    if isinstance(value_type, types.Array):
        return builder.insert_value(value, _BYTE_POINTER(None), 0)
    for i, field_type in enumerate(value_type if isinstance(value_type, types.BaseTuple) else ()):
        field = _remove_owners(builder, field_type, builder.extract_value(value, i))
        value = builder.insert_value(value, field, i)
    return value


@define_intrinsic
def store_borrowed(_: Any, buffer: Any, named_tuple: Any) -> Any:
    """Write `named_tuple` to `buffer`, as the data of objects that do not own it.

    The caller must keep `buffer` and the tuple's arrays alive. Those arrays then have no reference
    counts, for which threads would contend.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(buffer)(context, builder, args[0])
        size = _I64(context.get_abi_sizeof(context.get_value_type(named_tuple)))
        with builder.if_then(
            builder.icmp_signed("<", builder.mul(array.nitems, array.itemsize), size)
        ):
            context.call_conv.return_user_exc(builder, ValueError, ("`buffer` is too small",))
        pointer = _get_tuple_pointer(context, builder, named_tuple, array.data)
        builder.store(_remove_owners(builder, named_tuple, args[1]), pointer)

    return types.void(buffer, named_tuple), emit_ir


@define_intrinsic
def borrow_object(_: Any, address: Any) -> Any:
    """Return the `OBJECT` that `store_borrowed` wrote at `address`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.inttoptr(args[0], _BYTE_POINTER)
        return cgutils.make_anonymous_struct(builder, [_BYTE_POINTER(None), data])

    return OBJECT(types.int64), emit_ir


@define_intrinsic
def get_target_pointer(_: Any, handle: Any) -> Any:
    """Return a `Pointer` to the tuple of `handle`, for functions without reference counting."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.extract_value(args[0], 1)
        return _get_tuple_pointer(context, builder, handle.target, data)

    return Pointer(handle.target)(handle), emit_ir


def _compile_overload(dispatcher: Any, argument_types: Any) -> Any:
    argument_types = tuple(map(types.unliteral, argument_types))
    dispatcher.compile(argument_types)
    return dispatcher.overloads[argument_types]


def _cast_arguments(context: Any, builder: Any, packed: Any, actual: Any, formal: Any) -> list[Any]:
    arguments = zip(cgutils.unpack_tuple(builder, packed, len(actual)), actual, formal, strict=True)
    return [context.cast(builder, *argument) for argument in arguments]


def _propagate_error(context: Any, builder: Any, status: Any) -> None:
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)


class Interface:
    """A set of virtual methods, which share a method table."""

    def __init__(self) -> None:
        self.signatures: dict[Any, Any] = {}

    def declare_method(self, signature: Any) -> Any:
        """Return an intrinsic that takes an `OBJECT` and then the arguments of `signature`."""
        index, formal = len(self.signatures), (OBJECT, *signature.args)

        def resolve_types(_: Any, *actual: Any) -> Any:
            def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
                values = _cast_arguments(context, builder, args[0], actual, formal)
                function_type = context.call_conv.get_function_type(signature.return_type, formal)
                field_type = function_type.as_pointer().as_pointer().as_pointer()
                table = builder.load(
                    builder.bitcast(builder.extract_value(values[0], 1), field_type)
                )
                callee = builder.load(builder.gep(table, [_I64(index)]))
                status, result = context.call_conv.call_function(
                    builder, callee, signature.return_type, formal, values
                )
                _propagate_error(context, builder, status)
                return result

            return signature.return_type(types.StarArgTuple.from_types(actual)), emit_ir

        method = define_intrinsic(resolve_types)
        self.signatures[method] = signature
        return method

    def implement_methods(self, static: dict[Any, Any], instance: dict[Any, Any]) -> Any:
        """Return an intrinsic (table, receiver) that writes the implementations' addresses.

        The `static` methods take an object of the named tuple `receiver`. The first of them returns
        the object that the `instance` methods take.
        """

        def compile_method(method: Any, function: Any, receiver_type: Any) -> Any:
            expected = self.signatures[method]
            compiled = _compile_overload(function, (receiver_type, *expected.args))
            actual_type = compiled.signature.return_type
            if (
                OBJECT if isinstance(actual_type, ObjectType) else actual_type
            ) != expected.return_type:
                raise TypeError(f"{function} returns {actual_type}, not {expected.return_type}")
            return compiled

        def resolve_types(_: Any, table: Any, receiver: Any) -> Any:
            results = {m: compile_method(m, f, ObjectType(receiver)) for m, f in static.items()}
            instance_type = next(iter(results.values())).signature.return_type
            results |= {m: compile_method(m, f, instance_type) for m, f in instance.items()}

            def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
                for method, compiled in results.items():
                    context.add_linking_libs([compiled.library])
                    function = context.declare_function(builder.module, compiled.fndesc)
                    index = _I64(list(self.signatures).index(method))
                    pointer = get_element_pointer(context, builder, table, args[0], index)
                    builder.store(builder.ptrtoint(function, _I64), pointer)

            return types.void(table, receiver), emit_ir

        return define_intrinsic(resolve_types)


@define_intrinsic
def call_locked(_: Any, function: Any, *actual: Any) -> Any:
    """Call `function` while holding the spinlock in the field `lock` of its first argument.

    The lock is released even if the function raises.
    """
    compiled = _compile_overload(function.dispatcher, actual)

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = _cast_arguments(context, builder, args[1], actual, compiled.signature.args)
        lock = get_field_pointer(context, builder, actual[0], values[0], "lock")
        acquire, acquired = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(acquire)
        builder.position_at_end(acquire)
        was_locked = builder.atomic_rmw("xchg", lock, _I64(1), "acquire")
        builder.cbranch(builder.icmp_signed("!=", was_locked, _I64(0)), acquire, acquired)
        builder.position_at_end(acquired)
        context.add_linking_libs([compiled.library])
        status, result = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, values
        )
        builder.store_atomic(_I64(0), lock, "release", 8)
        _propagate_error(context, builder, status)
        context.active_code_library._reload_init.update(compiled.reload_init or ())
        return result

    return compiled.signature.return_type(function, types.StarArgTuple.from_types(actual)), emit_ir


@define_intrinsic
def load_acquire(_: Any, array: Any, index: Any) -> Any:
    """Load `array[index]`, and see all that was written before `publish_if_zero` stored it."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = get_element_pointer(context, builder, array, *args)
        return builder.load_atomic(pointer, "acquire", array.dtype.bitwidth // 8)

    return array.dtype(array, types.int64), emit_ir


@define_intrinsic
def publish_if_zero(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Atomically assign `value` to `array[index]` if that is 0, and return whether it was."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = get_element_pointer(context, builder, array, args[0], args[1])
        exchange = builder.cmpxchg(pointer, args[2].type(0), args[2], "release", "monotonic")
        return builder.extract_value(exchange, 1)

    return types.boolean(array, types.int64, array.dtype), emit_ir
