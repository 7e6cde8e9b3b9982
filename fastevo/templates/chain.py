"""Iterated learning as laboratories run it, with Bayesian learners and no communication.

With samplers, the chain converges to the prior (Griffiths & Kalish 2007). The default world is that
of Kirby, Cornish & Smith (2008).

fastevo run THIS_FILE.py
"""

from typing import Annotated, Literal, NamedTuple

import numba
import numpy as np

import fastevo
import fastevo.primitives as fp
from fastevo import Bounds

CLASSES = ["degenerate", "one-feature", "compositional", "hybrid", "holistic"]


class Outcome(NamedTuple):
    final_words: Annotated[int, "The distinct signals in the last language.", Bounds(1, 64)]
    language: Annotated[np.ndarray, "The index of each meaning's signal."]
    class_share: Annotated[
        np.ndarray,
        "Each class's mass in the learner's posterior; at generation 0, the language's class.",
        Bounds(0, 1),
    ]


@numba.njit
def copy_row(row: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(row)):  # This compiles seconds faster than a slice assignment.
        row[i] = values[i]


@fastevo.simulation(
    language=("generation", "meaning"),
    class_share=("generation", "language_class"),
    labels={"language_class": CLASSES},
    citation="Kirby, Cornish & Smith 2008; Griffiths & Kalish 2007",
    default_sweep={"trained_meanings": "3:27:4", "learner": "sample,map"},
    default_plot={"x": "trained_meanings", "y": "final_words"},
)
@numba.njit
def chain(
    rng: np.random.Generator,
    world: fastevo.World = "3x3x3",
    trained_meanings: Annotated[int, "The meanings that a learner sees.", Bounds(0)] = 14,
    exposures: Annotated[int, "The productions that it sees of each.", Bounds(1)] = 2,
    error: Annotated[float, "The probability of a wrong signal.", Bounds(1e-12, 0.999)] = 0.06,
    learner: Literal["sample", "map"] = "sample",
    generations: Annotated[int, Bounds(1, 10**6)] = 10,
    initial_language: Annotated[tuple[int, ...], "Each meaning's signal; by default random."] = (),
) -> Outcome:
    """A chain of single learners, each trained on some meanings of the previous language."""
    meaning_count, initial_signals = world.meaning_count, np.array(initial_language, np.int64)
    if trained_meanings > meaning_count:
        raise ValueError("trained_meanings must not exceed the number of meanings in world")
    if len(initial_signals) not in (0, meaning_count):
        raise ValueError("initial_language must have one signal for each meaning in world")
    language, meanings = np.zeros(meaning_count, np.int64), np.arange(meaning_count)
    for meaning in meanings:
        if len(initial_signals):
            language[meaning] = initial_signals[meaning]
        else:
            language[meaning] = fp.sample_index(rng, world.signal_count)
    languages, shares = np.zeros((generations + 1, meaning_count)), np.zeros((generations + 1, 5))
    shares[0, fp.get_language_class(world, language)] = 1
    copy_row(languages[0], language)

    for generation in range(1, generations + 1):
        posterior = fp.create_posterior(world)
        for i in range(trained_meanings):  # a partial shuffle, which draws without replacement
            j = i + fp.sample_index(rng, meaning_count - i)
            meanings[i], meanings[j] = meanings[j], meanings[i]
            s0 = fp.compute_s0(world, language, meanings[i], error)
            for _ in range(exposures):
                signal = fp.sample_categorical(rng, s0)
                fp.observe_literal_speaker(posterior, meanings[i], signal, error)
        if learner == "sample":
            language = fp.sample_language(rng, posterior)
        else:
            language = fp.find_map_language(rng, posterior)
        copy_row(languages[generation], language)
        copy_row(shares[generation], fp.get_class_shares(posterior))
    is_used = np.zeros(world.signal_count, np.int64)
    for meaning in meanings:
        is_used[language[meaning]] = 1
    return Outcome(int(is_used.sum()), languages, shares)
