"""Learning and communication in a population (Kirby, Tamariz, Cornish & Smith 2015).

This is the single-language version of lab 6 of Edinburgh's Simulating Language course.

fastevo run THIS_FILE.py --pragmatic true,false --turnover true,false
"""

from typing import Annotated, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp
from fastevo import Bounds

# Four meanings (02 03 12 13) and four signals (aa ab ba bb) give 256 languages.
WORLD = fp.create_world("2x2", prior="coding-length")
CLASSES = ["degenerate", "holistic", "compositional", "other"]
CLASS_INDICES = (0, 3, 2, 3, 1)  # of degenerate, one-feature, compositional, hybrid and holistic


class Outcome(NamedTuple):
    class_share: Annotated[
        np.ndarray, "Each class's posterior mass, averaged over the agents.", Bounds(0, 1)
    ]


@numba.njit
def produce_signal(
    rng: np.random.Generator, language: np.ndarray, meaning: int, error: float, pragmatic: bool
) -> int:
    signal = fp.sample_categorical(rng, fp.compute_s0(WORLD, language, meaning, error))
    if pragmatic:
        # Simulate a listener who picks among the meanings with this signal, or else among all.
        homonym_count = (language == signal).sum()
        is_correct = language[meaning] == signal
        success_probability = is_correct / homonym_count if homonym_count else 1 / 4
        if rng.random() >= success_probability:
            signal = fp.sample_index(rng, 4)
    return signal


@fastevo.simulation(
    class_share=("generation", "language_class"),
    labels={"generation": 1, "language_class": CLASSES},
    citation="Kirby, Tamariz, Cornish & Smith 2015",
    default_sweep={"pragmatic": "true,false", "turnover": "true,false"},
)
@numba.njit
def population(
    rng: np.random.Generator,
    agents: Annotated[int, Bounds(1, 50_000)] = 2,
    bottleneck: Annotated[int, "The pairs that each agent learns from.", Bounds(0)] = 20,
    rounds: Annotated[int, "The pairs that a generation produces.", Bounds(1, 10**8)] = 20,
    error: Annotated[float, "The probability of a wrong signal.", Bounds(1e-9, 0.999)] = 0.05,
    generations: Annotated[int, Bounds(1, 10**7)] = 100,
    pragmatic: Annotated[bool, "Whether speakers avoid ambiguity."] = True,
    turnover: Annotated[bool, "Whether each generation is new to the language."] = True,
) -> Outcome:
    """Iterated learning in a population, under pressure from learning, communication or both."""
    data = [(0, 0), (1, 1), (2, 3), (3, 2)]  # This is the holistic language aa ab bb ba.
    class_share = np.zeros((generations, 4))
    for generation in range(generations):
        if turnover or generation == 0:
            posteriors = [fp.create_posterior(WORLD) for _ in range(agents)]
        for posterior in posteriors:
            for _ in range(bottleneck):
                meaning, signal = data[fp.sample_index(rng, len(data))]
                fp.observe_literal_speaker(posterior, meaning, signal, error)
            for index, share in enumerate(fp.get_class_shares(posterior)):
                class_share[generation, CLASS_INDICES[index]] += share / agents
        data.clear()
        for _ in range(rounds):  # No agent learns from these rounds.
            language = fp.sample_language(rng, posteriors[fp.sample_index(rng, agents)])
            meaning = fp.sample_index(rng, 4)
            data.append((meaning, produce_signal(rng, language, meaning, error, pragmatic)))
    return Outcome(class_share)
