"""A `World` in compiled code: its backends' tables, its cache, and its conversion by Numba.

The backends are loaded on the first call of a compiled function with the world. They are reached
through addresses in it, so a user's function neither compiles them nor embeds an address.
"""

import math
from functools import lru_cache
from typing import Any
from weakref import WeakSet

import numpy as np
from numba.extending import NativeValue, box, unbox

from ..jobs.specification import Array
from ..kernels.context.enumerated.community import Community
from ..kernels.context.posteriors import cache, enumerated, factored
from ..kernels.context.posteriors.protocol import BACKEND
from ..kernels.context.posteriors.records import WORLD as WORLD
from ..kernels.context.posteriors.records import WorldData, WorldType, store_world
from ..kernels.literal import backend as literal
from ..kernels.support.handles import lower_constant
from ..kernels.support.numba_compat import cgutils
from ..kernels.support.objects import get_field_pointer
from ..models.arrays import allocate_aligned
from ..models.context.backends import FACTORED, compute_max_partners
from ..models.context.conditions import MAX_PARTNERS
from ..models.context.priors import (
    THETAS,
    Partners,
    build_community_prior,
    build_sequence_prior,
    compute_language_bits,
)
from ..models.context.trellis import build_class_prior, build_set_tables
from .literal_worlds import build_literal_tables

TUPLE_WORDS = 256  # the capacity of a buffer for `store_borrowed`
MAX_FACTORED_PARTNERS = 6  # in an enumerable world, as in `select_backend`
MAX_LIVE_CACHES = 4  # of one world; a posterior keeps the cache that it was created with


def _compute_log_total(bits: Array, counts: Array | int = 1) -> float:
    """Return log2 of the sum of `counts * 2 ** bits`."""
    # Unlike **, float_power is not dispatched by CPU, so its last bits are fixed.
    peak = float(bits.max())
    return peak + math.log2(math.fsum(counts * np.float_power(2, bits - peak)))


def _build_enumerated_tables(world: Any, methods: int) -> enumerated.Tables:
    geometry = world.geometry
    prior = "classes" if world.prior == "uniform" else world.prior
    bits = -compute_language_bits(geometry, prior, world.get_class_bits())
    log_prior = np.full(geometry.padded_size, -np.inf)
    log_prior[: geometry.size] = bits - _compute_log_total(bits)
    # With this many partners, the community's states are the values of theta.
    community = build_community_prior(MAX_PARTNERS, None, False)
    return enumerated.Tables(
        methods,
        log_prior,
        np.float_power(2, log_prior),
        geometry.classes.astype(np.uint8),
        np.ascontiguousarray(geometry.languages),
        Community(*(array[:1] for array in community)),
    )


def _build_factored_tables(world: Any, methods: int, partner_count: int) -> factored.Tables:
    geometry = world.geometry
    prior = build_class_prior(geometry, world.get_class_bits()).reshape(1)
    counts = np.array(geometry.class_counts, float)
    return factored.Tables(
        methods,
        build_set_tables(geometry),
        prior,
        _compute_log_total(prior["bits"][0, : len(counts)][counts > 0], counts[counts > 0]),
        build_sequence_prior(len(geometry.type_pairs), Partners(partner_count, None, False)),
    )


def _build_literal_tables(world: Any, methods: int) -> Any:
    return build_literal_tables(world.geometry, world.get_class_bits(), methods)


def _build_named_sets(geometry: Any) -> Array:
    named_sets = np.zeros(
        (len(geometry.signals), geometry.padded_size if geometry.is_enumerable else 0), np.uint16
    )
    for meaning, signals in enumerate(geometry.languages.T if geometry.is_enumerable else ()):
        named_sets[signals, np.arange(geometry.size)] |= 1 << meaning
    return named_sets


def _build_neighbors(geometry: Any) -> Array:
    neighbors = np.zeros((len(geometry.type_pairs), len(geometry.meanings)), np.int64)
    for context_type, (start, end) in enumerate(geometry.type_pairs):
        for meaning, distractor in geometry.pairs[start:end]:
            neighbors[context_type, meaning] |= 1 << distractor
    return neighbors


class NativeWorld:
    """Owns a `WorldData` with an empty cache, and all the memory that it refers to."""

    def __init__(self, data: WorldData, references: list[Any]) -> None:
        self.data = data._replace(
            cache_slots=np.zeros(cache.SLOT_COUNT, np.int32),
            cache_values=allocate_aligned((cache.VALUE_COUNT,), np.float64),
            cache_counters=np.zeros(3, np.int64),
        )
        self.references, self.buffer = references, np.zeros(TUPLE_WORDS, np.int64)
        store_world(self.buffer, self.data)
        self.address = self.buffer.ctypes.data


