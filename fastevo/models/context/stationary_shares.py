"""Stationary class shares from the pooled transitions of chains that have not mixed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ...analysis.facets import get_swept_dims
from ...analysis.formatting import format_number, select_rows
from ...analysis.summary_table import Table
from ...analysis.validation import require_variables
from ...errors import InputError
from ...jobs.specification import Array
from ...storage.chunks import Slices, compute_chunk_shape, get_slices_shape, iter_chunk_slices
from ...storage.streaming import get_chunk_layout, get_run_dims
from .analysis import LABEL_STYLE, compute_margin, expand_condition
from .burn_in import SERIES_DIMS, ChainGroup, apply_to_chains, select_series
from .markov_model import MAX_GROUP_COUNT, MarkovModel
from .markov_states import (
    ASYMMETRY_REASON,
    INDEX_REASON,
    MAX_ASYMMETRY,
    STATE_COUNT,
    WORLD,
    get_states,
    get_unsupported_reasons,
    measure_asymmetry,
)
from .measures import EXPRESSIVE_CLASSES
from .stationarity import LANGUAGE

BURN_IN = 10  # generations
MIN_LAG = 5  # generations
POOLED_DIM = "initial_language"
SUFFIXES = ("", "_low", "_high")

MIN_CHAIN_BYTES = 1024  # Limits the chains in a chunk, since each has 8 kB of statistics.
TWO_LINE_HEADINGS = {  # These let the table fit 80 columns.
    "degenerate": "degen-\nerate",
    "one-feature": "one-\nfeature",
    "compositional": "compo-\nsitional",
    "holistic": "holis-\ntic",
    "expressive": "expres-\nsive",
}
MISSING_NOTE = (
    "Where runs are too few or states disconnected, try --initial-language random, and more "
    "--runs or --generations."
)


def _get_record_dtype(class_count: int) -> np.dtype[Any]:
    """Return the layout of one chain's statistics. Each field can be summed over chains."""
    return np.dtype(
        [
            *((name, float) for name in ("chain_count", "invalid_count", "lag", "lag_square")),
            ("counts", float, (STATE_COUNT, STATE_COUNT)),
            ("share_sums", float, (class_count, STATE_COUNT)),
            ("language_visits", float, (WORLD.size,)),
            ("language_exits", float, (WORLD.size,)),
        ]
    )


def _choose_lag(generations: Array) -> int:
    """Return the most frequent gap to the first stored generation at least `MIN_LAG` later."""
    later = np.searchsorted(generations, generations + MIN_LAG)
    has_later = later < len(generations)
    gaps = generations[later[has_later]] - generations[has_later]
    lags, counts = np.unique(gaps, return_counts=True)
    return int(lags[counts.argmax()]) if len(lags) else MIN_LAG


def _count_by_chain(codes: Array, code_count: int, weights: Array | None = None) -> Array:
    """Return the histogram [chain, code] of `codes[chain, generation]`."""
    indices = (codes + code_count * np.arange(len(codes))[:, None]).ravel()
    flat_weights = None if weights is None else weights.ravel()
    return np.bincount(indices, flat_weights, len(codes) * code_count).reshape(-1, code_count)


def _count_transitions(chains: ChainGroup) -> dict[str, Array]:
    """Return each chain's record of statistics, as a row of floats."""
    lag = _choose_lag(chains.generations[chains.generations > BURN_IN])
    earlier, later = chains.find_pairs(lag, BURN_IN)
    shares, indices = chains.values["class_share"], chains.values[LANGUAGE]
    is_valid = (indices >= 0) & (indices < WORLD.size) & (indices == np.trunc(indices))
    languages = np.where(is_valid, indices, 0).astype(int)
    before, after = languages.take(earlier, 1), languages.take(later, 1)
    states, next_states = get_states()[before], get_states()[after]

    records = np.zeros(len(shares), _get_record_dtype(shares.shape[2]))
    records["invalid_count"] = ~is_valid.all(1)
    if len(earlier):
        records["chain_count"], records["lag"], records["lag_square"] = 1, lag, lag**2
    counts = _count_by_chain(states * STATE_COUNT + next_states, STATE_COUNT**2)
    records["counts"] = counts.reshape(-1, STATE_COUNT, STATE_COUNT)
    for class_index in range(shares.shape[2]):
        weights = shares[:, :, class_index].take(earlier, 1)
        records["share_sums"][:, class_index] = _count_by_chain(states, STATE_COUNT, weights)
    records["language_visits"] = _count_by_chain(before, WORLD.size)
    records["language_exits"] = _count_by_chain(before, WORLD.size, before != after)
    return {"records": records.view(float).reshape(len(records), -1)}


