"""The compiled forms of a world, a posterior and an observation."""

from typing import Annotated, Any, NamedTuple

from numba import types

from ...support.handles import Handle, define_handle_constructor
from ...support.jit import Array, jit_entry_point
from ...support.objects import OBJECT, ObjectType, build_tuple_type, store_borrowed

CLASS_COUNT = 5
# The levels of an `Observation`. Those by type average L0 over the contexts of a type.
L0, S1, L1, L0_BY_TYPE, S1_BY_TYPE = range(5)


class WorldData(NamedTuple):
    """Threads share a world. Only its cache is written, by the functions of cache.py."""

    meaning_count: int
    signal_count: int
    feature_count: int
    type_count: int
    language_count: int
    max_partners: int
    max_initial_partners: int  # with more, the posterior moves to the enumerated backend
    python_address: int  # of the `World` object
    # The addresses of the backends' tables, which are `OBJECT`s:
    initial_tables: int
    enumerated_tables: int  # 0 if the world is not enumerable
    neighbors: Annotated[Array, types.int64[:, ::1]]  # [type, meaning]: the set of its distractors
    thetas: Annotated[Array, types.float64[:, ::1]]  # [theta, type]
    # [signal, language]: the set of meanings that it names; empty if the world is not enumerable
    named_sets: Annotated[Array, types.uint16[:, ::1]]
    cache_slots: Annotated[Array, types.int32[::1]]
    cache_values: Annotated[Array, types.float64[::1]]
    cache_counters: Annotated[Array, types.int64[::1]]


class WorldType(ObjectType):
    """The Numba type of `fastevo.World`, which fastevo/primitives/native_world.py converts."""

    def __init__(self) -> None:
        super().__init__(build_tuple_type(WorldData), mutable=False)
        self.name = "World"


WORLD = WorldType()


class PosteriorData(NamedTuple):
    lock: int
    is_enumerated: int
    partner_count: int  # 0 until an observation depends on a partner's type
    has_new_partner: int  # whether the current partner is missing from `state`
    # Literal observations are counted, and passed to the backend together.
    literal_error: float  # 0 if there are none
    literal_counts: Annotated[Array, types.float64[:, ::1]]  # [meaning, signal]
    world: Annotated[Any, WORLD]
    state: Annotated[Any, OBJECT]  # the backend's


class Posterior(Handle, target=build_tuple_type(PosteriorData)):
    """A probability distribution over a world's languages. Observations update it in place.

    `create_posterior` and `copy_posterior` create one.

    Examples
    --------
    >>> import fastevo.primitives as fp
    >>> isinstance(fp.create_posterior(fp.create_world("2x2")), fp.Posterior)
    True
    """

    world: Any  # in compiled code only, like the other fields


Posterior._numba_type_ = ObjectType(Posterior._numba_type_.target, Posterior)
allocate_posterior = define_handle_constructor(Posterior)


class Observation(NamedTuple):
    """An event whose probability depends on the language. Unused fields are 0."""

    level: int
    context: int  # a set of meanings, or for S1_BY_TYPE a type
    meaning: int  # the target or the guess
    signal: int
    error: float
    rationality: float


OBSERVATION = build_tuple_type(Observation)
COST = types.Array(types.float64, 1, "A", readonly=True)  # [signal], or empty


@jit_entry_point
def store_world(buffer: Array, data: WorldData) -> None:
    store_borrowed(buffer, data)
