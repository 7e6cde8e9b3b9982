"""Test the claims of Nedelcu & Smith (2022)."""

import math
from collections.abc import Callable, Iterator

import xarray as xr

from ..models.context.conditions import CLASSES, parse_condition
from ..models.context.regression import regression
from .claim import (
    DIFFERENCE_BOUNDS,
    PROPORTION_BOUNDS,
    UNTESTED,
    Claim,
    Estimate,
    Finding,
    build_finding,
    check_positive_means,
    estimate_mean,
)

PAPER = "2022"
BURN_IN = 50
UNIFORM_BELIEF = 1 / 3
BLOCK_ROUNDS = 30  # This is the number of rounds with each partner in E, F and G.


class ChainStatistics:
    """The per-chain values that the claims use, for conditions A to G at one rationality."""

    def __init__(self, result: xr.Dataset) -> None:
        result = result.reset_coords(drop=True)
        self.early_shares = result.class_share.sel(generation=slice(1, BURN_IN)).compute()
        late_shares = result.class_share.sel(generation=slice(BURN_IN + 1, None))
        self.mean_shares = late_shares.mean("generation").compute()
        self.belief = result.context_belief.sel(condition=list("EFG")).compute()
        self.theta = result.community_belief.compute()

    def sum_shares(self, condition: str, *classes: str) -> xr.DataArray:
        """Return the total share of `classes` in `condition`, averaged after the burn-in."""
        shares = self.mean_shares.sel(condition=condition, language_class=list(classes), drop=True)
        return shares.sum("language_class", skipna=False)

    def compute_expressive_difference(self, first: str, second: str) -> xr.DataArray:
        """Return the compositional + hybrid share in condition `first` minus that in `second`."""
        classes = "compositional", "hybrid"
        return self.sum_shares(first, *classes) - self.sum_shares(second, *classes)

    def estimate_belief(self, condition: str, partner_index: int, turn: int) -> Estimate:
        """Estimate the belief at `turn` in the true type of the partner `partner_index`, from 0."""
        true_type = parse_condition(condition).partners[partner_index]
        return estimate_mean(
            self.belief.sel(condition=condition, context_type=true_type, turn=turn)
        )

    def compute_theta_change(self, condition: str) -> xr.DataArray:
        """Return the change that the second partner causes in θ of the first partner's type."""
        theta = self.theta.sel(
            condition=condition, context_type=parse_condition(condition).partners[0], drop=True
        )
        return theta.sel(partner=2, drop=True) - theta.sel(partner=1, drop=True)


def _check_degenerate_decline(chains: ChainStatistics) -> Finding:
    share = chains.early_shares.sel(condition="A", language_class="degenerate")
    initial, later = (share.sel(generation=generation, drop=True) for generation in (1, 25))
    remaining = estimate_mean(later, PROPORTION_BOUNDS)
    decline = estimate_mean(initial - later, DIFFERENCE_BOUNDS)
    return build_finding([remaining], remaining.is_below(0.1), decline.is_above(0))


def _check_dominance(chains: ChainStatistics, conditions: str, *classes: str) -> Finding:
    shares = [estimate_mean(chains.sum_shares(c, *classes), PROPORTION_BOUNDS) for c in conditions]
    margins = (
        estimate_mean(chains.sum_shares(condition, *classes) - chains.sum_shares(condition, other))
        for condition in conditions
        for other in CLASSES
        if other not in classes
    )
    is_majority = all(share.is_above(0.5) for share in shares)
    return build_finding(shares, is_majority, is_majority or all(m.is_above(0) for m in margins))


def _check_transient_peak(chains: ChainStatistics) -> Finding:
    early, late = (
        shares.sel(condition="B", language_class="one-feature")
        for shares in (chains.early_shares, chains.mean_shares)
    )
    # Locating and measuring the peak in the same runs would bias its height upward.
    peak_index = int(early.isel(run=slice(0, None, 2)).mean("run").values.argmax())
    peak = early.isel(generation=peak_index, drop=True)
    rise, fall = (
        estimate_mean((peak - baseline).isel(run=slice(1, None, 2)), DIFFERENCE_BOUNDS)
        for baseline in (early.isel(generation=0, drop=True), late)
    )
    return build_finding([rise, fall], rise.is_above(0) and fall.is_above(0))


def _check_equivalence(chains: ChainStatistics) -> Finding:
    difference = estimate_mean(chains.compute_expressive_difference("G", "F"))
    return build_finding(
        [difference],
        holds=difference.is_above(-0.05) and difference.is_below(0.05),
        holds_in_direction=not difference.is_significant(),
    )


def _check_type_inference(chains: ChainStatistics) -> Finding:
    beliefs = [
        chains.estimate_belief(condition, index, BLOCK_ROUNDS * (index + 1))
        for condition in "EFG"
        for index in range(3)
    ]
    return build_finding(
        [min(beliefs)],
        all(belief.is_above(0.5) for belief in beliefs),
        all(belief.is_above(UNIFORM_BELIEF) for belief in beliefs),
    )


def _check_belief_transfer(chains: ChainStatistics) -> Finding:
    beliefs = [chains.estimate_belief(condition, 0, BLOCK_ROUNDS + 1) for condition in "EFG"]
    return build_finding(beliefs, all(belief.is_above(UNIFORM_BELIEF) for belief in beliefs))


def _check_hybrid_margin(chains: ChainStatistics) -> Finding:
    smallest = min(
        estimate_mean(chains.sum_shares(c, "hybrid") - chains.sum_shares(c, "compositional"))
        for c in "ABCDEFG"
    )
    return build_finding([smallest], smallest.is_above(0))


