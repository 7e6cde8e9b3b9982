"""Selecting the cells of a result by their parameter values."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..jobs.design import MAX_POINT_COUNT, POINT_DIM
from ..jobs.job import Job
from ..jobs.specification import Array, Axes, ModelSpec
from ..options.declarations import parse_value, validate_options
from ..options.parsers import LabeledValue, make_integer_parser, split_values
from .provenance import read_enclosing_job


def _read_axes(result: xr.Dataset, spec: ModelSpec) -> Axes:
    """Return each parameter's values from the coordinates, in which NaN stands for None."""
    return spec.defaults | {
        name: tuple(
            dict.fromkeys(None if pd.isna(v) else v for v in result[name].values.ravel().tolist())
        )
        for name in spec.parameters
        if name in result.coords
    }


def _format_values(spec: ModelSpec, name: str, values: tuple[Any, ...]) -> str:
    values = values if len(values) < 9 else (*values[:3], "...", values[-1])
    return ", ".join(spec.parameters[name].unset if v is None else str(v) for v in values)


def _get_label(value: Any) -> Any:
    return value.label if isinstance(value, LabeledValue) else value


def _resolve_cell(spec: ModelSpec, axes: Axes, cell: Mapping[str, Any]) -> dict[str, Any]:
    """Return the one coordinate label that `cell` selects for each parameter that it names."""
    axis_labels = {name: list(map(_get_label, values)) for name, values in axes.items()}
    labels = {}  # these are not parsed, since the file that one named may have been deleted
    for name, value in cell.items():
        if isinstance(value, str | list) and name in axes:
            entries = (value,) if value in axis_labels[name] else tuple(split_values(value))
            if len(entries) == 1 and entries[0] in axis_labels[name]:
                labels[name] = entries
    other_options = {name: value for name, value in cell.items() if name not in labels}
    values = validate_options(spec.options, spec.prepare_options(other_options))
    values, expanded_values = values | labels, spec.expand_aliases(values, axes)
    selected_labels = {}
    for name, entries in (values | expanded_values).items():
        if values.get(name, entries) != entries:
            raise InputError(f"`{name}` is given twice, once through a shorthand; give one value")
        if name not in axes:
            continue
        # The content of a user's graph or prior is compared too, if `axes` has it.
        selected_labels[name] = label = _get_label(entries[0])
        if len(entries) > 1 or not (name in labels or {entries[0], label} & set(axes[name])):
            raise InputError(
                f"`{name}` is {_format_values(spec, name, entries)}, but it must be one of this "
                f"result's: {_format_values(spec, name, axes[name])}"
            )
    return selected_labels


def _find_matches(labels: xr.DataArray, value: Any) -> Array:
    return np.flatnonzero(labels.isnull() if pd.isna(value) else labels == value)


def has_design(result: xr.Dataset, spec: ModelSpec) -> bool:
    """Return whether `result` has a design's points. A user's model may use that name itself."""
    return POINT_DIM in result.coords and POINT_DIM not in {*spec.parameters, *spec.output_dims}


def select_points(result: xr.Dataset, labels: Mapping[str, Any]) -> xr.Dataset:
    """Return the points that have all `labels`, each of which is of a coordinate along `point`."""
    indices = reduce(np.intersect1d, (_find_matches(result[n], v) for n, v in labels.items()))
    if not len(indices):
        values = " and ".join(f"`{name}` {value}" for name, value in labels.items())
        raise InputError(f"this result has no point with {values}")
    return result.isel({POINT_DIM: indices}, missing_dims="ignore")


def select_cells(
    result: xr.Dataset, spec: ModelSpec, cell: Mapping[str, Any], axes: Axes | None = None
) -> xr.Dataset:
    """Return the cells that have the values in `cell`. `axes` replaces the coordinates' values."""
    cell, point_labels = dict(cell), {}
    if POINT_DIM not in spec.parameters and (point := cell.pop(POINT_DIM, None)) is not None:
        if not has_design(result, spec):
            raise InputError(f"`{POINT_DIM}` selects a row of a design, but this result has none")
        parse_index = make_integer_parser(0, MAX_POINT_COUNT - 1)
        point_labels[POINT_DIM] = parse_value(POINT_DIM, point, parse_index)
    for name, value in _resolve_cell(spec, _read_axes(result, spec) | (axes or {}), cell).items():
        if name in result.coords and has_design(result, spec) and result[name].dims == (POINT_DIM,):
            point_labels[name] = value
        elif name in result.coords and result[name].size > 1:
            labels = result[name]
            if labels.ndim > 1:
                raise InputError(f"`{name}` varies with {' and '.join(map(str, labels.dims))} here")
            indices = _find_matches(labels, value)
            keeps_dim = name in spec.dims or len(indices) > 1
            result = result.isel({labels.dims[0]: indices if keeps_dim else indices[0]})
    return select_points(result, point_labels) if point_labels else result


def get_cell_job(
    result: xr.Dataset,
    spec: ModelSpec,
    run: int,
    cell: Mapping[str, Any],
    required_names: Iterable[str] = (),
) -> Job:
    """Return the one cell that `cell` selects, as a job without a design and with runs to `run`.

    If `required_names` is given, any other parameter that is left open takes its first value.
    """
    job = read_enclosing_job(result, spec)
    parse_value("run", run, make_integer_parser(0, job.runs - 1))
    if "run" in result.coords and run not in result["run"].values:
        raise InputError(f"`run` is {run}, but this selection of a result does not have it")
    # The job has the content of a user's graph or prior; the coordinates have derived values.
    axes = {name: values for name, values in job.axes.items() if not job.get_dependencies(name)}
    job = read_enclosing_job(select_cells(result, spec, cell, axes), spec)
    for name in required_names or job.axes:
        if len(job.axes[name]) > 1:
            values = _format_values(spec, name, job.axes[name])
            alternative = f"; or give its `{POINT_DIM}`" if job.get_dim(name) != name else ""
            raise InputError(f"say which `{name}` the run has: {values}{alternative}")
    axes = job.axes | (job.design.columns if job.design else {})
    first_values = {name: values[:1] for name, values in axes.items()}
    return replace(job, axes=first_values, runs=int(run) + 1, design=None)
