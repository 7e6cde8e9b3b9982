"""The language of a chain's first learning data: a fixed one, or one drawn for each run."""

import numpy as np

from ...errors import InputError
from ...jobs.specification import Array
from ...kernels.context.transmission import draw_initial_variates
from .conditions import CLASSES, RANDOM_INITIAL_LANGUAGES
from .world import World


def check_initial_language(world: World, initial_language: str) -> None:
    """Raise InputError unless `world` has a language that matches `initial_language`."""
    if initial_language not in RANDOM_INITIAL_LANGUAGES:
        world.parse_language(initial_language)
    elif initial_language in CLASSES and not world.class_counts[CLASSES.index(initial_language)]:
        raise InputError(
            f"`initial_language` is {initial_language}, but {world} has no such language"
        )


def _propose_languages(world: World, initial_language: str, variates: Array) -> Array:
    """Map uniform `variates` to languages that are uniform over a superset of the class."""
    meaning_count, signal_count = len(world.meanings), len(world.signals)
    if initial_language in ("random", "hybrid"):
        return (variates[:, :meaning_count] * signal_count).astype(int)
    if initial_language == "compositional":
        return world.compositional[(variates[:, 0] * len(world.compositional)).astype(int)]
    shuffled = np.argsort(variates[:, :signal_count])
    if initial_language == "holistic":
        return shuffled[:, :meaning_count]
    if initial_language == "degenerate":
        return shuffled[:, [0] * meaning_count]
    ends = np.cumsum(world.one_feature_counts)
    feature = np.searchsorted(ends, variates[:, -1] * ends[-1], "right")
    return np.take_along_axis(shuffled, world.grid.T[feature], 1)


def draw_initial_languages(world: World, initial_language: str, seed: int, runs: Array) -> Array:
    """Return the signals [run, meaning] of each run's initial language.

    A class is sampled by rejection, with all its members equally probable.
    """
    if initial_language not in RANDOM_INITIAL_LANGUAGES:
        return np.tile(world.parse_language(initial_language), (len(runs), 1))
    languages = np.empty((len(runs), len(world.meanings)), np.int64)
    pending, attempt = np.arange(len(runs)), 0
    while len(pending):
        variates = np.empty((len(pending), len(world.meanings) + len(world.signals)))
        draw_initial_variates(seed, runs[pending], attempt, variates)
        languages[pending] = _propose_languages(world, initial_language, variates)
        if initial_language == "random":
            break
        pending = pending[
            world.classify_languages(languages[pending]) != CLASSES.index(initial_language)
        ]
        attempt += 1
    return languages
