"""The states of the Markov state model, and the checks that a result's languages fit them."""

import json
from functools import cache

import numpy as np
import xarray as xr

from ...jobs.specification import Array
from ...options.parsers import LabeledValue
from .conditions import CLASSES
from .priors import get_custom_weights
from .world import get_world

WORLD = get_world("2x2", None)
STATE_COUNT = 18
MAX_ASYMMETRY = 5  # in standard errors; the test is repeated for each of the 256 languages
CLASS_REASON = "language_class does not have the context model's classes"
PRIOR_REASON = "the prior is not symmetric under relabeling"
INDEX_REASON = "most_probable_language is not an index into the 256 languages of 2x2"
ASYMMETRY_REASON = "the model is not symmetric under relabeling"


@cache
def get_states() -> Array:
    """Return each language's state: its orbit under the symmetries of the model.

    These swap the characters at a position, the two positions, or the values of a feature. Other
    permutations of the signals are no symmetry: they can turn a hybrid that is one word from a
    compositional language into one that is not, and merging those biases the shares.
    """
    flips = np.arange(4) ^ np.arange(4)[:, None]  # of the two bits of a signal or a meaning
    signal_maps = np.vstack([flips, np.array([0, 2, 1, 3])[flips]])
    images = signal_maps[:, WORLD.languages[:, flips]] @ WORLD.digit_weights
    return np.unique(images.min((0, 2)), return_inverse=True)[1]


def get_class_mask(name: str) -> Array:
    """Return the mask of the states of the class `name`."""
    return np.isin(np.arange(STATE_COUNT), get_states()[WORLD.classes == CLASSES.index(name)])


def _list_asymmetric_priors(result: xr.Dataset) -> list[str]:
    """Return the labels of the priors that are not constant within each state."""
    # A coding length depends on the characters: a grammar with aa is shorter than one with ab.
    labels, states = ["coding-length"], get_states()
    first_languages = np.unique(states, return_index=True)[1]
    for stored in json.loads(result.attrs.get("parameters", "{}")).get("prior", ()):
        if isinstance(stored, dict) and len(stored["data"]) == WORLD.size:
            weights = np.array(get_custom_weights(WORLD, LabeledValue.from_data(stored["data"])))
            if not np.allclose(weights, weights[first_languages[states]], atol=0):
                labels.append(stored["name"])
    return labels


def get_unsupported_reasons(result: xr.Dataset, cell_dims: list[str]) -> Array:
    """Return the reason why the states do not apply to each cell, or an empty string."""
    reasons = np.full([result.sizes[dim] for dim in cell_dims], "", object)

    def reject_cells(is_unsupported: xr.DataArray, reason: str) -> None:
        mask = is_unsupported.variable.any(set(is_unsupported.dims) - set(cell_dims))
        reasons[mask.set_dims({dim: result.sizes[dim] for dim in cell_dims}).values] = reason

    reject_cells(~result["language_class"].isin(CLASSES), CLASS_REASON)
    if "model" in result.attrs:  # A user's parameters may mean anything.
        return reasons
    if "prior" in result.coords:
        reject_cells(result["prior"].isin(_list_asymmetric_priors(result)), PRIOR_REASON)
    if "alphabet" in result.coords:
        reject_cells(result["alphabet"] > 2, "too many states: the alphabet is larger than 2")
    if "features" in result.coords:
        reject_cells(result["features"] != "2x2", "too many states: the world is larger than 2x2")
    return reasons


def measure_asymmetry(visits: Array, exits: Array) -> float:
    """Compare the exit rates of equivalent languages, given counts by [group, language].

    Return the largest deviation of a language from its state's rate, in standard errors.
    """
    is_equivalent = get_states()[:, None] == get_states()
    state_exits = exits.sum(0) @ is_equivalent
    expected = visits * state_exits / np.maximum(visits.sum(0) @ is_equivalent, 1)
    squares = ((exits - expected) ** 2).sum(0)
    # A language with few exits underestimates its variance, so the state's dispersion bounds it.
    dispersion = squares @ is_equivalent / np.maximum(state_exits, 1)
    variance = np.maximum(squares, dispersion * expected.sum(0))
    return float((abs((exits - expected).sum(0)) / np.sqrt(np.maximum(variance, 1))).max())
