"""Per-cell estimates with confidence intervals, which tables list and figures draw."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..errors import InputError
from .facets import DEFAULT_STYLE, ESCAPE_PREFIX, LabelStyle, is_numeric, list_facets, unescape_dim
from .intervals import (
    add_bounded_interval,
    add_narrow_interval,
    add_skewed_interval,
    is_concentrated,
)
from .streaming_statistics import RESERVED_NAMES, average_over_runs
from .validation import exceeds_bounds, require_variables


class Measure(NamedTuple):
    """A quantity with an estimate for each cell, and the labels with which to show it."""

    label: str
    estimate: xr.Dataset  # `mean`, `low`, `high` and, optionally, the Boolean `flagged`
    flag_label: str = ""  # The legend's warning about flagged cells.
    is_proportion: bool = False
    missing_label: str = "no value"  # The legend's explanation of NaN.
    style: LabelStyle = DEFAULT_STYLE


def escape_reserved_dims(
    result: xr.Dataset, output_dims: Collection[str]
) -> tuple[xr.Dataset, set[str]]:
    """Rename dimensions, such as `low`, that would collide with the variables of an estimate.

    Return the renamed `result` and `output_dims`. `unescape_dim` restores a name for display.
    """
    escaped = {dim: ESCAPE_PREFIX + dim for dim in RESERVED_NAMES if dim in result.dims}
    return result.rename(escaped), {escaped.get(dim, dim) for dim in output_dims}


def list_numeric_variables(result: xr.Dataset) -> list[str]:
    """Return the names of the numeric variables that have a value for each run."""
    return [
        str(name)
        for name, values in result.data_vars.items()
        if values.dtype.kind in "biuf" and ("run" in values.dims or "run" not in result.dims)
    ]


def require_numeric_variables(result: xr.Dataset) -> list[str]:
    """Like `list_numeric_variables`, but raise InputError if there are none."""
    require_variables(result, "a simulation")
    if not (names := list_numeric_variables(result)):
        raise InputError(
            "this analysis requires a numeric variable; the result has: "
            f"{', '.join(map(str, result.data_vars)) or 'none'}"
        )
    return names


def get_numeric_dims(result: xr.Dataset, name: str, output_dims: Collection[str]) -> list[str]:
    """Return the `output_dims` of the variable `name` that have numeric coordinates."""
    return [str(d) for d in result[name].dims if d in output_dims and is_numeric(result[d])]


def get_declared_bounds(values: xr.DataArray) -> tuple[float, float]:
    if values.dtype.kind == "b":
        return 0, 1
    return float(values.attrs.get("minimum", -np.inf)), float(values.attrs.get("maximum", np.inf))


def measure_variable(
    result: xr.Dataset, name: str, output_dims: Collection[str], averaged_dims: Collection[str] = ()
) -> Measure:
    """Average the variable `name` over `averaged_dims`, then over the runs that have a value."""
    minimum, maximum = np.inf, -np.inf

    def compute_run_values(chunk: xr.Dataset) -> dict[str, xr.DataArray]:
        nonlocal minimum, maximum
        values = chunk[name].astype(float)
        minimum = np.fmin.reduce(values.values, None, initial=minimum)
        maximum = np.fmax.reduce(values.values, None, initial=maximum)
        if averaged_dims:
            count = values.count(averaged_dims)
            values = values.sum(averaged_dims) / count.where(count > 0)
        return {name: values}

    means = average_over_runs(result[[name]], compute_run_values, output_dims, output_dims)[name]
    is_boolean = result[name].dtype.kind == "b"
    low, high = get_declared_bounds(result[name])
    if exceeds_bounds(minimum, maximum, low, high):
        low, high = -np.inf, np.inf
    if result[name].dtype.kind in "biu" and np.isfinite(high - low):
        estimate = add_bounded_interval(means, low, high)
    elif np.isfinite(high - low):
        estimate = add_narrow_interval(means, is_concentrated(means, low, high), low, high)
    else:
        estimate = add_skewed_interval(means, low, high)
    label = f"share {name}" if is_boolean else name
    if averaged_dims:
        label += f", mean over {' and '.join(map(unescape_dim, averaged_dims))}"
    run_count = result.sizes.get("run", 1)
    return Measure(
        label,
        estimate.assign(flagged=(means["runs"] < run_count) & (means["runs"] > 0)),
        f"a mean of fewer than all {run_count:,} runs",
        (low, high) == (0, 1),
        style=LabelStyle(
            [d for d in output_dims if d in result.coords and result[d].dtype.kind in "OU"]
        ),
    )


def split_measure(
    measure: Measure, dims: Collection[str], max_count: int
) -> tuple[list[Measure], str]:
    """Split `measure` into at most `max_count` measures, one per combination of labels of `dims`.

    Also return a note that names the omitted labels.
    """
    split_dims = [str(dim) for dim in measure.estimate["mean"].dims if dim in dims]
    if not split_dims:
        return [measure], ""
    facets, note = list_facets(measure.estimate, split_dims, max_count, measure.style)
    name, comma, suffix = measure.label.partition(",")
    return [
        measure._replace(
            label=f"{name} ({', '.join(facet.value_labels.values())}){comma}{suffix}",
            estimate=measure.estimate.isel(facet.indices, drop=True),
        )
        for facet in facets
    ], note
