"""The persistence of languages in a chain, which class shares do not reveal."""

import json
from functools import partial

import numpy as np
import xarray as xr

from ...jobs.specification import Array
from ...options.parsers import LabeledValue
from .burn_in import ChainGroup, average_over_chains, select_series
from .priors import get_custom_weights
from .stationarity import LANGUAGE, MAX_KEPT, select_lagged_pairs
from .world import World, iter_worlds

MAX_SMALL_WORLD_SIZE = 256  # The size of 2x2. In larger worlds, chains can stay among hybrids.
HASH_BUCKETS = 257  # A prime above 256, so that no two languages of 2x2 collide.


def _list_worlds(result: xr.Dataset) -> list[tuple[World | None, xr.DataArray]]:
    """List the worlds of a result of `evolve`. A user model's indices have no known world."""
    is_evolve = "model" not in result.attrs and {"features", "alphabet"} <= result.coords.keys()
    return list(iter_worlds(result)) if is_evolve else [(None, xr.DataArray(True))]


def _find_symmetric_priors(result: xr.Dataset, world: World) -> xr.DataArray:
    """Find the cells whose prior does not change when the first character is relabeled.

    There, every language has an equally probable counterpart, and so none can dominate.
    """
    asymmetric_labels = []
    for stored in json.loads(result.attrs.get("parameters", "{}")).get("prior", ()):
        if isinstance(stored, dict):
            weights = np.array(get_custom_weights(world, LabeledValue.from_data(stored["data"])))
            signal_count = len(world.signals)
            relabeled = (world.languages + signal_count // world.characters[0]) % signal_count
            if not np.allclose(weights, weights[relabeled @ world.digit_weights], atol=0):
                asymmetric_labels.append(stored["name"])
    if "prior" not in result.coords:
        return xr.DataArray(not asymmetric_labels)
    return ~result["prior"].isin(asymmetric_labels)


def _count_symbols(world: World | None, chains: ChainGroup) -> dict[str, Array]:
    """Compare each meaning's signal or, if `world` is None, a hash of the whole language."""
    indices = np.nan_to_num(chains.values[LANGUAGE]).astype(np.int64)
    if world is None:
        symbols, symbol_count = indices[..., None] % HASH_BUCKETS, HASH_BUCKETS
    else:
        symbols, symbol_count = world.decode_languages(indices), len(world.signals)
    _, earlier, later = select_lagged_pairs(chains)
    chain_count, _, position_count = symbols.shape
    pair_count = len(earlier) or np.nan
    before, after = symbols[:, earlier], symbols[:, later]
    offsets = symbol_count * np.arange(chain_count * position_count).reshape(chain_count, 1, -1)
    counts = np.bincount((after + offsets).ravel(), minlength=offsets.size * symbol_count)
    return {
        "kept": (before == after).sum((1, 2)) / (pair_count * position_count),
        "changed": (before != after).any((1, 2)),
        # Scaled so that the squares sum to the agreement of independent languages.
        "frequency": counts.reshape(chain_count, -1) / (pair_count * position_count**0.5),
    }


def _measure_symbols(
    result: xr.Dataset, burn_in: int | None, world: World | None, is_symmetric: xr.DataArray
) -> tuple[xr.DataArray, xr.DataArray]:
    count_symbols = partial(_count_symbols, world)
    means = average_over_chains(select_series(result, LANGUAGE), burn_in, count_symbols, "_symbol")
    kept, changed, frequency = (means[name]["mean"] for name in ("kept", "changed", "frequency"))
    expected_agreement = (frequency**2).sum("_symbol")
    kappa = (kept - expected_agreement) / (1 - expected_agreement).where(
        expected_agreement < 1 - 1e-12
    )  # Cohen's kappa
    if world is None:
        kappa = kappa.where(kept > MAX_KEPT)
    # An asymmetric prior can make one language dominate. If chains do leave it, kappa decides.
    return kept.where(is_symmetric | (changed < 0.5), 0), kappa


def measure_persistence(
    result: xr.Dataset, burn_in: int | None, kept: xr.DataArray
) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the fraction kept that counts against each cell, and its languages' memory.

    `kept` is the mean from `compute_lag_moments`, of whole languages. A world larger than 2x2
    is compared word by word instead. The memory is NaN where it is not tested.
    """
    memory = xr.full_like(kept, np.nan)
    if LANGUAGE not in select_series(result, LANGUAGE) or result[LANGUAGE].dtype.kind not in "iuf":
        return kept, memory
    for world, cells in _list_worlds(result):
        is_symmetric = _find_symmetric_priors(result, world) if world else xr.DataArray(False)
        large_world = world if world and world.size > MAX_SMALL_WORLD_SIZE else None
        if large_world or not is_symmetric.all():
            world_kept, world_memory = _measure_symbols(result, burn_in, large_world, is_symmetric)
            kept, memory = kept.where(~cells, world_kept), memory.where(~cells, world_memory)
    return kept, memory
