"""Plain parallel Numba ports of both models: the fixed baseline. Do not tune them."""
