"""Calling a user's function for a time slice of runs, on a thread or in a worker process."""

import time
from typing import Any, NamedTuple

import numpy as np
from numba.extending import is_jitted

from ..execution.batching import adapt_batch_size
from ..jobs.specification import Array, RunBatch
from .arguments import ArgumentCache, copy_arrays
from .run_loop import make_compiled_loop, make_python_loop
from .signature import Declaration
from .streams import create_generator
from .tracebacks import ReturnTypeError, attach_traceback, format_failure

SLICE_SECONDS = 0.05  # long relative to a slice's overhead, and short enough to stop promptly
SLICE_BYTES = 2**22  # of the results of one slice, unless a single run has more

type Outcome = list[Any]  # one run's value of each variable


class CellRuns(NamedTuple):
    arguments: tuple[Any, ...]  # the cell's parameter values
    states: Array  # [run, word]: the generator state of each run


class SliceResult(NamedTuple):
    finished_count: int
    seconds: float
    batches: list[RunBatch]  # whose ids count the runs of the slice from 0
    failure: str = ""  # the message of the run after those, if it failed
    cause: BaseException | None = None


def _count_bytes(outcome: Outcome) -> int:
    return sum([getattr(value, "nbytes", 8) for value in outcome])


def _stack_with_padding(arrays: tuple[Array, ...]) -> Array:
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return np.array(arrays)
    stack = np.full((len(arrays), *np.max(list(shapes), axis=0)), np.nan)
    for row, array in zip(stack, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stack


class FunctionRunner:
    def __init__(self, function: Any, declaration: Declaration) -> None:
        self.function, self.is_compiled = function, is_jitted(function)
        self.parameter_names, self.variables = (
            [*declaration["parameters"]],
            declaration["variables"],
        )
        self.argument_cache = ArgumentCache()
        self.max_lengths = {d: len(v) for d, v in declaration["labels"].items() if type(v) is list}
        self.run_loop = (
            make_compiled_loop(function, tuple(self.variables))
            if self.is_compiled
            else make_python_loop(self._call_function)
        )

    def _call_function(self, rng: Any, *arguments: Any) -> Outcome:
        keywords = dict(zip(self.parameter_names, arguments, strict=True))
        return self._validate_outcome(self.function(rng, **keywords))

    def _validate_outcome(self, outcome: Any) -> Outcome:
        names = tuple(self.variables)
        is_tuple = isinstance(outcome, tuple) and len(outcome) == len(names)
        if not is_tuple or getattr(outcome, "_fields", names) != names:
            raise ReturnTypeError(
                f"it returned a {type(outcome).__name__}, not its {', '.join(names)}"
            )
        return list(map(self._validate_value, names, outcome, strict=True))

    def _validate_value(self, name: str, value: Any) -> Any:
        type_name, dims = self.variables[name]["type"], self.variables[name]["dims"]
        if type(value) is int and type_name == "int" and not -(2**63) <= value < 2**63:
            raise ReturnTypeError(
                f"it returned {value} as {name}, which exceeds 64 bits; declare a float"
            )
        if type(value).__name__ == type_name and not dims:
            return value
        array = np.asarray(float(value) if type(value) is int and type_name == "float" else value)
        if array.dtype.kind not in "biuf":
            raise ReturnTypeError(f"it returned {value!r:.60} as {name}, which must be numbers")
        if array.ndim != len(dims):
            expected = f"has the dimensions {', '.join(dims)}" if dims else f"is one {type_name}"
            raise ReturnTypeError(
                f"it returned an array of shape {array.shape} as {name}, which {expected}"
            )
        for dim, length in zip(dims, array.shape, strict=True):
            if length > self.max_lengths.get(dim, length):
                raise ReturnTypeError(
                    f"its {name} has {length} along {dim}, for {self.max_lengths[dim]} labels"
                )
        if type_name != "float" and not (np.isfinite(array) and array.astype(type_name) == array):
            raise ReturnTypeError(
                f"it returned {value} as {name}, which is no {type_name}; declare a float"
            )
        return array.astype(type_name)  # a copy, since the function may reuse its array

    def _build_batches(self, outcomes: list[Outcome]) -> list[RunBatch]:
        """Group `outcomes` by size, so that padding at most doubles an array."""
        size_classes, batches = np.array([_count_bytes(o).bit_length() for o in outcomes]), []
        for size_class in np.unique(size_classes):
            indices = np.flatnonzero(size_classes == size_class)
            columns = zip(*(outcomes[index] for index in indices.tolist()), strict=True)
            rows = {
                name: _stack_with_padding(column) if v["dims"] else np.array(column, v["type"])
                for (name, v), column in zip(self.variables.items(), columns, strict=True)
            }
            batches.append(RunBatch(indices, rows))
        return batches

    def execute_slice(self, cells: list[CellRuns]) -> SliceResult:
        """Execute runs in order, until SLICE_SECONDS or SLICE_BYTES is reached or one fails."""
        (rng, state), cursor = create_generator(), np.zeros(1, np.int64)
        outcomes: list[Outcome] = []
        start_time, byte_count = time.perf_counter(), 0

        def execute_runs(arguments: Any, states: Array) -> None:
            cursor[0] = 0
            results = self.run_loop(rng, state, states, cursor, arguments)
            cursor[0] = 0
            outcomes.extend(map(self._validate_outcome, results) if self.is_compiled else results)

        def build_result(*failure: Any) -> SliceResult:
            batches = self._build_batches(outcomes)
            return SliceResult(len(outcomes), time.perf_counter() - start_time, batches, *failure)

        for arguments, states in self.argument_cache.iter_built_cells(cells):
            size = 1  # since each cell has its own cost
            while len(states):
                call_time = time.perf_counter()
                if outcomes and (
                    call_time - start_time > SLICE_SECONDS or byte_count > SLICE_BYTES
                ):
                    return build_result()
                try:
                    execute_runs(arguments, states[:size])
                except (Exception, SystemExit) as error:
                    if failed_index := int(cursor[0]):  # the loop lost the results before it
                        execute_runs(arguments, states[:failed_index])
                    if self.is_compiled:
                        state[:] = np.append(states[failed_index], np.uint64(0))
                        attach_traceback(error, self.function, (rng, *copy_arrays(arguments)))
                    return build_result(format_failure(error, self.function), error)
                run_bytes = max(_count_bytes(outcomes[-1]), 1)
                states, byte_count = states[size:], byte_count + len(states[:size]) * run_bytes
                size = adapt_batch_size(size, time.perf_counter() - call_time, SLICE_SECONDS / 4)
                size = min(size, SLICE_BYTES // run_bytes + 1)
        return build_result()
