"""`Network`, and its representation in Numba."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numba
import numpy as np
from numba import types
from numba.extending import NativeValue, box, make_attribute_wrapper, models, register_model, unbox

from ..kernels.lexicon.alias_table import ALIAS_BUCKET
from ..kernels.support.handles import lower_constant
from ..kernels.support.jit import Array

_TABLE_TYPE = types.Array(numba.from_dtype(ALIAS_BUCKET), 1, "C", readonly=True)
_FIELDS = {"agent_count": types.int64, "edge_table": _TABLE_TYPE}


class NetworkType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Network")


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A population's social network: who can speak to whom, and how often.

    Annotate a parameter of a model with it, or call `create_network`. `sample_pair`,
    `get_agent_count` and `get_neighbors` read it.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> fp.create_network("ring", 10)
    <Network of 10 agents and 10 edges>
    """

    _numba_type_: ClassVar[Any] = NetworkType()
    agent_count: int
    edge_table: Array  # see `fastevo.networks.sampling`; empty for a complete graph

    def __post_init__(self) -> None:
        table = np.require(self.edge_table, ALIAS_BUCKET, ["C", "A"]).reshape(-1)
        table.flags.writeable = False
        object.__setattr__(self, "edge_table", table)

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.agent_count, self.edge_table)

    def __repr__(self) -> str:
        count = self.agent_count
        edge_count = (len(self.edge_table) or count * (count - 1)) // 2
        return (
            f"<Network of {count:,} agents and {edge_count:,} edge{'s' if edge_count > 1 else ''}>"
        )


@register_model(NetworkType)
class _NetworkModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: NetworkType) -> None:
        super().__init__(manager, numba_type, list(_FIELDS.items()))


for _name in _FIELDS:
    make_attribute_wrapper(NetworkType, _name, _name)


def _unbox_network(numba_type: NetworkType, value: Any, c: Any) -> Any:
    network = c.context.make_helper(c.builder, numba_type)
    for name, field_type in _FIELDS.items():
        attribute = c.pyapi.object_getattr_string(value, name)
        setattr(network, name, c.unbox(field_type, attribute).value)
        c.pyapi.decref(attribute)
    return NativeValue(network._getvalue(), is_error=c.pyapi.c_api_error())


def _box_network(numba_type: NetworkType, value: Any, c: Any) -> Any:
    fields = [c.box(t, c.builder.extract_value(value, i)) for i, t in enumerate(_FIELDS.values())]
    network_class = c.pyapi.unserialize(c.pyapi.serialize_object(Network))
    network = c.pyapi.call_function_objargs(network_class, fields)
    for reference in (network_class, *fields):
        c.pyapi.decref(reference)
    return network


def _lower_network(context: Any, builder: Any, numba_type: NetworkType, value: Network) -> Any:
    """Emit a network that a compiled function reads as a global."""
    network = context.make_helper(builder, numba_type)
    for name, field_type in _FIELDS.items():
        setattr(network, name, context.get_constant_generic(builder, field_type, vars(value)[name]))
    return network._getvalue()


unbox(NetworkType)(_unbox_network)
box(NetworkType)(_box_network)
lower_constant(NetworkType)(_lower_network)
