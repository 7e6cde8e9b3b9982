"""Benchmarks. Run `python -m bench --help` from the root of a clone."""
