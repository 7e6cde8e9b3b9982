"""Per-chain statistics over the stored generations that follow a burn-in."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import xarray as xr

from ...analysis.streaming_statistics import average_over_runs
from ...analysis.validation import ensure_dims, require_variables
from ...errors import InputError
from ...jobs.specification import Array
from ...options.declarations import Option
from ...options.parsers import make_integer_parser

SERIES_DIMS = ("generation", "language_class")  # The dimensions of one chain's `class_share`.


class ChainGroup(NamedTuple):
    """Chains that store the same generations. Thinning and selection can leave gaps."""

    generations: Array
    burn_in: int
    values: dict[str, Array]  # Each variable, as [chain, generation, ...].

    def get_window(self, name: str) -> Array:
        """Return the variable `name` in the generations after the burn-in."""
        return self.values[name][:, np.searchsorted(self.generations, self.burn_in, "right") :]

    def find_pairs(self, lag: int, start: int) -> tuple[Array, Array]:
        """Return the indices of the generations after `start`, and of those `lag` later."""
        _, earlier, later = np.intersect1d(
            self.generations + lag, self.generations, return_indices=True
        )
        is_included = self.generations[earlier] > start
        return earlier[is_included], later[is_included]


# Returns arrays over [chain], [chain, class] or [chain, class, class].
type ChainStatistic = Callable[[ChainGroup], Mapping[str, Array]]


def average_generations(values: Array) -> Array:
    """Average `values[chain, generation, ...]` over generations."""
    if values.ndim == 2:
        return values.mean(1, dtype=float)
    # `numpy.mean` is slow if the last axis is short.
    return np.ones(values.shape[1]) @ values.astype(float, copy=False) / values.shape[1]


def select_series(result: xr.Dataset, *optional_names: str) -> xr.Dataset:
    """Select `class_share`, and those of `optional_names` that `result` has per generation."""
    require_variables(result, "evolve", "class_share", "language_class")
    if "generation" not in result["class_share"].dims:
        raise InputError(
            "this analysis requires class_share to have the dimension 'generation'; "
            "for a single generation, take the mean of class_share over runs"
        )
    names = [
        name for name in optional_names if name in result and "generation" in result[name].dims
    ]
    return ensure_dims(result[["class_share"]], "language_class").assign(result[names].data_vars)


def apply_to_chains(
    chunk: xr.Dataset,
    burn_in: int | None,
    statistic: ChainStatistic,
    vector_dim: str = "language_class",
) -> dict[str, xr.DataArray]:
    """Compute `statistic` for each chain of `chunk`. An absent chain gives NaN.

    The default `burn_in` is a quarter of each chain. `vector_dim` names the second axis of the
    statistic's two-dimensional arrays.
    """
    if burn_in is not None:
        burn_in = Option("", make_integer_parser(0, 10**6)).validate("burn_in", burn_in)
    if not chunk.indexes["generation"].is_monotonic_increasing:
        chunk = chunk.sortby("generation")
    sizes = {dim: n for dim, n in chunk["class_share"].sizes.items() if dim not in SERIES_DIMS}
    values = {}
    for name, array in chunk.data_vars.items():
        series_sizes = {dim: chunk.sizes[dim] for dim in SERIES_DIMS if dim in array.dims}
        broadcast = array.variable.set_dims(sizes | series_sizes)
        values[str(name)] = broadcast.values.reshape(-1, *series_sizes.values())
    is_stored = ~reduce(np.logical_and, np.isnan(values["class_share"]).T).T  # Faster than all(-1).
    groups: dict[bytes, list[int]] = {}
    for chain, pattern in enumerate(np.packbits(is_stored, -1)):
        groups.setdefault(pattern.tobytes(), []).append(chain)
    outputs: dict[str, Array] = {}
    for rows in groups.values():
        # Absent chains are also evaluated, to obtain the names and shapes of the outputs.
        is_absent = not is_stored[rows[0]].any()
        indices = np.arange(is_stored.shape[1]) if is_absent else np.flatnonzero(is_stored[rows[0]])
        generations = chunk["generation"].values[indices]
        if burn_in is not None and burn_in >= generations[-1]:
            raise InputError(
                f"`burn_in` is {burn_in}, but it must be less than the last generation, "
                f"{generations[-1]}"
            )
        group = ChainGroup(
            generations,
            generations[-1] // 4 if burn_in is None else burn_in,
            values if is_stored.all() else {n: v[rows].take(indices, 1) for n, v in values.items()},
        )
        for name, group_output in statistic(group).items():
            if name not in outputs:
                outputs[name] = np.full((len(is_stored), *np.shape(group_output)[1:]), np.nan)
            outputs[name][rows] = np.nan if is_absent else group_output
    dims_by_ndim = {1: (), 2: (vector_dim,), 3: ("from_class", "to_class")}
    labels = dict.fromkeys(("language_class", *dims_by_ndim[3]), chunk["language_class"].values)
    return {
        name: xr.DataArray(
            output.reshape(*sizes.values(), *output.shape[1:]),
            {dim: labels[dim] for dim in dims_by_ndim[output.ndim] if dim in labels},
            (*sizes, *dims_by_ndim[output.ndim]),
        )
        for name, output in outputs.items()
    }


def average_over_chains(
    result: xr.Dataset,
    burn_in: int | None,
    statistic: ChainStatistic,
    vector_dim: str = "language_class",
) -> dict[str, xr.Dataset]:
    """Average the outputs of `apply_to_chains` over the runs of each cell."""
    return average_over_runs(
        result, lambda chunk: apply_to_chains(chunk, burn_in, statistic, vector_dim), SERIES_DIMS
    )
