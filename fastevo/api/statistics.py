"""Comparisons, power and thresholds, for a result of any model."""

import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..analysis.comparison import compare_series
from ..analysis.facets import format_list
from ..analysis.power import estimate_series_power
from ..analysis.run_values import (
    RunMeasure,
    apply_to_series,
    build_dataset,
    compute_run_values,
    get_value_sizes,
)
from ..analysis.threshold import find_series_thresholds
from ..errors import InputError
from ..options.declarations import Ints, Parameter, parse_value
from ..options.parsers import NumberParser, make_integer_parser
from .measures import define_run_measure

MAX_RUN_COUNT = 10_000  # of an experiment in `estimate_power`


def get_measure(result: xr.Dataset, measure: str, generation: int | None = None) -> xr.DataArray:
    """Return the value of a measure in each run. Its mean over runs is what `plot_sweep` draws.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, or a selection of one.
    measure : str
        A name that `plot_sweep` takes, such as "effort", "expressive" or a numeric variable.
        "frontier" has no value for each run.
    generation : int, optional
        The generation to use, in place of the mean after burn-in.

    Returns
    -------
    xarray.DataArray
        The values over the swept parameters and `run`, with NaN for an absent run. A mean after
        burn-in has the coordinate `settled`, and is NaN where that is false.

    Examples
    --------
    >>> import fastevo
    >>> chains = fastevo.evolve(condition="E,G", generations=10, runs=20, seed=1)
    >>> dict(fastevo.get_measure(chains, "expressive", generation=10).sizes)
    {'condition': 2, 'run': 20}
    """
    values = compute_run_values(define_run_measure(result, measure, generation))
    return values.rename(measure)


def _find_axis(measure: RunMeasure, along: str) -> tuple[str, xr.DataArray]:
    """Return the dimension that the parameter `along` varies on, and the parameter's values."""
    dims = [dim for dim, size in get_value_sizes(measure).items() if size > 1]
    axes = {dim: dim for dim in dims} | {
        str(name): str(coordinate.dims[0])
        for name, coordinate in measure.inputs.coords.items()
        if coordinate.ndim == 1 and coordinate.dims[0] in dims
        if coordinate.to_series().nunique(dropna=False) > 1
    }
    name = str(along) if str(along) in axes else str(along).replace("-", "_")
    if name not in axes:
        raise InputError(
            f"`along` is {along}, but this result's swept parameters are: "
            f"{', '.join(axes) or 'none'}"
        )
    labels = measure.inputs[name]
    if (repeated := labels.values[labels.to_series().duplicated()]).size:
        raise InputError(
            f"`along` is {along}, but several cells along {axes[name]} have the value "
            f"{repeated[0]}; select cells that differ in {along}"
        )
    return axes[name], labels


def _find_baseline(labels: xr.DataArray, baseline: Any) -> int:
    """Return the index of `baseline` in `labels`. It may be text, as on the command line."""
    texts = [str(label) for label in labels.values]
    text = str(baseline.item() if isinstance(baseline, xr.DataArray) else baseline).strip()
    matches = [label == text for label in texts]
    if not any(matches):
        matches = [label.lower() == text.lower() for label in texts]
    if not any(matches) and labels.dtype.kind in "biuf":
        try:
            number = math.nan if text.lower() in ("none", "default") else float(text)
            matches = list(np.isclose(labels.values, number, 1e-12, 0, equal_nan=True))
        except ValueError:
            pass
    if sum(matches) != 1:
        raise InputError(
            f"`baseline` is {baseline}, but it must be one of this result's values of "
            f"{labels.name}: {format_list(texts)}"
        )
    return matches.index(True)


def _drop_baseline(coords: xr.Coordinates, labels: xr.DataArray, index: int) -> xr.Dataset:
    (dim,) = labels.dims
    coordinates = coords.to_dataset().assign_coords({labels.name: labels.variable})
    return coordinates.isel({dim: np.delete(np.arange(labels.size), index)})


def compare_conditions(
    result: xr.Dataset, measure: str, along: str, baseline: Any, generation: int | None = None
) -> xr.Dataset:
    """Compare each other value of a swept parameter with a baseline, paired by run.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, or a selection of one.
    measure : str
        A name that `get_measure` takes.
    along : str
        The swept parameter, or "point" for the rows of a design.
    baseline : str or number
        The value of `along` that is subtracted.
    generation : int, optional
        The generation to use, in place of the mean after burn-in.

    Returns
    -------
    xarray.Dataset
        The mean `difference`, its 95% interval from `low` to `high`, and a two-sided `p_value`,
        which is not adjusted for multiple comparisons. `runs` counts the pairs in which both runs
        have a value. `method` names the test, and `reason` explains any NaN.

    Examples
    --------
    >>> import fastevo
    >>> games = fastevo.frontier(meanings=20, noise=6, staged=True, runs=40, seed=1)
    >>> gain = fastevo.compare_conditions(games, "share_converged", "learning", "unstaged")
    >>> gain.method.item(), gain.low.item() > 0
    ('exact McNemar', True)
    """
    run_measure = define_run_measure(result, measure, generation)
    dim, labels = _find_axis(run_measure, along)
    index = _find_baseline(labels, baseline)
    variables, coords = apply_to_series(
        run_measure, dim, partial(compare_series, baseline_index=index), dim
    )
    return build_dataset(
        variables,
        _drop_baseline(coords, labels, index).coords,
        measure=run_measure.label,
        along=str(labels.name),
        baseline=str(labels.values[index]),
    )


