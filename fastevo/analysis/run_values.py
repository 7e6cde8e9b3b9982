"""A measure's value in each run, and statistics along one dimension of those values."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..errors import InputError
from ..jobs.specification import Array
from ..storage.chunks import iter_chunk_slices
from ..storage.streaming import get_chunk_layout, get_run_dims, iter_chunks
from .estimates import get_declared_bounds, get_numeric_dims
from .intervals import is_concentrated
from .validation import ensure_dims, exceeds_bounds

type Values = xr.DataArray | xr.Variable[Any, Any, Any]

UNSETTLED_REASON = "the chains have not settled: simulate more generations, or give `generation`"
MIN_INDICATOR_RUNS = 20  # Fewer values of a count can all be 0 or 1 by chance.


class RunMeasure(NamedTuple):
    """How to compute a measure for each run, from any chunk of `inputs`."""

    label: str
    inputs: xr.Dataset  # The variables that it reads, which may be in a file.
    compute_values: Callable[[xr.Dataset], Values]  # An absent run gives NaN.
    output_dims: Collection[str] = ()  # A chunk is never split along these.
    bounds: tuple[float, float | xr.DataArray] = (-np.inf, np.inf)
    # Whether a rare run can lie at a bound, far from the others. If it is None, the runs decide.
    is_bimodal: bool | None = False
    is_unsettled: xr.DataArray | None = None  # For each cell, if it is a mean after burn-in.
    ragged_dims: Collection[str] = ()  # A chunk may omit its trailing NaN along these.


class Series(NamedTuple):
    """The cells that differ only along one dimension, for several series of such cells."""

    values: Array  # [series, cell, run]
    is_unsettled: Array  # [series, cell]
    minimum: Array  # [series, cell]: the bounds, which are infinite if unknown
    maximum: Array
    is_bimodal: Array  # [series, cell]; true only with finite bounds


def is_binary(values: Array, axis: int | tuple[int, ...]) -> Array:
    """Return whether the values along `axis` are all 0 or 1, ignoring NaN."""
    return ((values == 0) | (values == 1) | np.isnan(values)).all(axis)


def _resolve_bounds(values: Array, minimum: Array, maximum: Array) -> tuple[Array, Array]:
    """Drop the bounds that `values` exceed, and infer those of a variable that is always 0 or 1."""
    lowest, highest = np.fmin.reduce(values, -1), np.fmax.reduce(values, -1)
    is_exceeded = exceeds_bounds(lowest, highest, minimum, maximum).any(1, keepdims=True)
    is_indicator = is_binary(values, (1, 2)) & (lowest == 0).any(1) & (highest == 1).any(1)
    is_indicator &= (~np.isnan(values)).sum((1, 2)) >= MIN_INDICATOR_RUNS
    cases = [is_indicator[:, None] & np.isinf(maximum - minimum), is_exceeded]
    return np.select(cases, [0, -np.inf], minimum), np.select(cases, [1, np.inf], maximum)


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def create_series(
    values: Array, is_unsettled: Any, minimum: Any, maximum: Any, is_bimodal: bool | None
) -> Series:
    """Return `values[series, cell, run]` with its cells' properties, as in `RunMeasure`."""
    is_unsettled, minimum, maximum, _ = np.broadcast_arrays(
        is_unsettled, minimum, maximum, values[..., 0]
    )
    minimum, maximum = _resolve_bounds(values, minimum, maximum)
    mask = (is_binary(values, -1) & (maximum - minimum == 1)) | bool(is_bimodal)
    if is_bimodal is None:
        counts = (~np.isnan(values)).sum(-1)
        mean = np.nansum(values, -1) / counts
        variance = np.nansum((values - mean[..., None]) ** 2, -1) / (counts - 1)
        means: Any = {"mean": mean, "standard_error": np.sqrt(variance / counts), "runs": counts}
        mask |= ~is_concentrated(means, minimum, maximum)
    return Series(values, is_unsettled, minimum, maximum, mask & np.isfinite(maximum - minimum))


def select_generation(inputs: xr.Dataset, name: str, generation: int | None) -> xr.Dataset:
    """Select `generation` of `inputs`, the variables of the measure `name`, unless it is None."""
    if generation is None:
        return inputs
    if "generation" not in inputs.coords:
        raise InputError(f"`generation` is {generation}, but {name} has no generations")
    stored = np.atleast_1d(inputs["generation"].values)
    if generation not in stored:
        raise InputError(
            f"`generation` is {generation}, but it must be one of the {len(stored):,} stored "
            f"generations, from {stored.min()} to {stored.max()}"
        )
    return inputs.sel(generation=generation) if "generation" in inputs.dims else inputs