class _WorldLoader:
    """Loads a world's backends, and replaces its `NativeWorld` when the cache is full."""

    def __init__(self, world: Any) -> None:
        geometry, self.references = world.geometry, [world]
        max_partners = MAX_PARTNERS if geometry.is_enumerable else compute_max_partners(geometry)
        max_initial_partners, enumerated_tables = max_partners, 0
        if geometry.is_enumerable and not world.is_literal_only:
            enumerated_tables = self._load(enumerated, _build_enumerated_tables, world)
        initial_tables = enumerated_tables
        if world.is_literal_only:
            max_partners = max_initial_partners = 0  # which `check_pragmatic_support` tests
            initial_tables = self._load(literal, _build_literal_tables, world)
        elif world.select_backend() is FACTORED:
            if geometry.is_enumerable:
                max_initial_partners = min(compute_max_partners(geometry), MAX_FACTORED_PARTNERS)
            initial_tables = self._load(
                factored, _build_factored_tables, world, max_initial_partners
            )
        no_cache = [np.empty(0)] * 3
        self.current = NativeWorld(
            WorldData(
                world.meaning_count,
                world.signal_count,
                world.feature_count,
                len(geometry.type_pairs),
                min(geometry.size, 2**63 - 1),
                max_partners,
                max_initial_partners,
                id(world),
                initial_tables,
                enumerated_tables,
                _build_neighbors(geometry),
                THETAS[len(geometry.type_pairs)] if max_partners else np.empty((0, 0)),
                _build_named_sets(geometry),
                *no_cache,
            ),
            self.references,
        )
        self.live = WeakSet([self.current])

    def _load(self, backend: Any, build_tables: Any, world: Any, *arguments: Any) -> int:
        """Return the address of the tables of `backend`."""
        buffer, methods = (
            np.zeros(TUPLE_WORDS, np.int64),
            np.zeros(len(BACKEND.signatures), np.int64),
        )
        tables = build_tables(world, methods.ctypes.data, *arguments)
        backend.load_backend(buffer, methods, tables)
        self.references += [buffer, methods, tables]
        return buffer.ctypes.data

    def get_native_world(self) -> NativeWorld:
        if self.current.data.cache_counters[cache.IS_FULL] and len(self.live) < MAX_LIVE_CACHES:
            self.current = NativeWorld(self.current.data, self.references)
            self.live.add(self.current)
        return self.current


_get_loader = lru_cache(maxsize=8)(_WorldLoader)


def get_native_world(world: Any) -> NativeWorld:
    return _get_loader(world).get_native_world()


def _emit_unboxing(context: Any, builder: Any, pyapi: Any, value: Any) -> Any:
    """Emit the conversion of the `World` object `value`. On an error, the result is null.

    Each conversion has its own reference count, so that threads do not contend for one.
    """
    world = context.make_helper(builder, WORLD)
    function = pyapi.unserialize(pyapi.serialize_object(get_native_world))
    native = pyapi.call_function_objargs(function, [value])
    pyapi.decref(function)
    with builder.if_then(cgutils.is_not_null(builder, native)):
        address = pyapi.object_getattr_string(native, "address")
        world.data = pyapi.long_as_voidptr(address)
        world.meminfo = pyapi.nrt_meminfo_new_from_pyobject(world.data, native)
        pyapi.decref(address)
        pyapi.decref(native)
    return world._getvalue()


def _unbox_world(_: Any, value: Any, c: Any) -> Any:
    world = _emit_unboxing(c.context, c.builder, c.pyapi, value)
    return NativeValue(world, is_error=c.pyapi.c_api_error())


def _box_world(_: Any, value: Any, c: Any) -> Any:
    address = c.builder.load(
        get_field_pointer(c.context, c.builder, WORLD, value, "python_address")
    )
    world = c.builder.inttoptr(address, c.pyapi.pyobj)
    c.pyapi.incref(world)
    c.context.nrt.decref(c.builder, WORLD, value)
    return world


def _lower_world(context: Any, builder: Any, _: Any, world: Any) -> Any:
    """Emit a world that a compiled function reads as a global.

    The function unpickles it on first use and keeps it for good, so its code holds no address.
    """
    name = builder.module.get_unique_name("world")
    variable = cgutils.add_global_variable(builder.module, cgutils.voidptr_t, name)
    variable.initializer, variable.linkage = cgutils.voidptr_t(None), "internal"
    with cgutils.if_unlikely(
        builder, cgutils.is_null(builder, builder.load_atomic(variable, "acquire", 8))
    ):
        pyapi = context.get_python_api(builder)
        gil_state = pyapi.gil_ensure()
        value = pyapi.unserialize(pyapi.serialize_object(world))
        data = builder.extract_value(_emit_unboxing(context, builder, pyapi, value), 1)
        pyapi.decref(value)
        pyapi.gil_release(gil_state)
        with builder.if_then(cgutils.is_null(builder, data)):
            context.call_conv.return_exc(builder)
        builder.store_atomic(data, variable, "release", 8)
    result = context.make_helper(builder, WORLD)
    result.data = builder.load_atomic(variable, "acquire", 8)
    return result._getvalue()


unbox(WorldType)(_unbox_world)
box(WorldType)(_box_world)
lower_constant(WorldType)(_lower_world)
