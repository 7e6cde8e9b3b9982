"""Small jobs of each built-in model, and their stored results."""

import hashlib

import pandas as pd

import fastevo
from helpers.paths import DATA_DIRECTORY

JOBS = {
    "frontier": {
        "meanings": [5, 12],
        "noise": [3, 5],
        "staged": True,
        "network": ["complete", "small-world"],
    },
    "trace": {"meanings": 12, "staged": True, "max_games": 3000},
    "evolve": {"condition": "A,G,3xdrawn", "generations": 10, "rationality": [1, 2]},
}

# Each has an unsorted table with a repeated row, and options that sweep one other parameter.
DESIGNS = {
    "frontier": (
        pd.DataFrame({"meanings": [12, 5, 12, 14], "noise": [5, 3.5, 5, 2]}, dtype=object),
        {"staged": True},
    ),
    "trace": (
        pd.DataFrame({"agents": [6, 4, 6, 9], "network": ["small-world", "ring"] * 2}),
        {"meanings": [3, 5], "max_games": 300},
    ),
    "evolve": (
        pd.DataFrame(
            {
                "condition": ["G", "A", "G", "drawn+drawn"],
                "rounds": [30, 12, 30, 6],
                "error": [0.2, 0.02, 0.2, 0.1],
            }
        ),
        {"generations": 4, "rationality": [1, 2]},
    ),
}


def run_small_design(name, **more):
    design, options = DESIGNS[name]
    return getattr(fastevo, name)(**{"design": design, "runs": 3, "seed": 9} | options | more)


def run_small_job(name, **more):
    return getattr(fastevo, name)(**{"runs": 6, "seed": 9} | JOBS[name] | more)


def compute_digests():
    arrays = [[v.values for v in run_small_job(name).data_vars.values()] for name in JOBS]
    return [hashlib.sha256(b"".join(a.tobytes() for a in result)).hexdigest() for result in arrays]


def get_stored_result_path(name):
    """The oldest stored result that has today's numbers."""
    return DATA_DIRECTORY / ("format-1" if name == "evolve" else "lexicon-engine-2") / f"{name}.h5"
