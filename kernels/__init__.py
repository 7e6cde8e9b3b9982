"""Nopython code on plain arrays: no xarray, no input or output."""
