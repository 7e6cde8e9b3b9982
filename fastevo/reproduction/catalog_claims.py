"""The expected values of the catalog's templates, and the jobs that measure them."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..api.statistics import find_threshold
from ..templates import compositional, frequency, minority, naming, population, regularity, tipping
from .claim import (
    FAILS,
    PROPORTION_BOUNDS,
    TOO_FEW_RUNS,
    UNTESTED,
    Claim,
    Estimate,
    Finding,
    build_finding,
    compute_pseudovalues,
    estimate_mean,
)

MIN_RUNS = 10  # With fewer, a standard error is too uncertain for a verdict.
THRESHOLD_TOLERANCE, EXPONENT_TOLERANCE = 0.01, 0.1
THRESHOLD_SIZES = (250, 1000, 4000)
MEAN_RULE = "The mean is within 4 standard errors of the expected value."
STATIONARY_RULE = f"Over generations 201 to 1,000. {MEAN_RULE}"


class Verification(NamedTuple):
    """A job of one template, and a function that tests its result."""

    simulation: Callable[..., xr.Dataset]
    parameters: dict[str, object]
    evaluate: Callable[[xr.Dataset], Iterator[Claim]]
    runs_divisor: int = 1  # for a job whose runs are long


def check_mean(
    values: xr.DataArray,
    expected: float,
    expected_error: float = 0.0,
    bounds: tuple[float, float] | None = None,
) -> Finding:
    """Test whether the mean of `values` over runs is within 4 combined standard errors."""
    run_count = values.sizes["run"]
    if run_count < MIN_RUNS:
        return TOO_FEW_RUNS
    variance = values.astype(float).var("run", ddof=1).item()
    if values.dtype.kind == "b":  # The sample's variance is 0 if all its runs are alike.
        variance = expected * (1 - expected)
    estimate, error = estimate_mean(values, bounds), (variance / run_count) ** 0.5
    holds = abs(estimate.value - expected) <= 4 * math.hypot(error, expected_error)
    return build_finding([estimate], holds)


def _drop_burn_in(values: xr.DataArray) -> xr.DataArray:
    return values.sel(generation=slice(201, None))


def _evaluate_regularity(result: xr.Dataset) -> Iterator[Claim]:
    shares = _drop_burn_in(result.regular).mean("generation")
    for bottleneck, expected, plotted in (
        (3, 0.8366, 0.209),
        (6, 0.6999, 0.175),
        (10, 0.5795, 0.145),
    ):
        for alpha in (1, 40):
            yield Claim(
                "regularity",
                f"The share of regular languages with MAP learners, at bottleneck {bottleneck}",
                f"{expected}, derived from the exact transition matrix; the plot in Edinburgh's "
                f"Simulating Language slides shows 4 × {plotted}",
                STATIONARY_RULE,
                f"alpha {alpha}",
                *check_mean(
                    shares.sel(learner="map", alpha=alpha, bottleneck=bottleneck), expected
                ),
            )
    for bottleneck in (3, 6, 10):
        yield Claim(
            "regularity",
            "Samplers converge to the prior",
            "0.1143, derived from the prior at alpha 1",
            STATIONARY_RULE,
            f"bottleneck {bottleneck}",
            *check_mean(shares.sel(learner="sample", alpha=1, bottleneck=bottleneck), 0.1143),
        )


def _estimate_autocorrelations(counts: xr.DataArray) -> xr.DataArray:
    """Return each run's pseudovalue of the lag-1 regression slope of the pooled `counts`."""
    x, y = counts.shift(generation=1), counts
    moments = xr.concat([x, y, x * y, x * x], "moment").isel(generation=slice(1, None))
    return compute_pseudovalues(
        lambda m: (m[2] - m[0] * m[1]) / (m[3] - m[0] ** 2), moments.mean("generation")
    )


def _evaluate_frequency(result: xr.Dataset) -> Iterator[Claim]:
    counts = _drop_burn_in(result.variant_count.sel(alpha=0.5))
    for learner, expected, source in (
        ("sample", 0.5515, "the beta-binomial distribution"),
        ("mean", 0.3394, "the exact transition matrix"),
    ):
        yield Claim(
            "frequency",
            f"The probability that one variant has all 10 tokens, with the learner {learner}",
            f"{expected}, derived from {source}",
            STATIONARY_RULE,
            "alpha 0.5",
            *check_mean(counts.sel(learner=learner).isin([0, 10]).mean("generation"), expected),
        )
    for learner in ("sample", "mean"):
        yield Claim(
            "frequency",
            "The lag-1 autocorrelation is that of Wright–Fisher drift",
            "0.9524, derived: tokens / (tokens + alpha)",
            STATIONARY_RULE,
            f"learner {learner}",
            *check_mean(_estimate_autocorrelations(counts.sel(learner=learner)), 10 / 10.5),
        )


