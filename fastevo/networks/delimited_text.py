"""Split delimited text into a table of fields."""

import csv
import re
from statistics import mode

import numpy as np
import pandas as pd

from ..options.parsers import ValidationError
from .edge_list import Table, parse_number

MISSING_VALUES = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")
_SKIPPED_LINE = re.compile(r"[\s,;]*$|\s*[#%]([\s#%]|$)|sep=.$")
# networkx writes the nodes of a grid as (0, 1), and the attributes of an edge as {'weight': 4}.
_TUPLE = re.compile(r"(?<![^\s,;])\((?:[^()\n]|\([^()\n]*\))*\)(?![^\s,;])")
_ATTRIBUTE = re.compile(r"'([^']+)': (?:np\.\w+\(|')?([^,})']*)")


def _split_rows(lines: dict[int, str]) -> tuple[dict[int, list[str]], str]:
    """Return the fields of `lines` by line number, and the delimiter that most lines have."""
    unmarked = [line for line in lines.values() if line[:1] not in "#%"] or list(lines.values())
    sample = [re.sub(r'"[^"]*"', "x", line) for line in unmarked[:1000]]
    delimiter = next((d for d in "\t;,|" if 2 * sum(d in s for s in sample) >= len(sample)), " ")
    if delimiter == " " or not re.search(r"[^-+.\deE\s]", "".join(sample)):
        delimiter, lines = " ", {number: " ".join(line.split()) for number, line in lines.items()}
    rows = list(csv.reader(lines.values(), delimiter=delimiter, skipinitialspace=True))
    if len(rows) < len(lines):
        number = next((number for number, line in lines.items() if line.count('"') % 2), 1)
        raise ValidationError(f"a quotation mark is not closed on line {number}")
    return dict(zip(lines, rows, strict=True)), delimiter


def _split_networkx_rows(lines: dict[int, str]) -> tuple[dict[int, list[str]], str]:
    """Split lines that end in {attributes}, which become further columns under a header."""
    pairs = {number: line.partition("{")[0].rstrip(" \t;,|") for number, line in lines.items()}
    dicts = [line.partition("{")[2] for line in lines.values()]
    rows, delimiter = _split_rows(pairs)
    attributes = {text: {"weight": "1"} | dict(_ATTRIBUTE.findall(text)) for text in set(dicts)}
    keys = sorted({key for text in attributes for key, _ in _ATTRIBUTE.findall(text)})
    for row, text in zip(rows.values(), dicts, strict=True):
        row += [attributes[text].get(key, "") for key in keys]
    return {0: ["source", "target", *keys]} | rows, delimiter


def parse_table(
    text: str, missing_values: tuple[str, ...] = MISSING_VALUES
) -> tuple[Table, list[int], str]:
    """Return the untitled table in `text`, the line number of each row, and the delimiter."""
    if re.search(r"^\(+[^()\n]*,", text, re.MULTILINE):
        text = _TUPLE.sub(r'"\g<0>"', text)
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if not _SKIPPED_LINE.match(line)}
    if not lines:
        raise ValidationError("that file is empty")
    is_networkx = all(line.rstrip().endswith("}") for line in lines.values())
    rows, delimiter = (_split_networkx_rows if is_networkx else _split_rows)(lines)
    unmarked = {n: row for n, row in rows.items() if lines.get(n, " ")[0] not in "#%"} or rows
    (first_number, header), *body = unmarked.items()
    width = mode([len(header), *2 * [len(row) for _, row in body]])  # The header only breaks ties.
    if len(unmarked) < len(rows):  # "#a,b" is a row if it has a row's width, among words.
        has_words = any(re.search(r"[^-+.\deE\s,;|]", lines.get(n, "")) for n in unmarked)
        rows = {n: r for n, r in rows.items() if n in unmarked or (has_words and len(r) == width)}
    if len(header) == width - 1 > 1 and any(row[-1].strip() for _, row in body):
        names = [row[0] for _, row in body]  # R writes no title above its row names.
        is_numbered = all(map(str.isdecimal, names)) and not any(map(str.isdecimal, header))
        is_quoted = lines.get(first_number, "").startswith('"')
        if len(set(names)) == len(names) and (is_quoted or is_numbered or names == header):
            header.insert(0, "")
    for number, row in rows.items():
        if len(row) != width:
            if any(field.strip() for field in row[width:]) or len(row) < min(width, 2):
                raise ValidationError(
                    f"line {number} has {len(row)} column(s), and others have {width}. Quote names "
                    "that contain spaces or commas, and start a title or a comment with '# '"
                )
            row[:] = (row + [""] * width)[:width]

    # Node names recur, so each distinct field is converted once.
    codes, distinct = pd.factorize(np.array(list(rows.values()), object).ravel())
    missing = {value: "" for value in missing_values if f'"{value}"' not in text}
    fields = [missing.get(field, field) for field in map(" ".join, map(str.split, distinct))]
    strings = np.array(fields, object)
    # With semicolons, 0,5 is a number, and 1.200 may mean 1200 unless a field such as 0.5 occurs.
    decimal_point = re.compile(r"(?!-?[1-9]\d{0,2}\.\d{3}$)-?\d+\.\d+")
    if delimiter == ";" and not any(map(decimal_point.fullmatch, fields)):
        fields = [field.replace(".", "?").replace(",", ".") for field in fields]
    codes = codes.reshape(-1, width)
    while codes.shape[1] > 1 and not any(strings[codes[:, -1]]):
        codes = codes[:, :-1]
    numbers = np.array([parse_number(field) for field in fields])
    return Table([], strings[codes], numbers[codes]), list(rows), delimiter
