"""The loop that calls a user's function once for each generator state.

For a Numba function the loop is compiled too, so that a thread takes the GIL once for many runs.
It calls the function by its address. It therefore depends only on the function's signature, and
stays in the compile cache when the function is edited.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numba
from numba import types

from ..jobs.specification import Array
from ..kernels.support import numba_compat
from .arguments import copy_arrays
from .compile_cache import enable_loop_cache
from .streams import STATE_WORD_COUNT

type RunLoop = Callable[[Any, Array, Array, Array, tuple[Any, ...]], list[Any]]


def _make_loop(call: Any) -> Callable[..., list[Any]]:
    def execute_runs(
        function: Any, rng: Any, state: Array, states: Array, cursor: Array, arguments: Any
    ) -> list[Any]:
        outcomes = []
        for run in range(len(states)):
            for word in range(STATE_WORD_COUNT):
                state[word] = states[run, word]
            state[STATE_WORD_COUNT], cursor[0] = 0, run  # `cursor` identifies a run that raises
            outcomes.append(call(function, (rng,) + copy_arrays(arguments)))  # noqa: RUF005
        return outcomes

    return execute_runs


def make_python_loop(function: Any) -> RunLoop:
    return partial(_make_loop(lambda function, arguments: function(*arguments)), function)


@lru_cache(maxsize=16)
def _create_dispatcher(signature: Any) -> Any:
    dispatcher = numba.njit(_make_loop(numba_compat.make_address_caller(signature)), nogil=True)
    enable_loop_cache(dispatcher, signature)
    return dispatcher


def make_compiled_loop(function: Any, result_names: tuple[str, ...]) -> RunLoop:
    """Return the loop for a Numba `function`, which is compiled when the loop is first called."""

    @cache
    def compile_loop(argument_types: tuple[Any, ...]) -> Any:
        copied_types = tuple(
            types.Array(t.dtype, t.ndim, "C") if isinstance(t, types.Array) else t
            for t in argument_types
        )
        with numba_compat.compiler_lock:
            signature, address = numba_compat.compile_to_address(function, copied_types)
            if getattr(signature.return_type, "fields", None) == result_names:
                # A plain tuple has the same layout, and does not refer to the user's class.
                signature = signature.replace(return_type=types.Tuple([*signature.return_type]))
            return partial(_create_dispatcher(signature), address)

    def execute_runs(rng: Any, state: Array, states: Array, cursor: Array, arguments: Any) -> Any:
        loop = compile_loop(tuple(map(numba.typeof, (rng, *arguments))))
        return loop(rng, state, states, cursor, arguments)

    return execute_runs
