"""Equilibria of language metrics, for large worlds in which nearly all languages share a class."""

import numpy as np
import xarray as xr

from ...analysis.intervals import add_narrow_interval, combine_estimates
from ...analysis.streaming_statistics import average_over_runs
from ...analysis.summary_table import Table
from ...jobs.specification import Array
from .analysis import (
    build_chain_table,
    build_equilibrium_table,
    compute_margin,
    equilibrium,
    expand_condition,
)
from .burn_in import SERIES_DIMS, ChainGroup, apply_to_chains, select_series
from .scores import LANGUAGE, score_result
from .stationarity import MOMENTS, assess_stationarity, compute_lag_moments
from .world import FEATURES, MAX_MEANINGS, iter_worlds

REQUIRED_VARIABLES = {LANGUAGE, "class_share", "features", "alphabet"}
BOUNDS = {"structure": (-1, 1), "words": (1, MAX_MEANINGS), "cost": (0, np.log2(MAX_MEANINGS))}


def has_large_world(result: xr.Dataset) -> bool:
    """Return whether `result` has a world too large to enumerate, and the variables to score it."""
    has_variables = result.variables.keys() >= REQUIRED_VARIABLES
    return has_variables and not all(world.is_enumerable for world, _ in iter_worlds(result))


def compute_metric_series(chunk: xr.Dataset) -> dict[str, xr.DataArray]:
    """Return each language metric by generation, with one `distinguished_*` entry per feature."""
    scores = score_result(chunk)
    by_feature = {
        f"distinguished_{name}": scores["distinguished"].sel(feature=name, drop=True)
        for name in scores["feature"].values
    }
    return {name: scores[name] for name in ("structure", "words", "cost")} | by_feature


def compute_window_metrics(chunk: xr.Dataset, burn_in: int | None) -> dict[str, xr.DataArray]:
    """Return each chain's mean metrics after `burn_in`, and their lag moments."""
    metrics = compute_metric_series(chunk)

    def compute_statistics(chains: ChainGroup) -> dict[str, Array]:
        statistics = compute_lag_moments(chains)
        for name in metrics:
            values = chains.get_window(name)  # A language with one word has NaN `structure`.
            count = np.isfinite(values).sum(1)
            statistics[name] = np.nansum(values, 1, dtype=float) / np.where(count, count, np.nan)
        return statistics

    # The stationarity test reads `class_share`, so the metrics of magnitude up to 1 replace it.
    tested = [values.fillna(0) for name, values in metrics.items() if name not in ("words", "cost")]
    stacked = xr.concat(tested, "language_class", coords="minimal", compat="override")
    test_inputs = {"class_share": stacked.where(metrics["words"] > 0), LANGUAGE: chunk[LANGUAGE]}
    return apply_to_chains(xr.Dataset(metrics | test_inputs), burn_in, compute_statistics)


def equilibrium_structure(result: xr.Dataset, burn_in: int | None = None) -> xr.Dataset:
    """Estimate `equilibrium` together with the metrics of the most probable language.

    Parameters
    ----------
    result : xarray.Dataset
        A result of `evolve`.
    burn_in : int, optional
        The number of initial generations to discard. The default is a quarter of each chain.

    Returns
    -------
    xarray.Dataset
        The variables of `equilibrium`, and the means after the burn-in of `structure`, `words`,
        `cost` and `distinguished_first` (and so on for each feature), with 95% intervals such as
        `cost_low` and `cost_high`. A cell has `settled` only if the metrics also pass the
        stationarity test. Otherwise they are NaN, and `window_structure`, for example, is the mean.

    Examples
    --------
    >>> import fastevo
    >>> result = fastevo.evolve(condition="A", generations=100, runs=20, seed=1)
    >>> means = fastevo.equilibrium_structure(result)
    >>> means.settled.item(), 1 < means.words.item() < 4
    (True, True)
    """
    output = equilibrium(result, burn_in)
    languages = select_series(result, LANGUAGE)[[LANGUAGE]]
    means = average_over_runs(
        languages, lambda chunk: compute_window_metrics(chunk, burn_in), SERIES_DIMS
    )
    # `equilibrium` has already tested how often languages are kept.
    assessment = assess_stationarity(means, kept=xr.DataArray(0))
    settled = output["settled"] & assessment["settled"]
    for key in ("generations_needed", "burn_in_needed"):
        for_classes = output[key].where(~output["settled"], 0)
        for_metrics = assessment[key].where(~assessment["settled"], 0)
        output[key] = for_classes.clip(min=for_metrics).where(~settled)
    output["settled"], output["memory"] = settled, np.fmax(output["memory"], assessment["memory"])
    for name in output.data_vars:
        if str(name).startswith(("class_share", "success")):
            output[name] = output[name].where(settled)
    for name, mean in means.items():
        if name not in (*MOMENTS, "lag", "stride"):
            estimate = add_narrow_interval(mean, settled, *BOUNDS.get(name, (0, 1))).where(settled)
            output[f"window_{name}"] = mean["mean"]
            output.update(combine_estimates({name: estimate}))
    return output


def summarize_result(result: xr.Dataset) -> Table:
    """Tabulate the equilibrium language metrics, or the window means of a single chain."""
    means = expand_condition(equilibrium_structure(result))
    features = [name for name in list_metrics(result) if name not in BOUNDS]
    names = [name for name in (*BOUNDS, *features, "success") if name in means]
    if result[LANGUAGE].dims == ("generation",) and "run" in result.coords:
        columns = xr.Dataset({name: means[f"window_{name}"] for name in names})
        header = [name.replace("_", "\n") for name in names]
        return build_chain_table(means, int(result["run"]), columns, header)
    columns = means[names].assign(margin=compute_margin(means, ["structure", *features]))
    columns = columns.assign(means["class_share"].to_dataset("language_class").data_vars)
    headings = {name: name.removeprefix("distinguished_") for name in names} | {"margin": "±"}
    note = (
        "The values describe each generation's most probable language. A feature's column gives, "
        "among the pairs of meanings that differ only in that feature, the share with different "
        "words. The 95% intervals of those shares and of structure lie within ± of their means."
    )
    return build_equilibrium_table(means, columns, headings, 2, note)


def list_metrics(result: xr.Dataset) -> list[str]:
    """Return the names of the language metrics of `result`, in a world of any size."""
    if not result.variables.keys() >= REQUIRED_VARIABLES:
        return []
    features = FEATURES[: max(len(world.values) for world, _ in iter_worlds(result))]
    return [*BOUNDS, *(f"distinguished_{name}" for name in features)]
