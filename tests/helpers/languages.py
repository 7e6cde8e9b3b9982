"""Tables of simulated participants, and the same languages as the result of a user's model."""

import json
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

FEATURES = ["shape", "colour", "motion"]


def create_signals(values, run_count, generation_count):
    """Return signals[run, generation, meaning] that drift away from a compositional language."""
    rng, meaning_count = np.random.default_rng(1), np.prod(values)
    signals = np.tile(np.arange(meaning_count), (run_count, generation_count, 1))
    for run, generation in product(range(run_count), range(1, generation_count)):
        signals[run, generation:, rng.integers(meaning_count)] = rng.integers(meaning_count)
    return signals


def create_table(signals, values, characters=None):
    """Return a row for each entry of signals[chain, generation, meaning]."""
    words = list(map("".join, product(*("abcd"[:count] for count in characters or values))))
    columns = ["chain", "generation", *FEATURES[: len(values)]]
    table = pd.DataFrame(np.ndindex(*signals.shape[:2], *values), columns=columns)
    return table.assign(word=np.array(words)[signals.ravel()])


def create_result(signals, label, parameter="world"):
    """Return signals[run, generation, meaning] as a result whose world has this `label`."""
    dims = ("run", "generation", "meaning")
    coordinates = dict(zip(dims, map(np.arange, signals.shape), strict=True))
    return xr.Dataset(
        {"language": ((parameter, *dims), signals[None])},
        coordinates | {parameter: [label]},
        {"model": json.dumps({"parameters": {parameter: {"type": "world"}}})},
    )
