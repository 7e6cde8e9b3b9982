"""Logistic regression with a random intercept, by the Laplace approximation, as in lme4."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ...jobs.specification import Array


class FitError(Exception):
    """The maximum-likelihood estimate does not exist, for the reason in the message."""


class Fit(NamedTuple):
    estimates: Array
    standard_errors: Array
    chain_sd: float


def _estimate_hessian(f: Callable[[Array], float], x: Array, step: float = 1e-3) -> Array:
    """Estimate the Hessian of `f` at `x` by central differences."""
    steps = step * np.eye(len(x))
    return np.array(
        [[f(x + a + b) - f(x + a - b) - f(x - a + b) + f(x - a - b) for a in steps] for b in steps]
    ) / (4 * step * step)


def fit_mixed_model(design: Array, conditions: Array, successes: Array, trials: Array) -> Fit:
    """Fit a binomial model with fixed effects `design` and a random intercept per chain.

    `design[condition, term]` is square. `conditions`, `successes` and `trials` have one entry per
    chain, where `conditions` holds row indices of `design`.
    """
    chain_counts, total_successes, total_trials = (
        np.bincount(conditions, weights, len(design)) for weights in (None, successes, trials)
    )
    if not chain_counts.all():
        raise FitError("a condition has no runs")
    if chain_counts.min() < 2:
        raise FitError("with one run, the effects of conditions and of chains are confounded")
    if ((total_successes == 0) | (total_successes == total_trials)).any():
        raise FitError("the response is constant in a condition, so its log odds are infinite")
    if ((successes == 0) | (successes == trials)).all():
        raise FitError("the response is constant in each chain, so chain_sd has no estimate")
    observations = np.stack([conditions, successes, trials], 1)
    distinct, multiplicity = np.unique(observations, axis=0, return_counts=True)
    x, y, n = design[distinct[:, 0]], distinct[:, 1], distinct[:, 2]

    def compute_negative_log_likelihood(parameters: Array) -> float:
        fixed_effect, sd = x @ parameters[:-1], abs(parameters[-1])
        # Find each chain's conditional mode by bisection, because Newton's method can overshoot.
        low, high = sd * (y - n), sd * y
        for _ in range(60):
            mode = (low + high) / 2
            is_increasing = sd * (y - n * expit(fixed_effect + sd * mode)) > mode
            low, high = np.where(is_increasing, mode, low), np.where(is_increasing, high, mode)
        log_odds = fixed_effect + sd * mode
        curvature = sd**2 * n * expit(log_odds) * expit(-log_odds)
        return -float(
            multiplicity
            @ (y * log_odds - n * np.logaddexp(0, log_odds) - mode**2 / 2 - np.log1p(curvature) / 2)
        )

    optimum = minimize(
        lambda parameters: compute_negative_log_likelihood(parameters) / successes.size,
        np.append(np.linalg.solve(design, logit(total_successes / total_trials)), 1.0),
        method="BFGS",
        jac="3-point",
        options={"gtol": 1e-6},
    )
    hessian = _estimate_hessian(compute_negative_log_likelihood, optimum.x)
    if abs(optimum.x[-1]) < 1e-2:  # The chains do not differ, so `chain_sd` is at its boundary.
        hessian = hessian[:-1, :-1]
    if np.abs(optimum.jac).max() > 1e-3 or np.linalg.eigvalsh(hessian).min() <= 0:
        raise FitError("the optimizer did not reach a strict maximum of the likelihood")
    standard_errors = np.sqrt(np.diag(np.linalg.inv(hessian)))[: len(design)]
    return Fit(optimum.x[:-1], standard_errors, abs(optimum.x[-1]))
