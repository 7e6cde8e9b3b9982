"""Replaying one chain in full detail."""

import numpy as np
import xarray as xr

from ...errors import InputError, format_size
from ...execution.kernel_task import execute_single_run
from ...execution.resources import get_free_memory
from ...jobs.specification import Coordinate, ModelSpec, Rows, Runs
from ...storage.dataset import build_replay_dataset
from . import variables
from .batches import iter_batches
from .world import get_world


def replay_chain(spec: ModelSpec, run: Runs) -> tuple[xr.Dataset, Rows]:
    stored_indices = variables.get_stored_generations(run.axes) - 1
    axes = run.axes | {"thin": (1,)}  # a replay has every generation
    run = run._replace(axes=axes, cells=run.cells | {"thin": np.ones(1, int)})
    world = get_world(axes["features"][0], axes["alphabet"][0])
    generations, turns = axes["generations"][0], axes["rounds"][0]
    byte_count = generations * (
        16 * (world.size if world.is_enumerable else variables.TOP_LANGUAGE_COUNT) + 100 * turns
    )
    if byte_count > get_free_memory():
        raise InputError(
            f"this replay would need {format_size(byte_count)} of memory, more than is free"
        )
    _, kernel, batch = next(iter_batches(run, 1, detail=True))
    execute_single_run(kernel, batch)
    stored, rounds = variables.build_evolve_rows(axes, batch, np.zeros(1, int)), batch.rounds
    meanings = np.array(world.meanings)[world.pairs[:, 0]]
    detail = {
        "listener": 1 + np.arange(turns)[None] // (turns // batch.settings["partners"][0]),
        "context": np.array(world.context_names)[rounds["pair"] // 2],
        "target": meanings[rounds["pair"]],
        "signal": np.array(world.signals)[rounds["signal"]],
        "guess": meanings[rounds["guess"]],
        "passed_on": rounds["passed_on"].astype(bool),
        "learning_data": batch.data.astype(np.int64),
    }
    labels = {
        "meaning": (np.array(world.meanings), "A meaning."),
        "utterance": (np.array(world.signals), "A signal."),
    }
    if world.is_enumerable:
        detail["posterior"] = batch.posterior
        labels["language"] = (np.array(world.names), "The signals for the meanings, in order.")
    else:
        detail["heaviest_language"] = batch.top_languages
        detail["heaviest_posterior"] = np.where(batch.top_languages >= 0, batch.posterior, np.nan)
        labels["rank"] = (
            1 + np.arange(variables.TOP_LANGUAGE_COUNT),
            "From 1, the most probable language.",
        )
    coordinates = {name: c for name, c in spec.get_coordinates(axes).items() if c.dims == (name,)}
    coordinates |= {name: Coordinate((name,), *fields) for name, fields in labels.items()}
    stored_variables = spec.get_variables(axes)
    all_variables = stored_variables | {name: variables.REPLAY[name] for name in detail}
    return build_replay_dataset(all_variables, stored | detail, coordinates), {
        name: values[:, stored_indices] if "generation" in stored_variables[name].dims else values
        for name, values in stored.items()
    }
