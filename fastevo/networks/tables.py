"""Read a table as an adjacency matrix or as an edge list, by the rules in docs/networks.md."""

import re
import unicodedata

import numpy as np
import pandas as pd

from ..options.parsers import ValidationError
from .delimited_text import parse_table
from .edge_list import EdgeList, ReadOptions, Table

_NODE = r"(node|agent|vertex|id|name|person)[ _.]?"
_TITLE_PATTERNS = (
    rf"#?({_NODE})?(source|src|from|speaker|sender|ego)([ _.]?(node|id))?",
    rf"#?({_NODE})?(target|dst|to|hearer|receiver|alter)([ _.]?(node|id))?",
    rf"({_NODE}|[vx])(\d|[abc])",
)
_R_NAME_EDITS = re.compile(r"^[xv](?=\d)|\W")  # R writes the titles 1 and a b as X1 and a.b.
MAX_AMBIGUOUS_SIZE = 5  # An edge list with this many columns may be square by chance.


def _find_endpoint_titles(titles: list[str]) -> list[int]:
    """Return the indices of two titles such as from,to or node1,node2, or an empty list."""
    sources, targets, numbered = (
        [i for i, title in enumerate(titles) if re.fullmatch(pattern, title, re.IGNORECASE)]
        for pattern in _TITLE_PATTERNS
    )
    indices = sources + targets if len(sources) == len(targets) == 1 else numbered
    return indices if len(indices) == 2 else []


def _split_header(table: Table, options: ReadOptions) -> tuple[Table, list[int]]:
    """Return `table` with titles and without its header, and the indices of the remaining rows."""
    first, is_body = list(table.text[0]), (table.text != table.text[0]).any(1)
    is_filled, endpoints = table.text[is_body] != "", _find_endpoint_titles(first)
    is_numeric = is_filled.any(0) & ~(is_filled & np.isnan(table.numbers[is_body])).any(0)
    words = [first[i] for i in endpoints or np.flatnonzero(is_numeric)]
    nodes = set(table.text[is_body][:, endpoints or slice(2)].ravel()) - {""}
    has_words = words and (endpoints or np.isnan(table.numbers[0, is_numeric]).all())
    are_numbers = all(name.isdecimal() and int(name) for name in options.columns)
    is_named = not are_numbers and set(first) & set(options.columns)
    is_detected = is_named or (has_words and nodes.isdisjoint(words))
    has_index = not first[0] and is_filled[:, 0].any()
    if options.header is False or not (options.header or is_detected or has_index):
        first, is_body[:] = [""] * len(first), True
    elif not (np.isnan(table.numbers[0]).all() and nodes.isdisjoint(first)):
        is_body[1:] = True  # Concatenated files repeat their header, but this one may be an edge.
    titles = [title or str(i + 1) for i, title in enumerate(first)]
    return Table(titles, table.text[is_body], table.numbers[is_body]), is_body.nonzero()[0].tolist()


def _read_matrix(table: Table, has_header: bool | None) -> EdgeList | None:
    """Return the edges of `table` if it is a square of numbers inside any labels."""
    for top, left in ((0, 0), (1, 0), (0, 1), (1, 1)):  # These count label rows and columns.
        size, width = table.text[top:, left:].shape
        has_wrong_corner = top == left and np.isnan(table.numbers[0, 0]) != top
        if size != width or size < 3 or has_wrong_corner or has_header not in (None, top):
            continue
        matrix = np.where(table.text[top:, left:] == "", 0, table.numbers[top:, left:])
        above, beside = list(table.text[0, left:]), list(table.text[top:, 0])
        nodes = above if top else beside if left else [str(i) for i in range(size)]
        if labels_match := top and left and sorted(above) == sorted(beside):
            matrix = matrix[np.argsort(beside)][np.argsort(np.argsort(above))]
        has_loops = np.nan_to_num(matrix.diagonal()).any()
        np.fill_diagonal(matrix, 0)
        is_symmetric = (matrix == matrix.T).all()
        has_names = labels_match and np.isnan(table.numbers[0, 1:]).all()
        if has_names and np.isnan(matrix).any():
            row, column = (nodes[i] for i in np.argwhere(np.isnan(matrix))[0])
            raise ValidationError(
                f"its entry in row {row} and column {column} is not a number such as 2.5"
            )
        if np.isnan(matrix).any() or len(set(nodes) - {""}) < size:
            continue
        if top and left and not (labels_match or is_symmetric):
            # Different labels suggest an incidence matrix, unless one side is only a numbering.
            sides = [[_R_NAME_EDITS.sub("", s.lower()) for s in side] for side in (above, beside)]
            numberings = ([str(i + start) for i in range(size)] for start in (0, 1))
            if sides[0] != sides[1] and not any(numbering in sides for numbering in numberings):
                continue
        is_large = size > MAX_AMBIGUOUS_SIZE and (labels_match or not left)
        if is_symmetric or not has_loops or has_names or is_large:
            endpoints = np.argwhere(np.triu(matrix) if is_symmetric else matrix)
            weights = matrix[tuple(endpoints.T)]
            report = f"an adjacency matrix {'with' if top or left else 'without'} labels"
            return EdgeList(nodes, endpoints, None if (weights == 1).all() else weights, report)
    return None


