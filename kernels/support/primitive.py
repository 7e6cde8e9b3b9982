"""The decorators for primitives: compiled functions that users call from Python or from Numba.

A primitive has one signature, which its annotations give, and is compiled once into the disk cache.
Numba would link a callee into each caller, and optimize it again. A user's function instead calls a
primitive through a symbol, so an edit to that function compiles none of the primitive.
"""

import inspect
from collections.abc import Callable
from functools import cache, cached_property, partial, wraps
from importlib import import_module
from typing import Any, NoReturn, cast

from llvmlite import binding
from numba import types
from numba.core.errors import TypingError
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

from .arguments import Parameter
from .dispatchers import create_dispatcher
from .jit import Array, hash_sources, jit_inline
from .numba_compat import SOURCE_DIRECTORIES, cgutils, compiler_lock, enable_disk_cache

# Numba would inherit some of these options from the user's function.
_JIT_OPTIONS = {
    "error_model": "numpy",
    "fastmath": False,
    "boundscheck": False,
    "no_cfunc_wrapper": True,
}


def _compute_cache_key() -> str:
    return hash_sources(*SOURCE_DIRECTORIES)


def _load_primitive(module: str, name: str, cache_key: str) -> None:
    """Define the symbol of a primitive. Numba calls this before it loads a caller from a cache."""
    if cache_key != _compute_cache_key():
        raise RuntimeError(
            f"a function that calls {name} was cached with another version of fastevo; delete "
            "its __pycache__ directory"
        )
    getattr(import_module(module), name).primitive.compiled  # noqa: B018


@jit_inline
def wrap_result(array: Array) -> Any:
    """Wrap a new `array`, which a primitive without reference counting could not return as it is.

    Such a primitive can return one array, as in `wrap_result(allocate_floats(length))`. Its callers
    receive the array itself.
    """
    return (array,)


def _is_wrapped(return_type: Any) -> bool:
    return isinstance(return_type, types.UniTuple) and len(return_type) == 1


def _emit_native_call(context: Any, builder: Any, callee: Any, signature: Any, args: Any) -> Any:
    """Like Numba's `call_function`, whose zeroing of the output slots would stay in hot loops."""
    with builder.goto_entry_block():
        result, exception = (builder.alloca(t.pointee) for t in callee.function_type.args[:2])
    packed_args = context.get_arg_packer(signature.args).as_arguments(builder, args)
    code = builder.call(callee, [result, exception, *packed_args])
    status = context.call_conv._get_return_status(builder, code, builder.load(exception))
    return status, context.get_returned_value(builder, signature.return_type, builder.load(result))


