"""Kernels of the context model (Nedelcu & Smith 2022)."""