def _make_comparison(larger: str, smaller: str) -> tuple[str, Callable[[ChainStatistics], Finding]]:
    """Return the rule and the check that condition `larger` is more expressive than `smaller`."""
    return (
        f"The expressive share of {larger} minus that of {smaller} is above 0.",
        lambda chains: check_positive_means(chains.compute_expressive_difference(larger, smaller)),
    )


MAJORITY_RULE = "Their share is above 0.5. Direction: it is above that of any other class."
# Each entry has the claim, its location in the paper, its rule and the function that checks it.
CLAIMS: list[tuple[str, str, str, Callable[[ChainStatistics], Finding]]] = [
    (
        "The degenerate language is rapidly abandoned",
        "figure 3A",
        "The degenerate share in A at generation 25 is below 0.1. Direction: it is below that at "
        "generation 1.",
        _check_degenerate_decline,
    ),
    (
        "One-feature languages dominate in A",
        "figure 3A",
        MAJORITY_RULE,
        lambda chains: _check_dominance(chains, "A", "one-feature"),
    ),
    (
        "In B, one-feature languages first rise and then fall",
        "figure 3B",
        "Half the runs locate the peak, up to generation 50. In the other half, the peak minus the "
        "share at generation 1 is above 0, and so is the peak minus the later share.",
        _check_transient_peak,
    ),
    (
        "Expressive languages dominate in B, D and G",
        "figures 3B, 3D and 4G",
        MAJORITY_RULE,
        lambda chains: _check_dominance(chains, "BDG", "compositional", "hybrid"),
    ),
    (
        "Hybrids outnumber compositional languages",
        "figures 3 and 4",
        "The hybrid minus the compositional share is above 0, in the condition where it is "
        "smallest.",
        _check_hybrid_margin,
    ),
    ("C is more expressive than A", "figure 3C", *_make_comparison("C", "A")),
    ("D is less expressive than B", "figure 3D", *_make_comparison("B", "D")),
    ("E is more expressive than C", "figure 4H", *_make_comparison("E", "C")),
    (
        "Mixed contexts are also more expressive with several partners",
        "figures 4E and 4F",
        *_make_comparison("F", "E"),
    ),
    (
        "Partners of different types make a language more expressive than any one of them needs",
        "figure 4G",
        *_make_comparison("G", "E"),
    ),
    (
        "G resembles F",
        "figure 4H",
        "Their expressive shares differ by less than 0.05. Direction: the interval includes 0.",
        _check_equivalence,
    ),
    (
        "The speaker infers each partner's type",
        "figure 4, top",
        "In E, F and G, the speaker's probability of the true type is above 0.5 at the end of "
        "every block; the lowest is shown. Direction: it is above 1/3.",
        _check_type_inference,
    ),
    (
        "The belief carries over to the next partner",
        "figure 4, top",
        "In E, F and G, the speaker's initial probability that the second partner has the "
        "first one's type is above 1/3.",
        _check_belief_transfer,
    ),
    (
        "A second partner of the same type strengthens that belief, and a different type weakens "
        "it",
        "figure 4, top",
        "The expected θ of the first partner's type rises in E and F, and falls in G.",
        lambda chains: check_positive_means(
            chains.compute_theta_change("E"),
            chains.compute_theta_change("F"),
            -chains.compute_theta_change("G"),
        ),
    ),
]

# Each term has its published result as text and, if significant, as (estimate, standard error).
PUBLISHED_EFFECTS: dict[str, tuple[str, tuple[float, float] | None]] = {
    "context type": ("1.08 (SE 0.036)", (1.08, 0.036)),
    "type x unshared": ("−0.39 (SE 0.036)", (-0.39, 0.036)),
    "unshared": ("not significant", None),
    "F against G": ("0.03 (SE 0.063), not significant", None),
    "E against F and G": ("0.30 (SE 0.035)", (0.30, 0.035)),
}
SIGNIFICANT_RULE = (
    "The effect is significant, and does not differ significantly from the paper's. "
    "Direction: significant, with the same sign."
)


def _check_effect(fit: xr.Dataset, published: tuple[float, float] | None) -> Finding:
    if fit.note.item():
        return Finding(fit.note.item(), UNTESTED)
    effect = Estimate(float(fit.estimate), float(fit.low), float(fit.high))
    if published is None:
        return build_finding([effect], not effect.is_significant())
    value, standard_error = published
    has_same_sign = effect.is_above(0) if value > 0 else effect.is_below(0)
    margin = math.hypot(effect.high - effect.value, 1.96 * standard_error)
    return build_finding(
        [effect], has_same_sign and abs(effect.value - value) < margin, has_same_sign
    )


def evaluate_claims(result: xr.Dataset) -> Iterator[Claim]:
    """Yield each claim at each `rationality` of `result`, which has conditions A to G."""
    variants = {f"rationality {value:g}": value for value in result.rationality.values}
    chains = {
        label: ChainStatistics(result.sel(rationality=value)) for label, value in variants.items()
    }
    for claim, location, rule, check in CLAIMS:
        for label in variants:
            yield Claim(PAPER, claim, location, rule, label, *check(chains[label]))
    fits = regression(result, BURN_IN)
    for term, (published_text, published) in PUBLISHED_EFFECTS.items():
        rule = SIGNIFICANT_RULE if published else "The effect is not significant at 5%."
        for label, rationality in variants.items():
            finding = _check_effect(fits.sel(term=term, rationality=rationality), published)
            yield Claim(PAPER, f"Regression: {term}", published_text, rule, label, *finding)