def check_threshold(result: xr.Dataset, expected: float) -> Finding:
    """Report the threshold at each population size, and test the one at the largest."""
    crossing = find_threshold(result, "tipped", "committed")
    estimates = [
        Estimate(*(crossing[name].sel(agents=size).item() for name in ("threshold", "low", "high")))
        for size in result.agents.values
    ]
    largest = estimates[-1]
    if math.isnan(largest.value):
        reason = str(crossing.reason.values[-1])
        return Finding(reason, FAILS if "never" in reason else UNTESTED)
    if not math.isfinite(largest.low + largest.high):
        return TOO_FEW_RUNS
    is_close = largest.is_above(expected - THRESHOLD_TOLERANCE) and largest.is_below(
        expected + THRESHOLD_TOLERANCE
    )
    evidence = "; ".join("{:.4f} ({:.4f} to {:.4f})".format(*e) for e in estimates)
    return build_finding([largest], is_close)._replace(evidence=evidence)


def _make_threshold_evaluator(
    expected: float, published: str
) -> Callable[[xr.Dataset], Iterator[Claim]]:
    def evaluate_threshold(result: xr.Dataset) -> Iterator[Claim]:
        name = result.attrs["simulation"]
        yield Claim(
            name,
            f"The committed fraction at which half the runs of {name} tip",
            f"{expected}, derived as the mean-field limit; {published}",
            f"In the largest population, the whole interval is within {THRESHOLD_TOLERANCE} of the "
            "expected value.",
            "; ".join(f"{size:,}" for size in result.agents.values) + " agents",
            *check_threshold(result, expected),
        )

    return evaluate_threshold


def _evaluate_naming(result: xr.Dataset) -> Iterator[Claim]:
    size_ratio = (result.agents[-1] / result.agents[0]).item()
    for name in ("games", "peak_words"):
        exponent = estimate_mean(
            compute_pseudovalues(
                lambda means: np.log(means[-1] / means[0]) / math.log(size_ratio),  # type: ignore[arg-type,return-value]
                result[name].transpose("agents", "run"),
            )
        )
        is_close = exponent.is_above(1.5 - EXPONENT_TOLERANCE) and exponent.is_below(
            1.5 + EXPONENT_TOLERANCE
        )
        finding = build_finding([exponent], is_close, exponent.is_above(1))
        yield Claim(
            "naming",
            "The games until consensus and the peak total of words are power laws in agents",
            "the exponent 1.5 in large populations (Baronchelli et al. 2006)",
            f"From 400 to 3,200 agents, the exponent is within {EXPONENT_TOLERANCE} of the "
            "expected value. Direction: it is above 1.",
            name,
            *(finding if result.sizes["run"] >= MIN_RUNS else TOO_FEW_RUNS),
        )


def _evaluate_population(result: xr.Dataset) -> Iterator[Claim]:
    for pressure, pragmatic, turnover, name, expected, error in (
        ("learning alone", False, True, "degenerate", 0.574, 0.018),
        ("communication alone", True, False, "holistic", 0.990, 0.005),
        ("both pressures", True, True, "compositional", 0.298, 0.016),
    ):
        shares = result.class_share.sel(pragmatic=pragmatic, turnover=turnover, language_class=name)
        yield Claim(
            "population",
            f"The share of {name} languages",
            f"{expected:.3f} (SE {error}), derived by running lab 6 of Edinburgh's Simulating "
            "Language course",
            f"Over generations 1 to 30. {MEAN_RULE}",
            pressure,
            *check_mean(shares.mean("generation"), expected, error, PROPORTION_BOUNDS),
        )


def _evaluate_compositional(result: xr.Dataset) -> Iterator[Claim]:
    for learning, expected in (("unstaged", 518 / 2000), ("staged", 1939 / 2000)):
        error = math.sqrt(expected * (1 - expected) / 2000)
        converged = result.converged.sel(meanings=30, learning=learning)
        yield Claim(
            "compositional",
            f"With one feature, {learning} runs converge as often as in the lexicon game",
            f"{expected:.3f} (SE {error:.3f}), derived from a separate implementation of that game",
            MEAN_RULE,
            "30 meanings, noise 4",
            *check_mean(converged, expected, error, PROPORTION_BOUNDS),
        )


VERIFICATIONS = {
    "regularity": Verification(
        regularity.regularity,
        {"bottleneck": "3,6,10", "alpha": "1,40", "learner": "map,sample"},
        _evaluate_regularity,
    ),
    "frequency": Verification(
        frequency.frequency, {"alpha": "0.5,10", "learner": "sample,mean"}, _evaluate_frequency
    ),
    "minority": Verification(
        minority.minority,
        {"agents": THRESHOLD_SIZES, "committed": "0.072:0.112:0.004"},
        _make_threshold_evaluator(0.0979, "the paper has about 10%"),
        runs_divisor=5,
    ),
    "tipping": Verification(
        tipping.tipping,
        {"agents": THRESHOLD_SIZES, "committed": "0.22:0.256:0.004"},
        _make_threshold_evaluator(0.242, "the paper's experiment tipped at about 25%"),
        runs_divisor=5,
    ),
    "naming": Verification(naming.naming, {"agents": "400,3200"}, _evaluate_naming, runs_divisor=5),
    "population": Verification(
        population.population,
        {"pragmatic": "true,false", "turnover": "true,false", "generations": 30},
        _evaluate_population,
    ),
    "compositional": Verification(
        compositional.compositional,
        {"features": 1, "meanings": "10,20,30", "learning": "unstaged,staged"},
        _evaluate_compositional,
    ),
}
