"""Small user models, as source files."""

from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from helpers.paths import ROOT


def create_model_source(result, header="", decorator="", parameters="n: int = 0", body="pass"):
    """Return the source of a model `m`, whose one result `value` is the expression `result`."""
    return f"""from typing import Literal, NamedTuple
import numba
import numpy as np
import fastevo
{header}

class Outcome(NamedTuple):
    value: float

@fastevo.simulation
{decorator}
def m(rng, {parameters}) -> Outcome:
    {body}
    return Outcome({result})

"""


def write_files(contents):
    for name, text in contents.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def load_template(name, **replaced):
    return load_module(ROOT / f"fastevo/templates/{name}.py", **replaced)


def load_module(path, **replaced):
    """Return a new copy of the module in `path`, with some of its globals replaced."""
    spec = spec_from_file_location(Path(path).stem, path)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    assert replaced.keys() <= vars(module).keys()
    vars(module).update(replaced)
    return module


WALK = '''
from typing import NamedTuple
import numba
import numpy as np
import fastevo

STEP = 1.0

class Outcome(NamedTuple):
    end: float
    ups: int
    rose: bool
    path: np.ndarray

def move(rng, bias):
    return STEP if rng.random() < bias else -STEP

@fastevo.simulation(path="time", labels={"time": 1})
def walk(rng, steps: int = 5, bias: float = 0.5, flip: bool = False, name: str = "a") -> Outcome:
    """A random walk."""
    path = np.array([move(rng, bias) for _ in range(steps)]).cumsum() * (-1 if flip else 1)
    if name == "bad" and path[-1] == steps:
        return Outcome(1 / int(path[-1] - steps), 0, False, path)  # the faulty line
    return Outcome(path[-1], int((path[-1] + steps) / 2), path[-1] > 0, path)
'''
COMPILED = WALK.replace("\ndef ", "\n@numba.njit\ndef ")
GRID = {"steps": [3, 6], "flip": [False, True], "runs": 9, "seed": 4}


def define_without_source(text):
    """As in a session that keeps no source."""
    names = {"__name__": "__main__"}
    exec(text, names)
    return names["walk"]
