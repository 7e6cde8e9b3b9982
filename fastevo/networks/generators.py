"""Validate and build the graph that a network's label names."""

import hashlib
import math
from typing import Any

from ..errors import InputError
from ..options.parsers import (
    Label,
    LabeledValue,
    NumberParser,
    ValidationError,
    make_integer_parser,
)

_DEGREE = make_integer_parser(1, 10_000)
# Each setting of a family, as in small-world:6:0.2, has a parser and a default.
FAMILIES: dict[str, list[tuple[NumberParser, float]]] = {
    "complete": [],
    "ring": [(_DEGREE, 2)],
    "lattice": [],
    "small-world": [(_DEGREE, 4), (NumberParser(0, 1), 0.1)],
    "scale-free": [(_DEGREE, 2)],
}
BYTES_PER_EDGE = 400  # networkx needs this much memory while it builds a graph.


def _parse_label(label: str) -> tuple[str, list[Any]]:
    """Return the family's name and all its settings, with defaults for those omitted."""
    name, *fields = label.split(":")
    parsers, omitted = FAMILIES[name][: len(fields)], FAMILIES[name][len(fields) :]
    try:
        values = [parse(text) for (parse, _), text in zip(parsers, fields, strict=True)]
    except ValidationError, ValueError:
        raise ValidationError(
            "the forms are ring:NEIGHBOURS, small-world:NEIGHBOURS:REWIRING (0 to 1) and "
            "scale-free:LINKS"
        ) from None
    return name, values + [default for _, default in omitted]


def normalize_label(label: str) -> str:
    """Return `label` in lower case, with all its settings or, if they are the defaults, none."""
    name, settings = _parse_label(label.lower())
    is_default = settings == [default for _, default in FAMILIES[name]]
    return name if is_default else ":".join([name, *map(str, settings)])


def is_family(value: Any) -> bool:
    return isinstance(value, str) and value.lower().split(":")[0] in FAMILIES


def is_random(label: Label) -> bool:
    return isinstance(label, str) and label.split(":")[0] in ("small-world", "scale-free")


def _count_lattice_rows(agents: int) -> int:
    """Return the row count of the lattice of `agents` that is closest to a square."""
    return max(rows for rows in range(1, math.isqrt(agents) + 1) if agents % rows == 0)


def check_network(label: Label, agents: int, option_name: str = "network") -> None:
    """Raise InputError unless the network `label` can have `agents` nodes."""
    if isinstance(label, LabeledValue):
        if agents != (node_count := len(label.data["nodes"])):
            raise InputError(
                f"`{option_name}` {label} has {node_count} nodes, but `agents` is {agents}"
            )
        return
    name, settings = _parse_label(label)
    if name == "lattice" and _count_lattice_rows(agents) == 1:
        raise InputError(
            f"`agents` is {agents}, a prime, but a lattice needs rows × columns of them"
        )
    if settings and settings[0] >= max(agents, 3 if name == "ring" else 0):
        raise InputError(
            f"`agents` is {agents}, but `{option_name}` {label} needs more than {settings[0]}"
        )
    if name in ("ring", "small-world") and settings[0] % 2:
        raise InputError(f"`{option_name}` is {label}, but the number of neighbours must be even")


def estimate_edge_count(label: Label, agents: int) -> int:
    """Return an upper bound on the number of edges, without building the graph."""
    if isinstance(label, LabeledValue):
        return len(label.data["edges"])
    name, settings = _parse_label(label)
    if name == "complete":
        return agents * (agents - 1) // 2
    return int(
        agents * (2 if name == "lattice" else settings[0] / (1 if name == "scale-free" else 2))
    )


def build_graph(label: Label, agents: int, seed: int, run: int) -> Any:
    """Return a networkx graph on the nodes 0, 1, ... A random graph is new for each `run`."""
    import networkx as nx

    if isinstance(label, LabeledValue):
        graph = nx.Graph()
        graph.add_nodes_from((i, {"name": name}) for i, name in enumerate(label.data["nodes"]))
        graph.add_edges_from(label.data["edges"])
        for edge, weight in zip(label.data["edges"], label.data.get("weights", ()), strict=False):
            graph.edges[edge]["weight"] = weight
        return graph
    name, settings = _parse_label(label)
    digest = hashlib.sha256(f"graph {seed} {agents} {run}".encode()).digest()
    graph_seed = int.from_bytes(digest[:8])
    if name == "ring":
        return nx.circulant_graph(agents, range(1, settings[0] // 2 + 1))
    if name == "lattice":
        rows = _count_lattice_rows(agents)
        return nx.convert_node_labels_to_integers(
            nx.grid_2d_graph(rows, agents // rows, periodic=True)
        )
    if name == "small-world":
        return nx.connected_watts_strogatz_graph(agents, *settings, tries=10_000, seed=graph_seed)
    if name == "scale-free":
        return nx.barabasi_albert_graph(agents, *settings, seed=graph_seed)
    return nx.complete_graph(agents)
