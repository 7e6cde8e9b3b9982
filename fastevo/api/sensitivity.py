"""Global sensitivity analysis of any simulation, and its figure."""

from __future__ import annotations  # so that inspect.signature needs no lazily imported type

import math
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..analysis.run_values import Series, apply_to_series, build_dataset
from ..analysis.sensitivity import Range, create_missing_indices, estimate_indices, sample_design
from ..errors import InputError, suggest_name
from ..jobs.design import POINT_DIM, check_point_count
from ..jobs.job import Job
from ..jobs.specification import Array, ModelSpec
from ..options.declarations import parse_value
from ..options.parsers import make_integer_parser
from ..registry import BUILT_IN, get_spec
from ..user_models.loader import DecoratedModel, load_simulation
from .experiment import Experiment
from .measures import define_run_measure
from .simulations import execute_job

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..plotting.sizing import FigureSize

MIN_SAMPLE_COUNT = 64  # With fewer, the bootstrap underestimates the error.


def _find_model(simulation: Any) -> tuple[ModelSpec, DecoratedModel | None]:
    """Return the specification of `simulation`, and the user's model if it is one."""
    name = getattr(simulation, "__name__", simulation)
    if isinstance(name, str) and name in BUILT_IN:
        return get_spec(name), None
    if not isinstance(simulation, DecoratedModel) and ".py" not in str(simulation):
        raise InputError(
            f"the simulation is {name!s:.60}, but it must be {', '.join(BUILT_IN)}, a function "
            "under fastevo.simulation, or its .py file"
        )
    model = load_simulation(simulation)
    return model.spec, model


def _parse_range(spec: ModelSpec, name: str, ends: Any) -> Range:
    if name not in spec.parameters:
        raise InputError(
            f"there is a range for {name}, which is not a parameter of {spec.name}; "
            + (suggest_name(name, spec.parameters) if spec.parameters else "it has none")
        )
    if not isinstance(ends, tuple | list | np.ndarray) or len(ends) != 2:
        raise InputError(f"the range of {name} must be a pair (low, high), got {ends!r:.60}")
    low, high = (parse_value(name, end, spec.parameters[name].parse) for end in ends)
    if not all(isinstance(end, int | float) and math.isfinite(end) for end in (low, high)):
        raise InputError(f"the range of {name} must have finite numbers, got {low} and {high}")
    if low >= high:
        raise InputError(f"the range of {name} must increase, got {low} to {high}")
    return Range(low, high, isinstance(low, int))


def _parse_ranges(spec: ModelSpec, ranges: Any, options: Mapping[str, Any]) -> dict[str, Range]:
    if not isinstance(ranges, Mapping) or not ranges:
        raise InputError(f"ranges must map parameters to (low, high), got {ranges!r:.60}")
    if repeated := ranges.keys() & options.keys():
        raise InputError(f"`{min(repeated)}` has both a range and a value; give only one")
    return {name: _parse_range(spec, name, ends) for name, ends in ranges.items()}


def _parse_sample_count(value: Any) -> int:
    count: int = parse_value("sample_count", value, make_integer_parser(MIN_SAMPLE_COUNT, 2**18))
    if count.bit_count() > 1:
        raise InputError(
            f"`sample_count` is {count}, but a Sobol sequence requires a power of 2, such as "
            f"{2 ** count.bit_length()}"
        )
    return count


