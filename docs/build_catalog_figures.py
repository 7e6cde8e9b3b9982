"""Draw the figures of catalog.md, each from its template's default sweep.

python docs/build_catalog_figures.py [TEMPLATE...]
"""

import sys
from importlib import import_module
from pathlib import Path

import fastevo
from fastevo.templates import TEMPLATES

for name in sys.argv[1:] or TEMPLATES:
    simulation = getattr(import_module(f"fastevo.templates.{name}"), name)
    size = 3.3 if "default_plot" in simulation.spec.declaration else 6.6
    path = Path(__file__).parent / "catalog" / f"{name}.png"
    fastevo.plot(simulation(seed=1), size=size).savefig(path, dpi=110)
