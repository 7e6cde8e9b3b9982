"""A job: a model's specification, the values of its parameters, a run count and a seed.

Each combination of values is a cell. The parameters in a design vary together, along the one
dimension `point`, and `axes` has their distinct values. A run's id is its index in the result, in
C order: cell * runs + run.
A shard is also a job, with a slice of its parent's cells and runs.
"""

import math
import secrets
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import InputError, format_size
from ..options.declarations import (
    ExecutionOptions,
    get_option_specs,
    merge_values,
    validate_options,
)
from ..options.parsers import LabeledValue
from .design import POINT_DIM, Design, format_point
from .design_table import parse_design, read_design_table
from .partition import partition_grid
from .specification import Array, Axes, Coordinate, ModelSpec, Rows, Runs, Variable
from .strict_json import dump_json, parse_json

MAX_RUN_COUNT = 10**10
MAX_BYTES_PER_RUN = 2 * 10**9  # a run must fit in one HDF5 chunk


class Shard(NamedTuple):
    number: int  # from 1
    shard_count: int
    parent: Job


@dataclass(frozen=True)
class Job:
    spec: ModelSpec
    axes: Axes
    runs: int  # in each cell
    seed: int
    first_run: int = 0  # the index of its first run, which is above 0 only in a shard
    shard: Shard | None = None
    design: Design | None = None
    # Variables that it omits, because its first runs were stored before those existed.
    missing_variables: frozenset[str] = field(default=frozenset(), compare=False)
    # Along each ragged dimension, the length of the longest array that a run has returned.
    ragged_lengths: Mapping[str, int] = field(default_factory=dict, compare=False)

    @classmethod
    def from_options(cls, spec: ModelSpec, options: Mapping[str, Any]) -> Self:
        values, design, format_row = _parse_options(spec, options)
        axes = spec.defaults | _get_axes(spec, values, spec.defaults, design)
        runs = values.get("runs", spec.options["runs"].default)
        job = cls(spec, axes, runs, values.get("seed", secrets.randbelow(2**53)))
        job = job.replace_design(design)
        spec.validate_effects(job.axes)
        job.check_cells(spec.validate_axes, format_row)
        job.check_limits()
        if "shard" in values and "seed" not in values:
            raise InputError("`shard` needs a `seed`, so that all shards belong to one job")
        return job.get_shard(*values["shard"]) if "shard" in values else job

    def replace_design(self, design: Design | None) -> Self:
        return replace(self, axes=self.axes | design.axes, design=design) if design else self

    def check_cells(
        self, check: Callable[[Axes], None], format_row: Callable[[int], str] = format_point
    ) -> None:
        """Call `check` on grids, and raise its InputError if it refuses a cell of this job."""
        if self.design:
            self.design.check_points(self.axes, check, format_row)
        else:
            check(self.axes)

    def get_shard(self, number: int, shard_count: int) -> Self:
        """Divide the runs, whose costs are similar, and the cells too if runs are too few."""
        if shard_count > self.size:
            raise InputError(f"`shard` asks for {shard_count:,} shards of only {self.size:,} runs")
        runs, *slices = partition_grid((self.runs, *self.shape[:-1]), number - 1, shard_count)
        slices_by_dim, design = dict(zip(self.dims, slices, strict=False)), self.design
        if design and (points := slices_by_dim.pop(POINT_DIM, None)):
            design = design.select_points(range(points.start, points.stop), points.start)
        axes = {dim: self.axes[dim][s] for dim, s in slices_by_dim.items()}
        return replace(
            self,
            axes=self.axes | axes,
            runs=runs.stop - runs.start,
            first_run=runs.start,
            shard=Shard(number, shard_count, self),
        ).replace_design(design)

    @property
    def unsharded(self) -> Job:
        return self.shard.parent if self.shard else self

    def extend_with(self, options: Mapping[str, Any]) -> Self:
        """Return this job with the additional runs, parameter values or points in `options`."""
        values, design, format_row = _parse_options(self.spec, options)
        if self.shard or "shard" in values:
            if values.keys() - get_option_specs(ExecutionOptions).keys():
                raise InputError("shards cannot be extended; merge them, then extend that result")
            return self
        if values.get("seed", self.seed) != self.seed:
            raise InputError(f"`seed` is {values['seed']}, but this job began with {self.seed}")
        if values.get("runs", self.runs) < self.runs:
            raise InputError(f"`runs` is {values['runs']}, but this job already has {self.runs}")
        if design and not self.design:
            raise InputError("`design` adds points to a job that has one, but this job is a grid")
        new_axes = _get_axes(self.spec, values, self.axes, design or self.design)
        axes = self.axes | {
            name: merge_values(name, self.resolve_values(name) + new_values)
            for name, new_values in new_axes.items()
        }
        job = replace(self, axes=axes, runs=values.get("runs", self.runs))
        if design and self.design:
            job = job.replace_design(self.design.merge_with(design))
            design.check_points(job.axes, self.spec.validate_axes, format_row)
        self.spec.validate_effects(job.axes)
        job.check_cells(self.spec.validate_axes)
        return job.check_limits()

    def check_limits(self) -> Self:
        """Return this job, unless it has too many runs or one run is too large."""
        if self.size > MAX_RUN_COUNT:
            raise InputError(
                f"this job has {self.size:,} runs in all, and the limit is {MAX_RUN_COUNT:,}"
            )
        if self.row_bytes > MAX_BYTES_PER_RUN:
            name = max(self.variables, key=lambda name: math.prod(self.get_row_shape(name)))
            sizes = zip(self.variables[name].dims, self.get_row_shape(name), strict=True)
            raise InputError(
                f"one run would store {format_size(self.row_bytes)}, and the limit is "
                f"{format_size(MAX_BYTES_PER_RUN)}: its {name} has the dimensions "
                + ", ".join(f"{dim} {length:,}" for dim, length in sizes)
            )
        return self

    @cached_property
    def swept_names(self) -> list[str]:
        return [name for name, values in self.axes.items() if len(values) > 1]

    @cached_property
    def dims(self) -> tuple[str, ...]:
        names = [*(n for n in self.swept_names if n not in self.spec.dims), *self.spec.dims]
        if self.design:
            names = [POINT_DIM, *(name for name in names if name not in self.design.columns)]
        return (*names, "run")

    def get_dim(self, name: str) -> str:
        """Return the dimension along which the parameter `name` would vary."""
        return POINT_DIM if self.design and name in self.design.columns else name

    @property
    def shared_prefix_dim(self) -> str | None:
        return self.spec.shared_prefix_dim if self.spec.shared_prefix_dim in self.dims else None

    @cached_property
    def shape(self) -> tuple[int, ...]:
        lengths = {name: len(values) for name, values in self.axes.items()}
        lengths |= {POINT_DIM: self.design.size} if self.design else {}
        return (*(lengths[dim] for dim in self.dims[:-1]), self.runs)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        variables = self.spec.get_variables(self.axes)
        return {name: v for name, v in variables.items() if name not in self.missing_variables}

    @cached_property
    def ragged_dims(self) -> tuple[str, ...]:
        """The dimensions whose length is known only from the arrays that runs return."""
        coordinates = self.spec.get_coordinates(self.axes)
        dims = (dim for variable in self.variables.values() for dim in variable.dims)
        return tuple(dim for dim in dict.fromkeys(dims) if dim not in coordinates)

    @cached_property
    def coordinates(self) -> dict[str, Coordinate]:
        return self.spec.get_coordinates(self.axes) | {
            dim: self.spec.get_ragged_coordinate(dim, self.ragged_lengths.get(dim, 1))
            for dim in self.ragged_dims
        }

    @property
    def unpadded(self) -> Self:
        """This job without the lengths to which its runs' arrays are padded."""
        return replace(self, ragged_lengths={})

    def grow_to_fit(self, rows: Rows) -> Self:
        """Return this job with ragged dimensions that are long enough for `rows`."""
        lengths = dict(self.ragged_lengths)
        for name in self.variables.keys() & rows.keys():
            for dim, length in zip(self.variables[name].dims, rows[name].shape[1:], strict=True):
                if dim in self.ragged_dims and length > lengths.get(dim, 1):
                    lengths[dim] = length
        if lengths == self.ragged_lengths:
            return self
        return replace(self, ragged_lengths=lengths).check_limits()

    def get_row_shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.coordinates[dim].values) for dim in self.variables[name].dims)

    @cached_property
    def row_bytes(self) -> int:
        return sum(
            np.dtype(variable.dtype).itemsize * math.prod(self.get_row_shape(name))
            for name, variable in self.variables.items()
        )

    def allocate_rows(self, run_count: int) -> Rows:
        """Allocate each variable for `run_count` runs, filled with its padding."""
        rows = {}
        for name, variable in self.variables.items():
            shape, dtype = (run_count, *self.get_row_shape(name)), np.dtype(variable.dtype)
            fill = np.nan if dtype.kind == "f" else variable.fill
            rows[name] = np.zeros(shape, dtype) if fill is None else np.full(shape, fill, dtype)
        return rows

    def get_dependencies(self, name: str) -> tuple[str, ...]:
        """Return the parameters that `name` is derived from, or none if it has its own values."""
        return self.spec.parameters[name].depends_on if self.axes[name] == (None,) else ()

    def resolve_values(self, name: str) -> tuple[Any, ...]:
        """Return the values of the parameter `name`, with a derived value made explicit."""
        if not self.get_dependencies(name):
            return self.axes[name]
        values = set(self.get_cell_values(np.arange(self.size // self.runs))[name])
        if len(values) > 1:
            dependencies = " and ".join(f"`{other}`" for other in self.get_dependencies(name))
            raise InputError(
                f"`{name}` cannot take more values: in this job it varies with {dependencies}"
            )
        return tuple(values)

    @cached_property
    def _axis_arrays(self) -> dict[str, Array]:
        return {name: np.array(axis, dtype=object) for name, axis in self.axes.items()}

    def get_value_indices(self, cell_ids: Array) -> dict[str, Array]:
        """Return the index in `axes` of each parameter's value in each of these cells."""
        axis_indices = np.unravel_index(cell_ids, self.shape[:-1] or 1)
        indices = dict(zip(self.dims, axis_indices, strict=False))
        if self.design:
            indices |= {n: i[indices[POINT_DIM]] for n, i in self.design.value_indices.items()}
        return {name: indices.get(name, np.zeros_like(cell_ids)) for name in self.axes}

    def get_cell_values(self, cell_ids: Array) -> dict[str, Array]:
        """Return each parameter's value in each of these cells."""
        values = {n: self._axis_arrays[n][i] for n, i in self.get_value_indices(cell_ids).items()}
        for name, parameter in self.spec.parameters.items():
            if parameter.derive and self.get_dependencies(name):
                inputs = list(zip(*(values[other] for other in parameter.depends_on), strict=True))
                derived_values = {key: parameter.derive(*key) for key in set(inputs)}
                values[name] = np.array([derived_values[key] for key in inputs], dtype=object)
        return values

    def get_runs(self, run_ids: Array) -> Runs:
        cell_ids, cell_indices = np.unique(run_ids // self.runs, return_inverse=True)
        run_indices = self.first_run + run_ids % self.runs
        return Runs(self.seed, self.axes, self.get_cell_values(cell_ids), cell_indices, run_indices)

    def format_run(self, run_id: int) -> str:
        """Name a run by its index and by the values that distinguish its cell."""
        return self.get_runs(np.array([run_id])).format_run(0, self.swept_names)

    def map_indices_to(self, destination: Job) -> dict[str, Array]:
        """Return the index in `destination` of each run, point and value, or -1 if absent."""
        index_map = {"run": self.first_run - destination.first_run + np.arange(self.runs)}
        if self.design or destination.design:
            index_map[POINT_DIM] = self._map_points_to(destination)
        for name, destination_values in destination.axes.items():
            indices = {value: index for index, value in enumerate(destination_values)}
            values = self.axes[name] if None in indices else self.resolve_values(name)
            index_map[name] = np.array([indices.get(value, -1) for value in values])
        return index_map

    def _map_points_to(self, destination: Job) -> Array:
        design, parent_design = self.design, self.unsharded.design
        if not (design and parent_design and destination.design):
            return np.array([-1])
        if design == destination.design:
            return np.arange(design.size)
        # Which repetition of a row a point is depends on the points in earlier shards.
        return parent_design.map_points_to(destination.design)[design.first_point :][: design.size]

    def is_subset_of(self, other: Job) -> bool:
        return (
            (self.spec, self.seed) == (other.spec, other.seed)
            and (self == other or not (self.shard or other.shard))
            and self.runs <= other.runs
            and all((indices >= 0).all() for indices in self.map_indices_to(other).values())
        )

    def to_json(self) -> str:
        job = self.unsharded
        axes: dict[str, Any] = {
            name: [
                {"name": v.label, "data": v.data} if isinstance(v, LabeledValue) else v
                for v in values
            ]
            for name, values in job.axes.items()
        }
        header = {"simulation": job.spec.name, "runs": job.runs, "seed": job.seed}
        shard = {"shard": self.shard[:2]} if self.shard else {}
        if job.design:
            axes["design"] = {name: i.tolist() for name, i in job.design.value_indices.items()}
        return dump_json({**header, **axes, **job.spec.attrs, **shard})

    @classmethod
    def from_json(cls, spec: ModelSpec, text: str) -> Self:
        stored = parse_json(text)
        # An option that is newer than the job takes its default, which changes no number.
        axes = spec.defaults
        value_indices = None if "design" in spec.parameters else stored.pop("design", None)
        for name in stored.keys() - {"simulation", "runs", "seed", "shard", *spec.attrs}:
            if name not in axes:
                raise InputError(f"this job has `{name}`, which this fastevo lacks: upgrade it")
            axes[name] = tuple(
                LabeledValue.from_data(v["data"], v["name"]) if isinstance(v, dict) else v
                for v in stored[name]
            )
        job = cls(spec, axes, stored["runs"], stored["seed"])
        if value_indices:
            columns = {n: tuple(job._axis_arrays[n][i]) for n, i in value_indices.items()}
            job = job.replace_design(Design(columns))
        return job.get_shard(*stored["shard"]) if "shard" in stored else job


def _parse_options(
    spec: ModelSpec, options: Mapping[str, Any]
) -> tuple[dict[str, Any], Design | None, Callable[[int], str]]:
    """Return the canonical `options`, any design, and a function that names the design's rows."""
    if options.get("design") is None or "design" in spec.parameters:
        return validate_options(spec.options, spec.prepare_options(options)), None, format_point
    table = read_design_table(spec.options["design"].validate("design", options["design"]), spec)
    _require_outside_design({n for n, value in options.items() if value is not None}, table.columns)
    design, other_options = parse_design(table, spec, options)
    return validate_options(spec.options, other_options), design, table.format_row


def _require_outside_design(names: Collection[str], columns: Collection[str]) -> None:
    for name in filter(names.__contains__, columns):
        raise InputError(
            f"`{name}` is a column of `design`, so no other option can set it; give its values "
            "as rows"
        )


def _get_axes(
    spec: ModelSpec, values: dict[str, Any], base_axes: Axes, design: Design | None
) -> Axes:
    """Return the parameters that `values` sets, directly or through an alias."""
    axes = {name: values[name] for name in values.keys() & spec.parameters.keys()}
    design_axes = design.axes if design else {}
    axes |= spec.expand_aliases(design_axes | values, base_axes)
    _require_outside_design(axes, design_axes)
    return axes
