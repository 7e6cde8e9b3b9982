"""Estimate the evidence for a claim, and derive a verdict from it.

Evidence is one number for each run index, computed from all the cells of that index. An interval
is therefore valid even if those cells are correlated.
"""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import xarray as xr

from ..analysis.intervals import add_bounded_interval, add_t_interval
from ..analysis.summary_table import Table

HOLDS, DIRECTION_ONLY, FAILS = "holds", "holds in direction only", "does not hold"
UNTESTED = "cannot be tested"  # There are too few runs, the grid is too small, or no fit exists.

# The definitions that the terminal's table and the report give for each paper's rules.
LEXICON_TERMS = (
    "Effort is the mean number of games, with a failed run counted as the whole budget. The "
    "frontier is the largest number of meanings at which at least half the runs converge within E "
    "games. A and B are Greenberg's diversity indices, and J is the Jensen–Shannon diversity."
)
CONTEXT_TERMS = (
    "Expressive languages are the compositional and hybrid ones, and θ is the distribution of "
    "types among the partners."
)

PROPORTION_BOUNDS, DIFFERENCE_BOUNDS = (0, 1), (-1, 1)


class Claim(NamedTuple):
    """A row of claims.csv, whose columns are these fields."""

    paper: str
    claim: str
    published: str
    rule: str
    variant: str
    ours: str
    verdict: str


class Estimate(NamedTuple):
    """A value and its 95% interval. A comparison must be true of the entire interval."""

    value: float
    low: float
    high: float

    def is_above(self, threshold: float) -> bool:
        return self.low > threshold

    def is_below(self, threshold: float) -> bool:
        return self.high < threshold

    def is_significant(self) -> bool:
        return self.is_above(0) or self.is_below(0)

    def __str__(self) -> str:
        digits = 0 if abs(self.value) >= 100 else 2 if abs(self.value) >= 1 else 3
        value, low, high, margin = (f"{x:z,.{digits}f}" for x in (*self, self.high - self.value))
        is_symmetric = math.isclose(self.high - self.value, self.value - self.low, abs_tol=1e-9)
        return f"{value} ± {margin}" if is_symmetric else f"{value} ({low} to {high})"


class Finding(NamedTuple):
    evidence: str
    verdict: str


TOO_FEW_RUNS = Finding("too few runs for an interval", UNTESTED)


def build_finding(
    estimates: Sequence[Estimate], holds: bool, holds_in_direction: bool = False, unit: str = ""
) -> Finding:
    """Return the formatted `estimates` and a verdict, unless one of them is not finite."""
    if not all(math.isfinite(number) for triple in estimates for number in triple):
        return TOO_FEW_RUNS
    evidence = f"{'; '.join(map(str, estimates))} {unit}".strip()
    return Finding(evidence, HOLDS if holds else DIRECTION_ONLY if holds_in_direction else FAILS)


def compute_mean_interval(values: xr.DataArray, bounds: tuple[float, float] | None) -> xr.Dataset:
    """Return the mean of `values` over `run`, and its 95% interval.

    Pass `bounds` unless each value is itself a mean of many, and so is nearly normal.
    """
    runs = values.sizes["run"]
    mean = values.astype(float).mean("run", skipna=False)
    error = (((values - mean) ** 2).sum("run") / (runs * (runs - 1))) ** 0.5
    means = xr.Dataset({"mean": mean, "standard_error": error, "runs": runs})
    return add_bounded_interval(means, *bounds) if bounds else add_t_interval(means)


def estimate_mean(values: xr.DataArray, bounds: tuple[float, float] | None = None) -> Estimate:
    if values.sizes["run"] < 2:
        return Estimate(math.nan, math.nan, math.nan)
    result = compute_mean_interval(values, bounds)
    return Estimate(*(result[name].item() for name in ("mean", "low", "high")))


def check_positive_means(*samples: xr.DataArray, unit: str = "") -> Finding:
    means = [estimate_mean(values) for values in samples]
    return build_finding(means, all(mean.is_above(0) for mean in means), unit=unit)


def compute_pseudovalues(
    statistic: Callable[[xr.DataArray], xr.DataArray], values: xr.DataArray
) -> xr.DataArray:
    """Return each run's jackknife pseudovalue of `statistic`, a function of the mean `values`."""
    runs, total = values.sizes["run"], values.sum("run")
    leave_one_out_means = (total - values) / max(runs - 1, 1)
    return runs * statistic(total / runs) - (runs - 1) * statistic(leave_one_out_means)


def compute_slope(values: xr.DataArray, dim: str) -> xr.DataArray:
    """Return the least-squares slope of `values` on the coordinate `dim`."""
    x = values[dim] - values[dim].mean()
    return (values * x).sum(dim, skipna=False) / (x * x).sum()


def group_claims(claims: list[Claim]) -> list[list[Claim]]:
    """Return a list of the variants of each claim."""
    return [list(variants) for _, variants in groupby(claims, lambda claim: claim.claim)]


def build_claims_table(claims: list[Claim]) -> Table:
    """Return a table that states each claim and its rule once, beside its first variant."""
    rows = []
    for variants in group_claims(claims):
        for index, claim in enumerate(variants):
            label = "paper" if claim.paper.isdigit() else "expected"  # a year, or a template
            statement = f"{claim.paper}: {claim.claim} [{label}: {claim.published}]"
            heading = [statement, claim.rule] if index == 0 else ["", ""]
            rows.append([*heading, claim.variant, claim.ours, claim.verdict])
    note = "± and parentheses give 95% intervals."
    if any(claim.paper == "2008" for claim in claims):
        note += f" {LEXICON_TERMS}"
    if any(claim.paper == "2022" for claim in claims):
        note += (
            f" {CONTEXT_TERMS} The 2022 prior and rationality 1.4 were fitted to that paper's "
            "figures, so agreement is not an independent confirmation."
        )
    return Table("Claims", ["claim", "rule", "variant", "ours", "verdict"], rows, note)
