"""The public entry point for scoring simulated and observed languages."""

from collections.abc import Hashable
from typing import overload

import pandas as pd
import xarray as xr

from ..analysis.dataframe_scoring import Columns, score_dataframe
from ..analysis.language_metrics import MetricOptions
from ..analysis.meaning_distances import Distance
from ..errors import InputError
from ..options.declarations import parse_value
from ..options.parsers import make_choice_parser, make_integer_parser, parse_flag
from ..registry import get_stored_spec

MAX_PERMUTATIONS = 10**7


@overload
def score(
    table: xr.Dataset,
    *,
    normalize: bool = True,
    correlation: str = "pearson",
    permutations: int = 0,
    language: str | None = None,
) -> xr.Dataset: ...


@overload
def score(
    table: pd.DataFrame,
    word: Hashable = "word",
    features: Columns = None,
    by: Columns = None,
    distance: Distance | None = None,
    *,
    generation: Hashable | None = None,
    repeats: str = "error",
    ignore_case: bool = False,
    normalize: bool = True,
    correlation: str = "pearson",
    permutations: int = 0,
) -> pd.DataFrame: ...


def score(
    table: pd.DataFrame | xr.Dataset,
    word: Hashable = "word",
    features: Columns = None,
    by: Columns = None,
    distance: Distance | None = None,
    *,
    generation: Hashable | None = None,
    repeats: str = "error",
    ignore_case: bool = False,
    normalize: bool = True,
    correlation: str = "pearson",
    permutations: int = 0,
    language: str | None = None,
) -> pd.DataFrame | xr.Dataset:
    """Compute the structure, cost, complexity and change of observed or simulated languages.

    Parameters
    ----------
    table : pandas.DataFrame or xarray.Dataset
        A DataFrame with one row per meaning and language, a result of `evolve`, or a result of a
        model with a `fastevo.World` and a signal index for each `meaning`.
    word : column name, default "word"
        The column of words. Text is compared by grapheme clusters, and a list, tuple or array by
        its elements. Numbers are rejected.
    features : column name or list of column names
        The columns that define a meaning. Required for a DataFrame.
    by : column name or list of column names, optional
        The columns that identify a language, such as chain and generation. By default the table
        is one language.
    distance : callable or matrix, optional
        The symmetric, non-negative distance between meanings: a function of two rows, or a
        DataFrame whose index and columns are the meanings. An array requires a table that is
        sorted by `features`. The default is the number of `features` in which they differ.
    generation : column name, optional
        The column of `by` that numbers the generations with consecutive integers. The default is
        the column of `by` named "generation"; without one, `change` is omitted.
    repeats : {"error", "last", "modal"}, default "error"
        The word of a meaning that has several rows in one language: that of its last row, or its
        most frequent word, and the last of those in a tie.
    ignore_case : bool, default False
        Whether to convert words to lowercase.
    normalize : bool, default True
        Whether to divide an edit distance by the longer word's length.
    correlation : {"pearson", "spearman"}, default "pearson"
        The correlation that `structure` is.
    permutations : int, default 0
        If positive, add the Mantel p-value `structure_p`, from this many seeded permutations, or
        exactly if the meanings have no more than that.
    language : str, optional
        The variable of a result to score: "most_probable_language" (the default) or
        "drawn_language" for `evolve`, and by default "language" for another model. A result
        accepts only this, `normalize`, `correlation` and `permutations`.

    Returns
    -------
    pandas.DataFrame or xarray.Dataset
        The metrics `structure`, `structure_z`, `words`, `cost`, `complexity`, `distinguished` and
        `change`, as defined in docs/measures.md. A DataFrame gives a DataFrame indexed by `by`,
        with a column `distinguished_<feature>` per feature. A result gives a Dataset with its
        dimensions, which `estimate_power` and the other statistics accept.

    Raises
    ------
    InputError
        If a parameter is invalid, or a value is missing or ambiguous.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastevo
    >>> table = pd.DataFrame(
    ...     {
    ...         "generation": [1, 1, 1, 1, 2, 2, 2, 2],
    ...         "shape": ["ball", "ball", "star", "star"] * 2,
    ...         "size": [1, 3, 1, 3] * 2,
    ...         "word": ["ka", "ki", "ma", "mi", "ka", "ka", "mi", "mi"],
    ...     }
    ... )
    >>> scores = fastevo.score(table, features=["shape", "size"], by="generation")
    >>> scores[["structure", "words", "cost", "change"]].round(2).reset_index()
       generation  structure  words  cost  change
    0           1        1.0      4   0.0     NaN
    1           2        0.5      2   1.0    0.25
    """
    repeats = parse_value("repeats", repeats, make_choice_parser("error", "last", "modal"))
    ignore_case = parse_value("ignore_case", ignore_case, parse_flag)
    options = MetricOptions(
        parse_value("normalize", normalize, parse_flag),
        parse_value("correlation", correlation, make_choice_parser("pearson", "spearman")),
        parse_value("permutations", permutations, make_integer_parser(0, MAX_PERMUTATIONS)),
    )
    if isinstance(table, xr.Dataset):
        from ..models.context.scores import score_result

        if (word, repeats, ignore_case) != ("word", "error", False) or any(
            value is not None for value in (features, by, distance, generation)
        ):
            raise InputError(
                "`word`, `features`, `by`, `distance`, `generation`, `repeats` and `ignore_case` "
                "apply only to a DataFrame, not to a result"
            )
        scores = score_result(table, language, options, with_complexity=True)
        model_dims = get_stored_spec(table.attrs).output_dims if "simulation" in table.attrs else ()
        output_dims = {*model_dims, "generation", "feature"} & set(map(str, scores.dims))
        return scores.assign_attrs(output_dims=" ".join(sorted(output_dims)))
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            "`table` must be a pandas DataFrame or a result, got "
            f"{type(table).__module__.partition('.')[0]}.{type(table).__name__}"
        )
    if language is not None:
        raise InputError(
            "`language` applies only to a result; use `by` to group a DataFrame's rows"
        )
    return score_dataframe(
        table, word, features, by, distance, generation, repeats, ignore_case, options
    )
