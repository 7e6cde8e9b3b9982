"""Raw draws from a NumPy Generator."""

import numpy as np
from numba.np.random.generator_core import next_uint64

from .jit import jit_inline
from .rng import Bits


@jit_inline
def draw_generator_bits(rng: np.random.Generator) -> Bits:
    """Return the next 64 random bits of `rng`."""
    return next_uint64(rng.bit_generator)
