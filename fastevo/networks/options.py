"""The options of any model that takes a network. This module does not import NumPy."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from ..errors import InputError
from ..options.declarations import Option, Parameter, get_option_specs, validate_options
from ..options.parsers import LabeledValue, ValidationError, parse_flag, split_values
from .generators import is_family
from .sources import Source, describe_network, read_network

NETWORK_VALUES = (
    "complete, ring, lattice, small-world, scale-free or a file (an edge list, a matrix, GraphML, "
    "GML, GEXF or Pajek)."
)


def _split_networks(value: Any) -> Iterator[Any]:
    if hasattr(value, "edges"):  # a graph, which would iterate over its nodes
        yield value
    elif isinstance(value, list | tuple):
        for element in value:
            yield from _split_networks(element)
    else:
        yield from split_values(value)


def _resolve_paths(value: Any, directory: Path) -> list[Any]:
    return [
        network if is_family(network) else directory / Path(str(network)).expanduser()
        for network in split_values(value)
    ]


def _parse_columns(value: Any) -> tuple[str, ...]:
    names = tuple(str(name) for name in split_values(value))
    if len(names) not in (2, 3) or not all(names):
        raise ValidationError("it must be A,B or A,B,WEIGHT: columns by name, or by number from 1")
    return names


def _parse_boolean(value: Any) -> bool:
    """Parse a boolean or its name. Unlike a flag, it takes a value on the command line."""
    return parse_flag({"true": True, "false": False}.get(str(value).strip().lower(), value))


NETWORK_PARAMETER = Parameter(
    f"Who talks to whom: {NETWORK_VALUES}",
    read_network,
    split=_split_networks,
    resolve_path=_resolve_paths,
)
NetworkColumns = Annotated[
    str | Iterable[str | int] | None,
    Option(
        "The network file's columns that hold each edge's endpoints (A,B) and optionally its "
        "weight (A,B,WEIGHT), by name or by number from 1.",
        _parse_columns,
        is_multivalued=True,
    ),
]
NetworkHeader = Annotated[
    bool | None,
    Option(
        "true or false: whether the first line of the network's table is a header.",
        _parse_boolean,
        is_multivalued=True,
    ),
]
LargestComponent = Annotated[
    bool,
    Option(
        "Use only the largest connected component of the network.", parse_flag, is_multivalued=True
    ),
]
Unweighted = Annotated[
    bool, Option("Ignore the network's weights.", parse_flag, is_multivalued=True)
]


@dataclass(frozen=True, kw_only=True)
class _ReaderOptions:
    network_columns: NetworkColumns = None
    network_header: NetworkHeader = None
    largest_component: LargestComponent = False
    unweighted: Unweighted = False


READER_OPTIONS = get_option_specs(_ReaderOptions)


def attach_reader_options(values: Mapping[str, Any], name: str = "network") -> Mapping[str, Any]:
    """Return `values`, with the reader options attached to each file or graph of `name`."""
    validated = validate_options(READER_OPTIONS, {n: values.get(n) for n in READER_OPTIONS})
    names = [n for n, value in validated.items() if value != READER_OPTIONS[n].default]
    if not names:
        return values
    networks = [n for n in _split_networks(values.get(name)) if n is not None]
    if all(map(is_family, networks)):
        raise InputError(f"`{names[0]}` affects only a file or a graph given as `{name}`")
    read_options = {n.removeprefix("network_"): validated[n] for n in names}
    return {**values, name: [n if is_family(n) else Source(n, read_options) for n in networks]}


def derive_agent_axis(
    values: Mapping[str, Any], name: str = "network"
) -> dict[str, tuple[Any, ...]]:
    """Return the value of `agents` that a file or a graph fixes, unless `values` has one."""
    graphs = [n for n in values.get(name, ()) if isinstance(n, LabeledValue)]
    return {"agents": (len(graphs[0].data["nodes"]),)} if graphs and "agents" not in values else {}


def describe_networks(networks: Iterable[Any]) -> list[str]:
    return [describe_network(n) for n in networks if isinstance(n, LabeledValue)]
