"""The inputs and outputs of the context kernel."""

from typing import Any, NamedTuple

import numpy as np

from ..support.jit import Array

FIRST, SECOND, MIXED, THIRD = range(4)  # context types; the last needs three features
# In a condition's partners, 3 is a type that is drawn anew in each generation, and third is 4.
DRAWN = 3
INITIAL_LANGUAGE_STREAM, SAMPLE_STREAM = 16, 17  # in addition to those of all models

# One cell's parameters. The fields that end in _index refer to `Batch.model_tables`.
SETTING = np.dtype(
    [(name, "i8") for name in ("generations", "thin", "rounds", "bottleneck", "partners")]
    + [(name, "i8") for name in ("table_index", "prior_index", "community_index")]
    + [(name, "f8") for name in ("error", "share_second", "share_mixed", "share_third")]
    + [("shared", "?")],
    align=True,
)
ROUND = np.dtype([(name, "u1") for name in ("pair", "signal", "guess", "passed_on")])


class Batch(NamedTuple):
    """The chains that one backend simulates in one world, one per row, and their outputs."""

    seed: int
    settings: Array  # SETTING[cell]
    partners: Array  # [cell, partner]: the context type
    initial_languages: Array  # [row, meaning]: the signal
    stored_generations: Array  # the generations, from 1, that the outputs hold
    cell: Array  # [row]
    run: Array  # [row]
    pairs: Array  # [pair, (meaning, distractor)], sorted by the feature in which they differ
    type_pairs: Array  # [context type, (start, end)]: a range of `pairs`
    model_tables: Any  # the backend's likelihood tables and priors

    shares: Array  # [row, generation, group of languages]
    success: Array  # [row, generation]
    most_probable_language: Array  # [row, generation]: a language
    drawn_language: Array  # [row, generation]: a language
    context_belief: Array  # [row, turn, type]
    community_belief: Array  # [row, partner, type]
    # The rows of these outputs are empty unless they are requested.
    drawn_types: Array  # [row, generation, partner]
    data: Array  # [row, generation, meaning, signal]: counts
    rounds: Array  # ROUND[row, generation, turn]
    top_languages: Array  # [row, generation, rank]: languages
    # [row, generation, rank], or [row, generation, language] in an enumerable world
    posterior: Array
