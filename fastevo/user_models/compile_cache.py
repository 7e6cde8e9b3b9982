"""Caching the compiled functions of a user's model on disk.

Each function has its own entry, under a key from `cache_keys`. An edit therefore recompiles only
the functions that it changes or moves, and their callers. If any function of a model has no key,
the whole model is compiled without the cache.
"""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba.extending import is_jitted

from ..kernels.support import cache_files, numba_compat
from .cache_keys import KeyBuilder, UncacheableError


@cache
def _hash_package_sources() -> tuple[list[Path], str]:
    """Return the source files of fastevo, and their digest."""
    # An editable installation keeps kernels/ outside the package's directory.
    directories = (Path(__file__).parents[1], Path(cache_files.__file__).parents[1])
    sources = [path for directory in directories for path in sorted(directory.rglob("*.py"))]
    return sources, hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


class _ModelKeys:
    """The keys of a model's functions, which hold while the values that they capture do."""

    def __init__(self, function: Any, declared_signatures: Mapping[Any, list[Any]]) -> None:
        self.builder = KeyBuilder(declared_signatures)
        entry_points = [function] if is_jitted(function) else [*declared_signatures]
        self.keys = {d: self.builder.compute_key(d) for d in entry_points}
        if not self.builder.has_inherited_options():
            helpers = [d for d in self.builder.options if is_jitted(d) and d not in self.keys]
            self.keys |= {d: self.builder.compute_key(d) for d in helpers}
        # Otherwise the helpers are cached only as part of the model's function, so it must be
        # what compiles them. Python and a declared signature would compile them separately.
        elif not is_jitted(function) or any(declared_signatures.values()):
            raise UncacheableError("options that depend on the order of calls")

    def get_key(self, dispatcher: Any) -> str:
        """Return the key of `dispatcher`, unless anything has invalidated the model's keys."""
        keys, self.keys = self.keys, {}  # they stay empty after an error
        if self.builder.compute_key(dispatcher) != keys.get(dispatcher):
            # Its callers would contain code that their keys do not describe.
            raise UncacheableError("a value that has changed since the model was loaded")
        if numba_compat.has_string_set_variable([*self.builder.declared_signatures]):
            raise UncacheableError("a set of strings, which `check_hash_order` must be able to see")
        self.keys = keys
        return keys[dispatcher]


class _ModelCache(numba_compat.DiskCache):
    """A cache whose keys also cover fastevo's sources."""

    subdirectory = "compiled-models"

    def __init__(
        self,
        dispatcher: Any,
        compute_key: Callable[[Any], str],
        classes: Mapping[str, type] | None = None,
    ) -> None:
        super().__init__(dispatcher, classes)
        self.compute_key = compute_key

    def get_key(self) -> str | None:
        try:
            key = self.compute_key(self.dispatcher)
        except UncacheableError:
            return None
        sources, package_digest = _hash_package_sources()
        if cache_files.is_any_modified(sources) or numba_compat.has_foreign_extensions():
            return None
        return f"{package_digest} {key}"


def enable_model_cache(function: Any, declared_signatures: Mapping[Any, list[Any]]) -> None:
    """Cache the Numba functions that were copied for the model `function`, if that is safe."""
    try:
        model_keys = _ModelKeys(function, declared_signatures)
    except UncacheableError:
        return
    # Cached code would give a Python caller instances of a copy of the user's class.
    classes = model_keys.builder.classes if is_jitted(function) else {}
    create_builtin_cache = partial(_ModelCache, compute_key=KeyBuilder({}).compute_builtin_key)
    for dispatcher in model_keys.keys:
        disk_cache = _ModelCache(dispatcher, model_keys.get_key, classes)
        numba_compat.enable_disk_cache(dispatcher, disk_cache)
        numba_compat.enable_builtin_cache(dispatcher, create_builtin_cache)


def enable_loop_cache(dispatcher: Any, model_signature: Any) -> None:
    """Cache the run loop for a model with `model_signature`, if that is safe."""
    if numba_compat.is_portable(model_signature, {}):
        disk_cache = _ModelCache(dispatcher, lambda _: f"loop {model_signature}")
        numba_compat.enable_disk_cache(dispatcher, disk_cache)
