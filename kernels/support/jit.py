"""The JIT decorators, which set all of Numba's options for the kernels.

No kernel uses fastmath. Sums are evaluated in source order, so newly compiled and cached code give
the same results.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

from numpy.typing import NDArray

from .dispatchers import create_dispatcher
from .link_only import LinkOnlyCompiler
from .numba_compat import disable_literal_specialization, enable_disk_cache

Array = NDArray[Any]
Record = Any  # one element of a structured array


# A kernel would otherwise inherit these from a user's function that calls it.
_OPTIONS = {"error_model": "numpy", "fastmath": False}
# For a function that only compiled code calls.
INTERNAL_OPTIONS = _OPTIONS | {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": LinkOnlyCompiler,
}
_DEPENDENCIES = {"literal": ["context"]}  # the other packages whose code a model compiles


@cache
def hash_sources(*directories: Path) -> str:
    """Hash the Python files in `directories`, for a cache key. `DiskCache` adds the platform."""
    files = [path for directory in directories for path in sorted(directory.rglob("*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]


def _compile_internal[F: Callable[..., Any]](function: F, **options: Any) -> F:
    compiled = create_dispatcher(function, **INTERNAL_OPTIONS, **options)
    disable_literal_specialization(compiled)
    return cast(F, compiled)


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` into its callers. It has no reference counting, so it cannot allocate."""
    return _compile_internal(function, _nrt=False, forceinline=True)


def jit_no_alloc[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` without reference counting, so it cannot allocate."""
    return _compile_internal(function, _nrt=False)


def jit_noinline[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_no_alloc`, for a `function` with many callers.

    Numba would otherwise inline it into each caller that is `jit_inline`.
    """
    return _compile_internal(function, _nrt=False, forceinline=False)


def jit_alloc[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with reference counting, so that it can allocate arrays."""
    return _compile_internal(function, _nrt=True)


def jit_entry_point[F: Callable[..., Any]](function: F, **options: bool) -> F:
    """Compile `function` for calls from Python, with a disk cache. It must be in kernels/."""
    model = function.__module__.removeprefix("fastevo.kernels.").partition(".")[0]
    packages = ("support", model, *_DEPENDENCIES.get(model, ()))
    function.__qualname__ += f"_{hash_sources(*(Path(__file__).parents[1] / p for p in packages))}"
    compiled = create_dispatcher(function, nogil=True, **_OPTIONS, **options)
    enable_disk_cache(compiled)
    return cast(F, compiled)