def define_variable_measure(
    result: xr.Dataset, name: str, output_dims: Collection[str], generation: int | None
) -> RunMeasure:
    """Return the variable `name` as a measure, averaged over its numeric `output_dims`."""
    inputs = select_generation(result[[name]], name, generation)
    averaged_dims = get_numeric_dims(inputs, name, output_dims)

    def compute_values(chunk: xr.Dataset) -> Values:
        values = chunk.variables[name].astype(float)
        if not averaged_dims:
            return values
        count = values.count(averaged_dims)
        return values.sum(averaged_dims) / count.where(count > 0)

    label = name if generation is None else f"{name} in generation {generation}"
    if averaged_dims:
        label += f", mean over {' and '.join(averaged_dims)}"
    is_bimodal = None if inputs[name].dtype.kind == "f" else True
    bounds = get_declared_bounds(inputs[name])
    return RunMeasure(
        label, inputs, compute_values, output_dims, bounds, is_bimodal, ragged_dims=averaged_dims
    )


def _collect_values(measure: RunMeasure, inputs: xr.Dataset) -> xr.DataArray:
    inputs = ensure_dims(inputs, "run")
    dims = get_run_dims(inputs, measure.output_dims)
    output = None
    for slices, chunk in iter_chunks(inputs, dims, measure.ragged_dims):
        values = xr.as_variable(measure.compute_values(chunk))
        sizes = {dim: chunk.sizes[dim] for dim in dict.fromkeys((*dims, *values.dims))}
        if output is None:
            output = xr.DataArray(np.empty([inputs.sizes[dim] for dim in sizes]), dims=list(sizes))
        output.values[slices] = values.set_dims(sizes).values
    assert output is not None
    return output.transpose(..., "run")


def _get_coordinates(inputs: xr.Dataset, dims: Collection[Hashable]) -> xr.Coordinates:
    coordinates = inputs.coords.to_dataset()
    return coordinates.drop_dims([dim for dim in coordinates.sizes if dim not in dims]).coords


def compute_run_values(measure: RunMeasure) -> xr.DataArray:
    """Return the value of each run, or NaN in a cell that has not settled."""
    values = _collect_values(measure, measure.inputs)
    inputs = ensure_dims(measure.inputs, "run")
    values = values.assign_coords(_get_coordinates(inputs, values.dims))
    if measure.is_unsettled is not None:
        settled = ~measure.is_unsettled.variable
        values = values.where(settled).assign_coords(settled=settled)
    return values.assign_attrs(description=measure.label)


def get_value_sizes(measure: RunMeasure) -> dict[str, int]:
    """Return the sizes of the dimensions of the values other than `run`, by reading one run."""
    dims = get_run_dims(measure.inputs, measure.output_dims)
    first_run = _collect_values(measure, measure.inputs.isel(dict.fromkeys(dims, slice(1))))
    return {str(dim): measure.inputs.sizes[dim] for dim in first_run.dims[:-1]}


def apply_to_series(
    measure: RunMeasure, dim: str, statistic: Callable[[Series], Mapping[str, Array]], *dims: str
) -> tuple[dict[str, xr.Variable[Any, Any, Any]], xr.Coordinates]:
    """Apply `statistic` to every series along `dim`, reading a few series at a time.

    `statistic` returns arrays over [series, *dims] or [series]. Also return their coordinates.
    """
    sizes = get_value_sizes(measure)
    series_dims = [other for other in sizes if other != dim]
    split_dims = tuple(other for other in series_dims if other not in measure.output_dims)
    series_dims = [*split_dims, *(other for other in series_dims if other not in split_dims)]
    is_unsettled = False if measure.is_unsettled is None else measure.is_unsettled
    cell_arrays = [
        xr.DataArray(array).variable.set_dims(sizes).transpose(*series_dims, dim).values
        for array in (is_unsettled, *measure.bounds)
    ]
    outputs = dict[str, Array]()
    for slices in iter_chunk_slices(*get_chunk_layout(measure.inputs, split_dims)):
        block = measure.inputs.isel(dict(zip(split_dims, slices, strict=True)))
        values = _collect_values(measure, block).transpose(*series_dims, dim, "run").values
        unsettled, minimum, maximum = (a[slices].reshape(-1, sizes[dim]) for a in cell_arrays)
        rows = values.reshape(-1, *values.shape[-2:])
        series = create_series(rows, unsettled, minimum, maximum, measure.is_bimodal)
        for name, array in statistic(series).items():
            if name not in outputs:
                shape = [*(sizes[other] for other in series_dims), *array.shape[1:]]
                outputs[name] = np.empty(shape, array.dtype)
            block_output = outputs[name][slices] if slices else outputs[name]
            block_output[...] = array.reshape(block_output.shape)
    variables = {
        name: xr.Variable([*series_dims, *dims][: v.ndim], v) for name, v in outputs.items()
    }
    return variables, _get_coordinates(measure.inputs, [*series_dims, *dims])


def build_dataset(
    variables: Mapping[str, xr.Variable[Any, Any, Any]], coords: xr.Coordinates, **attrs: Any
) -> xr.Dataset:
    """Combine `variables` and `coords`. A coordinate named like a variable gets a suffix."""
    coordinates = coords.to_dataset()
    renamed = {name: f"{name}_parameter" for name in variables if name in coordinates.variables}
    return xr.Dataset(
        {
            name: ([renamed.get(str(dim), dim) for dim in variable.dims], variable.values)
            for name, variable in variables.items()
        },
        coordinates.rename(renamed).coords,
        attrs,
    )
