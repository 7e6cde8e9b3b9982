"""A design: a table whose columns are parameters. Each row is a point, and rows may repeat."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..errors import InputError
from ..options.declarations import merge_values
from .specification import Array, Axes

POINT_DIM = "point"
MAX_POINT_COUNT = 1_000_000
CHECK_BLOCK_SIZE = 32  # points; checking the grid of their values can take quadratic time


def check_point_count(point_count: int) -> None:
    if point_count > MAX_POINT_COUNT:
        raise InputError(f"`design` exceeds the limit of {MAX_POINT_COUNT:,} points")


@dataclass(frozen=True)
class Design:
    columns: Axes  # each parameter's value at each point
    first_point: int = 0  # the index of its first point, which is above 0 only in a shard

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    @cached_property
    def axes(self) -> Axes:
        """The distinct values of each column."""
        return {name: merge_values(name, column) for name, column in self.columns.items()}

    @cached_property
    def value_indices(self) -> dict[str, Array]:
        """For each column, the index in `axes` of each point's value."""
        value_indices = {}
        for name, column in self.columns.items():
            indices = {value: index for index, value in enumerate(self.axes[name])}
            value_indices[name] = np.fromiter(map(indices.get, column), np.int32, self.size)
        return value_indices

    def select_points(self, indices: Iterable[int], first_point: int = 0) -> Self:
        indices = list(indices)
        columns = {n: tuple([column[i] for i in indices]) for n, column in self.columns.items()}
        return type(self)(columns, first_point)

    def _iter_keys(self) -> Iterator[tuple[Any, ...]]:
        """Identify each point by its values, and by how many points so far have had them."""
        counts = Counter[tuple[Any, ...]]()
        for row in zip(*(self.columns[name] for name in sorted(self.columns)), strict=True):
            counts[row] += 1
            yield row, counts[row]

    def map_points_to(self, destination: Design) -> Array:
        """Return the index in `destination` of each point, or -1 if it is absent."""
        if self.columns.keys() != destination.columns.keys():
            return np.full(self.size, -1)
        if all(column == destination.columns[n][: self.size] for n, column in self.columns.items()):
            return np.arange(self.size)
        indices = {key: index for index, key in enumerate(destination._iter_keys())}
        return np.array([indices.get(key, -1) for key in self._iter_keys()])

    def merge_with(self, other: Design) -> Self:
        """Append the points of `other` that this design lacks. Doing so twice adds nothing."""
        if self.columns.keys() != other.columns.keys():
            raise InputError(
                f"a `design` with the columns {', '.join(other.columns)} cannot be added to one "
                f"with {', '.join(self.columns)}"
            )
        if other == self:
            return self
        added = other.select_points(np.flatnonzero(other.map_points_to(self) < 0))
        check_point_count(self.size + added.size)
        return type(self)({n: column + added.columns[n] for n, column in self.columns.items()})

    def check_points(
        self, axes: Axes, check: Callable[[Axes], None], format_point: Callable[[int], str]
    ) -> None:
        """Raise the InputError of the first point that `check` refuses, when crossed with `axes`.

        A point is checked alone only if `check` refuses the grid of the values in its block.
        """

        def find_error(start: int, stop: int) -> InputError | None:
            values = {n: tuple(dict.fromkeys(c[start:stop])) for n, c in self.columns.items()}
            try:
                check(axes | values)
            except InputError as error:
                return error
            return None

        for start in range(0, self.size, CHECK_BLOCK_SIZE):
            stop = min(start + CHECK_BLOCK_SIZE, self.size)
            for index in range(start, stop) if find_error(start, stop) else ():
                if error := find_error(index, index + 1):
                    raise InputError(f"{format_point(index)}: {error}")


def format_point(index: int) -> str:
    return f"point {index} of `design`"
