"""Social networks: who speaks to whom."""

import secrets
from typing import Any

import numpy as np

from ..errors import InputError
from ..kernels.lexicon.game_sampling import sample_any_pair, sample_edge
from ..kernels.lexicon.limits import INDEX_BITS, MAX_AGENTS
from ..kernels.support.generators import draw_generator_bits
from ..kernels.support.jit import Array, jit_inline
from ..kernels.support.primitive import jit_primitive, jit_primitive_inline
from ..kernels.support.vector_math import mask_uint16
from ..networks.generators import check_network
from ..networks.options import READER_OPTIONS, NetworkColumns, attach_reader_options
from ..networks.sampling import get_alias_table
from ..networks.sources import read_network
from ..options.parsers import Label, LabeledValue, Parser, ValidationError, make_integer_parser
from .checks import check_index
from .network_type import Network as Network


def build_network(label: Label, agent_count: int, seed: int, run: int) -> Network:
    """Return the network that the built-in game uses in run `run` of a job with `seed`.

    `label` is a result of `read_network` that has passed `check_network`. For any other edges,
    call `Network(agent_count, edge_table)` with an alias table from `fastevo.networks.sampling`.
    """
    return Network(agent_count, get_alias_table(label, agent_count, seed, run))


def _parse_argument(name: str, value: Any, parse: Parser) -> Any:
    try:
        return parse(value)
    except ValidationError as error:
        raise InputError(f"`{name}` is {value!s:.200}, but {error}") from None


def create_network(
    source: Any,
    agent_count: int | None = None,
    seed: int | None = None,
    *,
    network_columns: NetworkColumns = None,
    network_header: bool | None = None,
    largest_component: bool = False,
    unweighted: bool = False,
) -> Network:
    """Create a network, for calling a model's function directly. Call this from Python only.

    Parameters
    ----------
    source : str, path or networkx.Graph
        A name such as `complete`, `ring` or `small-world:4:0.1`, a file, or a graph.
    agent_count : int, optional
        The number of agents, which a name requires. A file or a graph has its own.
    seed : int, optional
        Selects a random graph: that of run 0 in a job with this seed. The default is random.
    network_columns, network_header, largest_component, unweighted
        How to read a file or a graph, as in `frontier`.

    Returns
    -------
    Network
        Its agents are numbered from 0, in the sorted order of the nodes' names.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> fp.create_network("small-world:4:0.1", 20, seed=1)
    <Network of 20 agents and 40 edges>
    """
    options = {
        "network_columns": network_columns,
        "network_header": network_header,
        "largest_component": largest_component,
        "unweighted": unweighted,
    }
    if options != {name: option.default for name, option in READER_OPTIONS.items()}:
        source = attach_reader_options({"source": [source], **options}, "source")["source"][0]
    label = _parse_argument("source", source, read_network)
    if agent_count is None:
        if not isinstance(label, LabeledValue):
            raise InputError(f"`agent_count` is None, but the network {label} requires it")
        agent_count = len(label.data["nodes"])
    count = _parse_argument("agent_count", agent_count, make_integer_parser(2, MAX_AGENTS))
    try:
        check_network(label, count, "source")
    except InputError as error:
        raise InputError(str(error).replace("`agents`", "`agent_count`")) from None
    seed = secrets.randbits(63) if seed is None else seed
    seed_parser = make_integer_parser(0, 2**63)
    return build_network(label, count, _parse_argument("seed", seed, seed_parser), 0)


@jit_primitive_inline
def get_agent_count(network: Network) -> int:
    """Return the number of agents in a network.

    Parameters
    ----------
    network : Network
        A model's parameter, or the result of `create_network`.

    Returns
    -------
    int
        The number of nodes.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> fp.get_agent_count(fp.create_network("ring", 10))
    10
    """
    return network.agent_count


@jit_primitive_inline
def sample_pair(rng: np.random.Generator, network: Network) -> tuple[int, int]:
    """Draw an edge in proportion to its weight, and then a direction.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    network : Network
        A model's parameter, or the result of `create_network`.

    Returns
    -------
    tuple of int
        The speaker and the hearer, who differ.

    Examples
    --------
    >>> import fastevo.primitives as fp, numpy as np
    >>> network = fp.create_network("ring", 10)
    >>> fp.sample_pair(np.random.default_rng(1), network)
    (5, 4)
    """
    bits = draw_generator_bits(rng)
    if len(network.edge_table):
        return sample_edge(network.edge_table, bits)
    return sample_any_pair(network.agent_count, bits)


@jit_inline
def _count_edges_before(edge_table: Array, speaker: int) -> int:
    """Return the number of edges in the sorted `edge_table` whose speaker is below `speaker`."""
    low, high = 0, len(edge_table)
    while low < high:
        middle = (low + high) // 2
        if edge_table[middle].outcome >> INDEX_BITS < speaker:
            low = middle + 1
        else:
            high = middle
    return low


@jit_primitive
def get_neighbors(network: Network, agent: int) -> Array:
    """Return the agents that share an edge with `agent`.

    Parameters
    ----------
    network : Network
        A model's parameter, or the result of `create_network`.
    agent : int
        The index of an agent.

    Returns
    -------
    numpy.ndarray
        A new array of their indices, ascending.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> fp.get_neighbors(fp.create_network("ring", 10), 0)
    array([1, 9])
    """
    check_index("agent", agent, network.agent_count)
    table = network.edge_table
    start, stop = _count_edges_before(table, agent), _count_edges_before(table, agent + 1)
    neighbors = np.empty(stop - start if len(table) else network.agent_count - 1, np.int64)
    for i in range(len(neighbors)):
        neighbors[i] = mask_uint16(table[start + i].outcome) if len(table) else i + (i >= agent)
    return neighbors
