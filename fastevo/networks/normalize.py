"""Convert a user's file or graph to the canonical form that a job stores."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..kernels.lexicon.limits import MAX_AGENTS
from ..options.parsers import LabeledValue, ValidationError
from .edge_list import EdgeList, ReadOptions, check_count, convert_graph
from .files import read_file


def _read_graph(source: Any, options: ReadOptions) -> EdgeList:
    import networkx as nx

    try:
        graph = nx.Graph(source) if isinstance(source, Mapping) else source
    except nx.NetworkXException, TypeError:
        raise ValidationError(
            "a dict must give each node's neighbours, as networkx takes it"
        ) from None
    check_count(graph.number_of_edges(), "edges")
    defaults = graph.graph.get("edge_default", {})
    edges = [(source, target, defaults | data) for source, target, data in graph.edges(data=True)]
    return convert_graph({node: str(node) for node in graph}, edges, options, None)


def load_user_network(source: Any, options: ReadOptions, name: str | None) -> LabeledValue:
    """Read `source`, which is a path, a networkx graph or a dict that networkx accepts."""
    edges = read_file(source, options) if isinstance(source, Path) else _read_graph(source, options)
    edges = _merge_edges(edges._replace(weights=None) if options.unweighted else edges)
    nodes, endpoints, weights, report = _select_component(edges, options.largest_component)
    if len(nodes) > MAX_AGENTS:
        raise ValidationError(f"it has {len(nodes):,} nodes, and the limit is {MAX_AGENTS:,}")
    data = {"nodes": nodes, "edges": endpoints.tolist()}
    if weights is not None and weights.min() < weights.max():
        data["weights"] = weights.tolist()
    elif weights is not None:
        report += "; all weights are equal"
    return LabeledValue.from_data(data, name, report=report)


def _merge_edges(edges: EdgeList) -> EdgeList:
    """Drop loops, merge repeated edges and sort, so that the input's order changes no run."""
    nodes, endpoints, weights, report = edges
    is_edge = endpoints[:, 0] != endpoints[:, 1]
    if weights is not None:
        if (is_invalid := is_edge & ~((weights >= 0) & (weights < 1e300))).any():
            pair = " and ".join(nodes[i] for i in endpoints[is_invalid][0])
            raise ValidationError(
                f"the weight of {pair} is {weights[is_invalid][0]:g}. Weights must be finite and "
                "not negative; `unweighted` counts all edges alike"
            )
        is_edge &= weights > 0
    if not is_edge.any():
        raise ValidationError("it has no edge between two agents")
    ordered = sorted(nodes, key=lambda n: (not n.isdecimal(), n.isdecimal() and Decimal(n), n))
    index = {node: i for i, node in enumerate(ordered)}
    low, high = np.sort(np.array([index[node] for node in nodes])[endpoints[is_edge]], axis=1).T
    pairs, pair_indices = np.unique(low * len(nodes) + high, return_inverse=True)
    if repeat_count := len(low) - len(pairs):
        effect = "ignored" if weights is None else "added to the weights"
        report += f"; {repeat_count:,} repeated edge{'s' if repeat_count > 1 else ''} {effect}"
    if weights is not None:
        order = np.argsort(weights[is_edge])  # The rounding of a sum depends on its order.
        weights = np.bincount(pair_indices[order], weights[is_edge][order])
    return EdgeList(ordered, np.column_stack(np.divmod(pairs, len(nodes))), weights, report)


def _select_component(edges: EdgeList, largest_component: bool) -> EdgeList:
    """Return a connected network, which may be a part of `edges` only if `largest_component`."""
    nodes, endpoints, weights, report = edges
    adjacency = sparse.coo_array((np.ones(len(endpoints)), tuple(endpoints.T)), (len(nodes),) * 2)
    count, components = sparse.csgraph.connected_components(adjacency, directed=False)
    if count == 1:
        return edges
    sizes = np.bincount(components)
    in_largest = components == sizes.argmax()
    first_node = nodes[in_largest.argmax()]
    if not largest_component:
        listed = ", ".join([f"{size:,}" for size in np.sort(sizes)[::-1][:8]])
        advice = ". If its first line is a header, give `network_header` true"
        raise ValidationError(
            f"it is disconnected: of {count:,} components, the largest have {listed} nodes, and "
            f"no path leads from {nodes[in_largest.argmin()]} to {first_node}. `largest_component` "
            f"keeps only the largest{advice if '; no header' in report else ''}"
        )
    report += f"; the largest of {count:,} components"
    if np.count_nonzero(sizes == sizes.max()) > 1:
        report += f" (of equals, that of {first_node})"
    report += f", which leaves out {np.count_nonzero(~in_largest):,} nodes"
    nodes, is_kept = [nodes[i] for i in np.flatnonzero(in_largest)], in_largest[endpoints[:, 0]]
    endpoints = (np.cumsum(in_largest) - 1)[endpoints[is_kept]]
    return EdgeList(nodes, endpoints, None if weights is None else weights[is_kept], report)
