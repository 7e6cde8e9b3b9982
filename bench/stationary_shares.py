"""Calibrate, validate and time `estimate_stationary_shares`. Prints Markdown.

Run it as `python -m bench.stationary_shares`. Simulations are kept in DIRECTORY for reuse.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
import xarray as xr

import fastevo
from fastevo.models.context.conditions import CLASSES
from fastevo.models.context.markov_model import (
    DEFAULT_RULES,
    MarkovModel,
    SupportRules,
    solve_stationary_distribution,
)
from fastevo.models.context.markov_states import STATE_COUNT, get_class_mask, get_states
from fastevo.models.context.measures import EXPRESSIVE_CLASSES
from fastevo.models.context.stationary_shares import BURN_IN, MIN_LAG

from .measure import Rows, measure_statement
from .stationary_cases import CALIBRATION, SETTINGS, VALIDATION, load_job

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True, rich_markup_mode=None)
Names = Annotated[list[str] | None, typer.Argument(help="Settings of bench/stationary_cases.py.")]
CANDIDATE_RULES = {
    "none": SupportRules(0, 1, 1, 0, 0),
    "5% outside, 5 exits, no visitors": SupportRules(10, 0.05, 0.1, 5, 0),
    "1% outside, 5 exits, 10 visitors": SupportRules(10, 0.01, 0.1, 5, 10),
    "default, but 5% outside": SupportRules(max_outside_weight=0.05),
    "default, but 1 exit": SupportRules(min_exit_count=1),
    "default, but no visitors": SupportRules(min_visitor_count=0),
    "default": DEFAULT_RULES,
}
CHAIN_COUNTS = (50, 100, 200)  # of one estimate
RESOLUTION = 1e-4  # of the long chains' shares: 3 to 10 of their stored generations


def print_table(rows: Rows) -> None:
    header = next(rows)
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def iter_synthetic_models(
    result: xr.Dataset, has_one_start: bool, rng: np.random.Generator
) -> Iterator[tuple[MarkovModel, float]]:
    """Yield samples of Markov chains with a known expressive share, and that share.

    The rates are those of `result`, times random factors, so some chains are much slower.
    """
    states = get_states()[result.most_probable_language.values][:, BURN_IN:]
    counts = np.full((STATE_COUNT, STATE_COUNT), 0.0)
    np.add.at(counts, (states[:, :-MIN_LAG], states[:, MIN_LAG:]), 1)
    modal_start = np.bincount(states[:, 0]).argmax()
    counts[counts.sum(1) == 0, modal_start] = 1
    rates = counts / counts.sum(1, keepdims=True) * (1 - np.eye(STATE_COUNT))
    is_expressive = sum(map(get_class_mask, EXPRESSIVE_CLASSES))
    for _ in range(400):
        log_factors = rng.normal(0, 0.5, rates.shape) + rng.normal(0, 1, (STATE_COUNT, 1))
        matrix = rates * np.exp(log_factors + rng.uniform(-2, 2.5))
        matrix /= 1.001 * np.maximum(matrix.sum(1, keepdims=True), 1)
        np.fill_diagonal(matrix, 1 - matrix.sum(1))
        run_count = rng.choice([25, *CHAIN_COUNTS])
        current = rng.choice([modal_start] if has_one_start else states[:, 0], run_count)
        sample = np.zeros((run_count, STATE_COUNT, STATE_COUNT))
        for _ in range(states.shape[1] // MIN_LAG):
            following = (rng.random((run_count, 1)) > matrix.cumsum(1)[current, :-1]).sum(1)
            sample[np.arange(run_count), current, following] += 1
            current = following
        model = MarkovModel(sample, (sample.sum(2) * is_expressive)[..., None], run_count)
        yield model, solve_stationary_distribution(matrix) @ is_expressive


def compare_rules(directory: Path) -> Rows:
    yield ["rules", "random starts: covered / given / tried", "one start"]
    rng, columns = np.random.default_rng(2), []
    for has_one_start in (False, True):
        outcomes = []  # whether the interval covers, and whether each candidate gives it
        for name in CALIBRATION:
            result = load_job(directory, name, "random")
            for model, expected in iter_synthetic_models(result, has_one_start, rng):
                _, low, high = model.estimate_means()[:, 0]
                reasons = map(model.find_violated_rule, CANDIDATE_RULES.values())
                outcomes.append([low <= expected <= high, *(not reason for reason in reasons)])
        is_covered, *given_masks = np.transpose(outcomes)
        columns.append([f"{is_covered[m].sum()} / {m.sum()} / {len(m)}" for m in given_masks])
    yield from map(list, zip(CANDIDATE_RULES, *columns, strict=True))


def estimate_replicates(result: xr.Dataset, chain_count: int) -> xr.Dataset:
    """Estimate the shares from each disjoint subset of `chain_count` chains of `result`."""
    run_count = chain_count // result.sizes.get("initial_language", 1)
    windows = result.drop_vars("run").coarsen(run=run_count, boundary="trim")
    replicates = windows.construct(run=("replicate", "_run"), keep_attrs=True)
    return fastevo.estimate_stationary_shares(replicates.rename(_run="run"))


def compute_reference(directory: Path, name: str) -> xr.DataArray:
    """Return the classes' and the expressive share in long chains, as plain means."""
    labels = {"language_class": [*CLASSES, "expressive"]}
    setting = SETTINGS[name]
    if not setting.long_generations:  # Only the one-feature share is known.
        return xr.DataArray([np.nan, setting.reference, *[np.nan] * 4], labels)
    shares = load_job(directory, name, "long").class_share
    window = shares.sel(generation=slice(setting.long_generations // 5, None))
    means = window.astype(float).mean(["run", "generation"])
    return xr.DataArray([*means.values, means.sel(language_class=EXPRESSIVE_CLASSES).sum()], labels)


def stack_shares(shares: xr.Dataset, suffix: str = "") -> np.ndarray:
    """Return [replicate, class + 1], with the expressive share last."""
    return np.column_stack([shares[f"class_share{suffix}"], shares[f"expressive{suffix}"]])


def measure_coverage(directory: Path, names: list[str]) -> Rows:
    """Yield a row for each setting and start, over all `CHAIN_COUNTS`, and the totals."""
    share_names = [*CLASSES, "expressive"]
    yield ["setting", "start", "one-feature in long chains", "tried", "given", *share_names]
    totals = {}
    for name in names:
        expected = compute_reference(directory, name).values
        by_class = load_job(directory, name, "classes")
        starts = {
            "random": load_job(directory, name, "random"),
            "each class": by_class,
            "degenerate": by_class.sel(initial_language="degenerate"),
        }
        for start, result in starts.items():
            shares = xr.concat([estimate_replicates(result, n) for n in CHAIN_COUNTS], "replicate")
            low, high = stack_shares(shares, "_low"), stack_shares(shares, "_high")
            miss_counts = ((expected < low - RESOLUTION) | (expected > high + RESOLUTION)).sum(0)
            comparison_counts = np.isfinite(low + expected).sum(0)
            counts = np.array([len(low), (shares.reason == "").sum().item()])
            counts = np.concatenate([counts, comparison_counts - miss_counts, comparison_counts])
            totals[start] = totals.get(start, 0) + counts
            yield [name, start, f"{expected[1]:.3f}", *format_counts(counts)]
    for start, counts in totals.items():
        yield ["all", start, "", *format_counts(counts)]


def format_counts(counts: np.ndarray) -> list[str]:
    covered_counts, comparison_counts = counts[2:].reshape(2, -1)
    pairs = zip(covered_counts, comparison_counts, strict=True)
    return [*map(str, counts[:2]), *(f"{covered}/{total}" for covered, total in pairs)]


def compare_starts(directory: Path, names: list[str]) -> Rows:
    """Yield the one-feature share from all chains, and its spread over sets of 200."""
    header = ["all chains (95% interval)", "given / tried", "standard deviation", "median width"]
    yield ["setting", "start", *header, "covers the reference"]
    for name in names:
        for start in ("random", "classes"):
            result = load_job(directory, name, start)
            pooled = stack_one_feature(fastevo.estimate_stationary_shares(result))
            replicates = stack_one_feature(estimate_replicates(result, 200))
            mean, low, high = replicates[:, np.isfinite(replicates[0])]
            reference = SETTINGS[name].reference
            yield [
                name,
                start,
                "{:.3f} ({:.3f} to {:.3f})".format(*pooled),
                f"{len(mean)} / {replicates.shape[1]}",
                f"{mean.std(ddof=1):.3f}" if len(mean) > 1 else "",
                f"{np.median(high - low):.3f}" if len(mean) else "",
                f"{((low <= reference) & (reference <= high)).sum()}" if reference else "",
            ]


def stack_one_feature(shares: xr.Dataset) -> np.ndarray:
    names = ["class_share", "class_share_low", "class_share_high"]
    return shares[names].sel(language_class="one-feature").to_dataarray().values


def benchmark_stationary_shares(megabytes: list[int]) -> Rows:
    """Time the estimate, and measure its peak memory, on results of about `megabytes`."""
    yield ["result", "file", "time", "peak memory"]
    for size in megabytes:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "a.h5")
            # Few rounds make the result quick to simulate. A run takes about 10 kB.
            options = {"condition": "C,D", "rationality": [2, 3], "rounds": 15, "runs": 25 * size}
            with fastevo.evolve(**options, initial_language="random", seed=1, out=path) as result:
                result_bytes = result.nbytes
            measurement = measure_statement(
                "estimate(fastevo.load('a.h5'))",
                "estimate = fastevo.estimate_stationary_shares",
                cwd=directory,
            )
            sizes = [f"{count / 1e6:,.0f} MB" for count in (result_bytes, path.stat().st_size)]
            yield [*sizes, *measurement.format_columns()]


@app.command("calibrate")
def run_calibration(directory: Path) -> None:
    """Compare candidate rules, and measure coverage on the calibration settings."""
    print_table(compare_rules(directory))
    print()
    print_table(measure_coverage(directory, list(CALIBRATION)))


@app.command("validate")
def run_validation(directory: Path, names: Names = None) -> None:
    """Count the intervals that cover the long chains' shares, and compare starts."""
    print_table(measure_coverage(directory, names or list(VALIDATION)))
    print()
    print_table(compare_starts(directory, names or list(VALIDATION)))


@app.command("memory")
def run_memory_benchmark(megabytes: Annotated[list[int] | None, typer.Argument()] = None) -> None:
    """Measure time and peak memory on results of MEGABYTES, by default 10 and 1000."""
    print_table(benchmark_stationary_shares(megabytes or [10, 1000]))


if __name__ == "__main__":
    app()
