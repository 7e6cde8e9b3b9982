"""A user's distances between meanings, given as a function of two rows or as a matrix."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..jobs.specification import Array
from .dataframe_values import normalize_column, normalize_text

type Distance = Callable[[Any, Any], float] | pd.DataFrame | Array | list[list[float]]

# Relative to the largest distance; it admits float32 rounding, as in a cosine distance.
DISTANCE_TOLERANCE = 1e-6


def _symmetrize_distances(matrix: Array, noun: str, labels: Any) -> Array:
    """Validate `matrix`, whose rows are the `noun` with `labels`, and remove its rounding error."""

    def reject_pairs(is_invalid: Array, requirement: str) -> None:
        if is_invalid.any():
            i, j = np.unravel_index(is_invalid.argmax(), matrix.shape)
            raise InputError(
                f"`distance` must {requirement}, got {matrix[i, j]} for {noun} {labels[i]} and "
                f"{labels[j]}, and {matrix[j, i]} in the reverse order"
            )

    reject_pairs(~np.isfinite(matrix), "be a finite number")
    tolerance = DISTANCE_TOLERANCE * np.abs(matrix).max()
    reject_pairs(matrix < -tolerance, "be non-negative")
    reject_pairs(np.abs(matrix - matrix.T) > tolerance, "be symmetric")
    reject_pairs(np.diag(matrix.diagonal() > tolerance), "be 0 on the diagonal")
    return (matrix + matrix.T) / 2


def _evaluate_function(table: pd.DataFrame, distance: Callable[[Any, Any], float]) -> Array:
    """Return the matrix of `distance` between the rows of `table`.

    Both argument orders are evaluated, because an asymmetric function would make the scores
    depend on the row order.
    """
    values = np.frompyfunc(normalize_text, 1, 1)(table.to_numpy(object))
    rows = [row for _, row in pd.DataFrame(values, table.index, table.columns, object).iterrows()]
    matrix = np.zeros((len(rows), len(rows)))
    for index, row in enumerate(rows):
        results = [0 if other is row else distance(row, other) for other in rows]
        for result_type, result in dict(zip(map(type, results), results, strict=True)).items():
            if not issubclass(result_type, Real | np.bool_):
                raise InputError(f"`distance` must return a finite number, got {result!r}")
        matrix[index] = results
    return _symmetrize_distances(matrix, "rows", table.index)


def _format_labels(labels: pd.Index) -> pd.Index:
    """Return `labels` as text, since a matrix read from a file has text as its column names."""
    return pd.Index([str(normalize_text(label)) for label in labels.tolist()])


def _label_array(distance: Any, meanings: pd.Index) -> pd.DataFrame:
    """Label an array with the distinct `meanings`, if their order is unambiguous."""
    labels = meanings.unique()
    if np.shape(distance) != (len(labels), len(labels)):
        raise InputError(
            f"`distance` must be a function of two rows, or a matrix with a row and a column for "
            f"each of the {len(labels)} meanings, got {type(distance).__name__} of shape "
            f"{np.shape(distance)}"
        )
    if not labels.is_monotonic_increasing:
        raise InputError(
            "`distance` has no labels, and its order is ambiguous because the table is not sorted "
            "by `features`; pass a DataFrame whose index and columns are the meanings"
        )
    return pd.DataFrame(distance, labels, labels)


def _align_matrix(table: pd.DataFrame, features: list[Any], distance: Any) -> tuple[Array, Array]:
    """Return `distance` as an array, and the index in it of each row of `table`."""
    names = features
    if isinstance(distance, pd.DataFrame) and set(distance.index.names) <= set(table.columns):
        names = list(distance.index.names)
    columns = [normalize_column(table[name]) for name in names]
    meanings = pd.MultiIndex.from_arrays(columns) if len(names) > 1 else pd.Index(columns[0])
    if not isinstance(distance, pd.DataFrame):
        distance = _label_array(distance, meanings)
    labels, column_labels = _format_labels(distance.index), _format_labels(distance.columns)
    if labels.has_duplicates or sorted(labels) != sorted(column_labels):
        raise InputError("`distance` must have the same distinct labels on its rows and columns")
    codes, distinct_meanings = meanings.factorize()
    indices = labels.get_indexer(_format_labels(distinct_meanings))[codes]
    if (indices < 0).any():
        row = indices.argmin()
        raise InputError(
            f"`distance` has no label {meanings.tolist()[row]!r}, which row {table.index[row]} has "
            f"in {names}; its first label is {labels[0]}"
        )
    matrix = distance.to_numpy(float)[:, column_labels.get_indexer(labels)]
    return _symmetrize_distances(matrix, "meanings", labels), indices


def create_distance_lookup(
    table: pd.DataFrame, features: list[Any], distance: Distance | None
) -> Callable[[Array], Array | None]:
    """Return a function from row indices of `table` to the distances of their pairs.

    The pairs are in the order of `numpy.triu_indices`. Without `distance` it returns None.
    """
    if distance is None:
        return lambda rows: None
    if callable(distance):
        return lambda rows: _evaluate_function(table.iloc[rows], distance)[
            np.triu_indices(len(rows), 1)
        ]
    try:
        matrix, indices = _align_matrix(table, features, distance)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"`distance` must be a square matrix of numbers ({error})") from error
    return lambda rows: matrix[*indices[rows][np.array(np.triu_indices(len(rows), 1))]]
