"""Iterated learning of the frequencies of two variants (Reali & Griffiths 2009, 2010).

fastevo run THIS_FILE.py
"""

from typing import Annotated, Literal, NamedTuple

import numba
import numpy as np

import fastevo
from fastevo import Bounds


class Outcome(NamedTuple):
    variant_count: Annotated[np.ndarray, "The tokens of the first variant.", Bounds(0)]


@fastevo.simulation(
    variant_count="generation",
    labels={"generation": 1},
    citation="Reali & Griffiths 2009, 2010",
    default_sweep={"alpha": "0.5,10", "learner": "sample,mean"},
    default_plot={"histogram": "variant_count"},
)
@numba.njit
def frequency(
    rng: np.random.Generator,
    alpha: Annotated[float, "The prior is Beta(alpha / 2, alpha / 2).", Bounds(1e-6, 1e9)] = 0.5,
    tokens: Annotated[int, "The tokens that a learner sees and produces.", Bounds(1, 10**9)] = 10,
    learner: Literal["sample", "mean"] = "sample",
    generations: Annotated[int, Bounds(1, 10**8)] = 1000,
) -> Outcome:
    """A chain of single Bayesian learners, which starts with an even split of the tokens."""
    variant_count, is_sampler = np.zeros(generations), learner == "sample"
    count = tokens // 2
    for generation in range(generations):
        if is_sampler:
            theta = rng.beta(count + alpha / 2, tokens - count + alpha / 2)
        else:  # This is Wright-Fisher drift with mutation.
            theta = (count + alpha / 2) / (tokens + alpha)
        count = variant_count[generation] = rng.binomial(tokens, theta)
    return Outcome(variant_count)
