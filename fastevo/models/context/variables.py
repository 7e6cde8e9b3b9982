"""The variables of the context model's results."""

import numpy as np

from ...jobs.specification import PROPORTION, Array, Axes, Rows, Variable
from ...kernels.context.records import Batch
from .world import FEATURE_GROUPS, FEATURES

NO_LANGUAGE = -(2**63)  # padding. Unlike -1, it cannot index a language by mistake
TOP_LANGUAGE_COUNT = 32  # the languages that a replay lists, in a world that is not enumerable

EVOLVE = {
    "class_share": Variable(
        "f4",
        "Each class's posterior mass after communication, averaged over speaker and listeners.",
        ("generation", "language_class"),
        bounds=PROPORTION,
    ),
    "feature_share": Variable(
        "f4",
        "The one-feature mass, by the feature expressed.",
        ("generation", "feature"),
        bounds=PROPORTION,
    ),
    "success": Variable(
        "f4",
        "The share of rounds in which the guess was right.",
        ("generation",),
        bounds=PROPORTION,
    ),
    "most_probable_language": Variable(
        "i8",
        "The language with the most of that mass, as an index into fastevo.languages().",
        ("generation",),
        fill=NO_LANGUAGE,
    ),
    "drawn_language": Variable(
        "i8",
        "One language drawn in proportion to that mass, as an index into fastevo.languages().",
        ("generation",),
        fill=NO_LANGUAGE,
    ),
    "context_belief": Variable(
        "f4",
        "The speaker's belief in its partner's type as a round begins; the mean over generations.",
        ("turn", "context_type"),
        bounds=PROPORTION,
    ),
    "community_belief": Variable(
        "f4",
        "The speaker's expected theta after each partner; the mean over generations.",
        ("partner", "context_type"),
        bounds=PROPORTION,
    ),
}
DRAWN = {
    "drawn_type": Variable(
        "f4",
        "A drawn partner's type: 0 first, 1 second, 2 mixed, 3 third; NaN for a fixed partner.",
        ("generation", "partner"),
    )
}
_ROUND = ("generation", "turn")
REPLAY = {
    "listener": Variable("i8", "The partner of each round.", ("turn",)),
    "context": Variable("U", "The two meanings that the listener chose between.", _ROUND),
    "target": Variable("U", "The meaning to convey.", _ROUND),
    "signal": Variable("U", "What the speaker said.", _ROUND),
    "guess": Variable("U", "The meaning that the listener chose.", _ROUND),
    "passed_on": Variable("?", "Whether the next generation learned from this round.", _ROUND),
    "learning_data": Variable(
        "i8",
        "How often a generation heard each signal for each meaning.",
        ("generation", "meaning", "utterance"),
    ),
    "posterior": Variable(
        "f8",
        "The posterior after communication, averaged over speaker and listeners.",
        ("generation", "language"),
    ),
    "heaviest_language": Variable(
        "i8",
        "The languages with the most of the posterior, as indices, down to 1e-12 of it.",
        ("generation", "rank"),
        fill=NO_LANGUAGE,
    ),
    "heaviest_posterior": Variable(
        "f8",
        "Their posterior after communication, averaged over speaker and listeners.",
        ("generation", "rank"),
    ),
}


def get_stored_generations(axes: Axes) -> Array:
    """Return the generations, from 1, that any cell of the job with `axes` stores."""
    stored = np.zeros(1 + max(axes["generations"]), bool)
    for thin in axes["thin"]:
        stored[thin::thin] = True
    return np.flatnonzero(stored)


def get_feature_names(axes: Axes) -> tuple[str, ...]:
    """Return the features that any world of the job with `axes` has."""
    return FEATURES[: 1 + max(name.count("x") for name in axes["features"])]


def build_evolve_rows(axes: Axes, batch: Batch, row_indices: Array) -> Rows:
    """Return the result variables for `row_indices` of `batch`."""
    shares, feature_count = batch.shares[row_indices], len(batch.type_pairs) - 1
    by_feature = shares[..., FEATURE_GROUPS[: len(get_feature_names(axes))]]
    by_feature[..., feature_count:] = np.nan
    for group in FEATURE_GROUPS[1:]:
        shares[..., 1] += shares[..., group]

    def reorder_types(belief: Array) -> Array:
        """Move the type third, which the kernel has last or not at all, before mixed."""
        if len(get_feature_names(axes)) == 2:
            return belief
        return np.insert(belief[..., :3], 2, belief[..., 3] if feature_count == 3 else np.nan, -1)

    rows = {
        "class_share": np.minimum(shares[..., :5], 1),
        "feature_share": np.minimum(by_feature, 1),
        "success": batch.success[row_indices],
        "most_probable_language": batch.most_probable_language[row_indices],
        "drawn_language": batch.drawn_language[row_indices],
        "context_belief": reorder_types(batch.context_belief[row_indices]),
        "community_belief": reorder_types(batch.community_belief[row_indices]),
    }
    return rows | ({"drawn_type": batch.drawn_types[row_indices]} if batch.drawn_types.size else {})
