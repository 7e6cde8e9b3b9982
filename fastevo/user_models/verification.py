"""Executing sample runs of a user's model, to digest them and to check that they repeat."""

import inspect
import random
import time
from contextlib import suppress
from itertools import cycle, islice
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ..errors import ModelError
from ..jobs.specification import Array, Runs
from ..options.parsers import compute_digest
from .arguments import RunArguments
from .function_runner import CellRuns, FunctionRunner
from .identity import iter_variables
from .serialization import create_snapshot
from .specification import UserModelSpec
from .streams import compute_states

REPEAT_SECONDS = 0.25  # no repetition starts after this, apart from the first
MAX_REPEAT_COUNT = 32


class SampleRun(NamedTuple):
    name: str  # its index and cell, for a message
    arguments: tuple[Any, ...]
    state: Array  # of its generator, with shape (1, word)


def create_sample_runs(spec: UserModelSpec, runs: Runs) -> list[SampleRun]:
    states, arguments = compute_states(runs.seed, runs.run), RunArguments(spec, runs)
    return [
        SampleRun(runs.format_run(row, runs.axes), arguments.get_arguments(row), states[[row]])
        for row in range(len(runs.run))
    ]


def digest_run(runner: FunctionRunner, run: SampleRun) -> str:
    """Execute `run`, and return the digest of its results."""
    result = runner.execute_slice([CellRuns(run.arguments, run.state)])
    if result.failure:
        message = f"{runner.function.__name__} failed in {run.name}: {result.failure}"
        raise ModelError(message) from result.cause
    [(_, rows)] = result.batches
    arrays = [np.where(np.isnan(values), values.dtype.type(0), values) for values in rows.values()]
    arrays += [np.isnan(values) for values in rows.values()]  # apart, since a NaN's bits can vary
    return compute_digest(
        b"".join(repr(array.shape).encode() + array.tobytes() for array in arrays)
    )


def _capture_shared_state(function: Any) -> dict[str, bytes]:
    """Return the state that outlives a run, keyed by what a change in it would mean."""
    values: dict[str, Any] = {
        "draws from NumPy's global generator (np.random)": np.random.get_state(),
        "draws from the module random": random.getstate(),
    }
    _, definitions = create_snapshot(function, bounds_checks=False)
    for name, value in iter_variables(definitions, inspect.unwrap(function).__globals__):
        is_generator = isinstance(
            value, np.random.Generator | np.random.RandomState | random.Random
        )
        values[f"draws from the global {name}" if is_generator else f"modifies {name}"] = value
    state = {}
    for cause, value in values.items():
        with suppress(Exception):  # a value that cannot be pickled cannot be compared
            state[cause] = cloudpickle.dumps(value)
    return state


def _diagnose_irreproducibility(runner: FunctionRunner, runs: list[SampleRun]) -> str:
    if runner.is_compiled:
        return "It most likely draws from np.random or random, or reads an array from np.empty"
    state_before, causes = _capture_shared_state(runner.function), []
    for run in runs:
        digest_run(runner, run)
        state_after = _capture_shared_state(runner.function)
        causes += [
            cause for cause, value in state_before.items() if state_after.get(cause) != value
        ]
    if causes:
        return f"It {' and '.join(dict.fromkeys(causes))}"
    return (
        "It may draw from a generator other than rng, modify a global, or read the clock or an "
        "array from np.empty"
    )


def verify_runs(runner: FunctionRunner, runs: list[SampleRun]) -> list[str]:
    """Return the digest of each run, after repeating some in reverse order in this process."""
    digests = [digest_run(runner, run) for run in runs]
    deadline = time.monotonic() + REPEAT_SECONDS
    # The first run is repeated first, since it alone saw the globals before any other run did.
    for index in islice(cycle([0, *range(len(runs) - 1, 0, -1)]), MAX_REPEAT_COUNT):
        if digest_run(runner, runs[index]) != digests[index]:
            cause = _diagnose_irreproducibility(runner, [runs[index], runs[-1]])
            raise ModelError(
                f"{runner.function.__name__} is not repeatable: {runs[index].name} gave other "
                f"results when executed again. {cause}. A run must draw only from rng, and must "
                "not modify a value that outlives it"
            )
        if time.monotonic() > deadline:
            break
    return digests
