"""Select the endpoints and weights of edges from titled columns, for every format."""

import re
import shlex
from typing import Any, NamedTuple

import numpy as np

from ..jobs.specification import Array
from ..options.parsers import ValidationError

MAX_EDGES = 5 * 10**6  # Repeated edges count toward this limit.
BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_is_numeric = re.compile(rf"[-+.,]*\d[-+.,\de%]*|{'|'.join(BOOLEANS)}", re.IGNORECASE).fullmatch
Edge = tuple[Any, Any, dict[Any, Any]]  # An edge has a source, a target and attributes.


class ReadOptions(NamedTuple):
    columns: tuple[str, ...] = ()
    header: bool | None = None
    largest_component: bool = False
    unweighted: bool = False


class EdgeList(NamedTuple):
    nodes: list[str]
    endpoints: Array  # Each row holds two indices into `nodes`. Loops and repeats are allowed.
    weights: Array | None
    report: str  # This tells the user how the input was read.


def check_count(count: int, unit: str) -> None:
    if count > MAX_EDGES:
        raise ValidationError(f"it has {count:,} {unit}, and the limit is {MAX_EDGES:,}")


def parse_number(field: str) -> float:
    try:
        return np.nan if "_" in field else float(field)
    except ValueError:
        return np.nan


class Table(NamedTuple):
    titles: list[str]  # Without a header, these are numbers from 1.
    text: Array  # A missing value is "".
    numbers: Array  # A field that is not a number is NaN.

    def find_titles(self, *names: str) -> list[int]:
        return [i for i, title in enumerate(self.titles) if title.lower() in names]

    def __str__(self) -> str:
        samples = [", ".join(field[:20] for field in column) for column in self.text[:2, :12].T]
        return ", ".join(f"{self.titles[i]} ({sample})" for i, sample in enumerate(samples))

    def get_indices(self, names: tuple[str, ...]) -> list[int]:
        """Return the index of each column in `names`, which are titles or numbers from 1."""
        numbered = {str(i + 1): [i] for i in range(len(self.titles))}
        indices: list[int] = []
        for name in names:
            matches = [i for i, title in enumerate(self.titles) if title == name]
            if not matches or numbered.keys() >= set(names):
                matches = numbered.get(name) or self.find_titles(name.lower())
            if len(matches) != 1:
                problem = "several columns" if matches else "no column"
                raise ValidationError(
                    f"it has {problem} {name} for `network_columns`. It has {self}"
                )
            if matches[0] in indices:
                raise ValidationError(f"`network_columns` names the column {name} twice")
            indices += matches
        return indices

    def read_weights(
        self, selected: list[int], candidates: list[int], options: ReadOptions
    ) -> tuple[Array | None, str]:
        """Return the weights, if any, and a report. `selected` begins with the two endpoints."""
        if not options.columns and len(self.find_titles("weight")) == 1:
            selected = selected + self.find_titles("weight")
        unused = [i for i in candidates if i not in selected]
        report = f", nothing from {', '.join(self.titles[i] for i in unused[:8])}" if unused else ""
        if len(selected) == 2:
            for i in [] if options.columns or options.unweighted else unused:
                title, fields = self.titles[i], set(self.text[:, i])
                if title.lower() != "id" and len(fields) > 1 and any(map(_is_numeric, fields)):
                    ends = ",".join(self.titles[end] for end in selected)
                    raise ValidationError(
                        f"its column {title} may hold weights. The columns are {self}. Give "
                        f"`network_columns` {shlex.quote(f'{ends},{title}')} if it does (0 is then "
                        f"no edge), or `network_columns` {shlex.quote(ends)} if not"
                    )
            return None, report
        weights = self.numbers[:, selected[2]].copy()
        for row in np.flatnonzero(np.isnan(weights)):
            source, target, field = self.text[row, selected]
            weights[row] = BOOLEANS.get(field.lower(), np.nan)
            if np.isnan(weights[row]) and not options.unweighted:
                problem = f"{field:.60}, not a number such as 2.5" if field else "missing"
                raise ValidationError(f"the weight of {source} and {target} is {problem}")
        usage = "" if options.unweighted else f", weights in {self.titles[selected[2]]}"
        return weights, usage + report


def convert_graph(
    names: dict[Any, str], edges: list[Edge], options: ReadOptions, file_format: str | None
) -> EdgeList:
    """Convert a parsed file, or a networkx graph if `file_format` is None, to an edge list."""
    check_count(len(edges), "edges")
    nodes, index = list(names.values()), {node: i for i, node in enumerate(names)}
    if len(set(nodes)) < len(nodes):
        raise ValidationError("two of its nodes have the same name")
    endpoints = np.array([index[node] for edge in edges for node in edge[:2]], int).reshape(-1, 2)
    keys = list(dict.fromkeys(key for *_, attributes in edges for key in attributes))
    text = np.empty((len(edges), 2 + len(keys)), object)
    table = Table(["source", "target", *map(str, keys)], text, np.full(text.shape, np.nan))
    text[:, :2] = np.array(nodes, object)[endpoints]
    for i, key in enumerate(keys, 2):  # As in networkx, an edge without a weight has 1.
        text[:, i] = [str(data.get(key, "")).strip() for *_, data in edges]
        table.numbers[:, i] = [parse_number(str(data.get(key, 1))) for *_, data in edges]
    if sorted((selected := table.get_indices(options.columns) or [0, 1])[:2]) != [0, 1]:
        raise ValidationError(
            f"`network_columns` must begin with source,target. Its columns are {table}"
        )
    identifiers = table.find_titles("id", "key", "label")
    candidates = [i for i in range(len(table.titles)) if file_format and i not in identifiers]
    weights, report = table.read_weights(selected, candidates, options)
    return EdgeList(nodes, endpoints, weights, (file_format or "a networkx graph") + report)