def _infer_endpoints(table: Table, used: list[int], has_header: bool) -> list[int]:
    """Return the indices of the two endpoint columns, among the `used` ones."""
    if endpoints := _find_endpoint_titles(table.titles):
        return endpoints
    endpoints = [i for i in used if i not in table.find_titles("weight")]
    if not has_header and (table.numbers[:, used[2:]] == 1).all():
        return used[:2]
    values = table.numbers[:, used]  # Numbers beside row names may be an incidence matrix.
    is_matrix = used[0] > 0 and any(table.text[:, 0]) and not np.isnan(values).any()
    is_incidence = np.isin(values, (0, 1)).all() or np.isnan(table.numbers[:, 0]).all()
    if len(endpoints) != 2 or (is_matrix and is_incidence and endpoints == used):
        raise ValidationError(
            f"it is not clear which columns hold an edge's endpoints. The columns are {table}. "
            "Give `network_columns` A,B or A,B,WEIGHT, by name or by number from 1, and start any "
            "title line with '# '. An adjacency matrix needs plain numbers and the same names "
            "above and beside them; an incidence (two-mode) matrix is not supported"
        )
    return endpoints


def _check_node_names(nodes: list[str], text: str) -> None:
    """Reject names that differ only slightly, and unquoted ones that may end in a comment."""
    spellings: dict[str, str] = {}
    for name in nodes:
        key = re.sub(r"^[#%]|^0+(?=\d+$)|\.0*$", "", name.casefold())
        if spellings.setdefault(key, name) != name:
            raise ValidationError(
                f"it has both {spellings[key]} and {name}; spell them alike, or rename one"
            )
        if re.search(r" [#%] ", name) and f'"{name}"' not in text:
            raise ValidationError(
                f"{name} may end in a comment; give that its own line, or quote the name"
            )


def read_table(text: str, options: ReadOptions) -> EdgeList:
    """Return the network in the delimited `text`."""
    text = unicodedata.normalize("NFKC", text)
    table, line_numbers, delimiter = parse_table(text)
    first, is_bipartite = list(table.text[0]), re.match(r"\s*%\s*bip\b", text)  # KONECT marks it.
    is_pandas_header = delimiter == "," and first in (["0", "1"], ["0", "1", "2"])
    if is_pandas_header and options.header is None and "0" not in options.columns:
        raise ValidationError(
            f"its first line, {','.join(first)}, may be data or the default header of pandas. Say "
            "whether it is a header: --network-header true or false (network_header in Python)"
        )
    may_be_matrix = not (options.columns or is_bipartite or _find_endpoint_titles(first))
    if may_be_matrix and (matrix := _read_matrix(table, options.header)):
        return matrix
    table, rows = _split_header(table, options)
    has_header = 0 not in rows[:1]
    has_index = has_header and first[0] in ("", "Unnamed: 0")
    used = [i for i in range(has_index, len(first)) if any(table.text[:, i])]
    if len(set(used) - set(table.find_titles("weight"))) < 2:
        raise ValidationError(
            "it has no edge: a line must name two nodes, with a comma or space between"
        )
    selected = table.get_indices(options.columns) or _infer_endpoints(table, used, has_header)
    names = table.text[:, selected[:2]]
    if (is_incomplete := (names == "").any(1)).any():
        raise ValidationError(
            f"line {line_numbers[rows[is_incomplete.argmax()]]} does not name two nodes: one is "
            'empty or a missing value such as NA. If that is a name, write "NA"'
        )
    weights, report = table.read_weights(selected, used, options)
    report = f"endpoints in columns {' and '.join(table.titles[i] for i in selected[:2])}{report}"
    if is_bipartite:
        names, report = np.array(["left ", "right "], object) + names, f"{report}, as two node sets"
    codes, nodes = pd.factorize(names.ravel())
    endpoints = codes.reshape(-1, 2)
    _check_node_names(list(nodes), text)
    if not has_header:
        report += f"; no header, so line {line_numbers[0]} ({','.join(names[0])}) is an edge"
        counts = [str(len(np.unique(endpoints[1:]))), str(len(endpoints) - 1)]
        if list(names[0]) == counts and not options.columns and options.header is None:
            raise ValidationError(
                "its first line may count nodes and edges: give `network_header` true or false"
            )
    if weights is not None and options.unweighted:  # A table's 0 still means no edge.
        endpoints, weights = endpoints[weights != 0], None
    return EdgeList(list(nodes), endpoints, weights, report)
