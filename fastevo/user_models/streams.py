"""A numpy.random.Generator for each run, without the cost of creating one.

A run's generator is SFC64, whose state is the run's block of Philox under the job's seed. Philox
is a bijection, so no two runs of a job share a state. The state depends on no parameter, so all
cells are paired.
"""

import ctypes
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from ..jobs.specification import Array

STATE_WORD_COUNT = 4


def compute_states(seed: int, run_indices: Array) -> Array:
    """Return the generator state of each run, with shape (run, word)."""
    distinct_indices, inverse = np.unique(run_indices, return_inverse=True)
    ranges = np.split(distinct_indices, np.flatnonzero(np.diff(distinct_indices) > 1) + 1)
    words = [
        np.random.Philox(key=seed, counter=int(indices[0])).random_raw(
            STATE_WORD_COUNT * len(indices)
        )
        for indices in ranges
    ]
    return np.concatenate(words).reshape(-1, STATE_WORD_COUNT)[inverse]


class _NullSeedSequence(ISeedSequence):
    """Makes `rng.spawn` fail, since it would give the same children in every run."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return np.zeros(n_words, dtype)


def create_generator() -> tuple[np.random.Generator, Array]:
    """Return a generator and a writable view of its state: the words, then a cached half word."""
    bit_generator = np.random.SFC64(_NullSeedSequence())  # type: ignore[arg-type]
    state_type = ctypes.c_uint64 * (STATE_WORD_COUNT + 1)
    state = np.ctypeslib.as_array(state_type.from_address(bit_generator.ctypes.state_address))
    if (state[:STATE_WORD_COUNT] != bit_generator.state["state"]["state"]).any():
        raise RuntimeError(f"NumPy {np.__version__} has an unknown layout of SFC64's state")
    return np.random.Generator(bit_generator), state