def _estimate_series(series: Series, sample_count: int) -> dict[str, Array]:
    """Return arrays over [series, parameter], or over [series]."""
    rows = []
    for values, is_unsettled in zip(series.values, series.is_unsettled, strict=True):
        if is_unsettled.any():
            reason = (
                f"the chains of {is_unsettled.sum():,} of the {len(values):,} points have not "
                "settled: simulate more generations and at least 20 runs, or give `generation`"
            )
            rows.append(create_missing_indices(len(values) // sample_count - 2, reason))
        else:
            rows.append(estimate_indices(values, sample_count))
    return {
        name: np.array([row[name] for row in rows], object if name == "reason" else float)
        for name in rows[0]
    }


def estimate_sensitivity(
    simulation: Any,
    ranges: Mapping[str, tuple[float, float]],
    measure: str,
    sample_count: int,
    *,
    generation: int | None = None,
    resume: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Simulate a design over ranges of parameters, and estimate a measure's Sobol indices.

    Parameters
    ----------
    simulation : function or path
        `frontier`, `trace`, `evolve`, or a model of your own or its file.
    ranges : mapping
        (low, high) for each parameter to vary. Each is sampled uniformly and independently; an
        integer parameter takes the integers from low to high, inclusive.
    measure : str
        A name that `get_measure` takes.
    sample_count : int
        The base sample: a power of 2, and at least 64. The design has `sample_count` ×
        (parameters + 2) points.
    generation : int, optional
        The generation to use, in place of the mean after burn-in.
    resume : bool
        Reuse the runs in `out`, finished or not. It requires the same `seed`.
    **options
        The simulation's options, such as `runs` for each point, `seed`, `threads` and other
        parameters. `out` keeps the runs.

    Returns
    -------
    xarray.Dataset
        `first_order` and `total_order` over `parameter`, with 95% intervals such as
        `total_order_low` and `total_order_high`. They are fractions of the variance that the
        parameters cause in the mean over runs. `noise_fraction` is the fraction of a single run's
        variance that lies between runs at the same point. `reason` explains any NaN.

    Examples
    --------
    >>> import fastevo
    >>> ranges = {"noise": (1, 6), "meanings": (2, 30)}
    >>> indices = fastevo.estimate_sensitivity(
    ...     fastevo.frontier, ranges, "effort", 64, runs=20, seed=1
    ... )
    >>> indices.parameter.values.tolist(), bool((indices.total_order_low > 0).all())
    (['noise', 'meanings'], True)
    """
    spec, model = _find_model(simulation)
    options = {name: value for name, value in options.items() if value is not None}
    if unsupported := options.keys() & {"design", "shard"}:
        raise InputError(f"a sensitivity analysis takes no `{min(unsupported)}`")
    if resume and not options.keys() >= {"out", "seed"}:
        raise InputError("`resume` requires `out`, and the `seed` that determines the design")
    parsed_ranges = _parse_ranges(spec, ranges, options)
    sample_count = _parse_sample_count(sample_count)
    check_point_count(sample_count * (len(ranges) + 2))
    seed = spec.options["seed"].validate("seed", options.get("seed", secrets.randbelow(2**53)))
    design = pd.DataFrame(sample_design(parsed_ranges, sample_count, seed))
    options |= {"seed": seed, "design": design}
    job = Job.from_options(spec, options)

    # One run finds an invalid `measure` or `generation` before the whole design is simulated.
    trial_options = {n: v for n, v in options.items() if n not in ("out", "overwrite")}
    trial_options |= {"design": design.iloc[:1], "runs": 1, "quiet": True}
    trial = execute_job(Job.from_options(spec, trial_options), trial_options, model)
    define_run_measure(trial, measure, generation)

    with ExitStack() as stack:
        if "out" not in options:  # The runs may not fit in memory.
            options["out"] = Path(stack.enter_context(TemporaryDirectory()), "runs.h5")
        select_job = Experiment(job, options).select_job
        result = stack.enter_context(execute_job(select_job, options, model, resume=resume))
        run_measure = define_run_measure(result, measure, generation)
        statistic = partial(_estimate_series, sample_count=sample_count)
        variables, coords = apply_to_series(run_measure, POINT_DIM, statistic, "_parameter")
        variables["parameter"] = xr.Variable("_parameter", list(ranges))
        indices = build_dataset(
            variables,
            coords,
            measure=run_measure.label,
            sample_count=sample_count,
            runs=job.runs,
            seed=seed,
        ).load()
    return indices.swap_dims(_parameter="parameter")


def plot_sensitivity(
    indices: xr.Dataset, ax: Axes | None = None, *, size: FigureSize = None
) -> Figure:
    """Plot each parameter's first-order and total Sobol index, with 95% intervals.

    Parameters
    ----------
    indices : xarray.Dataset
        The output of `estimate_sensitivity`, or a selection of it. Other swept parameters become
        panels.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, if the figure has one panel. By default a new figure is created.
    size : float or (float, float), optional
        The figure's width, or its width and height, in inches.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import fastevo
    >>> ranges = {"noise": (1, 6), "meanings": (2, 30)}
    >>> indices = fastevo.estimate_sensitivity(
    ...     fastevo.frontier, ranges, "effort", 64, runs=20, seed=1
    ... )
    >>> fastevo.plot_sensitivity(indices, size=3.3).savefig("sensitivity.pdf")
    """
    from ..plotting.sensitivity_plot import plot_indices

    if not isinstance(indices, xr.Dataset) or "total_order" not in indices:
        raise InputError("this figure requires the output of fastevo.estimate_sensitivity")
    return plot_indices(indices, ax, size)
