"""Score the languages in a DataFrame that has one row per meaning and language."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import batched, groupby
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, suggest_name
from ..jobs.specification import Array
from .complexity import compute_complexity
from .dataframe_values import (
    check_label_spellings,
    convert_to_lowercase,
    encode_words,
    normalize_column,
)
from .language_metrics import (
    MAX_BATCH_ENTRIES,
    MetricOptions,
    compute_metrics,
    compute_paired_distances,
    compute_word_distances,
)
from .meaning_distances import Distance, create_distance_lookup

type Columns = Hashable | Iterable[Hashable] | None

MAX_MEANINGS = 5000


def resolve_columns(table: pd.DataFrame, parameter: str, selection: Any) -> list[Any]:
    """Return `selection` (None, a name or several names) as a list of columns of `table`."""
    if selection is None:
        return []
    names = list(selection) if pd.api.types.is_list_like(selection) else [selection]
    for name in names:
        if name not in table.columns:
            hint = suggest_name(repr(name), map(repr, table.columns))
            header_row = table.attrs.get("header_row")  # set by read_csv_table
            source = f"the header in row {header_row}" if header_row else "the table"
            raise InputError(
                f"`{parameter}` names {name!r}, but {source} has no such column; {hint}"
            )
    return names


def _normalize_columns(table: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    selected = table[names]
    if not selected.columns.is_unique:
        duplicate = selected.columns[selected.columns.duplicated()][0]
        raise InputError(
            f"{duplicate!r} must name one column, in only one of `word`, `features` and `by`"
        )
    normalized = selected.copy()
    for name in names:
        normalized[name] = normalize_column(selected[name]).array
    return normalized


def _format_features_error(table: pd.DataFrame, word: Any, by: list[Any]) -> str:
    """Return the error message for a missing `features`, with a suggested value.

    The suggestion is a minimal set of columns that identifies the first language's meanings.
    """
    message = "`features` is required for a DataFrame, and names the columns that define a meaning"
    candidates = [name for name in table.columns.unique() if name not in (word, *by)]
    if not candidates:
        return f"{message}, but the table has no columns besides `word` and `by`"
    in_first_language = table[by].astype(str).eq(table[by].astype(str).iloc[0]).all(axis=1)
    rows = table.loc[in_first_language.to_numpy(), candidates].head(MAX_MEANINGS).astype(str)
    features = list(candidates)
    # Eliminate row identifiers, such as a trial number, first; then go from right to left.
    identifiers = [name for name in candidates if not rows[[name]].duplicated().any()]
    for name in [*identifiers, *reversed(candidates)]:
        remaining = [feature for feature in features if feature != name]
        if remaining and not rows[remaining].duplicated().any():
            features = remaining
    message += f". If these are the features of your design, pass features={features}"
    if other_columns := [name for name in candidates if name not in features]:
        message += f"; the other columns are {other_columns}"
    return f"{message}. Columns that identify a language belong in `by`"


def _select_rows(keys: pd.DataFrame, words: Array, repeats: str) -> Array:
    """Return one row index for each distinct row of `keys`, which are `features` and `by`."""
    is_duplicate = keys.duplicated().to_numpy()
    if not is_duplicate.any():
        return np.arange(len(keys))
    meanings = keys.groupby(list(keys.columns), observed=True, sort=False).ngroup().to_numpy()
    if repeats == "error":
        first, second = np.flatnonzero(meanings == meanings[is_duplicate.argmax()])[:2]
        row = keys.iloc[[first]].astype(object).iloc[0]
        raise InputError(
            f"the meaning with {', '.join(f'{name} {value}' for name, value in row.items())} has "
            f"several rows ({keys.index[first]} and {keys.index[second]}), but a language has one "
            "word per meaning. `by` must identify a language, and `features` a meaning within it. "
            "For repeated productions, set `repeats` to last or modal"
        )
    rows = pd.DataFrame({"meaning": meanings, "word": pd.factorize(words)[0]})
    if repeats == "modal":
        rows["count"] = rows.groupby(["meaning", "word"]).transform("size")
        rows = rows.sort_values("count", kind="stable")
    return np.sort(rows.drop_duplicates("meaning", keep="last").index)


def _encode_feature(column: pd.Series) -> Array:
    """Return a code for each value, in an order that depends on neither row order nor dtype."""
    codes, labels = pd.factorize(column)
    return np.argsort(np.argsort([str(label) for label in labels]))[codes]


def _iter_batch_scores(
    language_rows: list[Array],
    words: Array,
    feature_codes: Array,
    get_distances: Callable[[Array], Array | None],
    options: MetricOptions,
) -> Iterator[dict[str, Array]]:
    """Yield the metrics of each batch of consecutive languages that have the same meanings."""

    def get_batch_key(rows: Array) -> tuple[int, bytes, bytes | None]:
        distances = get_distances(rows)
        distance_bytes = None if distances is None else distances.tobytes()
        return len(rows), feature_codes[rows].tobytes(), distance_bytes

    for (meaning_count, _, distance_bytes), group in groupby(language_rows, get_batch_key):
        distances = None if distance_bytes is None else np.frombuffer(distance_bytes)
        for batch in batched(group, MAX_BATCH_ENTRIES // meaning_count**2 or 1, strict=False):
            languages, features = words[np.array(batch)].tolist(), feature_codes[batch[0]]
            matrices = np.stack([compute_word_distances(w, options.normalize) for w in languages])
            metrics = compute_metrics(matrices, features, distances, options)
            yield metrics | {"complexity": compute_complexity(languages, features)}


def find_generation_column(names: Iterable[Any]) -> Any:
    """Return the first of `names` that is "generation" in any case, or None."""
    return next((name for name in names if str(name).strip().lower() == "generation"), None)


def parse_generations(column: pd.Series) -> Array:
    """Return `column` as integers, also where it holds them as text or as categories."""
    codes, labels = pd.factorize(column)
    numbers = pd.to_numeric(pd.Series(labels.tolist()).map(str), errors="coerce").astype(float)
    if (is_invalid := numbers % 1 != 0).any():
        raise InputError(
            f"the change requires integers in the generation column {column.name!r}, got "
            f"{labels.tolist()[is_invalid.argmax()]!r}. Correct the column, or rename it and omit "
            "`generation` to score without the change"
        )
    if numbers.duplicated().any():
        spellings = labels[numbers == numbers[numbers.duplicated()].iloc[0]].tolist()
        raise InputError(f"column {column.name!r} spells one generation as each of {spellings}")
    return numbers.to_numpy(np.int64)[codes]


def _find_parents(keys: pd.DataFrame, generation: Any) -> Array:
    """Return, per row, the index of the row whose key differs only by `generation` - 1, or -1."""
    parent_keys = keys.copy()
    parent_keys[generation] -= 1
    return pd.MultiIndex.from_frame(keys).get_indexer(pd.MultiIndex.from_frame(parent_keys))


def _check_chains(languages: pd.DataFrame, generation: Any) -> None:
    """Reject keys of `languages` (the `by` columns) that separate generations of one chain."""
    generations = np.unique(languages[generation])
    if len(generations) == 1:
        return
    alternative = f"To score without the change, rename {generation!r} and omit `generation`"
    if 1 not in np.diff(generations):
        raise InputError(
            f"the change requires consecutive generations, but column {generation!r} goes from "
            f"{generations[0]} to {generations[1]}. To compare each with the previous one in the "
            f"table, renumber them 1, 2, 3 and so on. {alternative}"
        )
    parent_count = (_find_parents(languages, generation) >= 0).sum()
    chain_columns = [name for name in languages.columns if name != generation]
    for name in chain_columns:
        keys = languages.drop(columns=[name])
        if (
            not keys.duplicated().any()
            and (_find_parents(keys, generation) >= 0).sum() > parent_count
        ):
            raise InputError(
                f"the change compares languages that are equal in {chain_columns}, but {name!r} "
                f"differs between consecutive generations; remove it from `by`. {alternative}"
            )
    if not parent_count:
        raise InputError(
            f"the change compares languages that are equal in {chain_columns}, but no two "
            "consecutive generations are. `by` must hold only the generation and columns that "
            f"identify a chain, not a participant. {alternative}"
        )


def _compute_changes(
    keys: pd.DataFrame, words: Array, by: list[Any], generation: Any, normalize: bool
) -> pd.Series:
    """Return each word's distance from the previous generation's word for its meaning, or NaN."""
    codes = keys.copy()
    for name in keys.columns:
        is_generation = name == generation
        codes[name] = parse_generations(keys[name]) if is_generation else keys[name].factorize()[0]
    _check_chains(codes[by].drop_duplicates(), generation)
    parent_indices = _find_parents(codes, generation)
    has_parent = parent_indices >= 0
    changes = np.full(len(keys), np.nan)
    changes[has_parent] = compute_paired_distances(
        words[parent_indices[has_parent]].tolist(), words[has_parent].tolist(), normalize
    )
    return pd.Series(changes)


def score_dataframe(
    table: pd.DataFrame,
    word: Hashable,
    features: Columns,
    by: Columns,
    distance: Distance | None,
    generation: Hashable | None,
    repeats: str,
    ignore_case: bool,
    options: MetricOptions,
) -> pd.DataFrame:
    """Return one row of scores per language; `fastevo.score` documents the parameters."""
    if table.empty:
        raise InputError("`table` is empty; it needs a row for each meaning")
    if levels := [name for name in table.index.names if name and name not in table.columns]:
        table = table.reset_index(levels)
    word_columns = resolve_columns(table, "word", word)
    if len(word_columns) != 1:
        raise InputError(f"`word` must name one column, got {word!r}")
    word, by = word_columns[0], resolve_columns(table, "by", by)
    if not (features := resolve_columns(table, "features", features)):
        raise InputError(_format_features_error(table, word, by))
    if generation is None:
        generation = find_generation_column(by)
    elif generation not in by:
        raise InputError(f"`generation` must name a column of `by` ({by}), got {generation!r}")

    normalized = _normalize_columns(table, [*features, *by, word])
    keys = normalized[[*features, *by]]
    for name in keys.columns:
        check_label_spellings(keys[name])
    word_column = normalized[word].map(convert_to_lowercase) if ignore_case else normalized[word]
    words = encode_words(word_column)
    selected_rows = _select_rows(keys, words, repeats)
    table, keys, words = table.iloc[selected_rows], keys.iloc[selected_rows], words[selected_rows]
    grouped = keys.groupby(by or np.zeros(len(keys), int), observed=True)
    sizes, language_indices = grouped.size(), grouped.ngroup().to_numpy()
    if sizes.max() > MAX_MEANINGS:
        raise InputError(
            f"a language has {sizes.max():,} meanings, and the limit is {MAX_MEANINGS:,}"
        )
    get_distances = create_distance_lookup(table, features, distance)
    changes = None
    if generation is not None:
        changes = _compute_changes(keys, words, by, generation, options.normalize)

    # Sorted meanings make the seeded permutations independent of the row order.
    feature_codes = np.stack([_encode_feature(keys[name]) for name in features], 1)
    row_order = np.lexsort([*feature_codes.T[::-1], language_indices])
    language_rows = np.split(row_order, sizes.cumsum().to_numpy()[:-1])
    batches = list(_iter_batch_scores(language_rows, words, feature_codes, get_distances, options))
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    for name, values in zip(features, columns.pop("distinguished").T, strict=True):
        columns[f"distinguished_{name}"] = values
    if changes is not None:
        columns["change"] = changes.groupby(language_indices).mean().to_numpy()
    scores = pd.DataFrame(columns, sizes.index)
    scores.attrs.update(
        options.to_attrs(), generation=None if generation is None else str(generation)
    )
    return scores
