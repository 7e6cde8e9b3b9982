"""The public entry point for fitting a learner to participants' trials."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.dataframe_scoring import Columns
from ..analysis.profile_likelihood import Profile, maximize_profile
from ..analysis.trials import PHASES, Trials, encode_trials, list_suspect_labels
from ..errors import InputError
from ..models.context.conditions import CLASSES
from ..models.context.prior_fitting import (
    HOLISTIC,
    HYBRID,
    ClassEvidence,
    convert_bits_to_weights,
    diagnose_weights,
    maximize_weights,
)
from ..options.declarations import parse_value
from ..options.parsers import NumberParser, make_choice_parser, split_values
from ..primitives.literal_worlds import count_class_members, has_holistic_class
from ..primitives.trial_evidence import compute_trial_evidence
from ..primitives.worlds import World, create_world

MIN_ERROR = 1e-12
ERROR_GRID = (1e-4, 0.003, 0.02, 0.06, 0.15, 0.3, 0.5, 0.75, 1.0)  # as fractions of chance
MAX_LISTED_LABELS = 10
BITS_COLUMNS = [f"bits_{name.replace('-', '_')}" for name in CLASSES]

_parse_prior = make_choice_parser("classes", "uniform", "fitted")


def _create_table_world(trials: Trials) -> World:
    """Return the world of the table's labels, with the uniform prior."""
    for labels_by_column, limit in (trials.feature_labels, 9), (trials.signal_labels, 26):
        for name, labels in labels_by_column.items():
            if not 2 <= len(labels) <= limit:
                raise InputError(
                    f"column {name!r} must have from 2 to {limit} distinct values, but has "
                    f"{len(labels):,}: {', '.join(map(repr, labels[:MAX_LISTED_LABELS]))}"
                    + ", ..."
                    * (len(labels) > MAX_LISTED_LABELS)
                )
    features = "x".join(str(len(labels)) for labels in trials.feature_labels.values())
    alphabet = [len(labels) for labels in trials.signal_labels.values()]
    try:
        return create_world(features, "uniform", alphabet=alphabet, literal=True)
    except InputError as error:
        reason = str(error).replace("`", "")
        raise InputError(f"the table's labels define too large a world: {reason}") from None


def _create_evidence_function(trials: Trials, world: World) -> Callable[[float], ClassEvidence]:
    meanings = np.ravel_multi_index(tuple(trials.feature_codes.T), world.geometry.values)
    signals = np.ravel_multi_index(tuple(trials.signal_codes.T), world.geometry.characters)
    pairs = np.column_stack([meanings, signals]).astype(float)
    phase_ends = trials.phase_sizes.cumsum(dtype=float).reshape(trials.phase_sizes.shape)

    @lru_cache(maxsize=128)  # the priors share the grid
    def compute_evidence(error: float) -> ClassEvidence:
        (before, after), shares = compute_trial_evidence(world, pairs, phase_ends, error)
        return ClassEvidence(math.fsum(after - before), shares)

    return compute_evidence


def _diagnose_error(profile: Profile, chance: float) -> list[str]:
    if (profile.low, profile.high) == (MIN_ERROR, chance):
        return ["error is not identified: its interval is its whole range"]
    if profile.estimate in (MIN_ERROR, chance):
        bound = "lower boundary, 0" if profile.estimate == MIN_ERROR else "upper boundary, chance"
        return [f"error lies on its {bound}"]
    return []


