"""Means over runs, computed chunk by chunk. NaN values are excluded and not counted."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError
from ..jobs.specification import Array
from ..storage.streaming import get_run_dims, iter_chunks

# The variables of an estimate.
RESERVED_NAMES = {"mean", "standard_error", "skewness", "runs", "low", "high", "flagged"}


def _accumulate_moments(moments: Array, values: Array) -> None:
    """Merge `values[..., run]` into `moments`: the count, the mean and two sums.

    The sums are of squared and of cubed deviations (Pébay 2008). `values` is overwritten.
    """
    is_missing = np.isnan(values)
    runs = np.full(values.shape[:-1], values.shape[-1])
    if has_missing := is_missing.any():
        runs -= is_missing.sum(-1)
        values[is_missing] = 0
    mean = values.sum(-1) / np.maximum(runs, 1)
    values -= mean[..., None]
    if has_missing:
        values[is_missing] = 0
    squares = np.einsum("...r,...r->...", values, values)
    weight, shift = runs / np.maximum(moments[0] + runs, 1), mean - moments[1]
    cubes = np.einsum("...r,...r,...r->...", values, values, values)
    moments[3] += cubes + 3 * shift * (squares * (1 - weight) - moments[2] * weight)
    moments[3] += shift * shift * shift * moments[0] * weight * (1 - 2 * weight)
    moments[2] += squares + shift * shift * moments[0] * weight
    moments[1] += shift * weight
    moments[0] += runs


def average_over_runs(
    result: xr.Dataset,
    compute_values: Callable[[xr.Dataset], Mapping[str, xr.DataArray | xr.Variable[Any, Any, Any]]],
    output_dims: Collection[str] = (),
    ragged_dims: Collection[str] = (),
) -> dict[str, xr.Dataset]:
    """Return `mean`, `standard_error`, `skewness` and `runs` of each array of `compute_values`.

    `compute_values` receives chunks of `result`, which are never split along `output_dims`.
    `result` should have only the variables that it reads. Returning `xarray.Variable` is faster,
    because it has no coordinates. A chunk may omit the trailing NaN along `ragged_dims`.
    """
    dims = get_run_dims(result, output_dims)
    cell_dims = [dim for dim in dims if dim != "run"]
    moments: dict[str, tuple[list[str], Array]] = {}
    if collisions := RESERVED_NAMES & set(result.dims):
        raise InputError(f"the dimension name {min(collisions)!r} is reserved; rename it")
    coords = {name: coord for name, coord in result.coords.items() if name not in RESERVED_NAMES}
    for slices, chunk in iter_chunks(result, dims, ragged_dims):
        cell_slices = [item for dim, item in zip(dims, slices, strict=True) if dim != "run"]
        chunk = chunk if "run" in dims else chunk.expand_dims("run")
        for name, values in compute_values(chunk).items():
            value_sizes = {str(d): n for d, n in values.sizes.items() if d not in (*dims, "run")}
            sizes = {dim: chunk.sizes[dim] for dim in cell_dims} | value_sizes
            if name not in moments:
                whole_sizes = {dim: n for dim, n in value_sizes.items() if dim not in ragged_dims}
                shape = [whole_sizes[d] if d in whole_sizes else result.sizes[d] for d in sizes]
                moments[name] = list(sizes), np.zeros((4, *shape))
                coords |= {
                    d: c for d, c in getattr(values, "coords", {}).items() if d in whole_sizes
                }
            rows = xr.as_variable(values).set_dims(sizes | {"run": chunk.sizes["run"]}).values
            chunk_moments = moments[name][1][:, *cell_slices, *map(slice, value_sizes.values())]
            with np.errstate(invalid="ignore", over="ignore"):  # A user model may return infinity.
                _accumulate_moments(chunk_moments, rows.astype(float))
    means = {}
    for name, (mean_dims, (runs, mean, squares, cubes)) in moments.items():
        variance = squares / np.where(runs > 1, runs - 1, np.nan)
        with np.errstate(all="ignore"):
            skewness = np.nan_to_num(cubes / runs / variance / np.sqrt(variance))
        variables = {
            "mean": np.where(runs > 0, mean, np.nan),
            "standard_error": np.sqrt(squares / np.where(runs > 1, runs * (runs - 1), np.nan)),
            "skewness": skewness,
            "runs": runs.astype(int),
        }
        means[name] = xr.Dataset(
            {key: (mean_dims, values) for key, values in variables.items()},
            {
                key: coord.variable
                for key, coord in coords.items()
                if key != "run" and set(coord.dims) <= set(mean_dims)
            },
        )
    return means


def average_variable(
    result: xr.Dataset, name: str, output_dims: Collection[str] = ()
) -> xr.Dataset:
    """Return the statistics of `average_over_runs` for the variable `name`."""
    return average_over_runs(result[[name]], lambda chunk: {name: chunk[name]}, output_dims)[name]
