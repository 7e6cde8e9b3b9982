"""A model's specification: its options, and the variables that its runs return."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..options.declarations import Option, Parameter

if TYPE_CHECKING:
    from xarray import Dataset

type Array = NDArray[Any]
type Axes = dict[str, tuple[Any, ...]]  # each parameter's values
type Rows = dict[str, Array]  # each variable's values, with one row for each run


class Bounds(NamedTuple):
    """The range of a result of your own model, which its confidence intervals then respect.

    Parameters
    ----------
    minimum, maximum : float, optional
        The least and the greatest possible value. By default there is no such bound.

    Returns
    -------
    Bounds
        An annotation for a field of the model's NamedTuple.

    Examples
    --------
    >>> import fastevo
    >>> from typing import Annotated, NamedTuple
    >>> class Outcome(NamedTuple):
    ...     share: Annotated[float, "The speakers who use the variant.", fastevo.Bounds(0, 1)]
    ...     games: Annotated[float, fastevo.Bounds(minimum=0)]
    """

    minimum: float | None = None
    maximum: float | None = None


PROPORTION, NON_NEGATIVE = Bounds(0, 1), Bounds(0)


class Variable(NamedTuple):
    """One result of a run. An array is padded: floats with NaN, and integers with `fill`."""

    dtype: str
    description: str
    dims: tuple[str, ...] = ()
    units: str | None = None
    fill: int | None = None
    bounds: Bounds = Bounds()

    @property
    def attrs(self) -> dict[str, Any]:
        attrs = {"description": self.description, "units": self.units, "padding": self.fill}
        attrs |= self.bounds._asdict()
        return {name: value for name, value in attrs.items() if value is not None}

    def cast_values(self, values: Array) -> Array:
        """Convert `values` to `dtype`. An older file may hold floats in place of integers."""
        if self.fill is not None and values.dtype.kind == "f":
            values = np.where(np.isnan(values), self.fill, values)
        return values.astype(self.dtype, copy=False)


class Coordinate(NamedTuple):
    dims: tuple[str, ...]
    values: Any
    description: str


class Runs(NamedTuple):
    """The inputs of some runs of a job, with one row for each run."""

    seed: int
    axes: Axes  # of the job
    cells: dict[str, Array]  # each parameter's value in each cell that these runs belong to
    cell: Array  # [row]: an index into `cells`
    run: Array  # [row]: the run's index

    def format_run(self, row: int, parameter_names: Iterable[str]) -> str:
        """Name the run in `row` by its index and its values of `parameter_names`."""
        values = ", ".join(f"{name} {self.cells[name][self.cell[row]]}" for name in parameter_names)
        return f"run {self.run[row]}" + (f" of the cell with {values}" if values else "")


class RunBatch(NamedTuple):
    """The results of some runs."""

    run_ids: Array
    rows: Rows

    @property
    def byte_count(self) -> int:
        return sum(values.nbytes for values in self.rows.values())

    def select_rows(self, selection: Array) -> RunBatch:
        return RunBatch(self.run_ids[selection], {n: v[selection] for n, v in self.rows.items()})


class ModelSpec(ABC):
    """All that is needed to define a job and to store or read its result. It runs no model.

    A subclass sets the attributes below, and implements `get_variables`.
    """

    name: str
    options: dict[str, Option]
    dims: tuple[str, ...] = ()  # parameters that are dimensions even at length 1
    shared_prefix_dim: str | None = None  # runs along it share work if they are in one task
    output_dims: frozenset[str]  # the dimensions within one run, in a result or a replay
    engine_version: int  # increases whenever the same seed gives other numbers
    attrs: Mapping[str, str] = {}  # for a user's model: what reads a result without its code

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {name: o for name, o in self.options.items() if isinstance(o, Parameter)}

    @property
    def defaults(self) -> Axes:
        return {name: p.validate(name, p.default) for name, p in self.parameters.items()}

    @property
    def is_user_model(self) -> bool:
        return bool(self.attrs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ModelSpec) and (self.name, self.attrs) == (other.name, other.attrs)

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def prepare_options(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """Combine `values` before validation, where one option says how to parse another."""
        return values

    def expand_aliases(self, values: dict[str, Any], base_axes: Axes) -> Axes:
        """Return the parameters that the shorthand options in `values` stand for."""
        return {}

    def validate_axes(self, axes: Axes) -> None:  # noqa: B027 (optional)
        """Raise InputError if any one combination of these values is invalid."""

    def validate_effects(self, axes: Axes) -> None:  # noqa: B027 (optional)
        """Raise InputError for a value that affects no combination of all the job's values."""

    def describe_inputs(self, axes: Axes) -> list[str]:
        """Return the lines that the command prints about the files that it has read."""
        return []

    @abstractmethod
    def get_variables(self, axes: Axes) -> dict[str, Variable]: ...

    def get_coordinates(self, axes: Axes) -> dict[str, Coordinate]:
        """Return the coordinates other than the parameters. A dimension without one is ragged."""
        return {}

    def get_ragged_coordinate(self, dim: str, length: int) -> Coordinate:
        """Return the coordinate of `dim`, given the `length` of the longest array along it."""
        raise NotImplementedError(dim)

    def get_labels(self, name: str, chunk: Dataset) -> tuple[Array, list[str]] | None:
        """If the variable `name` holds codes, return them as indices into a list of labels."""
        return None
