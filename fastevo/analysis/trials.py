"""Validate and encode a DataFrame of participants' training and test trials."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..jobs.specification import Array
from .dataframe_scoring import Columns, resolve_columns
from .dataframe_values import check_label_spellings, normalize_column

PHASES = ("train", "test")


class Trials(NamedTuple):
    """The trials, ordered by participant and then by phase."""

    feature_labels: dict[Any, list[Any]]  # by column, in the order of their codes
    signal_labels: dict[Any, list[Any]]
    feature_codes: Array  # [trial, feature]
    signal_codes: Array  # [trial, position]
    phase_sizes: Array  # [participant, phase]


def _encode_phases(column: pd.Series) -> Array:
    codes, labels = pd.factorize(normalize_column(column))
    phases = pd.Index(PHASES).get_indexer([str(label).lower() for label in labels])[codes]
    if (phases < 0).any():
        index = phases.argmin()
        raise InputError(
            f"column {column.name!r} holds {str(labels[codes[index]])!r} in row "
            f"{column.index[index]}, but a phase must be train or test. Rename or drop such rows"
        )
    return phases


def _encode_columns(table: pd.DataFrame, names: list[Any]) -> tuple[Array, dict[Any, list[Any]]]:
    """Return the codes [row, column] of the columns `names`, and each one's labels."""
    codes, labels = np.empty((len(table), len(names)), np.int64), {}
    for index, name in enumerate(names):
        column = normalize_column(table[name])
        check_label_spellings(column)
        codes[:, index], uniques = pd.factorize(column)
        labels[name] = uniques.tolist()
    return codes, labels


def encode_trials(
    table: pd.DataFrame, features: Columns, signal: Columns, by: Columns, phase: Hashable
) -> Trials:
    """Return the trials of `table`; `fastevo.fit_learner` documents the parameters."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"`trials` must be a DataFrame, got {type(table).__name__}")
    if levels := [name for name in table.index.names if name and name not in table.columns]:
        table = table.reset_index(levels)
    selections = {"features": features, "signal": signal, "by": by, "phase": [phase]}
    names = {key: resolve_columns(table, key, value) for key, value in selections.items()}
    selected = table[[name for group in names.values() for name in group]].columns
    if selected.has_duplicates:
        raise InputError(
            f"{selected[selected.duplicated()][0]!r} must name one column, in only one of "
            "`features`, `signal`, `by` and `phase`"
        )
    if not 2 <= len(names["features"]) <= 4 or len(names["signal"]) != len(names["features"]):
        raise InputError(
            "`features` must name 2 to 4 columns, and `signal` as many, since a signal has one "
            f"position for each feature; got {names['features']} and {names['signal']}"
        )
    phases = _encode_phases(table[phase])
    if not phases.any():
        raise InputError(f"column {phase!r} holds test in no row, so there is nothing to fit")
    feature_codes, feature_labels = _encode_columns(table, names["features"])
    signal_codes, signal_labels = _encode_columns(table, names["signal"])
    participants = np.zeros(len(table), np.int64)
    for codes in _encode_columns(table, names["by"])[0].T:
        participants = pd.factorize(participants * len(table) + codes)[0]
    keys = participants * len(PHASES) + phases
    order = np.argsort(keys, kind="stable")
    sizes = np.bincount(keys, minlength=(participants.max() + 1) * len(PHASES))
    return Trials(
        feature_labels,
        signal_labels,
        feature_codes[order],
        signal_codes[order],
        sizes.reshape(-1, len(PHASES)),
    )


def list_suspect_labels(trials: Trials) -> list[str]:
    """Return a note on each sign of a mistyped label, which would change the fit."""
    codes = np.hstack([trials.feature_codes, trials.signal_codes])
    columns = (trials.feature_labels | trials.signal_labels).items()
    notes = [
        f"column {name!r} holds {labels[code]!r} in only one row, which enlarges the world"
        for (name, labels), column_codes in zip(columns, codes.T, strict=True)
        for code in np.flatnonzero(np.bincount(column_codes) == 1)
    ]
    if untrained_count := (trials.phase_sizes[:, 0] == 0).sum():
        notes.append(f"{untrained_count:,} of the participants had no training trials")
    return notes
