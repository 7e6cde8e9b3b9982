"""Normalize and validate the values of a DataFrame of meanings and words."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import regex

from ..errors import InputError
from ..jobs.specification import Array

# Copied text also carries U+200B, U+2060 and U+FEFF, which have no width but are not whitespace.
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\u2060\ufeff"
GRAPHEME_CLUSTER = regex.compile(r"\X")
SEQUENCE_REPR = regex.compile(r"""[\[(](?:np\.str_\()?['"].*['"]\)?,?[\])]""", regex.DOTALL)


def normalize_text(value: Any) -> Any:
    """Strip text and convert it to NFC, also inside a list, tuple or array."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip(PADDING)).replace("\xa0", " ")
    if type(value) in (list, tuple):
        return type(value)(map(normalize_text, value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return np.frompyfunc(normalize_text, 1, 1)(value)
    return value


def _convert_to_hashable(value: Any) -> Any:
    """Convert lists and arrays to tuples, recursively, and sets to frozensets."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_convert_to_hashable, value))
    return frozenset(value) if isinstance(value, set) else value


def normalize_column(column: pd.Series) -> pd.Series:
    """Return `column` with normalized text and hashable values; reject missing values."""
    has_nan = column.hasnans
    if column.dtype == object:
        column = column.map(_convert_to_hashable)
    try:
        codes, uniques = pd.factorize(column, use_na_sentinel=False)
    except TypeError as error:
        raise InputError(
            f"column {column.name!r} must hold text, numbers, or lists of them ({error})"
        ) from error
    if any(isinstance(value, str | tuple) for value in uniques):
        values = pd.Series([normalize_text(value) for value in uniques])
        column = values.where(values != "").take(codes).set_axis(column.index).rename(column.name)
        spellings = values.dropna().drop_duplicates().map(str)
        if (collisions := spellings[spellings.duplicated()]).size:
            raise InputError(
                f"column {column.name!r} holds {collisions.iloc[0]} both as text and as another "
                "type; convert the column to one type"
            )
    if (is_missing := column.isna().to_numpy()).any():
        message = (
            f"column {column.name!r} is empty in {is_missing.sum():,} of the rows, first in row "
            f"{column.index[is_missing][0]}. Fill or drop these rows"
        )
        if has_nan:
            message += "; to read a word such as NA or null, pass keep_default_na=False to read_csv"
        raise InputError(message)
    return column


def check_label_spellings(column: pd.Series) -> None:
    """Reject labels that are probably one label mistyped, such as ball, Ball and "ball."."""
    labels_by_key: dict[str, str] = {}
    for label in column.unique():
        if isinstance(label, str):
            key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
            if labels_by_key.setdefault(key, label) != label:
                raise InputError(
                    f"column {column.name!r} holds {labels_by_key[key]!r} and {label!r}, which "
                    "differ only in case, character width or a final period. Use one spelling; if "
                    "they are distinct, rename one"
                )


def convert_to_lowercase(word: Any) -> Any:
    """Convert text to lowercase, also inside a tuple. `casefold` would expand ß to ss."""
    if isinstance(word, tuple):
        return tuple(map(convert_to_lowercase, word))
    return normalize_text(word.lower()) if isinstance(word, str) else word


def _split_word(word: Any, column_name: Hashable) -> list[Any]:
    """Return the segments of `word`: a tuple's elements, or the grapheme clusters of text."""
    if isinstance(word, str) and not SEQUENCE_REPR.fullmatch(word):
        return list(word) if word.isascii() else GRAPHEME_CLUSTER.findall(word)
    if isinstance(word, str):
        problem = (
            "a list of segments that was saved as text. Write each word as plain text, with one "
            "character for each segment; or, in Python, parse the column with ast.literal_eval"
        )
    elif not isinstance(word, tuple):
        problem = (
            "which is neither text nor a list of segments. If the words are text such as 007, "
            f"pass dtype={{{column_name!r}: str}} to read_csv. If they are category numbers, make "
            f"each one a single segment with table[{column_name!r}].map(lambda number: [number])"
        )
    elif word and all(isinstance(segment, str | Integral) and segment != "" for segment in word):
        return list(word)
    else:
        problem = "but a word needs at least one segment, each non-empty text or an integer"
    raise InputError(f"column {column_name!r} holds {word!r}, {problem}")


def encode_words(column: pd.Series) -> Array:
    """Return each word of a normalized `column` as a string with one code point per segment.

    RapidFuzz compares code points, so distances between these strings count segments.
    """
    codes, uniques = pd.factorize(column)
    words = uniques.tolist()
    code_points: dict[Any, str] = defaultdict(map(chr, count()).__next__)
    encoded_words = [
        "".join([code_points[segment] for segment in _split_word(word, column.name)])
        for word in words
    ]
    if len(set(map(type, words))) > 1:
        raise InputError(
            f"column {column.name!r} mixes text with lists of segments; convert it to one of them"
        )
    return np.array(encoded_words, object)[codes]