def _iter_cell_records(
    series: xr.Dataset, cell_dims: list[str], is_supported: Array
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Yield the index of each supported cell, and its records summed by group of runs.

    Chains with one run index share random numbers, so all their starts are in one group.
    """
    stored_dims, dims = get_run_dims(series, SERIES_DIMS), [*cell_dims, POOLED_DIM, "run"]
    stored_lengths = dict(zip(stored_dims, get_chunk_layout(series, stored_dims)[1], strict=True))
    shape = tuple(series.sizes.get(dim, 1) for dim in dims)
    chunk_shape = compute_chunk_shape(
        tuple(stored_lengths.get(dim, 1) for dim in dims), MIN_CHAIN_BYTES
    )
    dtype = _get_record_dtype(series.sizes["language_class"])
    group_count, field_count = min(shape[-1], MAX_GROUP_COUNT), dtype.itemsize // 8

    def read_rows(slices: Slices) -> Array:
        chunk = series.isel(dict(zip(dims, slices, strict=True)), missing_dims="ignore").compute()
        records = apply_to_chains(chunk, None, _count_transitions, "_field")["records"]
        rows = records.variable.set_dims([*dims, "_field"]).values
        return np.where(np.isnan(rows[..., :1]), 0, rows)  # An absent chain counts nothing.

    for cell_slices in iter_chunk_slices(shape[:-2], chunk_shape[:-2]):
        if not is_supported[cell_slices].any():
            continue
        sums = np.zeros((*get_slices_shape(cell_slices), group_count, field_count))
        for start_slice, run_slice in iter_chunk_slices(shape[-2:], chunk_shape[-2:]):
            rows = read_rows((*cell_slices, start_slice, run_slice)).sum(-3)
            for offset in range(0, rows.shape[-2], group_count):
                block = rows[..., offset : offset + group_count, :]
                groups = (run_slice.start + offset + np.arange(block.shape[-2])) % group_count
                sums[..., groups, :] += block
        for offsets in np.ndindex(sums.shape[:-2]):
            index = tuple(s.start + i for s, i in zip(cell_slices, offsets, strict=True))
            if is_supported[index]:
                yield index, sums[offsets].view(dtype)[:, 0]


def _estimate_cell(records: Array, is_expressive: Array) -> Array | str:
    """Return [3, class + 1]: each share and then the expressive one. Or return why not."""
    if records["invalid_count"].any():
        return INDEX_REASON
    records = records[records["chain_count"] > 0]
    if not len(records):
        return f"no run has two generations after {BURN_IN} that are at least {MIN_LAG} apart"
    chain_count = records["chain_count"].sum()
    if not np.isclose(records["lag"].sum() ** 2, chain_count * records["lag_square"].sum()):
        return "the runs are thinned differently"
    if measure_asymmetry(records["language_visits"], records["language_exits"]) > MAX_ASYMMETRY:
        return ASYMMETRY_REASON
    share_sums = records["share_sums"].swapaxes(1, 2)
    value_sums = np.dstack([share_sums, share_sums[..., is_expressive].sum(2)])
    model = MarkovModel(records["counts"], value_sums, int(chain_count))
    return model.find_violated_rule() or model.estimate_means()


def _select_variables(result: xr.Dataset) -> xr.Dataset:
    require_variables(result, "evolve", "class_share", LANGUAGE)
    series, languages = select_series(result, LANGUAGE), result[LANGUAGE]
    expected_dims = set(series["class_share"].dims) - {"language_class"}
    if languages.dtype.kind not in "iuf" or set(languages.dims) != expected_dims:
        raise InputError(
            f"this analysis requires {LANGUAGE} to be an index into fastevo.languages() for each "
            f"generation of each run; it has dtype {languages.dtype} and the dimensions "
            f"{', '.join(map(str, languages.dims))}"
        )
    return series


def estimate_stationary_shares(result: xr.Dataset) -> xr.Dataset:
    """Estimate the stationary class shares from chains that need not have settled.

    This is a Markov state model. A state is the most probable language, up to a relabeling of
    characters and feature values. The transitions of all runs are pooled, and each state's mean
    shares are weighted by the stationary distribution. The interval is a Bayesian bootstrap of
    whole runs.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve` in the world 2x2, preferably with `initial_language="random"`. Or any
        result with `class_share` and `most_probable_language`, an index into `languages()`, by
        `generation`. A dimension `initial_language` is pooled; select one value to avoid that.

    Returns
    -------
    xarray.Dataset
        `class_share`, and `expressive`, which is compositional + hybrid. Each has a 95% interval,
        such as `class_share_low` and `class_share_high`. Where the method does not apply or the
        transitions are too few, they are NaN, and `reason` says why; elsewhere it is empty.
        `runs` is the number of chains whose transitions were counted.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(
    ...     condition="D", rationality=[2, 6], initial_language="random", runs=200, seed=1
    ... )
    >>> shares = fastevo.estimate_stationary_shares(result).sel(condition="D")
    >>> shares.expressive.notnull().values.tolist()
    [True, False]
    >>> shares.reason.sel(rationality=6).item().split(":")[0]
    'disconnected states'
    """
    series = _select_variables(result)
    cell_dims = [d for d in get_run_dims(series, SERIES_DIMS) if d not in (POOLED_DIM, "run")]
    reasons = get_unsupported_reasons(series, cell_dims)
    is_expressive = np.isin(series["language_class"], EXPRESSIVE_CLASSES)
    estimates = np.full((*reasons.shape, len(SUFFIXES), len(is_expressive) + 1), np.nan)
    run_counts = np.zeros(reasons.shape, int)
    for index, records in _iter_cell_records(series, cell_dims, np.asarray(reasons == "")):
        estimate = _estimate_cell(records, is_expressive)
        (reasons if isinstance(estimate, str) else estimates)[index] = estimate
        run_counts[index] = records["chain_count"].sum()

    variables: dict[str, tuple[list[str], Array]] = {}
    for i, suffix in enumerate(SUFFIXES):
        variables[f"class_share{suffix}"] = [*cell_dims, "language_class"], estimates[..., i, :-1]
    if is_expressive.sum() == len(EXPRESSIVE_CLASSES):
        for i, suffix in enumerate(SUFFIXES):
            variables[f"expressive{suffix}"] = cell_dims, estimates[..., i, -1]
    variables |= {"runs": (cell_dims, run_counts), "reason": (cell_dims, reasons)}
    coords = {
        name: coord.variable
        for name, coord in series.coords.items()
        if name not in (*variables, "run") and set(coord.dims) <= {*cell_dims, "language_class"}
    }
    return xr.Dataset(variables, coords)


def build_stationary_table(shares: xr.Dataset) -> Table:
    """Tabulate `shares`, the output of `estimate_stationary_shares`."""
    shares = expand_condition(shares)
    columns = shares["class_share"].to_dataset("language_class")
    headings = {str(name): str(name) for name in columns} | {"margin": "±"}
    columns["margin"] = compute_margin(shares, ["class_share"])
    columns.update(shares.drop_dims("language_class").data_vars)
    if "expressive" in shares:
        headings |= {"expressive": "expressive", "expressive_low": "low", "expressive_high": "high"}
    dims = get_swept_dims(shares, "language_class", last=["condition"])
    data, selected_rows, truncation_note = select_rows(columns, dims, LABEL_STYLE)
    reasons = list(dict.fromkeys(row["reason"] for _, row in selected_rows if row["reason"]))
    references = {reason: f"({number})" for number, reason in enumerate(reasons, 1)}
    rows = [
        [*labels, *(format_number(row[name], 2) for name in headings)]
        + ([references.get(row["reason"], "")] if reasons else [])
        for labels, row in selected_rows
    ]
    notes = [
        "Every class's 95% interval lies within ± of its share. Expressive is compositional + "
        "hybrid, and its own 95% interval is from low to high.",
        MISSING_NOTE if (shares["reason"] != "").any() else "",
        truncation_note.replace("fastevo.summary", "fastevo.estimate_stationary_shares"),
    ]
    header = [*dims, *(TWO_LINE_HEADINGS.get(text, text) for text in headings.values())]
    header += ["note"] if reasons else []
    reason_lines = [f"{reference} {reason}" for reason, reference in references.items()]
    note = "\n".join([" ".join(filter(None, notes)), *reason_lines])
    return Table("Context model: stationary shares", header, rows, note, data)
