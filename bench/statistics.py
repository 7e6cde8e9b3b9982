"""Benchmarks of the statistics over runs, on small results and on files of 1 GB."""

import tempfile
from collections import defaultdict

from .measure import Rows, measure_command, measure_statement

# At scale 1, each result holds about 1 GB before compression.
CHAIN_RUNS, GAME_RUNS, SAMPLE_COUNT = 8000, 9000, 2048
CHAINS = "evolve --condition E,G --rationality 1:1.6:0.1 --rounds 6"
GAMES = "frontier --staged --max-games 200"
STATEMENTS = {
    "`get_measure`, chains": "get_measure(chains, 'expressive')",
    "`compare_conditions`, chains": "compare_conditions(chains, 'expressive', 'condition', 'E')",
    "`compare_conditions`, games": "compare_conditions(games, 'effort', 'learning', 'unstaged')",
    "`estimate_power`, chains": (
        "estimate_power(chains, 'expressive', 'condition', 'E', [5, 10, 20], generation=10)"
    ),
    "`find_threshold`, chains": "find_threshold(chains, 'expressive', 'rationality', 0.4, 10)",
    "`find_threshold`, games": "find_threshold(games, 'share_converged', 'noise')",
}
SENSITIVITY = """fastevo.estimate_sensitivity(
    'evolve', dict(rationality=(1, 2), error=(0.01, 0.1)), 'expressive', {sample_count},
    generation=200, condition='G', rounds=6, runs=14, seed=1, out='c.h5', resume=True)"""
SETUP = "chains, games, _ = fastevo.load('a.h5'), fastevo.load('b.h5'), fastevo.get_measure"


def benchmark_statistics(divisors: tuple[int, ...] = (32, 1)) -> Rows:
    """Measure each function on results of 1 GB divided by each of `divisors`, powers of 2."""
    yield [
        "on a result of",
        *(text for n in divisors for text in (f"{1000 / n:,.0f} MB", "memory")),
    ]
    rows: dict[str, list[str]] = defaultdict(list)
    for divisor in divisors:
        with tempfile.TemporaryDirectory() as directory:
            for job, runs, name in ((CHAINS, CHAIN_RUNS, "a"), (GAMES, GAME_RUNS, "b")):
                options = f"--runs {runs // divisor} --seed 1 --no-plot --quiet --out {name}.h5"
                measure_command(f"{job} {options}", directory)
            for label, code in STATEMENTS.items():
                rows[label] += measure_statement(
                    f"fastevo.{code}", SETUP, directory
                ).format_columns()
            sensitivity = SENSITIVITY.format(sample_count=SAMPLE_COUNT // divisor)
            for label in ("with its simulation", "from stored runs"):
                measurement = measure_statement(sensitivity, cwd=directory)
                rows[f"`estimate_sensitivity`, {label}"] += measurement.format_columns()
    yield from ([label, *columns] for label, columns in rows.items())
