"""`fastevo.simulation`, which turns a user's function into a simulation."""

from __future__ import annotations  # so that inspect.signature needs no lazily imported type

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from ..errors import InputError
from ..jobs.job import Job
from ..registry import BUILT_IN
from ..user_models.loader import DecoratedModel
from .simulations import execute_job, format_docstring

if TYPE_CHECKING:
    from xarray import Dataset

Labels = Mapping[str, Sequence[Any] | int]


class Simulation(DecoratedModel):
    """Call it with parameter values, like `fastevo.frontier`. `function` executes one run."""

    def __init__(
        self,
        function: Any,
        dims: Mapping[str, Any],
        labels: Labels,
        bounds_checks: bool,
        **options: Any,
    ) -> None:
        if not inspect.isfunction(inspect.unwrap(function)):
            raise InputError(
                'fastevo.simulation marks a function, and takes dimensions by name: words="sample"'
            )
        if function.__name__ in BUILT_IN:
            raise InputError(f"fastevo has a simulation {function.__name__}; choose another name")
        super().__init__(function, dims, labels, bounds_checks, **options)
        self.__name__, self.__module__ = function.__name__, function.__module__
        self.spec.defaults  # noqa: B018 (refuses a default that is not one of the choices)
        self.__doc__ = format_docstring(self.spec.format_help(), self.spec.options)
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
                for name, option in self.spec.options.items()
            ]
        )

    def __call__(self, /, *arguments: Any, **options: Any) -> Dataset:
        if arguments:
            name = self.__name__
            raise InputError(f"{name} takes its values by name; one run is {name}.function(rng)")
        return execute_job(Job.from_options(self.spec, options), options, self)


@overload
def simulation(function: Callable[..., Any], /) -> Simulation: ...
@overload
def simulation(
    *,
    labels: Labels | None = None,
    bounds_checks: bool = True,
    citation: str | None = None,
    default_sweep: Mapping[str, Any] | None = None,
    default_plot: Mapping[str, str] | None = None,
    **dims: str | Sequence[str],
) -> Callable[[Callable[..., Any]], Simulation]: ...
def simulation(
    function: Any = None,
    /,
    *,
    labels: Labels | None = None,
    bounds_checks: bool = True,
    citation: str | None = None,
    default_sweep: Mapping[str, Any] | None = None,
    default_plot: Mapping[str, str] | None = None,
    **dims: Any,
) -> Any:
    """Turn a function that executes one run into a simulation. Use it as a decorator.

    Parameters
    ----------
    function : function
        `def model(rng, ...) -> Outcome`, in plain Python or under `numba.njit`. Its parameters
        are ints, floats, bools and strings. `Outcome` is a NamedTuple of ints, floats, bools and
        arrays.
    labels : mapping, optional
        For a dimension, a list of its labels or the number to count from.
    bounds_checks : bool
        Whether Numba code is compiled with bounds checks.
    citation : str, optional
        The model's source, which each result stores as its attribute `citation`.
    default_sweep : mapping, optional
        The values of parameters, for a job that is given no parameter and no design.
    default_plot : mapping, optional
        The default figure, in place of a panel for each result: `{"x": PARAMETER, "y": RESULT}`,
        or `{"histogram": RESULT}` for a result with few distinct values. Of an array, it shows
        the second half.
    **dims : str or tuple of str
        The dimensions of each array in `Outcome`, under its name.

    Returns
    -------
    Simulation
        A function like `frontier`, which takes one value or several for each parameter. Its
        attribute `function` is the original.

    Examples
    --------
    >>> import fastevo
    >>> from typing import NamedTuple
    >>> class Outcome(NamedTuple):
    ...     heads: int
    >>> @fastevo.simulation
    ... def coins(rng, flips: int = 10, bias: float = 0.5) -> Outcome:
    ...     return Outcome(rng.binomial(flips, bias))
    >>> coins(bias=[0, 1], runs=3, threads=1).heads.values.tolist()
    [[0, 0, 0], [10, 10, 10]]
    """
    decorate = partial(
        Simulation,
        dims=dims,
        labels=labels or {},
        bounds_checks=bounds_checks,
        citation=citation,
        default_sweep=default_sweep,
        default_plot=default_plot,
    )
    return decorate if function is None else decorate(function)
