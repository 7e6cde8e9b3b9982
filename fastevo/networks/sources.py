"""Parse a value of the `network` option: a family's label, a file or a graph."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..options.parsers import Label, LabeledValue, ValidationError
from .generators import FAMILIES, is_family, normalize_label


@dataclass(frozen=True)
class Source:
    """A file or a graph, with the fields of `ReadOptions` that apply to it."""

    value: Any
    options: Mapping[str, Any]

    def __str__(self) -> str:
        return str(self.value)


def read_network(value: Any) -> Label:
    """Return the label of a generated network, or a user's network with its data."""
    if is_family(value):
        return normalize_label(value)
    # These modules import pandas and SciPy, which generated networks do not need.
    from .edge_list import ReadOptions
    from .normalize import load_user_network

    source = value if isinstance(value, Source) else Source(value, {})
    value, options = source.value, ReadOptions(**source.options)
    if hasattr(value, "edges") or isinstance(value, Mapping):
        return load_user_network(value, options, None)
    if not isinstance(value, str | os.PathLike) or not Path(value).expanduser().is_file():
        raise ValidationError(f"it must be one of {', '.join(FAMILIES)}, or a file that exists")
    path = Path(value).expanduser()
    return load_user_network(path, options, f"./{path.name}" if is_family(path.name) else path.name)


def describe_network(network: LabeledValue) -> str:
    """Return the line that tells the user what was read."""
    data = network.data
    weights = data.get("weights")
    weighting = f"weighted from {min(weights):g} to {max(weights):g}" if weights else "unweighted"
    edges = "1 edge" if len(data["edges"]) == 1 else f"{len(data['edges']):,} edges"
    return f"Read {network}: {len(data['nodes']):,} agents, {edges}, {weighting}; {network.report}."
