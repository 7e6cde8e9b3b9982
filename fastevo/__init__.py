"""A fast simulator of cultural language evolution.

Each simulation takes one value or several for any parameter, and returns an xarray.Dataset:

    >>> import fastevo
    >>> result = fastevo.frontier(meanings=[5, 10], noise=2, staged=True, runs=20, seed=1)
    >>> result.converged.dims
    ('learning', 'meanings', 'noise', 'run')

Simulate
    frontier, trace (the lexicon game); evolve (the context model); simulation (your own model);
    run (an experiment file); reproduce (both papers)
Building blocks for your own model
    fastevo.primitives (a module), Network, World, Bounds
Continue and store
    resume, merge, replay, load, save, export
Any result
    summary, plot, plot_sweep, plot_phase
Statistics
    get_measure, compare_conditions, estimate_power, find_threshold, estimate_sensitivity,
    plot_sensitivity
The lexicon game
    convergence, tractability, staging_gain, network, plot_frontier, plot_diversity, plot_trace
The context model
    equilibrium, equilibrium_structure, estimate_stationary_shares, transitions, regression,
    languages, pragmatics, plot_shares, plot_beliefs, plot_equilibrium, plot_structure, plot_chain
Laboratory data
    score, plot_scores, plot_tradeoff, fit_learner
Exceptions
    InputError, ModelError

help(fastevo.frontier) lists a function's parameters, and docs/reference.md has them all.
"""

import lazy_loader

# __init__.pyi lists the public names. Each is imported on first use, so that --help is fast.
_get_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("fastevo")
    return _get_public_name(name)
