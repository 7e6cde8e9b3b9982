"""The simulations as Python functions, and the one entry to the execution path."""

from __future__ import annotations  # so that inspect.signature needs no lazily imported type

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from .. import registry
from ..errors import InputError
from ..execution import pipeline
from ..jobs.job import Job
from ..models.context.options import Evolve
from ..models.lexicon.options import Frontier, Trace
from ..options.declarations import (
    CommonOptions,
    ExecutionOptions,
    File,
    Option,
    Parameter,
    get_option_specs,
    validate_options,
)

if TYPE_CHECKING:
    from xarray import Dataset

type JobSelector = Callable[[Job | None], Job]  # takes the stored job, if one is being resumed


def execute_job(
    job: Job | JobSelector,
    options: Mapping[str, Any],
    simulation: Any = None,
    *,
    resume: bool = False,
    discard_unfinished: bool = False,
) -> Dataset:
    """Execute `job` with the output and execution `options`. The command line calls this too."""
    output_options = {name: options.get(name) for name in ("out", "overwrite")}
    output = validate_options(get_option_specs(CommonOptions), output_options)
    request = pipeline.JobRequest(
        select_job=job if callable(job) else lambda _: job,
        load_runner=partial(registry.load_runner, simulation=simulation),
        parse_job=registry.parse_job,
        options=ExecutionOptions.from_values(options),
        out=output.get("out"),
        overwrite=output.get("overwrite", False) and not resume,
        resume=resume,
        discard_unfinished=discard_unfinished,
    )
    return pipeline.execute_request(request)


def format_docstring(summary: str | None, options: Mapping[str, Option], example: str = "") -> str:
    """Return the NumPy-style docstring of a simulation that takes `options`."""
    lines = [inspect.cleandoc(summary or ""), "", "Parameters", "----------"]
    for name, option in options.items():
        type_text = "one value or several" if isinstance(option, Parameter) else "optional"
        lines += [f"{name} : {type_text}", f"    {option.help}"]
    lines += ["", "Returns", "-------", "xarray.Dataset"]
    lines += ["    The results over `run`, over each parameter that has several values, and"]
    lines += ["    over `point` in place of the columns of any `design`."]
    if example:
        lines += ["", "Examples", "--------", ">>> import fastevo", inspect.cleandoc(example)]
    return "\n".join(lines)


def _create_function[**P](options_class: Callable[P, Any], example: str) -> Callable[P, Dataset]:
    """Return a simulation whose keyword arguments are the fields of `options_class`."""
    name, options = options_class.__name__.lower(), get_option_specs(cast(type, options_class))

    def run_simulation(**values: Any) -> Dataset:
        return execute_job(Job.from_options(registry.get_spec(name), values), values)

    run_simulation.__doc__ = format_docstring(options_class.__doc__, options, example)
    run_simulation.__name__ = run_simulation.__qualname__ = name
    fields = inspect.signature(options_class).parameters
    parameters = [
        fields[key].replace(annotation=fields[key].annotation.__origin__) for key in options
    ]
    signature = inspect.Signature(parameters, return_annotation="xarray.Dataset")
    vars(run_simulation)["__signature__"] = signature
    return cast("Callable[P, Dataset]", run_simulation)


frontier = _create_function(
    Frontier,
    """
    >>> result = fastevo.frontier(meanings=[5, 10], noise=1, runs=4, seed=1)
    >>> result.converged.mean("run").values.ravel().tolist()  # noise 1 changes no choice
    [1.0, 1.0]
    """,
)
trace = _create_function(
    Trace,
    """
    >>> result = fastevo.trace(meanings=5, max_games=1000, runs=2, seed=1)
    >>> result.population_communicability.dims
    ('learning', 'run', 'game')
    """,
)
evolve = _create_function(
    Evolve,
    """
    >>> result = fastevo.evolve(condition="A,G", generations=10, runs=3, seed=1)
    >>> dict(result.class_share.sizes)
    {'condition': 2, 'run': 3, 'generation': 10, 'language_class': 5}
    """,
)


def extend_stored_job(path: Path, options: Mapping[str, Any], stored_job: Job | None) -> Job:
    if stored_job is None:
        raise InputError(f"there is no file {path}, nor an unfinished job for it")
    return stored_job.extend_with(options)


def resume(
    file: File, *, simulation: Any = None, discard_unfinished: bool = False, **options: Any
) -> Dataset:
    """Finish an interrupted job, or extend a job in place. Only missing runs are computed.

    Parameters
    ----------
    file : path
        The job's `out`.
    simulation : Simulation or path, optional
        For a model of your own, that model or its file.
    discard_unfinished : bool
        Drop an unfinished extension first, and keep the finished result.
    **options
        A larger `runs`, further values of any parameter, a `design` with further points, or
        execution options such as `threads`.

    Returns
    -------
    xarray.Dataset
        The whole result, equal to that of one uninterrupted job.

    Examples
    --------
    >>> import fastevo
    >>> _ = fastevo.frontier(meanings=5, noise=2, runs=3, out="sweep.h5")
    >>> dict(fastevo.resume("sweep.h5", runs=5, noise=3).sizes)
    {'learning': 1, 'meanings': 1, 'noise': 2, 'run': 5}
    """
    if options.keys() & {"out", "overwrite"}:
        raise InputError("resume extends its file in place, so it takes no `out` or `overwrite`")
    select_job, options = partial(extend_stored_job, Path(file), options), options | {"out": file}
    return execute_job(
        select_job, options, simulation, resume=True, discard_unfinished=discard_unfinished
    )
