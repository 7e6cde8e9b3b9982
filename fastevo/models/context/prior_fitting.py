"""The likelihood of test trials as a function of the class prior, and its maximum.

The evidence is linear in the classes' weights, so one posterior under the uniform prior serves
every prior. A weight is that of one language, 2 ** -bits.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ...analysis.profile_likelihood import INTERVAL_DROP
from ...jobs.specification import Array
from .backends import MAX_EXCESS_BITS
from .conditions import CLASSES

COMPOSITIONAL, HYBRID, HOLISTIC = map(CLASSES.index, ("compositional", "hybrid", "holistic"))
MIN_WEIGHT = 2.0**-500
BOUNDARY_TOLERANCE = 1e-4  # in log-likelihood

# The weights are a mixture of these columns. Each column is one class, plus the least weight that
# the limit on `class_bits` then requires of others. So the search needs no constraints.
_MIN_RATIO = 2.0 ** (0.01 - MAX_EXCESS_BITS)
COMPONENTS = np.eye(len(CLASSES))
COMPONENTS[:, HYBRID] = np.maximum(COMPONENTS[:, HYBRID], _MIN_RATIO)
COMPONENTS[COMPOSITIONAL, HOLISTIC] = _MIN_RATIO


class ClassEvidence(NamedTuple):
    """The trials at one error, under the uniform prior."""

    log_likelihood: float
    shares: Array  # [phase, participant, class], after training and after the test

    def compute_log_likelihood(self, weights: Array) -> float:
        before, after = np.log(self.shares @ weights).sum(1)
        return float(self.log_likelihood + after - before)


class PriorFit(NamedTuple):
    log_likelihood: float
    weights: Array


def convert_bits_to_weights(bits: Array) -> Array:
    return np.exp2(bits.min() - bits)


def maximize_weights(evidence: ClassEvidence, classes: list[int], starts: list[Array]) -> PriorFit:
    """Return the best local maximum from the weights `starts`, over the components `classes`."""
    components = COMPONENTS[:, classes]

    def compute_loss(logits: Array) -> tuple[float, Array]:
        mixture = softmax(logits)
        totals = evidence.shares @ (components @ mixture + MIN_WEIGHT)
        before, after = np.einsum("pic,pi->pc", evidence.shares, 1 / totals) @ components
        terms = mixture * (before - after)
        return np.log(totals[0] / totals[1]).sum(), terms - mixture * terms.sum()

    results = [
        minimize(
            compute_loss,
            np.log(np.maximum(np.linalg.solve(COMPONENTS, start), _MIN_RATIO * start)[classes]),
            jac=True,
            method="BFGS",  # L-BFGS-B uses BLAS threads, whose spinning would dominate the time
            options={"gtol": 1e-6},
        )
        for start in starts
    ]
    weights = components @ softmax(min(results, key=lambda result: result.fun).x) + MIN_WEIGHT
    return PriorFit(evidence.compute_log_likelihood(weights), weights)


def diagnose_weights(
    evidence: ClassEvidence, classes: list[int], starts: list[Array]
) -> tuple[Array, list[str]]:
    """Return the fitted weights, and a note on each class that the trials do not require.

    A class whose removal costs no likelihood is removed, which puts its bits on their bound.
    """
    fit, notes = maximize_weights(evidence, classes, starts), []
    peak, remaining = fit.log_likelihood, classes

    def fit_without(removed: int, candidates: list[int]) -> PriorFit:
        others = [index for index in candidates if index != removed]
        return maximize_weights(evidence, others, [fit.weights, *starts])

    for index in classes:
        if len(remaining) > 1 and (
            (reduced := fit_without(index, remaining)).log_likelihood > peak - BOUNDARY_TOLERANCE
        ):
            fit, remaining = reduced, [other for other in remaining if other != index]
            notes.append(f"the weight of {CLASSES[index]} lies on its lower boundary")
        elif fit_without(index, classes).log_likelihood > peak - INTERVAL_DROP:
            notes.append(f"the weight of {CLASSES[index]} is not identified: it could be 0")
    return fit.weights, notes
