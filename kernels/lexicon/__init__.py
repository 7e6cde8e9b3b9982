"""Kernels of the lexicon game (Lakkaraju, Gasser & Swarup 2008)."""
