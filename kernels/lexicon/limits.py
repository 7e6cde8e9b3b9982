"""Limits of the lexicon kernel. `--help` reads them, so this must not import NumPy."""

# The number of bits for an agent, a form or a meaning in an edge, in the dirty queue, in the list
# of changes, and in `mask_uint16`.
INDEX_BITS = 16
MAX_AGENTS = 50_000
MAX_MEANINGS = 5_000
MIN_ETA = 1e-6  # One game must not take a scale from its rescaling threshold to underflow.

assert MAX_AGENTS < 2**INDEX_BITS
assert MAX_MEANINGS + 64 < 2 ** (INDEX_BITS - 1)  # padded, and stored as int16
