"""Counter-based random streams, one for each run and purpose.

Draw n is a hash of (stream, n), so threads share no state. Draws use wyrand (Wang Yi), and streams
are derived with SplitMix64 (Steele, Lea & Flood 2014).
"""

from typing import Any

import numpy as np

from .intrinsics import multiply_wide
from .jit import jit_inline

Bits = Any  # uint64; arithmetic with a signed integer would promote it to float64

ONE_BITS = np.float64(1).view(np.uint64)  # one below it is the pattern of 1 - 2**-53

# The purposes of streams. A new purpose takes a new number, so that no existing result changes.
POPULATION, GAMES, PARTNERS, TRANSMISSION, ORDER = range(5)


@jit_inline
def advance_state(state: Bits, count: Any) -> Bits:
    """Return the state from which `mix_bits` gives at 0 what it gives from `state` at `count`.

    A loop that advances its state needs no multiplication for that, which AVX2 would emulate.
    """
    return np.uint64(state) + np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)


@jit_inline
def mix_bits(state: Bits, value: Any) -> Bits:
    """Return the SplitMix64 hash of `state` and the integer `value`."""
    bits = advance_state(state, np.uint64(value) + np.uint64(1))
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@jit_inline
def open_stream(seed: int, key: Bits, run: int, purpose: int) -> Bits:
    """Return the stream for `purpose` in run `run`. `key` hashes the relevant parameters."""
    return mix_bits(mix_bits(mix_bits(mix_bits(0, seed), key), run), purpose)


@jit_inline
def draw_bits(stream: Bits, position: int) -> Bits:
    """Return the 64 random bits at index `position` of `stream`."""
    state = stream + np.uint64(position) * np.uint64(0xA0761D6478BD642F)
    high, low = multiply_wide(state, state ^ np.uint64(0xE7037ED1A0B428DB))
    return high ^ low


@jit_inline
def to_uniform(bits: Bits) -> Any:
    """Return exactly (`bits` >> 11) * 2**-53, a uniform float in [0, 1).

    It is built from bit patterns, since AVX2 cannot convert a vector of 64-bit integers.
    """
    from_one_to_two = np.uint64(ONE_BITS | bits >> np.uint64(12)).view(np.float64)
    return from_one_to_two - np.uint64(ONE_BITS - (bits >> np.uint64(11) & np.uint64(1))).view(
        np.float64
    )


@jit_inline
def to_bounded_int(bits: Bits, count: int) -> tuple[Any, Bits]:
    """Convert `bits` to an integer in [0, `count`), and also return the unused bits."""
    high, low = multiply_wide(bits, np.uint64(count))
    return np.int64(np.uint32(high)), low
