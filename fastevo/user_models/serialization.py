"""A snapshot of a user's function and of all that it references.

Worker processes load it, since they may lack the user's files or find them edited. A model that
uses Numba also runs from it in this process: loading rebuilds each Numba function with bounds
checks and with the current values of its globals. The copies use `compile_cache` in place of
Numba's cache, which misses edits.
"""

import copy
import functools
import hashlib
import inspect
import io
import pickle
import pkgutil
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAliasType

import cloudpickle
from cloudpickle.cloudpickle import _dynamic_class_reduce
from numba.extending import is_jitted

from ..errors import InputError
from ..kernels.support import numba_compat
from .compile_cache import enable_model_cache
from .modules import Namespace, find_import_name, find_user_namespace, is_user_namespace

PROTOCOL = 5
MAX_COPIED_BYTES = 2**20  # a larger array is shared with its copy in this process
MODULE_ATTRIBUTES = ("__name__", "__file__", "__package__", "__path__")


class _Call:
    """Unpickles as `function(*arguments)`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.reduction = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reduction


def _create_module(attributes: Namespace) -> ModuleType:
    module = ModuleType("")
    vars(module).update(attributes)
    return module


def _return_argument(value: Any) -> Any:
    return value


def _resolve_reference(index: int) -> Any:
    """Stand for `Snapshot.references[index]`, which `_Unpickler` substitutes."""
    raise NotImplementedError


def _create_cached_function(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _set_file_name(code: CodeType, file_name: str) -> CodeType:
    return code.replace(co_filename=file_name)


def _allocate_instance(instance_type: type[object]) -> Any:
    return instance_type.__new__(instance_type)


def _initialize_dispatcher(dispatcher: Any, state: tuple[Any, ...]) -> None:
    function, *arguments, signatures, dispatchers = state
    # Numba would import the module by name, for recursion and objmode, and not find the copy.
    function.__module__ = None
    dispatcher.__init__(function, *arguments)
    dispatchers.append((dispatcher, signatures))


def _initialize_function(function: Any, state: tuple[Any, ...]) -> None:
    set_state, function_state, overloads = state
    set_state(function, function_state)
    numba_compat.register_overloads(function, overloads)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles the user's code by value and libraries by name, and lists what it has visited."""

    def __init__(self, file: io.BytesIO, home: Namespace, bounds_checks: bool) -> None:
        self.home, self.bounds_checks = home, bounds_checks
        self.buffers: list[pickle.PickleBuffer] = []
        self.references: list[Any] = []
        self.definitions: list[Any] = []
        self.uses_numba = False
        self.modules: dict[int, _Call] = {}  # by the id of their globals
        self.dispatchers: list[Any] = []  # filled while unpickling, with callees first
        self.overloads = numba_compat.get_overloads()
        super().__init__(file, PROTOCOL, buffer_callback=self._should_copy_buffer)

    def _should_copy_buffer(self, buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes <= MAX_COPIED_BYTES:
            return True
        self.buffers.append(buffer)
        return False

    def _is_user_function(self, function: Any) -> bool:
        return any(
            isinstance(layer, FunctionType) and is_user_namespace(layer.__globals__, self.home)
            for layer in (function, inspect.unwrap(function))
        )

    def _add_bounds_checks(self, options: dict[str, Any]) -> dict[str, Any]:
        self.uses_numba = True
        if self.bounds_checks and options.get("boundscheck") is None:
            return options | {"boundscheck": True}
        return options

    def _get_module_copy(self, namespace: Namespace) -> _Call:
        """Return what unpickles as the one module that holds the copies of these globals."""
        if id(namespace) not in self.modules:
            attributes = {name: namespace[name] for name in MODULE_ATTRIBUTES if name in namespace}
            if "__path__" in attributes:
                attributes["__path__"] = list(attributes["__path__"])
            self.modules[id(namespace)] = _Call(_create_module, attributes)
            self.globals_ref[id(namespace)] = _Call(vars, self.modules[id(namespace)])
        return self.modules[id(namespace)]

    def _reduce_module(self, module: ModuleType) -> tuple[Any, ...]:
        self.definitions.append(module)
        state = {name: value for name, value in vars(module).items() if not name.startswith("__")}
        return _return_argument, (self._get_module_copy(vars(module)),), state

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        if is_user_namespace(function.__globals__, self.home):
            self.definitions.append(function)
            self._get_module_copy(function.__globals__)
        # Without its annotations, which may name what only a type checker imports.
        bare = FunctionType(
            function.__code__,
            function.__globals__,
            argdefs=function.__defaults__,
            closure=function.__closure__,
            kwdefaults=function.__kwdefaults__,
        )
        for name in ("__name__", "__qualname__", "__module__", "__dict__"):
            setattr(bare, name, getattr(function, name))
        create, arguments, state, _, _, set_state = self._dynamic_function_reduce(bare)
        overloads = [
            (implementation, self._add_bounds_checks(jit_options), options)
            for implementation, jit_options, options in self.overloads.get(function, ())
        ]
        return create, arguments, (set_state, state, overloads), None, None, _initialize_function

    def _reduce_code(self, code: CodeType) -> tuple[Any, ...]:
        """Keep the file name for tracebacks, which cloudpickle drops from version 3.1.3 on."""
        create, arguments = self.dispatch_table[CodeType](code)
        return _set_file_name, (_Call(create, *arguments), code.co_filename)

    def _reduce_dispatcher(self, dispatcher: Any) -> tuple[Any, ...]:
        options = self._add_bounds_checks(dispatcher.targetoptions)
        signatures = numba_compat.get_declared_signatures(dispatcher)
        state = (dispatcher.py_func, dispatcher.locals, options, signatures, self.dispatchers)
        return _allocate_instance, (type(dispatcher),), state, None, None, _initialize_dispatcher

    def _reduce_class(self, user_class: type) -> tuple[Any, ...]:
        self.definitions.append(user_class)
        create, arguments, (attributes, slots), *rest = _dynamic_class_reduce(user_class)
        attributes.pop("__annotations_cache__", None)
        if "__dataclass_fields__" in attributes:
            attributes["__dataclass_fields__"] = {
                name: _drop_field_type(field)
                for name, field in attributes["__dataclass_fields__"].items()
            }
        # Without cloudpickle's tracking id, loading creates a class and leaves the user's intact.
        return create, (*arguments[:-2], None, arguments[-1]), (attributes, slots), *rest

    def _reduce_reference(self, value: Any) -> tuple[Any, ...]:
        self.references.append(value)
        return _resolve_reference, (len(self.references) - 1,)

    def reducer_override(self, value: Any) -> Any:
        if is_jitted(value) and self._is_user_function(value.py_func):
            return self._reduce_dispatcher(value)
        if is_jitted(value) and (name := find_import_name(value)):
            return pkgutil.resolve_name, (name,)  # Numba would pickle a library's function by value
        if isinstance(value, FunctionType) and self._is_user_function(value):
            return self._reduce_function(value)
        if isinstance(value, CodeType):
            return self._reduce_code(value)
        if isinstance(value, functools._lru_cache_wrapper) and self._is_user_function(value):
            return _create_cached_function, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, ModuleType) and is_user_namespace(vars(value), self.home):
            return self._reduce_module(value)
        if isinstance(value, TypeAliasType) and find_user_namespace(
            value.__module__ or "", self.home
        ):
            return TypeAliasType, (value.__name__, Any)
        if (methods := numba_compat.get_jitclass_methods(value)) is not None:
            for method in methods:  # a jitclass cannot be rebuilt, so it is changed in place
                method.targetoptions.update(self._add_bounds_checks(method.targetoptions))
            self.definitions.append(value.__bases__[0])
            return self._reduce_reference(value)
        if isinstance(value, type) and find_user_namespace(value.__module__, self.home):
            return self._reduce_class(value)
        if isinstance(value, type | FunctionType) or type(value) in self.dispatch_table:
            return super().reducer_override(value)
        try:
            if not numba_compat.is_c_callback(value):
                return value.__reduce_ex__(PROTOCOL)
        except Exception:  # an open file or a lock, for example; each type raises its own error
            pass
        return self._reduce_reference(value)


