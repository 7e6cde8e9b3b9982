"""Checks that a result has the variables and dimensions that an analysis requires."""

from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError

BOUND_TOLERANCE = 1e-6  # It admits float32 rounding.


def require_variables(result: xr.Dataset, source: str, *names: str) -> None:
    """Raise InputError unless `result` has runs and the variables or coordinates `names`.

    `source` names a simulation whose results have them, for the error message.
    """
    if not isinstance(result, xr.Dataset):
        raise InputError(
            f"this analysis requires an xarray.Dataset as the result, got {type(result).__name__}"
        )
    if missing := [name for name in names if name not in result.variables]:
        raise InputError(
            f"this analysis requires a result of {source}, or another with {', '.join(names)}; "
            f"the result has no {', '.join(missing)}"
        )
    if "run" not in result.dims and ("run" not in result.coords or result["run"].ndim):
        raise InputError(
            "this analysis requires per-run values along the dimension 'run'; the result's "
            f"dimensions are: {', '.join(map(str, result.dims)) or 'none'}"
        )
    if empty_dims := [str(dim) for dim, size in result.sizes.items() if not size]:
        raise InputError(f"this selection is empty: it has no value of {', '.join(empty_dims)}")


def ensure_dims(result: xr.Dataset, *names: str) -> xr.Dataset:
    """Expand each of `names` that is not yet a dimension of `result` to a dimension of size 1."""
    for name in names:
        if name in result.dims:
            continue
        if name in result.coords and result[name].ndim:
            raise InputError(
                f"this analysis requires {name!r} as a dimension, but it varies along "
                f"{', '.join(map(str, result[name].dims))}; use swap_dims or unstack"
            )
        result = result.expand_dims(name)
    return result


def exceeds_bounds(lowest: Any, highest: Any, minimum: Any, maximum: Any) -> Any:
    """Return where values from `lowest` to `highest` pass their bounds by more than rounding.

    xarray's arithmetic keeps attributes, so declared bounds may no longer apply.
    """
    scale = np.minimum(maximum - minimum, 1)  # so that a bound of 0 has a tolerance too
    is_below = lowest < minimum - BOUND_TOLERANCE * (abs(minimum) + scale)
    return is_below | (highest > maximum + BOUND_TOLERANCE * (abs(maximum) + scale))
