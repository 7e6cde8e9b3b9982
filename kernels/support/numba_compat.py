"""Every use of Numba's private interfaces. pyproject.toml pins the tested versions."""

import re
from contextlib import suppress
from types import FunctionType
from typing import Any

import numba
from numba.core import caching, ccallback, codegen, cpu, debuginfo
from numba.core import cgutils as cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import RefType as RefType
from numba.core.imputils import iternext_impl as iternext_impl
from numba.core.runtime import rtsys
from numba.core.typing.templates import AttributeTemplate as AttributeTemplate
from numba.core.typing.templates import builtin_registry
from numba.experimental.jitclass.base import JitClassType
from numba.extending import is_jitted, overload
from platformdirs import user_cache_dir

compiler_lock = global_compiler_lock

type Overload = tuple[Any, dict[str, Any], dict[str, Any]]  # function, JIT options, other options


def get_overloads() -> dict[Any, list[Overload]]:
    """Return what `overload` and `register_jitable` have registered, by Python function."""
    overloads: dict[Any, list[Overload]] = {}
    for function, function_type in builtin_registry.globals:
        for template in getattr(function_type, "templates", ()):
            if isinstance(function, FunctionType) and hasattr(template, "_overload_func"):
                options = {"strict": template._strict, "inline": template._inline.value}
                entry = (template._overload_func, template._jit_options, options)
                overloads.setdefault(function, []).append(entry)
    return overloads


def register_overloads(function: Any, overloads: list[Overload]) -> None:
    for implementation, jit_options, options in overloads:
        overload(function, jit_options=jit_options, **options)(implementation)


def get_declared_signatures(dispatcher: Any) -> list[Any]:
    """Return the signatures that a function was restricted to in its decorator, if any."""
    return [] if dispatcher._can_compile else dispatcher.nopython_signatures


def get_jitclass_methods(value: Any) -> list[Any] | None:
    """Return the compiled methods of a jitclass, or None for any other value."""
    if not isinstance(value, JitClassType):
        return None
    class_type = value.class_type
    accessors = [accessor for pair in class_type.jit_props.values() for accessor in pair.values()]
    return [*class_type.jit_methods.values(), *class_type.jit_static_methods.values(), *accessors]


def is_c_callback(value: Any) -> bool:
    return isinstance(value, ccallback.CFunc)


def uses_string_sets(dispatchers: list[Any]) -> bool:
    """Return whether any compiled function has a variable that is a set with strings in it."""
    return any(
        re.match("(?i)set.*unicode", str(variable_type))
        for dispatcher in dispatchers
        for compiled in dispatcher.overloads.values()
        for variable_type in compiled.type_annotation.typemap.values()
    )


def get_cpu_features() -> str:
    return codegen.get_host_cpu_features()


def disable_literal_specialization(compiled: Any) -> None:
    """Prevent Numba from recompiling `compiled` for each constant argument."""
    if not is_jitted(compiled):  # under NUMBA_DISABLE_JIT
        return
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(
        tuple(map(numba.types.unliteral, args)), keywords
    )


class _CacheLocator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Locates the cache outside the package, where files would survive an uninstall.

    A directory left in the package would shadow the next installation.
    """

    def get_cache_path(self) -> str:
        root = vars(numba.config)["CACHE_DIR"] or user_cache_dir("fastevo")
        return f"{root}/{self.get_suitable_cache_subpath(self._py_file)}"

    @classmethod
    def from_function(cls, function: Any, file: str) -> _CacheLocator:
        return cls(function, file)


class _CacheImplementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_CacheLocator,)


class _FaultTolerantCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that treats an unreadable entry as a miss, and ignores write errors."""

    _impl_class = _CacheImplementation

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The base method would first load the whole compiler, which takes 0.15 s.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def enable_disk_cache(compiled: Any) -> None:
    if is_jitted(compiled):
        compiled._cache = _FaultTolerantCache(compiled.py_func)


def emit_line_tables() -> None:
    """Emit debug line tables, which map each instruction to its source function.

    This is process-wide, and only the profiler in bench/ calls it. NUMBA_ENABLE_PROFILING would
    also enable bounds checks and disable inlining, and so profile different code.
    """
    finalize, initialize = cpu.CPUTargetOptions.finalize, debuginfo.DIBuilder.initialize

    def finalize_with_debug_info(self: Any, flags: Any, options: Any) -> None:
        finalize(self, flags, options)
        flags.debuginfo = flags.dbg_directives_only = True

    def initialize_line_tables(self: Any) -> None:
        self.emission_kind = "LineTablesOnly"
        initialize(self)

    cpu.CPUTargetOptions.finalize, debuginfo.DIBuilder.initialize = (
        finalize_with_debug_info,
        initialize_line_tables,
    )
    debuginfo.DIBuilder.mark_variable = lambda *args, **keywords: None  # unused in line tables
