"""The measures of the context model that figures and statistics take by name."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from ...analysis.estimates import Measure
from ...analysis.intervals import add_narrow_interval, extract_estimate
from ...analysis.run_values import RunMeasure, select_generation
from ...analysis.streaming_statistics import average_over_runs
from ...jobs.specification import Array
from .analysis import LABEL_STYLE, equilibrium, find_unsettled_cells, format_window
from .burn_in import SERIES_DIMS, ChainGroup, apply_to_chains, average_generations, select_series
from .scores import LANGUAGE
from .structure import (
    BOUNDS,
    compute_metric_series,
    compute_window_metrics,
    equilibrium_structure,
    list_metrics,
)

EXPRESSIVE_CLASSES = ["compositional", "hybrid"]
UNSETTLED_LABEL = "not settled: no equilibrium"


def list_measures(result: xr.Dataset) -> list[str]:
    """Return the names that `compute_measure` accepts for `result`."""
    if "class_share" not in result or "language_class" not in result.coords:
        return list_metrics(result)
    names = [str(name) for name in result["language_class"].values.ravel()]
    if set(EXPRESSIVE_CLASSES) <= set(names):
        names.insert(0, "expressive")
    return names + (["success"] if "success" in result else []) + list_metrics(result)


def make_window_measure(estimate: xr.Dataset, means: xr.Dataset, label: str) -> Measure:
    """Return `estimate` as a measure, flagged and without interval where `means` is unsettled."""
    limits = {end: estimate[end].where(means["settled"]) for end in ("low", "high")}
    estimate = estimate.assign(limits | {"flagged": find_unsettled_cells(means)})
    return Measure(
        label,
        estimate,
        UNSETTLED_LABEL,
        is_proportion=True,
        missing_label="no runs",
        style=LABEL_STYLE,
    )


def _get_label(name: str) -> str:
    if name.startswith("distinguished_"):
        return f"{name.replace('_', ' by the ')} feature"
    if name == "success" or name in BOUNDS:
        return name
    return "compositional + hybrid share" if name == "expressive" else f"{name} share"


def _select_share(variables: Mapping[Any, xr.DataArray], name: str) -> xr.DataArray:
    """Return `success`, or the total share of the classes that `name` stands for."""
    if name == "success":
        return variables[name]
    shares = variables["class_share"]
    if "language_class" not in shares.dims:
        return shares
    classes = EXPRESSIVE_CLASSES if name == "expressive" else [name]
    return shares.sel(language_class=classes).astype(float).sum("language_class", skipna=False)


def _compute_window_share(chunk: xr.Dataset, name: str) -> xr.DataArray:
    def average_window(chains: ChainGroup) -> dict[str, Array]:
        return {key: average_generations(chains.get_window(key)) for key in chains.values}

    return _select_share(apply_to_chains(chunk, None, average_window), name)


def _measure_metric(result: xr.Dataset, name: str) -> tuple[Measure, str]:
    means = equilibrium_structure(result)
    estimate = extract_estimate(means, name).assign(mean=means[f"window_{name}"])
    measure = make_window_measure(estimate, means, _get_label(name))
    measure = measure._replace(is_proportion=name not in BOUNDS)
    return measure, f"Means of the most probable language over {format_window(means)}."


def compute_measure(result: xr.Dataset, name: str) -> tuple[Measure, str]:
    """Return the measure `name`, and a note for its figure."""
    if name in list_metrics(result):
        return _measure_metric(result, name)
    means, label = equilibrium(result), _get_label(name)
    if name == "success":
        estimate = extract_estimate(means, "window_success")
    elif name == "expressive":
        totals = average_over_runs(
            select_series(result), lambda c: {name: _compute_window_share(c, name)}, SERIES_DIMS
        )
        estimate = add_narrow_interval(totals[name], means["settled"])
    else:
        estimate = extract_estimate(means.sel(language_class=name, drop=True), "window_share")
    return make_window_measure(estimate, means, label), f"Means over {format_window(means)}."


def _define_generation_measure(result: xr.Dataset, name: str, generation: int) -> RunMeasure:
    is_metric = name in list_metrics(result)
    variable = LANGUAGE if is_metric else "success" if name == "success" else "class_share"

    def compute_values(chunk: xr.Dataset) -> xr.DataArray:
        return compute_metric_series(chunk)[name] if is_metric else _select_share(chunk, name)

    return RunMeasure(
        f"{_get_label(name)} in generation {generation}",
        select_generation(result[[variable]], name, generation),
        compute_values,
        SERIES_DIMS,
        BOUNDS.get(name, (0, 1)),
        is_bimodal=variable == "class_share",  # One generation mostly holds one language.
    )


def define_run_measure(result: xr.Dataset, name: str, generation: int | None) -> RunMeasure:
    """Return the measure `name` of each chain: in `generation`, or else its mean after burn-in."""
    if generation is None and "generation" in result.coords and "generation" not in result.dims:
        generation = result["generation"].item()
    if generation is not None:
        return _define_generation_measure(result, name, generation)
    is_metric = name in list_metrics(result)

    def compute_values(chunk: xr.Dataset) -> xr.DataArray:
        if is_metric:
            return compute_window_metrics(chunk, None)[name]
        return _compute_window_share(chunk, name)

    means = equilibrium_structure(result) if is_metric else equilibrium(result)
    return RunMeasure(
        f"{_get_label(name)}, mean over {format_window(means)}",
        result[[LANGUAGE]] if is_metric else select_series(result, name),
        compute_values,
        SERIES_DIMS,
        BOUNDS.get(name, (0, 1)),
        is_unsettled=find_unsettled_cells(means),
    )