def _drop_field_type(field: Any) -> Any:
    """Copy a dataclass field without its type, which may be an unresolved forward reference."""
    field = copy.copy(field)
    field.type = Any
    return field


class _Unpickler(pickle.Unpickler):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(io.BytesIO(snapshot.content), buffers=snapshot.buffers)
        self.references = snapshot.references

    def find_class(self, module: str, name: str) -> Any:
        value = super().find_class(module, name)
        return self.references.__getitem__ if value is _resolve_reference else value


@dataclass(frozen=True)
class Snapshot:
    content: bytes
    buffers: list[Any]  # of large arrays
    references: list[Any]  # objects that cannot be pickled, which confine it to this process
    uses_numba: bool

    def compute_digest(self) -> str:
        """Return a digest that changes with any code or value, and holds in this process only."""
        digest = hashlib.sha256(self.content + repr(list(map(id, self.references))).encode())
        for buffer in self.buffers:
            digest.update(buffer.raw())
        return digest.hexdigest()

    def load_function(self) -> tuple[Any, list[Any]]:
        """Return a copy of the function, and the Numba functions that were rebuilt for it."""
        with numba_compat.compiler_lock:  # so that its imports cannot race with a compilation
            function, dispatchers = _Unpickler(self).load()
            enable_model_cache(function, dict(dispatchers))
            for dispatcher, signatures in dispatchers:
                for signature in signatures:
                    dispatcher.compile(signature)
                dispatcher.disable_compile(bool(signatures))
        return function, [dispatcher for dispatcher, _ in dispatchers]

    def __reduce__(self) -> tuple[Any, ...]:
        if self.references:
            raise InputError(
                f"the model cannot be sent to other processes, since it uses "
                f"{self.references[0]!r:.80}, which cannot be pickled; set `threads` to 1"
            )
        buffers = [bytearray(pickle.PickleBuffer(buffer).raw()) for buffer in self.buffers]
        return Snapshot, (self.content, buffers, [], self.uses_numba)


def create_snapshot(function: Any, bounds_checks: bool) -> tuple[Snapshot, list[Any]]:
    """Return the snapshot, and the user's functions, classes and modules that are in it."""
    file = io.BytesIO()
    pickler = _Pickler(file, inspect.unwrap(function).__globals__, bounds_checks)
    try:
        pickler.dump((function, pickler.dispatchers))
    except pickle.PicklingError as error:
        raise InputError(
            f"{function.__name__} uses a value that cannot be copied: {error}"
        ) from None
    snapshot = Snapshot(file.getvalue(), pickler.buffers, pickler.references, pickler.uses_numba)
    return snapshot, pickler.definitions
