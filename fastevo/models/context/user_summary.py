"""The summary table of a user model, with equilibria if it has the context model's arrays."""

from collections.abc import Collection

import xarray as xr

from ...analysis.default_summary import STATUS_VARIABLE, summarize_variables
from ...analysis.estimates import Measure, escape_reserved_dims
from ...analysis.facets import is_numeric
from ...analysis.intervals import extract_estimate
from ...analysis.summary_table import Table
from .analysis import (
    STATUS_VARIABLES,
    UNSETTLED_NOTE,
    equilibrium,
    find_unsettled_cells,
    format_status,
    format_window,
)
from .burn_in import SERIES_DIMS
from .stationarity import LANGUAGE

AVERAGING_NOTES = {
    "generation": "A mean over generation has no burn-in, and is not an equilibrium."
}


def _has_chains(result: xr.Dataset, output_dims: Collection[str]) -> bool:
    return (
        "class_share" in result
        and {"run", *SERIES_DIMS} <= set(result["class_share"].dims)
        and set(SERIES_DIMS) <= set(output_dims)
        and is_numeric(result["generation"])
        and result.sizes["generation"] > 1
    )


def summarize_user_model(result: xr.Dataset, output_dims: Collection[str]) -> Table:
    """Return the default summary, with the equilibria of `class_share` and `success` if any."""
    if not _has_chains(result, output_dims):
        return summarize_variables(result, output_dims, averaging_notes=AVERAGING_NOTES)
    chains, _ = escape_reserved_dims(result, output_dims)
    chain_dims = set(chains["class_share"].dims) - {"language_class"}
    names = [
        n
        for n in ("success", LANGUAGE)
        if n in chains.data_vars and set(chains[n].dims) == chain_dims
    ]
    # A parameter can have the name of a variable of `equilibrium`, such as memory.
    original_dims = {f"_dim_{dim}": dim for dim in chain_dims - {"run", "generation"}}
    chains = chains.reset_coords(drop=True)[["class_share", *names]]
    means = equilibrium(chains.rename({dim: alias for alias, dim in original_dims.items()}))
    status = xr.apply_ufunc(
        format_status,
        *(means[name] for name in STATUS_VARIABLES),
        vectorize=True,
        output_dtypes=[object],
    )
    shared_variables = {"runs": means["runs"], STATUS_VARIABLE: status}
    equilibria = {
        name: Measure(
            f"{name}, equilibrium over {format_window(means)}",
            extract_estimate(means, name).assign(shared_variables).rename(original_dims),
        )
        for name in ("class_share", "success")
        if name in means
    }
    table = summarize_variables(result, output_dims, equilibria, AVERAGING_NOTES)
    if find_unsettled_cells(means).any():
        note = (
            f"{table.note} {UNSETTLED_NOTE}. The column settled suggests a number of generations."
        )
        return table._replace(note=note.strip())
    return table
