"""The user's modules: which they are, their source as it was loaded, and loading them anew."""

import __future__

import ast
import dis
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, module_from_spec, resolve_name, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import psutil

from ..errors import InputError

type Namespace = dict[str, Any]  # a module's globals

# By file: the spec of the imported module, which a reload replaces, and the source first seen.
_recorded_sources: dict[str, tuple[ModuleSpec | None, str]] = {}
# These are never the user's code, even outside site-packages, as after `pip install --target`.
_LIBRARY_PACKAGES = ("fastevo", "cloudpickle", "llvmlite", "numba", "numpy")
_LIBRARY_PREFIXES = tuple(
    sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")
)


def _is_installed(path: str) -> bool:
    """Compare text, since pathlib is slow for the thousands of modules in sys.modules."""
    path = os.path.normpath(path) + os.sep
    return f"{os.sep}site-packages{os.sep}" in path or path.startswith(_LIBRARY_PREFIXES)


def _get_package_name(namespace: Namespace) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def _get_location(namespace: Namespace) -> str | None:
    """Return a module's file, or the directory of a namespace package."""
    return namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)


def is_user_namespace(namespace: Namespace, home: Namespace | None = None) -> bool:
    """Return whether a module is the user's Python code. `home` is the model's own module."""
    if namespace is home or namespace.get("__name__") == "__main__":
        return True
    location, package = _get_location(namespace), _get_package_name(namespace)
    if not location or package in _LIBRARY_PACKAGES:
        return False
    is_home_package = home is not None and package == _get_package_name(home)
    return (is_home_package or not _is_installed(location)) and Path(location).suffix in (".py", "")


def is_script(namespace: Namespace) -> bool:
    """Return whether this is a running script, a notebook or a prompt, and not a module file."""
    return namespace.get("__name__") == "__main__" or not namespace.get("__file__")


class _SourceLoader(SourceFileLoader):
    """Compiles from source, since a .pyc misses an edit within a second that keeps the size."""

    source = ""

    def __init__(self, name: str, path: str, siblings: dict[str, ModuleType]) -> None:
        super().__init__(name, path)
        self.siblings = siblings  # the modules loaded with this one, which leave sys.modules

    def get_code(self, fullname: str) -> CodeType:
        self.source = decode_source(self.get_data(self.path))
        # Numba evaluates annotations, which fails for a name that only a type checker imports.
        flags = __future__.annotations.compiler_flag if "TYPE_CHECKING" in self.source else 0
        return compile(self.source, self.path, "exec", flags, dont_inherit=True)


class _SiblingFinder:
    """Finds the user's modules in or below `directory`, and gives them a `_SourceLoader`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.siblings: dict[str, ModuleType] = {}

    def is_sibling(self, name: str, module: Any) -> bool:
        namespace = getattr(module, "__dict__", {})
        if name in ("__main__", "__mp_main__") or not is_user_namespace(namespace):
            return False
        package = self.directory / name.partition(".")[0]
        is_shadowed = package.with_suffix(".py").is_file() or (package / "__init__.py").is_file()
        return is_shadowed or Path(_get_location(namespace) or "").is_relative_to(self.directory)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or not spec.origin or not isinstance(spec.loader, SourceFileLoader):
            return None
        if not self.is_sibling(name, module_from_spec(spec)):
            return None
        spec.loader = _SourceLoader(name, spec.origin, self.siblings)
        return spec

    def pop_siblings(self) -> dict[str, ModuleType]:
        names = [
            name for name, module in list(sys.modules.items()) if self.is_sibling(name, module)
        ]
        return {name: sys.modules.pop(name) for name in names}


@contextmanager
def _isolate_imports(directory: Path) -> Iterator[dict[str, ModuleType]]:
    """Import the modules in `directory` anew, and then restore the caller's own imports."""
    finder = _SiblingFinder(directory)
    hidden_modules = finder.pop_siblings()
    sys.path.insert(0, str(directory))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    PathFinder.invalidate_caches()
    try:
        yield finder.siblings
    finally:
        sys.meta_path.remove(finder)
        sys.path.remove(str(directory))
        finder.siblings.update(finder.pop_siblings())
        sys.modules.update(hidden_modules)


def load_module(path: Path) -> ModuleType:
    """Execute a file and the sibling modules that it imports, and leave none of them imported."""
    with _isolate_imports(path.parent) as siblings:
        loader = _SourceLoader(path.stem, str(path), siblings)
        spec = spec_from_file_location(path.stem, path, loader=loader)
        assert spec is not None
        module = module_from_spec(spec)
        sys.modules.setdefault(path.stem, module)
        try:
            exec(loader.get_code(path.stem), vars(module))
        finally:
            if sys.modules.get(path.stem) is module:
                siblings[path.stem] = sys.modules.pop(path.stem)
    return module


