"""The posteriors behind `fastevo.primitives`, built from the parts of the two backends.

A chain knows its error, rationality and contexts in advance, so it tabulates every likelihood and
keeps counts. These posteriors take any observation. They compute its likelihood on first use, cache
it in the world, and keep exact logs beside their weights. protocol.py lists a backend's methods.
"""
