"""The stationarity test: whether chains decorrelate well within the burn-in."""

import numpy as np
import xarray as xr

from ...jobs.specification import Array
from .burn_in import ChainGroup, average_generations

LANGUAGE = "most_probable_language"
MAX_MEMORY = 0.15  # At a lag of half a burn-in, which implies about 0.02 at a whole one.
MAX_KEPT = 0.5  # Under a symmetric prior, stationary chains keep at most about 1/4.
TARGET_MEMORY = 0.02  # For `generations_needed`, as memory decays more slowly at longer lags.
MIN_STORED_GENERATIONS = 8
MOMENTS = ("before", "after", "product", "before_square", "after_square", "kept")


def get_stride(chains: ChainGroup) -> float:
    return float(np.median(np.diff(chains.generations))) if len(chains.generations) > 1 else 1


def select_lagged_pairs(chains: ChainGroup) -> tuple[int, Array, Array]:
    """Return the lag (half a burn-in), and the indices of the generations that far apart.

    A burn-in of under two strides, such as 0, is tested at a lag of one stride.
    """
    last, stride = chains.generations[-1], get_stride(chains)
    burn_in = min(chains.burn_in, last // 2)  # A longer one would leave no pairs.
    min_strides = int(len(chains.generations) >= MIN_STORED_GENERATIONS)
    lag = int(max(round(burn_in / 2 / stride), min_strides) * stride)
    earlier, later = chains.find_pairs(lag, min(burn_in, last // 4))
    return (lag, earlier, later) if lag else (0, earlier[:0], later[:0])


def compute_lag_moments(chains: ChainGroup) -> dict[str, Array]:
    """Compute each chain's `MOMENTS` of `class_share` over the lagged pairs of generations."""
    share = chains.values["class_share"]
    lag, earlier, later = select_lagged_pairs(chains)
    moments = {"lag": np.full(len(share), lag), "stride": np.full(len(share), get_stride(chains))}
    if not len(earlier):
        missing = np.full(share[:, 0].shape, np.nan)
        return moments | {name: missing[:, 0] if name == "kept" else missing for name in MOMENTS}
    before, after = (share.take(indices, 1).astype(float) for indices in (earlier, later))
    terms = {
        "before": before,
        "after": after,
        "product": before * after,
        "before_square": before**2,
        "after_square": after**2,
    }
    moments |= {name: average_generations(values) for name, values in terms.items()}
    if LANGUAGE in chains.values:
        language = chains.values[LANGUAGE]
        return moments | {"kept": (language[:, earlier] == language[:, later]).mean(1)}
    return moments | {"kept": np.ptp(chains.get_window("class_share"), axis=1).max(-1) < 0.1}


def _round_up(values: xr.DataArray) -> xr.DataArray:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(values))
    return power * xr.where(values > 5 * power, 10, xr.where(values > 2 * power, 5, 2))


def assess_stationarity(
    means: dict[str, xr.Dataset], kept: xr.DataArray, language_memory: xr.DataArray | float = np.nan
) -> dict[str, xr.DataArray]:
    """Compute `settled`, `memory` and the generations and burn-in needed.

    `means` are those of `compute_lag_moments`. `kept` and `language_memory` are those of
    `measure_persistence`.
    """
    mean = {name: means[name]["mean"] for name in (*MOMENTS, "lag", "stride")}

    def compute_covariance(product: str, a: str, b: str) -> xr.DataArray:
        return (mean[product] - mean[a] * mean[b]).sum("language_class", min_count=1)

    before_variance = compute_covariance("before_square", "before", "before")
    variance = (before_variance * compute_covariance("after_square", "after", "after")).clip(
        min=0
    ) ** 0.5
    # Shares that vary only by rounding have no correlation, so the languages decide.
    memory = compute_covariance("product", "before", "after") / variance.where(variance > 1e-10)
    memory = xr.ufuncs.fmax(memory.fillna(0), language_memory).where(variance.notnull())
    is_frozen = kept > MAX_KEPT
    settled = (memory <= MAX_MEMORY) & ~is_frozen
    decay = memory.clip(min=kept * is_frozen)
    decay = decay.where(~settled & (decay > 0) & (decay < 0.999))
    # By default the lag is an eighth of the generations, and it must be at least one stride.
    needed = 8 * mean["lag"] * np.log(TARGET_MEMORY) / np.log(decay)
    needed = _round_up(needed.where(mean["lag"] != 0, np.maximum(8 * mean["stride"], 199)))
    return {
        "settled": settled,
        "memory": memory,
        "generations_needed": needed,
        "burn_in_needed": needed // 4,
    }
