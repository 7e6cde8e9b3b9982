"""Building the xarray dataset of a result."""

from typing import Any

import numpy as np
import xarray as xr

from ..jobs.design import POINT_DIM, Design
from ..jobs.job import Job
from ..jobs.specification import Array, Coordinate, Rows, Variable
from ..options.parsers import LabeledValue

FORMAT_VERSION = 1


def _build_parameter_coordinate(job: Job, name: str) -> Coordinate:
    source_dims = set(map(job.get_dim, job.get_dependencies(name) or (name,)))
    dims = tuple(dim for dim in job.dims if dim in source_dims)
    values: Any = (job.design.columns if job.design else {}).get(name, job.axes[name])
    if job.get_dependencies(name):  # take one cell for each combination of `dims`
        lengths = zip(job.dims, job.shape[:-1], strict=False)
        indices = [np.arange(length if dim in dims else 1) for dim, length in lengths]
        cell_ids = np.ravel_multi_index(np.ix_(*indices), job.shape[:-1]).ravel()
        values = job.get_cell_values(cell_ids)[name]
    labels = np.array(
        [np.nan if v is None else v.label if isinstance(v, LabeledValue) else v for v in values]
    )
    shape = [job.shape[job.dims.index(dim)] for dim in dims]
    return Coordinate(dims, labels.reshape(shape), job.spec.parameters[name].help)


def _build_point_coordinates(
    design: Design, coordinates: dict[str, Coordinate]
) -> dict[str, Coordinate]:
    """Return the index of the points, and by point those `coordinates` that lie along a column."""
    points = design.first_point + np.arange(design.size)
    return {POINT_DIM: Coordinate((POINT_DIM,), points, "A row of the design, from 0.")} | {
        key: Coordinate((POINT_DIM,), coordinate.values[indices], coordinate.description)
        for name, indices in design.value_indices.items()
        for key, coordinate in coordinates.items()
        if coordinate.dims == (name,)
    }


def _convert_coordinates(coordinates: dict[str, Coordinate]) -> dict[str, Any]:
    return {
        name: (c.dims, c.values, {"description": c.description}) for name, c in coordinates.items()
    }


def _decode_ascii(values: Array) -> Array:
    """Convert bytes to text by widening them, which is far faster than `astype(str)`."""
    if values.dtype.kind != "S":
        return values
    code_points = np.ascontiguousarray(values).view(np.uint8).astype(np.uint32)
    return code_points.view(f"U{values.itemsize}")


def build_dataset(job: Job, provenance: dict[str, Any], rows: Rows | None = None) -> xr.Dataset:
    """Return the result of `job`. Without `rows` it is a template, whose values use no memory."""
    variables = {}
    for name, variable in job.variables.items():
        shape = (*job.shape, *job.get_row_shape(name))
        if rows is None:
            values = np.broadcast_to(np.zeros((), variable.dtype), shape)
        else:
            values = _decode_ascii(rows[name].reshape(shape))
        variables[name] = ((*job.dims, *variable.dims), values, variable.attrs)
    coordinates = {name: _build_parameter_coordinate(job, name) for name in job.axes}
    run_indices = job.first_run + np.arange(job.runs)
    coordinates["run"] = Coordinate(("run",), run_indices, "The index of a run.")
    coordinates |= job.coordinates
    if job.design:
        coordinates |= _build_point_coordinates(job.design, job.coordinates)
    attrs = {"format_version": FORMAT_VERSION, "simulation": job.spec.name, "seed": job.seed}
    attrs |= {"parameters": job.to_json(), **job.spec.attrs} | provenance
    return xr.Dataset(variables, _convert_coordinates(coordinates), attrs)


def build_replay_dataset(
    variables: dict[str, Variable], rows: Rows, coordinates: dict[str, Coordinate]
) -> xr.Dataset:
    """Return the dataset of the one run in `rows`."""
    return xr.Dataset(
        {name: (v.dims, _decode_ascii(rows[name])[0], v.attrs) for name, v in variables.items()},
        _convert_coordinates(coordinates),
    )