def estimate_power(
    result: xr.Dataset,
    measure: str,
    along: str,
    baseline: Any,
    run_counts: Ints,
    generation: int | None = None,
) -> xr.Dataset:
    """Estimate how often an experiment with independent chains would detect each difference.

    Experiments are drawn from the runs of `result`, and tested at the 5% level without pairing:
    by Fisher's exact test for a binary measure, and otherwise by Welch's t test.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, with several times as many runs as the largest of `run_counts`.
    measure : str
        A name that `get_measure` takes.
    along : str
        The swept parameter, or "point" for the rows of a design.
    baseline : str or number
        The value of `along` that each other one is compared with.
    run_counts : int, sequence of int or str
        The experiment's runs in each condition, from 2 to 10,000.
    generation : int, optional
        The generation to use, in place of the mean after burn-in.

    Returns
    -------
    xarray.Dataset
        `power` over `along` and `run_count`. `low` and `high` are its 95% interval, which reflects
        the number of runs in `result`. `method` names the test, and `reason` explains any NaN.

    Examples
    --------
    >>> import fastevo
    >>> games = fastevo.frontier(meanings=20, noise=6, staged=True, runs=100, seed=1)
    >>> power = fastevo.estimate_power(games, "share_converged", "learning", "unstaged", [3, 50])
    >>> power.power.round(1).values.ravel().tolist()
    [0.0, 1.0]
    """
    counts = Parameter("", make_integer_parser(2, MAX_RUN_COUNT)).validate(
        "run_counts", () if run_counts is None else run_counts
    )
    run_measure = define_run_measure(result, measure, generation)
    dim, labels = _find_axis(run_measure, along)
    index = _find_baseline(labels, baseline)
    statistic = partial(estimate_series_power, baseline_index=index, run_counts=counts)
    variables, coords = apply_to_series(run_measure, dim, statistic, dim, "_run_count")
    power = build_dataset(
        variables | {"run_count": xr.Variable("_run_count", list(counts))},
        _drop_baseline(coords, labels, index).coords,
        measure=run_measure.label,
        along=str(labels.name),
        baseline=str(labels.values[index]),
    )
    return power.swap_dims(_run_count="run_count")


def find_threshold(
    result: xr.Dataset, measure: str, along: str, level: float = 0.5, generation: int | None = None
) -> xr.Dataset:
    """Find the value of a swept parameter at which the mean of a measure crosses a level.

    Parameters
    ----------
    result : xarray.Dataset
        A result of any model, or a selection of one.
    measure : str
        A name that `get_measure` takes.
    along : str
        The swept parameter, which must be numeric.
    level : float
        The value that the mean over runs crosses, upwards or downwards.
    generation : int, optional
        The generation to use, in place of the mean after burn-in.

    Returns
    -------
    xarray.Dataset
        `threshold`, by linear interpolation, and its 95% interval from `low` to `high`. The
        interval resamples whole runs, and allows for curvature between the values swept. `reason`
        explains any NaN, as for a mean that never crosses `level` or does so repeatedly.

    Examples
    --------
    >>> import fastevo
    >>> games = fastevo.frontier(meanings=20, noise="1:6", runs=100, seed=1)
    >>> crossing = fastevo.find_threshold(games, "share_converged", "noise")
    >>> [round(crossing[name].item(), 1) for name in ("low", "threshold", "high")]
    [3.4, 4.1, 4.5]
    """
    level = parse_value("level", level, NumberParser(-math.inf, math.inf))
    run_measure = define_run_measure(result, measure, generation)
    dim, labels = _find_axis(run_measure, along)
    if labels.dtype.kind not in "iuf" or not np.isfinite(labels.values).all():
        raise InputError(
            f"`along` is {along}, but a threshold requires finite numbers; its values are: "
            f"{format_list([str(label) for label in labels.values])}"
        )
    statistic = partial(find_series_thresholds, positions=labels.values.astype(float), level=level)
    variables, coords = apply_to_series(run_measure, dim, statistic)
    return build_dataset(
        variables, coords, measure=run_measure.label, along=str(labels.name), level=level
    )
