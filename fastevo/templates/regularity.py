"""Regularity under iterated learning (Kirby, Dowman & Griffiths 2007).

A language puts each of four meanings in one of four classes. It is regular if it has one class.

fastevo run THIS_FILE.py
"""

from itertools import product
from typing import Annotated, Literal, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp
from fastevo import Bounds

WORLD = fp.create_world("2x2", prior="uniform")  # Its four signals are the classes.
LANGUAGES = np.array(list(product(range(4), repeat=4)))  # [language, meaning]: the class


class Outcome(NamedTuple):
    regular: Annotated[np.ndarray, "1 if the language has one class, else 0.", Bounds(0, 1)]


@numba.njit
def compute_prior(alpha: float) -> np.ndarray:
    """Return each language's product over classes of Γ(count + alpha) / Γ(alpha)."""
    weights = np.ones(len(LANGUAGES))
    for index, language in enumerate(LANGUAGES):
        counts = np.zeros(4)
        for word_class in language:
            weights[index] *= counts[word_class] + alpha
            counts[word_class] += 1
    return weights


@fastevo.simulation(
    regular="generation",
    labels={"generation": 1},
    citation="Kirby, Dowman & Griffiths 2007",
    default_sweep={"bottleneck": "1,3,6,10", "alpha": "1,40", "learner": "map,sample"},
    default_plot={"x": "bottleneck", "y": "regular"},
)
@numba.njit
def regularity(
    rng: np.random.Generator,
    alpha: Annotated[float, "Lower is a stronger bias for regularity.", Bounds(1e-6, 1e6)] = 1.0,
    bottleneck: Annotated[int, "The utterances that a learner sees.", Bounds(0)] = 3,
    error: Annotated[float, "The probability of a wrong class.", Bounds(1e-9, 0.999)] = 0.05,
    learner: Literal["sample", "map"] = "map",
    generations: Annotated[int, Bounds(1, 10**8)] = 1000,
) -> Outcome:
    """A chain of single Bayesian learners, which starts with a language drawn from the prior."""
    prior = fp.create_posterior(WORLD)
    fp.observe_likelihood(prior, compute_prior(alpha))
    language = fp.sample_language(rng, prior)
    regular, is_sampler = np.zeros(generations), learner == "sample"
    for generation in range(generations):
        posterior = fp.copy_posterior(prior)
        for _ in range(bottleneck):
            meaning = fp.sample_index(rng, 4)
            signal = fp.sample_categorical(rng, fp.compute_s0(WORLD, language, meaning, error))
            fp.observe_literal_speaker(posterior, meaning, signal, error)
        if is_sampler:
            language = fp.sample_language(rng, posterior)
        else:
            language = fp.find_map_language(rng, posterior)
        regular[generation] = language[0] == language[1] == language[2] == language[3]
    return Outcome(regular)
