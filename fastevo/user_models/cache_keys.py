"""The key of a user's Numba function: a digest of all that the compiler reads from it.

That is its bytecode with its line numbers, its decorator's options, and each value that it takes
from a global, a module, a closure or a default, including the functions that it calls. Only the
kinds of value that `KeyBuilder.describe_value` lists are accepted; any other is `UncacheableError`.
"""

import builtins
import dis
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator, Mapping
from enum import Enum, EnumType
from functools import lru_cache
from types import CodeType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from ..kernels.support import numba_compat
from .modules import find_import_name, get_primitive_fields, is_user_namespace, iter_code_objects

MAX_ARRAY_BYTES = 10**6  # Numba compiles in the address of a larger array, not its content
SCALAR_TYPES = (bool, int, float, complex, str, bytes, slice, range, NoneType, EllipsisType)
CODE_ATTRIBUTES = (
    "co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_flags",
    "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_exceptiontable",
    "co_qualname", "co_filename", "co_firstlineno", "co_linetable",  # which an exception reports
)  # fmt: skip
# A function that does not set one of these options inherits it from its first caller.
INHERITED_OPTIONS = ("fastmath", "error_model", "_nrt")


class UncacheableError(Exception):
    """A function depends on something that its key cannot cover."""


def _compute_digest(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()


@lru_cache(maxsize=1024)
def _find_references(code: CodeType) -> list[tuple[str, list[str]]]:
    """Return the opcode and the dotted name, such as np.linalg.norm, of each load of a variable."""
    references: list[tuple[str, list[str]]] = []
    for nested_code in iter_code_objects(code):
        names: list[str] = []
        for instruction in dis.get_instructions(nested_code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "IMPORT_NAME"):
                names = [instruction.argval]
                references.append((instruction.opname, names))
            elif instruction.opname == "LOAD_ATTR":
                names.append(instruction.argval)
            elif instruction.opname != "EXTENDED_ARG":
                names = []
    return references


def _iter_captured_values(function: FunctionType) -> Iterator[Any]:
    """Yield each value that `function` reads from its globals, its closure, or a module in them."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for opname, (name, *attributes) in _find_references(function.__code__):
        if opname == "IMPORT_NAME":
            raise UncacheableError(f"import {name}")
        if opname == "LOAD_DEREF" and name not in cells:  # a local that a nested function reads
            continue
        try:
            if opname == "LOAD_DEREF":
                value = cells[name].cell_contents
            else:
                namespace = function.__globals__ if name in function.__globals__ else vars(builtins)
                value = namespace[name]
            while attributes and isinstance(value, ModuleType):
                value = getattr(value, attributes.pop(0))
        except KeyError, AttributeError, ValueError:
            raise UncacheableError(f"the undefined name {name}") from None
        yield value


class KeyBuilder:
    """Computes the keys of the Numba functions that were copied for one model."""

    def __init__(self, declared_signatures: Mapping[Any, list[Any]]) -> None:
        self.declared_signatures = declared_signatures  # of each copy
        self.overloads = numba_compat.get_overloads()
        self.classes: dict[str, type] = {}  # the named tuples and enums so far, by their digests
        self.options: dict[Any, dict[str, Any]] = {}  # of each of the user's functions so far
        self.visited_indices: dict[Any, int] = {}  # of the functions in the current key

    def compute_key(self, dispatcher: Any) -> str:
        self.visited_indices = {}
        return _compute_digest(self.describe_value(dispatcher))

    def compute_builtin_key(self, dispatcher: Any) -> str:
        """Return the key of one of Numba's own functions, whose version determines its globals."""
        function = dispatcher.py_func
        try:
            closure = [cell.cell_contents for cell in function.__closure__ or ()]
        except ValueError:
            raise UncacheableError("an empty closure cell") from None
        values = (function.__code__, function.__defaults__, *dispatcher.locals.items(), *closure)
        return _compute_digest(self.describe_value(values))

    def has_inherited_options(self) -> bool:
        """Return whether the code of a function so far can depend on which caller came first."""
        return any(
            len({repr(options.get(name)) for options in self.options.values()}) > 1
            for name in INHERITED_OPTIONS
        )

    def describe_value(self, value: Any) -> Any:
        """Return nested lists of text and numbers that determine how Numba compiles `value`."""
        describe = self.describe_value
        if type(value) in SCALAR_TYPES:
            return pickle.dumps(value)  # unlike repr, it has all the bits of a NaN
        if isinstance(value, Enum):
            return [describe(type(value)), value.name, describe(value.value)]
        if isinstance(value, tuple | frozenset):  # a set's order can matter
            return [describe(type(value)), *map(describe, value)]
        if isinstance(value, np.dtype) and not value.hasobject:
            return repr(value)
        if type(value) is np.ndarray and value.nbytes <= MAX_ARRAY_BYTES:
            layout = [value.shape, value.strides, value.flags.aligned, value.flags.writeable]
            return [describe(value.dtype), layout, hashlib.sha256(value.tobytes()).digest()]
        if isinstance(value, np.generic):  # including a record
            return [describe(type(value)), describe(value.dtype), value.tobytes()]
        if isinstance(value, numba.types.Type) and numba_compat.is_portable(value, {}):
            return ["type", value.name]
        if isinstance(value, CodeType):
            return [describe(getattr(value, name)) for name in CODE_ATTRIBUTES]
        if name := self._find_library_name(value):
            return name
        if (content := get_primitive_fields(value)) is not None:
            return [describe(type(value)), hashlib.sha256(pickle.dumps(content)).digest()]
        if isinstance(value, type):
            return self._describe_class(value)
        if is_jitted(value) or isinstance(value, FunctionType):
            return self._describe_function(value)
        raise UncacheableError(f"a value of type {type(value).__name__}")

    def _find_library_name(self, value: Any) -> str | None:
        """Return the name of a function or a class that a version in the key determines."""
        if not callable(value) or not (name := find_import_name(value)):
            return None
        is_keyed = numba_compat.get_package(value) in numba_compat.KEYED_PACKAGES
        # A user's file can have the name of a standard module.
        is_user_code = is_user_namespace(vars(sys.modules[value.__module__]))
        is_template = name.startswith("fastevo.templates")  # which inherits its caller's options
        return name if is_keyed and not is_user_code and not is_template else None

    def _describe_class(self, value: Any) -> str:
        if isinstance(value, EnumType):
            members: Mapping[str, Any] = value.__members__
            content = [
                value.__mro__[1:],
                [(n, self.describe_value(m.value)) for n, m in members.items()],
            ]
        elif value.__bases__ == (tuple,) and hasattr(value, "_fields"):
            content = [value._fields, self.describe_value(value.__new__.__defaults__)]
        else:
            raise UncacheableError(f"the class {value.__name__}")
        digest = _compute_digest([value.__module__, value.__qualname__, content])
        if self.classes.setdefault(digest, value) is not value:
            raise UncacheableError(f"two classes named {value.__name__}")
        return digest

    def _describe_function(self, value: Any) -> Any:
        if value in self.visited_indices:
            return ["function", self.visited_indices[value]]
        self.visited_indices[value] = len(self.visited_indices)
        function, options, declarations = self._get_definition(value)
        if options.get("parallel") or options.get("forceobj"):
            raise UncacheableError(f"the options of {function.__name__}")
        self.options[value] = options
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
        return [
            function.__qualname__,
            [(n, sorted(v) if isinstance(v, set) else v) for n, v in sorted(options.items())],
            self.describe_value(declarations),
            self.describe_value(function.__code__),
            [self.describe_value(parameter.default) for parameter in parameters],
            [*map(self.describe_value, _iter_captured_values(function))],
        ]

    def _get_definition(self, value: Any) -> tuple[FunctionType, dict[str, Any], tuple[Any, ...]]:
        """Return the Python function, the options and the declared types of a copied function.

        A library's function is refused, since it may have been compiled from earlier values. So
        are `overload` and `intrinsic`, which execute arbitrary Python code during compilation.
        """
        if value in self.declared_signatures:
            signatures = [(s.return_type, *s.args) for s in self.declared_signatures[value]]
            return value.py_func, value.targetoptions, (*value.locals.items(), *signatures)
        match self.overloads.get(value):
            case [(implementation, jit_options, options)] if numba_compat.is_jitable(
                value, implementation
            ):
                module = sys.modules.get(value.__globals__.get("__name__"))
                if getattr(module, "__dict__", None) is not value.__globals__:
                    return value, jit_options | options, ()
        raise UncacheableError(f"the function {value.__name__}")
