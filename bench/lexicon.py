"""Benchmarks of the lexicon game's shared prefixes, weighted sampling and network files."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastevo

from .measure import Rows, measure_command, time_call


def _time_frontier(**options: Any) -> float:
    return min(time_call(fastevo.frontier, **options, seed=1) for _ in range(2))


def benchmark_shared_prefixes() -> Rows:
    """Compare a staged sweep over meanings with its largest cell alone."""
    yield ["staged, 20 runs", "300 meanings", "11 to 300", "ratio"]
    for noise, max_games in ((4, 10**5), (1.5, 10**7), (4, 10**7)):
        options = {"learning": "staged", "noise": noise, "max_games": max_games, "runs": 20}
        cell_seconds = _time_frontier(meanings=300, **options)
        sweep_seconds = _time_frontier(meanings="11:300", **options)
        yield [
            f"noise {noise}, budget {max_games:,}",
            f"{cell_seconds:.2f} s",
            f"{sweep_seconds:.2f} s",
            f"{sweep_seconds / cell_seconds:.1f}×",
        ]


def benchmark_networks() -> Rows:
    """Time reading a network, and one game as the difference between a long and a short job."""
    yield ["2,000 agents", "the command, with a tiny job", "a game", "a game, `unweighted`"]
    rng, agents, games = np.random.default_rng(0), 2000, 10**8
    pairs = rng.permutation(np.column_stack(np.triu_indices(agents, 1)))
    # With this noise and eta, no run stops before max_games.
    options = {"meanings": 4, "noise": 100, "eta": 0.9999, "runs": 1}
    with tempfile.TemporaryDirectory() as directory:
        weighted_path, unweighted_path = Path(directory, "a.csv"), Path(directory, "b.csv")
        for edge_count in (20_000, 1_000_000):
            table = pd.DataFrame(pairs[:edge_count], columns=["source", "target"])
            table.to_csv(unweighted_path, index=False)
            table.assign(weight=rng.integers(1, 100, edge_count)).to_csv(weighted_path, index=False)
            measurement = measure_command(
                f"frontier --network {weighted_path} --meanings 2 --noise 2 --runs 1 --no-plot"
            )
            row = [f"{edge_count:,} edges", f"{measurement.seconds:.1f} s"]
            for network in (weighted_path, unweighted_path):
                total_seconds = _time_frontier(network=network, max_games=games, **options)
                setup_seconds = _time_frontier(network=network, max_games=1, **options)
                row.append(f"{(total_seconds - setup_seconds) / games * 1e9:.0f} ns")
            yield row
