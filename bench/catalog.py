"""Benchmarks of the catalog's templates, on one thread."""

from importlib import import_module
from typing import Any

from .measure import Rows, time_call

# Each template's small job and large job.
JOBS: dict[str, list[dict[str, Any]]] = {
    "regularity": [
        {"bottleneck": 3, "generations": 100, "runs": 100},
        {"bottleneck": 100, "generations": 10_000, "runs": 10},
    ],
    "frequency": [
        {"tokens": 10, "generations": 100, "runs": 100},
        {"tokens": 100_000, "generations": 100_000, "runs": 20},
    ],
    "minority": [{"agents": 100, "runs": 100}, {"agents": 50_000, "runs": 1}],
    "tipping": [{"agents": 100, "runs": 100}, {"agents": 50_000, "runs": 1}],
    "compositional": [
        {"meanings": 100, "runs": 100},
        {"meanings": 10**6, "features": 3, "learning": "staged", "max_games": 10**6, "runs": 2},
    ],
    "naming": [{"agents": 100, "runs": 100}, {"agents": 10_000, "runs": 1}],
    "population": [{"agents": 2, "runs": 100}, {"agents": 100, "rounds": 1000, "runs": 10}],
}


def _load_template(name: str) -> Any:
    return getattr(import_module(f"fastevo.templates.{name}"), name)


def _time_job(name: str, **options: Any) -> float:
    """Return the faster of two calls, since the first may compile the template."""
    return min(time_call(_load_template(name), **options, seed=1, threads=1) for _ in range(2))


def benchmark_catalog() -> Rows:
    yield ["template", "small job", "time", "large job", "time"]
    for name, jobs in JOBS.items():
        row = [f"`{name}`"]
        for options in jobs:
            row.append(", ".join(f"{key} {value}" for key, value in options.items()))
            row.append(f"{_time_job(name, **options):.2f} s")
        yield row


def benchmark_committed_games() -> Rows:
    """Time one game as the difference between a long run and an empty one.

    The committed fractions are just below the thresholds, so no run tips and stops early.
    """
    agent_counts, game_count = (500, 5000, 50_000), 2 * 10**7
    yield ["a game of", *(f"{count:,} agents" for count in agent_counts)]
    for name, committed in (("minority", 0.07), ("tipping", 0.2)):
        row = [f"`{name}`"]
        for agents in agent_counts:
            options = {"agents": agents, "committed": committed, "runs": 1}
            budget = game_count // agents
            if _load_template(name)(**options, games_per_agent=budget, seed=1).tipped.any():
                raise RuntimeError(f"{name} tipped with {options}, so its game count is unknown")
            total, setup = (_time_job(name, **options, games_per_agent=n) for n in (budget, 0))
            row.append(f"{(total - setup) / game_count * 1e9:.1f} ns")
        yield row
