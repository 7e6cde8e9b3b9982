"""Test the claims of Lakkaraju, Gasser & Swarup (2008), whose figures give no numbers."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import xarray as xr

from ..models.lexicon.analysis import tractability
from ..models.lexicon.summary import format_frontier
from .claim import (
    DIFFERENCE_BOUNDS,
    FAILS,
    HOLDS,
    PROPORTION_BOUNDS,
    TOO_FEW_RUNS,
    UNTESTED,
    Claim,
    Estimate,
    Finding,
    build_finding,
    check_positive_means,
    compute_pseudovalues,
    compute_slope,
    estimate_mean,
)

PAPER = "2008"
LOW_EFFORT, MEDIUM_EFFORT, HIGH_EFFORT = 2_000, 5_000, 10_000  # These are values of E, in games.
FIRST_STAGE_MEANINGS = 10
DIVERSITY_LABELS = {
    "greenberg_a": "Greenberg A",
    "greenberg_b": "Greenberg B",
    "jensen_shannon": "Jensen–Shannon",
}


class EffortSurface:
    """The runs of one value of `learning`, over meanings × noise."""

    def __init__(self, result: xr.Dataset) -> None:
        self.result = result[["games", "converged"]].compute()
        self.max_games = int(result["max_games"])
        self.games = self.result["games"].reset_coords(drop=True)
        self.effort = self.games.fillna(self.max_games)

    def compute_frontier(self, effort: int, noise: float) -> xr.Dataset:
        frontier = tractability(self.result.sel(noise=noise), effort)
        return frontier.assign(runs=self.games.sizes["run"])


def _format_with_interval(frontier: xr.Dataset) -> str:
    size, endpoints, _ = format_frontier(frontier)
    return size if endpoints == size else f"{size} ({endpoints})"


def _check_increasing(*series: list[xr.Dataset]) -> Finding:
    """Check that each frontier in each of `series` is larger than the previous one."""
    if series[0][0]["runs"] < 2:
        return TOO_FEW_RUNS
    evidence = "; ".join(" vs ".join(map(_format_with_interval, frontiers)) for frontiers in series)
    pairs = [(a.fillna(0), b.fillna(0)) for frontiers in series for a, b in pairwise(frontiers)]
    if all(b["low"] > a["high"] for a, b in pairs):
        return Finding(evidence, HOLDS)
    reason = "the intervals overlap"
    for a, b in pairs:
        if a["frontier"] == b["frontier"] and (a["lower_bound"] or not a["frontier"]):
            reason = "both lie outside the simulated sizes"
        elif a["frontier"] >= b["frontier"]:
            return Finding(evidence, FAILS)
    return Finding(f"{evidence}; {reason}", UNTESTED)


def _estimate_proportion(is_converged: xr.DataArray, cell_mask: xr.DataArray) -> Estimate:
    """Estimate the proportion of `is_converged` over the cells in `cell_mask`."""
    return estimate_mean(
        is_converged.where(cell_mask).mean(["meanings", "noise"]), PROPORTION_BOUNDS
    )


def _check_separation(surface: EffortSurface) -> Finding:
    # The frontier is fitted on the even runs and tested on the odd ones, to avoid overfitting.
    frontier = tractability(surface.result.isel(run=slice(0, None, 2)), MEDIUM_EFFORT)["frontier"]
    is_converged = surface.games.isel(run=slice(1, None, 2)) <= MEDIUM_EFFORT
    is_inside = is_converged["meanings"] <= frontier
    inside, outside = (_estimate_proportion(is_converged, mask) for mask in (is_inside, ~is_inside))
    return build_finding(
        [inside, outside],
        holds=inside.is_above(0.95) and outside.is_below(0.05),
        holds_in_direction=inside.is_above(outside.high),
    )


def _check_small_lexicons(surface: EffortSurface) -> Finding:
    is_converged = surface.games <= MEDIUM_EFFORT
    is_small = surface.games["meanings"] <= FIRST_STAGE_MEANINGS
    small, large = (_estimate_proportion(is_converged, mask) for mask in (is_small, ~is_small))
    return build_finding([small], small.is_above(0.95), small.is_above(large.high))


def _check_frontier_shift(unstaged: EffortSurface, staged: EffortSurface, effort: int) -> Finding:
    return _check_increasing(
        *([s.compute_frontier(effort, noise) for s in (unstaged, staged)] for noise in (4, 6))
    )


def _check_hardest_cell(unstaged: EffortSurface, staged: EffortSurface) -> Finding:
    unstaged_converged, staged_converged = (
        surface.games.isel(meanings=-1, noise=-1).notnull().astype(int)
        for surface in (unstaged, staged)
    )
    proportion = estimate_mean(staged_converged, PROPORTION_BOUNDS)
    gain = estimate_mean(staged_converged - unstaged_converged, DIFFERENCE_BOUNDS)
    return build_finding([proportion], proportion.is_above(0.5), gain.is_above(0))


def _compute_gain(unstaged: EffortSurface, staged: EffortSurface) -> xr.DataArray:
    """Return unstaged minus staged effort, for the lexicons that have more than one stage."""
    gain = (unstaged.effort - staged.effort).mean("noise")
    return gain.sel(meanings=slice(FIRST_STAGE_MEANINGS + 1, None))


# Each entry has the claim, its location in the paper, its rule and the function that checks it.
UNSTAGED_CLAIMS: list[tuple[str, str, str, Callable[[EffortSurface], Finding]]] = [
    (
        "Effort rises with the number of meanings",
        "figure 2",
        "The slope of effort against meanings is above 0.",
        lambda surface: check_positive_means(
            compute_slope(surface.effort.mean("noise"), "meanings"), unit="games per meaning"
        ),
    ),
    (
        "Effort rises with noise",
        "figure 2",
        "The slope of effort against noise is above 0.",
        lambda surface: check_positive_means(
            compute_slope(surface.effort.mean("meanings"), "noise"), unit="games per unit"
        ),
    ),
    (
        "The frontier falls as noise rises",
        "figures 1 and 2",
        f"At E = {MEDIUM_EFFORT:,}, the frontier increases from noise 6 to 4 to 2.",
        lambda surface: _check_increasing(
            [surface.compute_frontier(MEDIUM_EFFORT, noise) for noise in (6, 4, 2)]
        ),
    ),
    (
        "The frontier rises with E",
        "figures 1 and 2",
        f"At noise 4, it increases from E = {LOW_EFFORT:,} to {HIGH_EFFORT:,}.",
        lambda surface: _check_increasing(
            [surface.compute_frontier(LOW_EFFORT, 4), surface.compute_frontier(HIGH_EFFORT, 4)]
        ),
    ),
    (
        "Populations below the frontier converge within E, and those above it do not",
        "section 2",
        f"Half the runs locate the frontier at E = {MEDIUM_EFFORT:,}. In the other half, the share "
        "converged within E is above 0.95 below the frontier, and below 0.05 above it. Direction: "
        "the first share is larger.",
        _check_separation,
    ),
    (
        "Small lexicons converge very quickly",
        "section 4",
        f"Up to {FIRST_STAGE_MEANINGS} meanings, the share converged within {MEDIUM_EFFORT:,} "
        "games is above 0.95. Direction: it is above that of larger lexicons.",
        _check_small_lexicons,
    ),
]
STAGED_CLAIMS: list[tuple[str, str, str, Callable[[EffortSurface, EffortSurface], Finding]]] = [
    (
        "Staging raises the frontier",
        "figure 4",
        "At noise 4 and at 6, with E equal to the budget, the unstaged frontier is below the "
        "staged one.",
        lambda unstaged, staged: _check_frontier_shift(unstaged, staged, staged.max_games),
    ),
    (
        "Staging also raises the frontier within a short time",
        "“a fairly short amount of time”",
        f"The rule is the same, at E = {MEDIUM_EFFORT:,}.",
        lambda unstaged, staged: _check_frontier_shift(unstaged, staged, MEDIUM_EFFORT),
    ),
    (
        "Staged populations converge at 30 meanings and high noise",
        "figure 4",
        "At noise 6, the share converged is above 0.5. Direction: it is above the unstaged share.",
        _check_hardest_cell,
    ),
    (
        "Staging lowers overall effort",
        "abstract",
        f"Above {FIRST_STAGE_MEANINGS} meanings, unstaged minus staged effort is above 0.",
        lambda unstaged, staged: check_positive_means(
            _compute_gain(unstaged, staged).mean("meanings"), unit="games"
        ),
    ),
    (
        "That difference grows with the number of meanings",
        "abstract",
        "Its slope against meanings is above 0.",
        lambda unstaged, staged: check_positive_means(
            compute_slope(_compute_gain(unstaged, staged), "meanings"), unit="games per meaning"
        ),
    ),
]


def _compute_r_squared(means: xr.DataArray) -> xr.DataArray:
    """Return R² of the least-squares line of `means` on noise."""
    variance = means.var("noise")
    return compute_slope(means, "noise") ** 2 * means["noise"].var() / variance.where(variance > 0)


def _check_linearity(values: xr.DataArray) -> Finding:
    r_squared = estimate_mean(compute_pseudovalues(_compute_r_squared, values))
    return build_finding(
        [r_squared],
        holds=r_squared.is_above(0.95),
        holds_in_direction=estimate_mean(compute_slope(values, "noise")).is_above(0),
    )


def _check_latent_diversity(runs: xr.Dataset) -> Finding:
    """Check that matrices can differ while speech does not. Every run must show it."""
    if runs.sizes["run"] < 2:
        return TOO_FEW_RUNS
    matrices, speech = runs["jensen_shannon"], runs["greenberg_a"] + runs["greenberg_b"]
    max_noiseless = float((matrices + speech).sel(noise=0).max())
    min_matrices, max_speech = float(matrices.sel(noise=1).min()), float(speech.sel(noise=1).max())
    return Finding(
        f"at most {max_noiseless:z.3f}; at least {min_matrices:z.3f}; at most {max_speech:z.3f}",
        HOLDS if max(max_noiseless, max_speech) < 1e-9 < min_matrices else FAILS,
    )


def evaluate_claims(
    whole: xr.Dataset, visible: xr.Dataset, diversity: xr.Dataset
) -> Iterator[Claim]:
    """Yield each claim for each variant.

    `whole` and `visible` are results with those values of `inhibit`, and both measures of
    communicability. Only `whole` needs unstaged runs. `diversity` sweeps noise at 30 meanings.
    """
    measures = [str(measure) for measure in whole.communicability.values]
    unstaged = {
        measure: EffortSurface(whole.sel(communicability=measure, learning="unstaged"))
        for measure in measures
    }
    staged = {
        (measure, inhibit): EffortSurface(result.sel(communicability=measure, learning="staged"))
        for measure in measures
        for inhibit, result in (("whole", whole), ("visible", visible))
    }
    for claim, location, rule, check in UNSTAGED_CLAIMS:
        for measure, surface in unstaged.items():
            yield Claim(PAPER, claim, location, rule, measure, *check(surface))
    for claim, location, rule, compare in STAGED_CLAIMS:
        for (measure, inhibit), surface in staged.items():
            finding = compare(unstaged[measure], surface)
            yield Claim(PAPER, claim, location, rule, f"{measure}, {inhibit}", *finding)

    runs = diversity[list(DIVERSITY_LABELS)].squeeze(["learning", "meanings"]).compute()
    for name, label in DIVERSITY_LABELS.items():
        yield Claim(
            PAPER,
            "Diversity is nearly linear in noise",
            "section 3.2",
            "At 30 meanings, a straight line over noise 0 to 6 has R² above 0.95. Direction: its "
            "slope is above 0.",
            label,
            *_check_linearity(runs[name]),
        )
    yield Claim(
        PAPER,
        "If J is 0, so are A and B, but lexicons can differ while speech does not",
        "section 3.1",
        "In every run at 30 meanings, J + A + B is 0 at noise 0. At noise 1, J is above 0 and "
        "A + B is 0.",
        "30 meanings",
        *_check_latent_diversity(runs),
    )
