"""The identity of a user's model: digests of its syntax trees, and of the values that it reads.

A module file counts as a whole. A script or a notebook also holds the calls that run the model,
so only the functions that the model references count. Runs are verified apart from this.
"""

import ast
import dis
import inspect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..execution.fingerprint import MODULE_KEY, SECTION_SEPARATOR, digest_syntax
from ..options.parsers import compute_digest
from .modules import (
    Namespace,
    compile_source,
    find_imported_namespaces,
    find_user_namespace,
    format_bytecode,
    get_loaded_source,
    get_primitive_fields,
    index_functions,
    is_script,
    iter_code_objects,
)

MAX_VALUE_LENGTH = 2000  # characters of one value in the stored source


class Identity(NamedTuple):
    digests: dict[str, str]  # entries of the fingerprint
    source: str  # the text that a result stores
    # The order of a set of strings, and `hash`, vary between processes.
    runs_use_sets: bool
    modules_use_sets: bool


def _format_value(value: Any, parent_ids: tuple[int, ...] = ()) -> str:
    """Return text that changes with plain data, and is the same in every process."""

    def format_entry(entry: Any) -> str:
        return _format_value(entry, (*parent_ids, id(value)))

    if id(value) in parent_ids:
        return "..."
    if isinstance(value, int | float | str | bytes | range | np.generic | Enum | None):
        return repr(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"array({value.shape}, {value.dtype}, digest {compute_digest(value.tobytes())})"
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{format_entry(k)}: {format_entry(v)}" for k, v in value.items()) + "}"
        )
    if isinstance(value, set | frozenset):
        return "set{" + ", ".join(sorted(map(format_entry, value))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(format_entry, value)) + "]"
    if (content := get_primitive_fields(value)) is not None:
        return type(value).__name__ + format_entry(content)
    is_frozen = is_dataclass(value) and value.__dataclass_params__.frozen  # type: ignore[union-attr]
    if isinstance(value, SimpleNamespace) or (is_frozen and not isinstance(value, type)):
        return type(value).__name__ + format_entry(getattr(value, "__dict__", {}))
    return getattr(value, "__name__", "...") if callable(value) else type(value).__name__


def _get_namespace(definition: Any, home: Namespace) -> Namespace:
    if isinstance(definition, ModuleType):
        return vars(definition)
    if isinstance(definition, FunctionType):
        return definition.__globals__
    return find_user_namespace(definition.__module__, home) or {}


def _qualify_name(name: str, namespace: Namespace, home: Namespace) -> str:
    return name if namespace is home else f"{namespace.get('__name__')}.{name}"


def _get_used_names(function: FunctionType) -> set[str]:
    return {name for code in iter_code_objects(function.__code__) for name in code.co_names}


def _get_variables(definition: Any, used_names: set[str]) -> dict[str, Any]:
    """Return the variables that a function reads, or those of a class or module that any does."""
    if isinstance(definition, ModuleType):
        return {name: vars(definition)[name] for name in used_names & vars(definition).keys()}
    if isinstance(definition, type):
        members = {n: v for n, v in vars(definition).items() if not hasattr(v, "__get__")}
        return {f"{definition.__qualname__}.{n}": members[n] for n in used_names & members.keys()}
    local_values = {"defaults": (definition.__defaults__, definition.__kwdefaults__)}
    for name, cell in zip(
        definition.__code__.co_freevars, definition.__closure__ or (), strict=True
    ):
        with suppress(ValueError):  # the cell is empty
            local_values[name] = cell.cell_contents
    if not any(local_values["defaults"]):
        del local_values["defaults"]
    global_names = _get_used_names(definition) & definition.__globals__.keys()
    return {name: definition.__globals__[name] for name in global_names} | {
        f"{definition.__qualname__}.{name}": value for name, value in local_values.items()
    }


