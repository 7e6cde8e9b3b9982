"""Build the alias tables from which a kernel draws a speaker and a hearer."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..jobs.specification import Array
from ..kernels.lexicon.alias_table import ALIAS_BUCKET, build_edge_alias_table
from ..kernels.lexicon.limits import INDEX_BITS
from ..options.parsers import Label, LabeledValue
from .generators import build_graph, estimate_edge_count

MAX_CACHED_EDGES = 2**14


def get_alias_table(label: Label, agents: int, seed: int, run: int) -> Array:
    """Return the table of speaker << INDEX_BITS | hearer, ascending. It is empty for `complete`."""
    if label == "complete":
        return np.empty(0, ALIAS_BUCKET)
    if isinstance(label, LabeledValue):
        return _build_alias_table(label.data["edges"], label.data.get("weights"))
    is_small = estimate_edge_count(label, agents) <= MAX_CACHED_EDGES
    return (_get_cached_table if is_small else _generate_table)(label, agents, seed, run)


def _generate_table(label: str, agents: int, seed: int, run: int) -> Array:
    return _build_alias_table(list(build_graph(label, agents, seed, run).edges))


_get_cached_table = lru_cache(maxsize=256)(_generate_table)


def _build_alias_table(edges: list[Any], weights: list[float] | None = None) -> Array:
    """Return an alias table with an entry for each direction of each edge."""
    sources, targets = np.array(edges, np.int64).T
    arcs = np.concatenate([sources << INDEX_BITS | targets, targets << INDEX_BITS | sources])
    order = np.argsort(arcs)
    alias_table = np.ones(len(arcs), ALIAS_BUCKET)
    alias_table["outcome"] = alias_table["alias"] = arcs[order]
    if weights:
        build_edge_alias_table(alias_table, np.tile(weights, 2)[order] / max(weights))
    return alias_table
