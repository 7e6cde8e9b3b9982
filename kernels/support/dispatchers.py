"""Dispatchers that compile even under NUMBA_DISABLE_JIT=1.

That variable makes a user's model plain Python, for debugging. The primitives that it calls use
intrinsics, so they must stay compiled.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba

from .numba_compat import compiler_lock


@contextmanager
def _enable_jit() -> Iterator[None]:
    config = vars(numba.config)
    with compiler_lock:
        previous, config["DISABLE_JIT"] = config["DISABLE_JIT"], 0
        try:
            yield
        finally:
            config["DISABLE_JIT"] = previous


def create_dispatcher(function: Any, **options: Any) -> Any:
    """Return `numba.njit(function, **options)`, whatever NUMBA_DISABLE_JIT says."""
    if not vars(numba.config)["DISABLE_JIT"]:
        return numba.njit(function, **options)
    with _enable_jit():
        dispatcher = numba.njit(function, **options)
    dispatcher.compile = _enable_jit()(dispatcher.compile)
    return dispatcher