def _fit_prior(
    world: World, compute_evidence: Callable[[float], ClassEvidence], prior: str, error: Any
) -> dict[str, Any]:
    """Return the row of `prior` in the result of `fit_learner`."""
    counts = np.array(count_class_members(world.geometry), float)
    classes = np.flatnonzero(counts).tolist()
    default_bits = create_world(
        world.features, alphabet=world.alphabet, literal=True
    ).get_class_bits()
    weights = {
        "classes": convert_bits_to_weights(np.array(default_bits.split(","), float)),
        "uniform": np.ones(len(CLASSES)),
    }
    starts = [*weights.values(), 1 / counts.clip(1)]  # the last gives the classes equal masses

    def compute_log_likelihood(value: float) -> float:
        if prior == "fitted":
            return maximize_weights(compute_evidence(value), classes, starts).log_likelihood
        return compute_evidence(value).compute_log_likelihood(weights[prior])

    chance = 1 - 1 / world.signal_count
    if error is None:
        grid = [MIN_ERROR, *(fraction * chance for fraction in ERROR_GRID)]
        profile = maximize_profile(compute_log_likelihood, grid)
        notes = _diagnose_error(profile, chance)
    else:
        profile, notes = Profile(error, math.nan, math.nan, compute_log_likelihood(error)), []
    parameter_count, bits_by_column = int(error is None), {}
    if prior == "fitted":
        evidence = compute_evidence(chance if math.isnan(profile.estimate) else profile.estimate)
        fitted_weights, weight_notes = diagnose_weights(evidence, classes, starts)
        bits = np.where(counts > 0, np.log2(fitted_weights[0] / fitted_weights), np.nan)
        if not has_holistic_class(world.geometry):
            bits[HOLISTIC] = bits[HYBRID]
        bits_by_column = dict(zip(BITS_COLUMNS, bits, strict=True))
        parameter_count += len(classes) - 1
        notes += weight_notes
    return {
        "error": profile.estimate,
        "error_low": profile.low,
        "error_high": profile.high,
        "log_likelihood": profile.log_likelihood,
        "parameter_count": parameter_count,
        "aic": 2 * parameter_count - 2 * profile.log_likelihood,
        **bits_by_column,
        "note": notes,
    }


def fit_learner(
    trials: pd.DataFrame,
    features: Columns,
    signal: Columns,
    by: Columns = "participant",
    prior: str | Sequence[str] = "classes",
    error: float | None = None,
    *,
    phase: Hashable = "phase",
) -> pd.DataFrame:
    """Fit a Bayesian learner to participants' trials, by exact maximum likelihood.

    Each participant draws one language from the posterior of the training trials, and produces
    every test signal from it by S0. Participants are independent, and share the parameters.

    Parameters
    ----------
    trials : pandas.DataFrame
        A row for each trial. Its labels define the world, which may have up to 27 meanings.
    features : list of str
        The two to four columns that define a meaning.
    signal : list of str
        The columns that hold a signal's positions, as many as `features`.
    by : str or list of str
        The columns that identify a participant.
    prior : str or list of str
        "classes", "uniform" or "fitted", which frees the classes' bits; or several to compare.
    error : float, optional
        A fixed probability of a mistake in S0. By default it is fitted, from 1e-12 to chance.
    phase : str
        The column that holds "train" or "test".

    Returns
    -------
    pandas.DataFrame
        By `prior`: `error`, its 95% profile interval `error_low` to `error_high`,
        `log_likelihood`, `parameter_count`, `aic`, and `delta_aic` above the lowest. The prior
        fitted adds `bits_degenerate`, which is 0, and so on. `note` names each estimate that lies
        on a boundary or is not identified. `attrs` describes the world and counts the trials.

    Examples
    --------
    >>> import fastevo, pandas as pd
    >>> rows = ["train ball red k o", "train ball blue k e", "train star red z o"]
    >>> rows += ["test ball red k o", "test ball blue k o", "test star blue z e"]
    >>> columns = ["phase", "shape", "color", "onset", "vowel"]
    >>> trials = pd.DataFrame(map(str.split, 3 * rows), columns=columns).assign(participant=1)
    >>> fit = fastevo.fit_learner(trials, ["shape", "color"], ["onset", "vowel"])
    >>> fit[["error", "error_low", "error_high"]].round(2).values.tolist()
    [[0.32, 0.08, 0.64]]
    """
    priors = dict.fromkeys(parse_value("prior", name, _parse_prior) for name in split_values(prior))
    if not priors:
        raise InputError("`prior` is empty, but it must name classes, uniform or fitted")
    if error is not None:
        error = parse_value("error", error, NumberParser(MIN_ERROR, 1, excludes_high=True))
    encoded = encode_trials(trials, features, signal, by, phase)
    world = _create_table_world(encoded)
    compute_evidence = _create_evidence_function(encoded, world)
    notes = list_suspect_labels(encoded)
    rows = [_fit_prior(world, compute_evidence, name, error) for name in priors]
    result = pd.DataFrame(rows, pd.Index(list(priors), name="prior"))
    result.insert(result.columns.get_loc("aic") + 1, "delta_aic", result.aic - result.aic.min())
    result["note"] = ["; ".join(own + notes) for own in result.pop("note")]
    result.attrs.update(
        features=encoded.feature_labels,
        signal=encoded.signal_labels,
        participant_count=len(encoded.phase_sizes),
        trial_counts=dict(zip(PHASES, encoded.phase_sizes.sum(0).tolist(), strict=True)),
    )
    return result
