"""Compile-time dispatch of kernel functions on the class of their first argument."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from .jit import INTERNAL_OPTIONS

_JIT_OPTIONS = INTERNAL_OPTIONS | {"forceinline": True, "_nrt": False}
_implementations: dict[tuple[Any, type], Any] = {}


def declare_method[F: Callable[..., Any]](declaration: F) -> F:
    """Declare a dispatched function. Numba compiles only the implementation that it selects."""
    overload(declaration, jit_options=_JIT_OPTIONS, strict=False)(
        lambda *args: _implementations[declaration, args[0].instance_class]
    )
    return declaration


def register_implementation[F: Callable[..., Any]](
    declaration: Any, tuple_class: type
) -> Callable[[F], F]:
    """Return a decorator that implements `declaration` for the named tuple `tuple_class`."""

    def register_function(implementation: F) -> F:
        _implementations[declaration, tuple_class] = implementation
        return implementation

    return register_function