class _Primitive:
    def __init__(self, function: Any, **options: bool) -> None:
        self.function, self.options = function, options
        self.signature = inspect.signature(function)
        self.parameters = [
            Parameter(name, parameter.annotation)
            for name, parameter in self.signature.parameters.items()
        ]
        self.argument_types = tuple(parameter.numba_type for parameter in self.parameters)
        self.symbol = f"{function.__module__}.{function.__name__}"

    def _compile_function(
        self, function: Any, label: str, argument_types: Any, **options: bool
    ) -> Any:
        # The name is also that of the cache file, which must have only one entry: see jit.py.
        function.__qualname__ = f"{self.function.__name__}_{label}_{_compute_cache_key()}"
        dispatcher = create_dispatcher(function, **_JIT_OPTIONS, **options)
        enable_disk_cache(dispatcher)
        dispatcher.compile(argument_types)
        return dispatcher

    @cached_property
    def compiled(self) -> Any:
        """Numba's compile result for the function, whose symbol is then defined."""
        with compiler_lock:
            self.dispatcher = self._compile_function(
                self.function, "body", self.argument_types, no_cpython_wrapper=True, **self.options
            )
            result = self.dispatcher.overloads[self.argument_types]
            address = result.library.get_pointer_to_function(result.fndesc.mangled_name)
            binding.add_symbol(self.symbol, address)
        return result

    def compile_entry_point(self, call_from_python: Any) -> Any:
        """Return a dispatcher that takes a tuple of converted arguments from Python."""

        def call_primitive(arguments: Any) -> Any:
            return call_from_python(*arguments)

        tuple_type = types.Tuple(self.argument_types)
        return self._compile_function(
            call_primitive, "entry", (tuple_type,), _nrt=True, forceinline=False
        )

    def convert_arguments(self, args: Any, keywords: Any) -> tuple[Any, ...]:
        if keywords or len(args) != len(self.parameters):
            bound = self.signature.bind(*args, **keywords)
            bound.apply_defaults()
            args = bound.args
        return tuple(map(Parameter.convert_value, self.parameters, args, strict=True))

    def resolve_signature(self, args: Any, keywords: Any) -> Any:
        """Return the Numba signature of a call with these argument types."""
        try:
            actual_types = self.signature.bind(*args, **keywords).arguments
        except TypeError as error:
            raise TypingError(f"{self.function.__name__}: {error}") from None
        formal_types = []
        for parameter in self.parameters:
            default_type = types.none if parameter.is_optional else parameter.numba_type
            actual_type = actual_types.get(parameter.name, default_type)
            formal_types.append(parameter.resolve_type(actual_type))
            if formal_types[-1] is None:
                raise TypingError(
                    f"`{parameter.name}` of {self.function.__name__} has the type {actual_type}, "
                    f"but it must be {parameter.description}"
                )
        return_type = self.compiled.signature.return_type
        return_type = return_type.dtype if _is_wrapped(return_type) else return_type
        return return_type(*formal_types).replace(pysig=self.signature)

    def emit_call(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compiled, args, copies = self.compiled, list(args), []
        for i, expected_type in enumerate(self.argument_types):
            actual_type = signature.args[i]
            if actual_type == types.none:
                args[i] = context.get_constant_null(expected_type)
            elif actual_type != expected_type:
                converter = self.parameters[i].get_converter(actual_type)
                args[i] = context.compile_internal(
                    builder, converter, expected_type(actual_type), [args[i]]
                )
                copies.append((expected_type, args[i]))
        name, return_type = self.symbol, compiled.signature.return_type
        if self.options["forceinline"]:
            context.add_linking_libs([compiled.library])
            name = compiled.fndesc.mangled_name
        function_type = context.call_conv.get_function_type(return_type, self.argument_types)
        callee = cgutils.get_or_insert_function(builder.module, function_type, name)
        status, result = _emit_native_call(context, builder, callee, compiled.signature, args)
        for copy_type, copy in copies:
            context.nrt.decref(builder, copy_type, copy)
        if self.signature.return_annotation is NoReturn:
            callee.attributes.add("cold")
            builder.assume(status.is_error)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        context.active_code_library._reload_init.update(
            [self.reload, *(compiled.reload_init or ())]
        )
        return builder.extract_value(result, 0) if _is_wrapped(return_type) else result

    @cached_property
    def reload(self) -> Callable[[], None]:
        function = self.function
        return partial(
            _load_primitive, function.__module__, function.__name__, _compute_cache_key()
        )


def _define_primitive[F: Callable[..., Any]](function: F, **options: bool) -> F:
    primitive = _Primitive(function, **options)

    @cache
    def get_entry_point() -> Any:
        # Calling the entry point directly skips Numba's type inference for each argument.
        dispatcher = primitive.compile_entry_point(call_from_python)
        return dispatcher, *(result.entry_point for result in dispatcher.overloads.values())

    @wraps(function)
    def call_from_python(*args: Any, **keywords: Any) -> Any:
        arguments = primitive.convert_arguments(args, keywords)
        return get_entry_point()[1](arguments)

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = call_from_python

        def generic(self, args: Any, keywords: Any) -> Any:
            return primitive.resolve_signature(args, keywords)

    lower_builtin(call_from_python, types.VarArg(types.Any))(partial(primitive.emit_call))
    vars(call_from_python).update(primitive=primitive, _numba_type_=types.Function(Template))
    return cast(F, call_from_python)


def jit_primitive[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` as a primitive that can allocate. It must be a global of its module."""
    return _define_primitive(function, _nrt=True, forceinline=False)


def jit_primitive_no_alloc[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_primitive`, without reference counting. It can raise only constant exceptions."""
    return _define_primitive(function, _nrt=False, forceinline=False)


def jit_primitive_inline[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_primitive_no_alloc`, but compile a short `function` into its callers."""
    return _define_primitive(function, _nrt=False, forceinline=True)