def iter_variables(definitions: list[Any], home: Namespace) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each variable that `definitions` read, other than code."""
    functions = [d for d in definitions if isinstance(d, FunctionType)]
    used_names = set().union(*map(_get_used_names, functions))
    for definition in definitions:
        for name, value in sorted(_get_variables(definition, used_names).items()):
            is_code = callable(value) or isinstance(value, ModuleType)
            if not is_code and not name.endswith("__"):
                yield _qualify_name(name, _get_namespace(definition, home), home), value


def _get_function_source(function: FunctionType, file_sources: dict[str, str]) -> str | None:
    code = function.__code__
    if source := file_sources.get(code.co_filename):
        first_line = index_functions(source).get(format_bytecode(code), code.co_firstlineno)
        lines = [f"{line}\n" for line in source.split("\n")]
        return "".join(inspect.getblock(lines[first_line - 1 :])).rstrip()
    try:
        return inspect.getsource(code).rstrip()  # from a notebook's cell, or from a prompt
    except OSError:
        return None


def _iter_literals(source: str) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each assignment of a literal at the top level of `source`."""
    with suppress(SyntaxError):
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    with suppress(ValueError, TypeError):
                        yield name, ast.literal_eval(value or "")


def _uses_sets(code: CodeType) -> bool:
    """Return whether `code` calls `hash` or builds a set, other than a literal after `in`."""
    return any(
        instruction.opname == "BUILD_SET"
        or instruction.argval in ("set", "frozenset", "hash")
        or (isinstance(instruction.argval, frozenset) and following.opname != "CONTAINS_OP")
        for nested_code in iter_code_objects(code)
        for instruction, following in pairwise(dis.get_instructions(nested_code))
    )


def _format_assignment(name: str, text: str) -> str:
    if len(text) > MAX_VALUE_LENGTH:
        text = f"{text[:60]}... {compute_digest(text.encode())}"
    return f"{name} = {text}"


def compute_identity(function: Any, definitions: list[Any]) -> Identity:
    """Identify `function`, given the user's `definitions` that it references."""
    function = inspect.unwrap(function)
    home = function.__globals__
    functions = [d for d in definitions if isinstance(d, FunctionType)]
    roots = [_get_namespace(definition, home) for definition in definitions]
    modules = find_imported_namespaces([root for root in roots if not is_script(root)], home)
    loaded_code = [f.__code__ for f in functions]
    file_sources = {
        namespace["__file__"]: get_loaded_source(namespace, loaded_code)
        for namespace in [home, *modules]
        if namespace.get("__file__")
    }
    entries: dict[str, set[str]] = defaultdict(set)  # lambdas and closures can share a name
    sections, literals = [], {}
    for namespace in modules:
        source = file_sources[namespace["__file__"]]
        is_home, name = namespace is home, namespace["__name__"]
        entries[MODULE_KEY if is_home else f"{MODULE_KEY} {name}"].add(digest_syntax(source))
        sections.append(source if is_home else f"# {name}\n{source}")
        for variable, value in _iter_literals(source):
            literals[_qualify_name(variable, namespace, home)] = _format_value(value)

    reads_sets = False
    for name, value in iter_variables(definitions, home):
        text = _format_value(value)
        reads_sets |= "set{" in text
        entries[f"value {name}"].add(compute_digest(text.encode()))
        # A file shows its own values, unless they were assigned after it was loaded.
        if literals.get(name, text) != text or (is_script(home) and name not in literals):
            sections.append(_format_assignment(name, text))

    has_source = _get_function_source(function, file_sources) is not None
    for definition in reversed(functions):
        name = _qualify_name(definition.__qualname__, definition.__globals__, home)
        bytecode_digest = compute_digest(format_bytecode(definition.__code__).encode())
        text = _get_function_source(definition, file_sources) or ""
        if has_source and not text:  # generated, as a dataclass's methods are
            continue
        has_syntax = text and definition.__name__ != "<lambda>"
        entries[f"syntax {name}"].add(digest_syntax(text) if has_syntax else bytecode_digest)
        if is_script(definition.__globals__):
            sections.append(text or f"# {name}: no source; bytecode {bytecode_digest}")
    digests = {key: " ".join(sorted(values)) for key, values in entries.items()}
    # NumPy does not promise that a generator's distributions stay as they are.
    rng = np.random.Generator(np.random.SFC64(0))
    draws = [rng.random(9), rng.integers(9, size=9), rng.normal(size=9), rng.permutation(9)]
    digests["generator"] = compute_digest(np.concatenate(draws).tobytes())
    module_code = [compile_source(file_sources[namespace["__file__"]]) for namespace in modules]
    return Identity(
        digests,
        SECTION_SEPARATOR.join(dict.fromkeys(sections)),
        runs_use_sets=reads_sets or any(map(_uses_sets, loaded_code)),
        modules_use_sets=any(map(_uses_sets, module_code)),
    )
