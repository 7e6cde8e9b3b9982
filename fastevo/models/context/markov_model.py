"""Stationary means of a Markov state model, from the transition counts of groups of runs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, logit

from ...analysis.intervals import TAIL_PROBABILITY
from ...jobs.specification import Array
from .markov_states import get_class_mask

MAX_GROUP_COUNT = 256  # Further runs share a group, which bounds the memory of one cell.
RESAMPLE_COUNT = 1000
SLOW_CLASSES = ("one-feature", "compositional", "hybrid")  # Chains can stay in these for long.


class SupportRules(NamedTuple):
    """The counts that an estimate requires. bench/stationary_shares.py calibrates them."""

    min_run_count: int = 10
    max_outside_weight: float = 0.02  # the sum of `compute_outside_weights`
    major_mass: float = 0.1  # A state with more stationary mass requires `min_exit_count`.
    min_exit_count: int = 3  # of runs that left the state
    # Runs from one start can miss a slow class, and then nothing in their counts shows it.
    min_visitor_count: int = 5  # of runs that visited each of `SLOW_CLASSES`
    ample_exit_count: int = 100  # It waives `min_visitor_count`, as a class may be impossible.


DEFAULT_RULES = SupportRules()


class MarkovModel(NamedTuple):
    """One cell's statistics. Each group of runs must be independent of the others."""

    counts: Array  # [group, state, next state]
    value_sums: Array  # [group, state, value]: values in [0, 1], summed over the counted visits
    chain_count: int

    def list_communicating_classes(self) -> list[Array]:
        """Return the masks of the visited communicating classes, the most visited first."""
        counts = self.counts.sum(0)
        _, labels = connected_components(counts, connection="strong")
        visits = np.bincount(labels, counts.sum(1))
        return [labels == label for label in np.argsort(-visits, kind="stable") if visits[label]]

    def compute_outside_weights(self) -> Array:
        """Return the stationary mass that one entry would give each state outside the main class.

        That is its fraction of the visits, over the number of runs that left its class, if any did.
        """
        visit_fractions = self.counts.sum((0, 2)) / self.counts.sum()
        weights = np.zeros(len(visit_fractions))
        for mask in self.list_communicating_classes()[1:]:
            exit_count = self.counts[:, mask][..., ~mask].any((1, 2)).sum()
            weights[mask] = visit_fractions[mask] / max(exit_count, 1)
        return weights

    def find_violated_rule(self, rules: SupportRules = DEFAULT_RULES) -> str:
        """Return the first of `rules` that the counts violate, or an empty string."""
        if len(self.counts) < rules.min_run_count:
            return f"too few runs: {len(self.counts)}, minimum {rules.min_run_count}"
        is_included = self.list_communicating_classes()[0]
        if self.compute_outside_weights().sum() > rules.max_outside_weight:
            fraction = self.counts[:, ~is_included].sum() / self.counts.sum()
            return f"disconnected states: {fraction:.0%} of the visits"
        counts = self.counts[:, is_included][:, :, is_included]
        exit_counts = (counts.sum(2) > counts.diagonal(0, 1, 2)).sum(0)
        is_major = solve_stationary_distribution(counts.sum(0)) > rules.major_mass
        exit_count = exit_counts[is_major].min(initial=len(counts))
        if exit_count < rules.min_exit_count:
            return f"too few runs left a major state: {exit_count}, minimum {rules.min_exit_count}"
        for name in SLOW_CLASSES if exit_count < rules.ample_exit_count else ():
            visitor_count = self.counts[:, get_class_mask(name)].any((1, 2)).sum()
            if visitor_count < rules.min_visitor_count:
                minimum = rules.min_visitor_count
                return f"too few runs visited {name}: {visitor_count}, minimum {minimum}"
        return ""

    def _compute_means(self, weights: Array) -> Array:
        """Return the stationary means [resample, value] for `weights[resample, group]`."""
        is_included = self.list_communicating_classes()[0]
        counts = np.tensordot(weights, self.counts[:, is_included], 1)
        state_means = np.tensordot(weights, self.value_sums[:, is_included], 1)
        state_means /= counts.sum(2, keepdims=True)
        masses = solve_stationary_distribution(counts[:, :, is_included])
        return np.einsum("rs,rsv->rv", masses, state_means).clip(0, 1)

    def estimate_means(self) -> Array:
        """Return the stationary mean of each value and its 95% interval, as [3, value]."""
        group_count, exponentials = len(self.counts), _draw_exponentials()
        # This is the Bayesian bootstrap. Its weights are positive, so a resample never loses the
        # only transition between two states.
        weights = [np.ones(group_count), 1 + np.eye(group_count), exponentials[:, -group_count:]]
        means = self._compute_means(np.vstack(weights))
        logits = logit(means.clip(1e-15, 1 - 1e-15))
        influences, resamples = logits[1 : 1 + group_count] - logits[0], logits[1 + group_count :]
        # As the exact Poisson interval allows for one more event, each limit allows for a copy of
        # the group that moves the mean furthest toward it.
        lows = expit(resamples + exponentials[:, [0]] * influences.min(0))
        highs = expit(resamples + exponentials[:, [0]] * influences.max(0))
        # Each also allows for one entry into the states outside the main class.
        outside_weights, visits = self.compute_outside_weights(), self.counts.sum((0, 2))
        outside_sums = outside_weights / np.maximum(visits, 1) @ self.value_sums.sum(0)
        divisor = 1 + exponentials[:, [1]] * outside_weights.sum()
        lows = np.minimum(lows, (lows + exponentials[:, [1]] * outside_sums) / divisor)
        highs = np.maximum(highs, (highs + exponentials[:, [1]] * outside_sums) / divisor)
        # As in Gaffke's bound, one more chain at 0 or 1 allows for a state that none visited.
        extra_weight = exponentials[:, [2]] / (exponentials[:, [2]] + self.chain_count)
        low = np.quantile(lows * (1 - extra_weight), TAIL_PROBABILITY, axis=0)
        high = np.quantile(highs + (1 - highs) * extra_weight, 1 - TAIL_PROBABILITY, axis=0)
        return np.clip([means[0], np.minimum(low, means[0]), np.maximum(high, means[0])], 0, 1)


@cache
def _draw_exponentials() -> Array:
    """Return the bootstrap's weights. They are fixed, so a cell's interval is reproducible."""
    return np.random.default_rng(0).standard_exponential((RESAMPLE_COUNT, 3 + MAX_GROUP_COUNT))


def solve_stationary_distribution(counts: Array) -> Array:
    """Return the stationary distribution of the irreducible `counts[..., state, next state]`."""
    identity = np.eye(counts.shape[-1])
    equations = np.swapaxes(counts / counts.sum(-1, keepdims=True) - identity, -1, -2)
    equations[..., 0, :] = 1  # One balance equation is redundant; the normalization replaces it.
    return np.linalg.solve(equations, identity[0])