def find_user_namespace(name: str, home: Namespace) -> Namespace | None:
    """Return the user's module of this name as the model's module `home` sees it, if any."""
    if name == home.get("__name__"):
        return home
    siblings = getattr(home.get("__loader__"), "siblings", {})
    namespace = getattr(siblings.get(name) or sys.modules.get(name), "__dict__", {})
    return namespace if is_user_namespace(namespace, home) else None


def find_import_name(value: Any) -> str | None:
    """Return MODULE:NAME for a function or a class that is a global of the module that it names."""
    module_name = getattr(value, "__module__", None)
    module = sys.modules.get(module_name) if isinstance(module_name, str) else None
    names = [name for name, entry in [*getattr(module, "__dict__", {}).items()] if entry is value]
    return f"{module_name}:{names[0]}" if names else None


def get_primitive_fields(value: Any) -> dict[str, Any] | None:
    """Return the fields of a Network or a World, without the attributes that it has cached."""
    if is_dataclass(value) and type(value).__module__.startswith("fastevo.primitives."):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return None


def iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code_objects(constant)


def format_bytecode(code: CodeType) -> str:
    """Return a function's instructions, without what depends on the rest of its file."""

    def format_argument(instruction: dis.Instruction) -> str:
        argument = instruction.argval
        if isinstance(argument, CodeType):
            return format_bytecode(argument)
        if isinstance(argument, frozenset):
            return str(sorted(map(repr, argument)))
        return "" if instruction.jump_target is not None else repr(argument)

    instructions = [
        f"{instruction.opname} {format_argument(instruction)}"
        for instruction in dis.get_instructions(code)
        if instruction.opname not in ("PUSH_NULL", "NOP", "EXTENDED_ARG")
    ]
    return "\n".join([code.co_name, *instructions])


def compile_source(source: str) -> CodeType:
    try:
        return compile(source, "<source>", "exec", dont_inherit=True)
    except SyntaxError:  # the file is being edited
        return compile_source("")


@lru_cache(maxsize=64)
def index_functions(source: str) -> dict[str, int]:
    """Return the first line of each function in `source`, by its `format_bytecode`."""
    return {format_bytecode(c): c.co_firstlineno for c in iter_code_objects(compile_source(source))}


def record_source(namespace: Namespace) -> str:
    """Return a module's source as it was when first seen after its import or reload."""
    loader, file = namespace.get("__loader__"), namespace["__file__"]
    if isinstance(loader, _SourceLoader):
        return loader.source
    if file not in _recorded_sources or _recorded_sources[file][0] is not namespace.get("__spec__"):
        _recorded_sources[file] = namespace.get("__spec__"), _read_source(file)
    return _recorded_sources[file][1]


def _read_source(file: str) -> str:
    return decode_source(Path(file).read_bytes()) if Path(file).is_file() else ""


def get_loaded_source(namespace: Namespace, loaded_code: Iterable[CodeType]) -> str:
    """Return the source that a module's functions `loaded_code` were compiled from."""
    recorded_source, file = record_source(namespace), namespace["__file__"]
    if isinstance(namespace.get("__loader__"), _SourceLoader) or not recorded_source:
        return recorded_source
    bytecodes = {format_bytecode(code) for code in loaded_code if code.co_filename == file}
    for source in (recorded_source, _read_source(file)):
        if bytecodes <= index_functions(source).keys():
            return source
    # An import hook, such as pytest's, changes the bytecode of a file that nobody has edited.
    if not Path(file).is_file() or Path(file).stat().st_mtime < psutil.Process().create_time():
        return recorded_source
    raise InputError(
        f"{file} was edited after Python loaded it, so its source no longer describes the code "
        "that would run; reload that module, or restart Python"
    )


def _iter_imported_names(namespace: Namespace) -> Iterator[str]:
    """Yield each dotted name in a module's import statements, and its parent packages."""
    try:
        tree = ast.parse(record_source(namespace))
    except SyntaxError:  # the file is being edited
        return
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        prefix = []
        if isinstance(node, ast.ImportFrom):
            if node.level and not namespace.get("__package__"):
                continue
            relative_name = "." * node.level + (node.module or "")
            prefix = resolve_name(relative_name, namespace.get("__package__")).split(".")
        for alias in node.names:
            components = [*prefix, *alias.name.split(".")]
            yield from (".".join(components[: i + 1]) for i in range(len(components)))


def find_imported_namespaces(roots: Iterable[Namespace], home: Namespace) -> list[Namespace]:
    """Return the files among `roots`, and the user's modules that they import, transitively."""
    namespaces: dict[int, Namespace] = {}
    pending: list[Namespace | None] = list(roots)
    while pending:
        namespace = pending.pop()
        if namespace and namespace.get("__file__") and id(namespace) not in namespaces:
            namespaces[id(namespace)] = namespace
            pending += [find_user_namespace(name, home) for name in _iter_imported_names(namespace)]
    return sorted(namespaces.values(), key=lambda n: (n is not home, n.get("__name__", "")))
