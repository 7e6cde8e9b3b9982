"""Building blocks for a model of your own: lexicons, networks, posteriors and random draws.

Each function except `create_world` and `create_network` can be called from a `numba.njit` function
and from plain Python. Agents, forms, meanings and signals are indices from 0.
"""

import lazy_loader

# __init__.pyi lists the public names. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
