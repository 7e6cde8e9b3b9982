"""Converting the values that a job stores to the arguments of a user's function.

A tuple, an array, a network or a world is a `LazyArgument` until the process that executes a run
builds it. Worker processes therefore generate graphs in parallel, and build a fixed value once.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types
from numba.extending import overload, typeof_impl

from ..jobs.specification import Array, Axes, Runs
from ..networks.generators import BYTES_PER_EDGE, estimate_edge_count, is_random
from ..options.parsers import Label, LabeledValue, expand_ranges
from .arrays import build_array
from .specification import UserModelSpec
from .tuples import EMPTY_LABEL
from .worlds import build_world

MAX_CACHE_BYTES = 2**27
ENTRY_OVERHEAD_BYTES = 2**11


class LazyArgument(NamedTuple):
    type_name: str
    label: Label
    inputs: tuple[int, ...] = ()  # of a network: the number of agents, the seed and the run index

    def drop_data(self) -> Self:
        """Return an equal argument without the data of a user's value, which can be large."""
        if not isinstance(self.label, LabeledValue):
            return self
        return self._replace(label=replace(self.label, data=None))


class MissingDataError(Exception):
    """This process has not built an argument, and the argument was sent without its data."""


class _EmptyTuple(tuple[Any, ...]):
    """It has an element type, unlike (), over which Numba cannot compile a loop."""

    element_type: type


def _get_empty_tuple_type(value: _EmptyTuple, context: Any) -> Any:
    return types.UniTuple(types.int64 if value.element_type is int else types.float64, 0)


typeof_impl.register(_EmptyTuple, _get_empty_tuple_type)


def _build_tuple(element_type: type, label: str) -> tuple[Any, ...]:
    if label != EMPTY_LABEL:
        return tuple(map(element_type, expand_ranges(label)))
    value = _EmptyTuple()
    value.element_type = element_type
    return value


def _build_network(label: Label, agent_count: int, seed: int, run: int) -> Any:
    from ..primitives.networks import build_network

    return build_network(label, agent_count, seed, run)


BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple[int, ...]": partial(_build_tuple, int),
    "tuple[float, ...]": partial(_build_tuple, float),
    "array": build_array,
    "network": _build_network,
    "world": build_world,
}


class RunArguments:
    """The arguments of some runs. Within a cell, only a random network differs between runs."""

    def __init__(self, spec: UserModelSpec, runs: Runs) -> None:
        self.runs, self.network_name = runs, spec.network_name
        self.type_names = {name: p["type"] for name, p in spec.declaration["parameters"].items()}
        networks: Any = runs.cells[self.network_name] if self.network_name else []
        random_cells = np.flatnonzero([is_random(network) for network in networks])
        self.has_random_network = np.isin(runs.cell, random_cells)  # for each row of `runs`

    def _get_argument(self, name: str, row: int) -> Any:
        cell, type_name = self.runs.cell[row], self.type_names[name]
        value = self.runs.cells[name][cell]
        if type_name != "network":
            return LazyArgument(type_name, value) if type_name in BUILDERS else value
        is_stored = isinstance(value, LabeledValue)
        agent_count = len(value.data["nodes"]) if is_stored else self.runs.cells["agents"][cell]
        stream = (self.runs.seed, int(self.runs.run[row])) if is_random(value) else (0, 0)
        return LazyArgument(type_name, value, (agent_count, *stream))

    def get_arguments(self, row: int) -> tuple[Any, ...]:
        return tuple([self._get_argument(name, row) for name in self.type_names])


def estimate_argument_memory(spec: UserModelSpec, axes: Axes) -> tuple[int, str]:
    """Return the bytes that generating a graph takes, and a phrase that names their cause."""
    name = spec.network_name
    labels = [n for n in axes[name] if isinstance(n, str) and n != "complete"] if name else []
    cause = f"the arrays that {spec.name} returns"
    if not labels:
        return 0, cause
    edge_count = max(estimate_edge_count(label, max(axes["agents"])) for label in labels)
    return edge_count * BYTES_PER_EDGE, f"a `{name}` of {edge_count:,} edges and {cause}"


def drop_data(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([a.drop_data() if isinstance(a, LazyArgument) else a for a in arguments])


def _count_bytes(value: Any) -> int:
    """Return the approximate size of a cache entry."""
    return ENTRY_OVERHEAD_BYTES + getattr(getattr(value, "edge_table", value), "nbytes", 0)


class ArgumentCache:
    """The most recently used arguments that this process has built, shared by its threads."""

    def __init__(self) -> None:
        self.entries: OrderedDict[LazyArgument, tuple[Any, int]] = OrderedDict()  # with its bytes
        self.byte_count = 0
        self.lock = threading.Lock()

    def _check_data(self, argument: LazyArgument) -> None:
        label = argument.label
        if isinstance(label, LabeledValue) and label.data is None and argument not in self.entries:
            raise MissingDataError(label.label)

    def _get_value(self, argument: LazyArgument) -> Any:
        if argument not in self.entries:
            self._check_data(argument)
            value = BUILDERS[argument.type_name](argument.label, *argument.inputs)
            self.entries[argument.drop_data()] = value, _count_bytes(value)
            self.byte_count += self.entries[argument][1]
        self.entries.move_to_end(argument)
        return self.entries[argument][0]

    def _build_arguments(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        with self.lock:
            values = [self._get_value(a) if isinstance(a, LazyArgument) else a for a in arguments]
            # The values of one run stay, whatever their size.
            while self.byte_count > MAX_CACHE_BYTES and next(iter(self.entries)) not in arguments:
                self.byte_count -= self.entries.popitem(last=False)[1][1]
        return tuple(values)

    def iter_built_cells(self, cells: list[Any]) -> Iterator[tuple[tuple[Any, ...], Array]]:
        """Yield each `CellRuns` with built arguments. Missing data raises before the first."""
        for arguments, _ in cells:
            for argument in arguments:
                if isinstance(argument, LazyArgument):
                    self._check_data(argument)
        for arguments, states in cells:
            yield self._build_arguments(arguments), states


def copy_arrays(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Give a run its own copy of each array. Numba does not enforce a read-only flag everywhere."""
    return tuple([a.copy() if isinstance(a, np.ndarray) else a for a in arguments])


def _select_copy_implementation(arguments: Any) -> Any:
    """Recurse over the tuple, since Numba cannot build one in a loop."""
    if not any(isinstance(argument, types.Array) for argument in arguments):
        return lambda arguments: arguments
    if isinstance(arguments[0], types.Array):
        return lambda arguments: (arguments[0].copy(),) + copy_arrays(arguments[1:])  # noqa: RUF005
    return lambda arguments: arguments[:1] + copy_arrays(arguments[1:])


overload(copy_arrays, strict=False)(_select_copy_implementation)  # a lambda has no annotations
