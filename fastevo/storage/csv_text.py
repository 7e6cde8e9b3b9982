"""Formatting arrays as CSV with NumPy, which is several times faster than pandas' writer."""

import csv
import io
import re
from typing import Any

import numpy as np
import orjson
import pandas as pd

from ..jobs.specification import Array


def format_field(value: Any) -> bytes:
    if pd.isna(value) or value == "":
        return b""
    if isinstance(value, bool):
        return b"TRUE" if value else b"FALSE"  # R reads `True` as text
    if isinstance(value, str) and re.match(r"[=+\-@\t\r]", value):
        value = f"'{value}"  # a spreadsheet would evaluate it as a formula
    line = io.StringIO()
    csv.writer(line).writerow([value])
    return line.getvalue().removesuffix("\r\n").encode()


def _format_numbers(values: Array) -> Array:
    # orjson writes the shortest form of each number quickly, and starts no thread.
    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(","))
    lengths = np.diff(ends, prepend=-1) - 1
    width = max(lengths.max(), len("-inf"))
    windows = np.ndarray(len(text), f"S{width}", text + bytes(width), strides=1)  # one at each byte
    fields = windows[ends - lengths]
    length_masks = np.tri(width + 1, width, -1, np.uint8).take(lengths, 0)
    fields.view(np.uint8)[:] *= length_masks.ravel()
    if not np.isfinite(values).all():
        fields[np.isnan(values)] = b""
        fields[values == np.inf], fields[values == -np.inf] = b"inf", b"-inf"
    return fields


def format_fields(values: Array) -> Array:
    """Return the CSV field of each value, as fixed-width bytes. That of NaN is empty."""
    flat_values = np.ascontiguousarray(values).ravel()
    if flat_values.dtype.kind in "iuf" and flat_values.size:
        return _format_numbers(flat_values).reshape(values.shape)
    entries = flat_values.tolist()
    fields = {value: format_field(value) for value in set(entries)}
    return np.array([fields.get(value, b"") for value in entries], "S").reshape(values.shape)


def join_rows(columns: list[Array], row_mask: Array) -> Array:
    """Return the bytes of the rows in `row_mask`, to whose shape the `columns` broadcast.

    Each row starts with the previous row's newline, which is thus joined to its first label.
    """
    segments: list[Array] = []
    for index, column in enumerate(columns):
        for segment in (np.array(b"," if index else b"\n"), column):
            # Adjacent labels are joined once, not in every row.
            if segments and np.broadcast(segments[-1], segment).size * 4 <= row_mask.size:
                segment = np.strings.add(segments.pop(), segment)
            segments.append(segment)
    table = np.empty(row_mask.shape, [("", segment.dtype) for segment in segments])
    for name, segment in zip(table.dtype.names or (), segments, strict=True):
        table[name] = segment
    padded_bytes = (table if row_mask.all() else table[row_mask]).ravel().view(np.uint8)
    return padded_bytes[padded_bytes != 0]
