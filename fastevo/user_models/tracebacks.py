"""Locating and describing a failure in a user's function."""

import re
import sys
import time
import traceback
from pathlib import Path
from types import FrameType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numba.extending import is_jitted

from ..kernels import support
from .type_conflicts import describe_type_conflict

TRACEBACK_TIMEOUT_SECONDS = 10.0
_INTERNAL_DIRECTORIES = (
    Path(__file__).parent,
    Path(__file__).parents[1] / "primitives",
    Path(support.__file__).parents[1],
)


class ReturnTypeError(Exception):
    """A function's return value does not match its declaration."""


def _is_compiler_error(error: BaseException) -> bool:
    return type(error).__module__.startswith("numba")


def _get_user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    return [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(map(Path(frame.filename).is_relative_to, _INTERNAL_DIRECTORIES))
    ]


def _copy_without_jit(dispatcher: Any, namespaces: dict[int, dict[str, Any]]) -> Any:
    """Return a plain Python copy of `dispatcher`, which calls such copies of its helpers."""
    function = dispatcher.py_func
    if id(function.__globals__) not in namespaces:
        copy = namespaces[id(function.__globals__)] = dict(function.__globals__)
        copy |= {n: _copy_without_jit(v, namespaces) for n, v in copy.items() if is_jitted(v)}
    namespace = namespaces[id(function.__globals__)]
    return FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )


def attach_traceback(error: BaseException, dispatcher: Any, arguments: tuple[Any, ...]) -> None:
    """Find the line of `error` by rerunning in Python, since Numba locates only a `raise`."""
    if _get_user_frames(error) or _is_compiler_error(error) or isinstance(error, ReturnTypeError):
        return
    deadline, previous_tracer = time.monotonic() + TRACEBACK_TIMEOUT_SECONDS, sys.gettrace()

    def check_deadline(frame: FrameType, *_: Any) -> Any:
        if str(frame.f_globals.get("__name__")).startswith(("numba.", "llvmlite.")):
            return None  # tracing would slow the compilation of a primitive for Python
        if time.monotonic() > deadline:
            raise TimeoutError
        return check_deadline

    def raise_on_division(warning: str) -> None:  # as Numba does, where NumPy only warns
        if re.search("(zero|invalid value) encountered in scalar .*(divide|remainder)", warning):
            raise ZeroDivisionError

    try:
        with np.errstate(all="log", call=SimpleNamespace(write=raise_on_division)):
            sys.settrace(check_deadline)
            _copy_without_jit(dispatcher, {})(*arguments)
    except Exception as python_error:
        if isinstance(python_error, type(error)):
            error.__traceback__ = python_error.__traceback__
    finally:
        sys.settrace(previous_tracer)


def format_failure(error: BaseException, function: Any = None) -> str:
    """Return the message of `error`, with the user's lines that led to it in `function`."""
    if isinstance(error, ReturnTypeError):
        return str(error)
    if _is_compiler_error(error):  # its message quotes the user's line
        message = re.sub("Failed in nopython mode.*", "", str(error).split("\nDuring: ")[0]).strip()
        if re.search("setitem.*readonly|modify readonly", message):
            message = f"It modifies a global array, but a run must not affect another. {message}"
        if is_jitted(function) and (conflict := describe_type_conflict(message, function)):
            locations = dict.fromkeys(re.findall(r'File ".*", line \d+', message))
            message = "\n  ".join([conflict, *locations])
        return f"Numba cannot compile it. {message}"
    lines = traceback.format_list(_get_user_frames(error))
    if not lines and not isinstance(error, SyntaxError):
        lines = ["To find the line, run it with NUMBA_DISABLE_JIT=1."]
    return "".join([*traceback.format_exception_only(error), *lines]).rstrip()
