"""The 2022 paper's two regressions, and treatment contrasts for any other conditions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import stdtr

from ...analysis.intervals import compute_t_critical_value
from ...analysis.validation import require_variables
from ...errors import InputError
from ...jobs.specification import Array
from ...storage.streaming import get_run_dims, iter_chunks
from .analysis import STATUS_VARIABLES, equilibrium, find_unsettled_cells, format_status
from .burn_in import SERIES_DIMS, ChainGroup, apply_to_chains, select_series
from .conditions import parse_condition
from .mixed_model import FitError, fit_mixed_model

RESPONSE_CLASSES = ["one-feature", "compositional", "hybrid"]
STATISTICS = ("estimate", "standard_error", "chain_sd", "low", "high", "p_value")


class Design(NamedTuple):
    conditions: Sequence[str]
    terms: dict[str, list[int]]  # Each term's contrast coding of `conditions`.


PAPER_DESIGNS = {
    "A-D": Design(
        "ABCD",
        {
            "intercept A-D": [1, 1, 1, 1],
            "context type": [1, -1, 1, -1],
            "unshared": [-1, -1, 1, 1],
            "type x unshared": [-1, 1, 1, -1],
        },
    ),
    "E-G": Design(
        "GFE",
        {"intercept E-G": [1, 1, 1], "F against G": [-1, 1, 0], "E against F and G": [-1, -1, 2]},
    ),
}


def _choose_designs(labels: list[str]) -> dict[str, Design]:
    """Return the paper's designs whose conditions are all among `labels`.

    If these leave out a condition, add a design that contrasts each condition with the first.
    """
    present = {parse_condition(label): label for label in labels}
    designs = {
        model: design._replace(conditions=[present[parse_condition(c)] for c in design.conditions])
        for model, design in PAPER_DESIGNS.items()
        if all(parse_condition(c) in present for c in design.conditions)
    }
    if set(labels) - {label for design in designs.values() for label in design.conditions}:
        terms = {f"intercept {labels[0]}": [1] * len(labels)}
        terms |= {f"{c} less {labels[0]}": [int(c == d) for d in labels] for c in labels[1:]}
        designs["contrasts"] = Design(labels, terms)
    return designs


def _count_chain_responses(chains: ChainGroup) -> dict[str, Array]:
    share = chains.get_window("class_share")
    response = share[..., 0] > share[..., 1] + share[..., 2]
    return {"successes": response.sum(1), "trials": np.full(len(response), response.shape[1])}


def _count_responses(result: xr.Dataset, burn_in: int | None) -> xr.DataArray:
    """Return the successes and trials of each chain, as [2, ..., condition, run]."""
    shares = select_series(result)
    if missing := [
        name for name in RESPONSE_CLASSES if name not in shares["language_class"].values
    ]:
        raise InputError(f"this analysis requires language_class to include {', '.join(missing)}")
    dims = get_run_dims(shares, SERIES_DIMS)
    counts = np.zeros((2, *(result.sizes[dim] for dim in dims)), np.int32)
    for slices, chunk in iter_chunks(shares, dims):
        chunk = chunk.sel(language_class=RESPONSE_CLASSES)
        chunk_counts = apply_to_chains(chunk, burn_in, _count_chain_responses)
        counts[:, *slices] = [count.fillna(0).transpose(*dims) for count in chunk_counts.values()]
    return xr.DataArray(counts, dims=("_count", *dims)).transpose("_count", ..., "condition", "run")


def _fit_design(design: Design, successes: Array, trials: Array) -> dict[str, Any]:
    """Return the `STATISTICS` for `successes[condition, run]`. An absent run has 0 `trials`."""
    is_present = trials > 0
    matrix = np.array(list(design.terms.values())).T
    fit = fit_mixed_model(
        matrix, is_present.nonzero()[0], successes[is_present], trials[is_present]
    )
    # Maximum likelihood treats `chain_sd` as known, and underestimates it if chains are few.
    degrees_of_freedom = int(is_present.sum()) - len(design.terms)
    corrected_error = fit.standard_errors * np.sqrt(is_present.sum() / degrees_of_freedom)
    margin = compute_t_critical_value(degrees_of_freedom) * corrected_error
    return {
        "estimate": fit.estimates,
        "standard_error": fit.standard_errors,
        "chain_sd": fit.chain_sd,
        "low": fit.estimates - margin,
        "high": fit.estimates + margin,
        "p_value": 2 * stdtr(degrees_of_freedom, -np.abs(fit.estimates / corrected_error)),
    }


def _describe_unsettled(means: xr.Dataset, burn_in: int | None) -> str:
    """Return a note on the unsettled conditions in `means`, or "" if all have settled."""
    unsettled = means.isel(condition=np.flatnonzero(find_unsettled_cells(means)))
    if not unsettled.sizes["condition"]:
        return ""
    generations_needed = unsettled["generations_needed"].fillna(np.inf).values
    slowest = unsettled.isel(condition=int(generations_needed.argmax()))
    status = format_status(*(slowest[name].item() for name in STATUS_VARIABLES))
    names = ", ".join(map(str, unsettled["condition"].values))
    note = f"the chains of {names} have not settled{status.removeprefix('no')} generations"
    if burn_in is not None and slowest["burn_in_needed"].notnull():
        note += f", with burn_in={slowest['burn_in_needed'].item():.0f}"
    return note


def regression(result: xr.Dataset, burn_in: int | None = None) -> xr.Dataset:
    """Fit mixed logistic models of whether the one-feature share exceeds compositional + hybrid.

    Each chain has a random intercept. In each cell of a sweep, the paper's model of conditions A
    to D and its model of E to G are fitted where the result has those conditions. With any other
    conditions, each is contrasted with the first: the term "B less A" is the log-odds in B minus
    the log-odds in A.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve` with at least two conditions.
    burn_in : int, optional
        The number of initial generations to discard. The default is a quarter of each chain.

    Returns
    -------
    xarray.Dataset
        For each `term`: `estimate`, `standard_error`, a 95% interval from `low` to `high`,
        `p_value` and the model's `chain_sd`. These are NaN where no fit exists or the chains have
        not `settled`, and `note` gives the reason. `window_estimate` and `window_error` are the
        fit's estimate and standard error, settled or not.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="A,B", generations=100, runs=20, seed=1)
    >>> fits = fastevo.regression(result)
    >>> fits.term.values.tolist()
    ['intercept A', 'B less A']
    >>> print(fits.attrs["terms"])
    'B less A' means B minus A, in log-odds.
    """
    require_variables(result, "evolve", "class_share", "condition")
    labels = [str(label) for label in result["condition"].values.ravel()]
    if len(set(labels)) < max(len(labels), 2) or not {"condition", "run"} <= set(result.dims):
        raise InputError(
            "this analysis requires the dimensions 'condition' and 'run', with two or more "
            f"conditions and no duplicates; the conditions are: {', '.join(labels)}"
        )
    counts, means = _count_responses(result, burn_in), equilibrium(result, burn_in)
    designs = _choose_designs(labels)
    cell_dims = counts.dims[1:-2]
    terms = [(term, model) for model, design in designs.items() for term in design.terms]
    shape = (*counts.shape[1:-2], len(terms))
    arrays: dict[str, Any] = {name: np.full(shape, np.nan) for name in STATISTICS}
    arrays |= {"note": np.full(shape, "", object), "settled": np.ones(shape, bool)}
    for model, design in designs.items():
        conditions = {"condition": [labels.index(label) for label in design.conditions]}
        columns = [i for i, (_, term_model) in enumerate(terms) if term_model == model]
        for cell in np.ndindex(shape[:-1]):
            indices = conditions | dict(zip(map(str, cell_dims), cell, strict=True))
            note = _describe_unsettled(means.isel(indices), burn_in)
            values: dict[str, Any] = {"note": note, "settled": not note}
            try:
                values |= _fit_design(design, *counts.isel(indices).values)
            except FitError as error:
                values["note"] = "; ".join(filter(None, [f"no fit exists: {error}", note]))
            for name, value in values.items():
                arrays[name][*cell, columns] = value
    arrays |= {"window_estimate": arrays["estimate"], "window_error": arrays["standard_error"]}
    arrays |= {name: np.where(arrays["settled"], arrays[name], np.nan) for name in STATISTICS}
    coordinates = {dim: result[dim].variable for dim in cell_dims if dim in result.coords} | {
        "term": [term for term, _ in terms],
        "model": ("term", [model for _, model in terms]),
    }
    attrs = {}
    if "contrasts" in designs:
        first, second = labels[:2]
        attrs["terms"] = f"'{second} less {first}' means {second} minus {first}, in log-odds."
    variables = {name: ((*cell_dims, "term"), values) for name, values in arrays.items()}
    return xr.Dataset(variables, coordinates, attrs)
