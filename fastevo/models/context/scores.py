"""The metrics of `analysis.language_metrics`, applied to the context model's languages."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ...analysis.complexity import compute_concatenation_bits, compute_listing_bits
from ...analysis.language_metrics import (
    DEFAULT_OPTIONS,
    DESCRIPTIONS,
    MetricOptions,
    compute_metrics,
    compute_word_distances,
)
from ...analysis.validation import require_variables
from ...errors import InputError
from ...jobs.specification import Array
from ...jobs.strict_json import parse_json
from .world import FEATURES, World, get_unchecked_world, iter_worlds

LANGUAGE = "most_probable_language"
INDEX_VARIABLES = (LANGUAGE, "drawn_language", "heaviest_language")
LANGUAGES_PER_BATCH = 2**13
FEATURE_NAMES = (*FEATURES, "fourth")
WORLD_LABEL = re.compile(r"([2-9](?:x[2-9]){1,3})(?:-alphabet-(\d+(?:_\d+)*))?(?:-.*)?")


def _split_into_batches(values: Array) -> list[Array]:
    return np.array_split(values, len(values) // LANGUAGES_PER_BATCH + 1)


def _get_signals(world: World, languages: Array) -> Array:
    """Return signals[language, meaning] from `languages`, which are those signals or indices."""
    return world.decode_languages(languages) if languages.ndim == 1 else languages


def compute_signal_complexity(world: World, signals: Array) -> Array:
    """Return `compute_complexity` of signals[language, meaning], vectorized over languages."""
    characters = np.stack(np.unravel_index(np.arange(len(world.signals)), world.characters), 1)
    segment_counts = np.eye(max(world.characters))[characters].sum(1)
    is_used = np.zeros((len(signals), len(world.signals)))
    np.put_along_axis(is_used, signals, 1, 1)
    bits = compute_listing_bits(is_used @ segment_counts, is_used.sum(1), world.grid)
    # Signals have one length, so morphemes exist only if one feature determines each position.
    representatives = [np.unique(v, return_index=True)[1][v] for v in world.grid.T]
    candidates = np.arange(len(signals))
    for position_characters in characters.T:
        symbols = position_characters[signals[candidates]]
        is_determined = [(symbols == symbols[:, meanings]).all(1) for meanings in representatives]
        candidates = candidates[np.any(is_determined, 0)]
    for index in candidates:
        words = [world.signals[signal] for signal in signals[index]]
        bits[index] = min(bits[index], compute_concatenation_bits(words, world.grid))
    return bits


def score_languages(
    world: World,
    languages: Array,
    options: MetricOptions = DEFAULT_OPTIONS,
    with_complexity: bool = False,
) -> dict[str, Array]:
    """Compute the metrics but `change` of `languages`: indices, or signals[language, meaning]."""
    distances = compute_word_distances(world.signals, options.normalize)
    unique_languages, inverse = np.unique(languages, return_inverse=True, axis=0)
    batches = []
    for batch in _split_into_batches(unique_languages):
        signals = _get_signals(world, batch)
        matrices = distances[signals[:, :, None], signals[:, None]]
        batches.append(compute_metrics(matrices, world.grid, options=options))
        if with_complexity:
            batches[-1]["complexity"] = compute_signal_complexity(world, signals)
    return {
        name: np.concatenate([batch[name] for batch in batches])[inverse] for name in batches[0]
    }


def _compute_change(world: World, previous: Array, current: Array, normalize: bool) -> Array:
    """Return the mean word distance between the languages `previous[i]` and `current[i]`."""
    distances = compute_word_distances(world.signals, normalize)
    batches = zip(_split_into_batches(previous), _split_into_batches(current), strict=True)
    return np.concatenate(
        [distances[_get_signals(world, a), _get_signals(world, b)].mean(1) for a, b in batches]
    )


def parse_world_label(label: Any) -> World:
    """Return the meanings and signals of a label such as 3x3 or 3x3-alphabet-4-uniform."""
    if not (match := WORLD_LABEL.fullmatch(str(label))):
        raise InputError(f"a world must have a label such as 3x3, got {str(label)!r}")
    counts = tuple(map(int, match[2].split("_"))) if match[2] else ()
    return get_unchecked_world(match[1], counts[0] if len(counts) == 1 else counts)


def list_world_parameters(result: xr.Dataset) -> list[str]:
    """Return a user model's parameters of type World, or else a coordinate `world` of text."""
    parameters = parse_json(result.attrs.get("model", "{}")).get("parameters", {})
    names = [name for name, parameter in parameters.items() if parameter["type"] == "world"]
    has_labels = "world" in result.coords and result["world"].dtype.kind in "OU"
    return names or (["world"] if has_labels else [])


def _require_world_parameter(result: xr.Dataset) -> str:
    names = list_world_parameters(result)
    if len(names) != 1 or names[0] not in result.coords:
        raise InputError(
            "a language of signals requires one parameter annotated fastevo.World, stored as a "
            f"coordinate; the result's coordinates are: {', '.join(map(str, result.coords))}"
        )
    return names[0]


def iter_scored_worlds(scores: xr.Dataset) -> Iterator[tuple[World, xr.DataArray]]:
    """Yield each world of a result of `score_result`, with a mask of the cells in that world."""
    if name := scores.attrs.get("world_parameter"):
        for label in np.unique(scores[name]):
            yield parse_world_label(label), scores[name] == label
    else:
        yield from iter_worlds(scores)


def _check_signals(world: World, signals: Array, name: str) -> None:
    """Require a signal of `world` for each of its meanings in `signals`, and then only padding."""
    meaning_count = len(world.grid)
    lengths = (signals >= 0).sum(1)
    if (is_invalid := lengths != meaning_count).any():
        raise InputError(
            f"the variable {name!r} must hold a signal for each of the world's {meaning_count} "
            f"meanings, got {lengths[is_invalid][0]}"
        )
    signals = signals[:, :meaning_count]
    if (is_invalid := (signals < 0) | (signals >= len(world.signals)) | (signals % 1 != 0)).any():
        raise InputError(
            f"the variable {name!r} must hold signal indices from 0 to {len(world.signals) - 1}, "
            f"got {signals[is_invalid][0]}"
        )


def _read_languages(result: xr.Dataset, name: str) -> tuple[xr.DataArray, dict[str, str]]:
    """Return the variable `name`, with any dimension `meaning` last, and the scores' attributes."""
    if name in result.data_vars and "meaning" in result[name].dims:
        require_variables(result, "a model", name)
        languages = result[name].transpose(..., "meaning").compute()
        if languages.dtype.kind not in "iuf":
            raise InputError(f"the variable {name!r} must hold integers, got {languages.dtype}")
        if languages["meaning"].dtype.kind in "iu":
            languages = languages.sortby("meaning")
        attrs = {"language": name, "world_parameter": _require_world_parameter(result)}
        return languages.astype(np.promote_types(languages.dtype, np.int8)), attrs
    if name not in INDEX_VARIABLES:
        raise InputError(
            f"`language` is {name}, but it must be {LANGUAGE} or drawn_language, or a variable "
            "with a signal index for each value of the dimension 'meaning'"
        )
    require_variables(result, "evolve", name, "features", "alphabet")
    return result[name].compute(), {"language": name}


def score_result(
    result: xr.Dataset,
    language: str | None = LANGUAGE,
    options: MetricOptions = DEFAULT_OPTIONS,
    with_complexity: bool = False,
) -> xr.Dataset:
    """Compute the metrics of each language in the variable `language` of `result`.

    That variable holds language indices, or signal indices along the dimension `meaning`. Padding
    gives NaN. `change` is also NaN where the previous generation is not stored.
    """
    if language is None:
        is_user_variable = "language" in result.data_vars and LANGUAGE not in result
        language = "language" if is_user_variable else LANGUAGE
    languages, attrs = _read_languages(result, language)
    has_signals = "meaning" in languages.dims
    previous_languages = xr.full_like(languages, -1)
    if "generation" in languages.dims:
        generations = languages["generation"].values
        previous_languages = languages.reindex(generation=generations - 1, fill_value=-1)
    is_stored, has_previous = (
        (values >= 0).any("meaning" if has_signals else ())
        for values in (languages, previous_languages)
    )
    scores = xr.Dataset(coords=is_stored.coords, attrs=attrs | options.to_attrs())
    worlds = list(iter_scored_worlds(scores))
    features = FEATURE_NAMES[: max(len(world.values) for world, _ in worlds)]
    shapes = {"distinguished": (*is_stored.shape, len(features))}
    is_requested = {"structure_p": bool(options.permutations), "complexity": with_complexity}
    metrics = {
        name: np.full(shapes.get(name, is_stored.shape), np.nan, np.float32)
        for name in DESCRIPTIONS
        if is_requested.get(name, True)
    }
    for world, cells in worlds:
        mask = cells.variable.set_dims(dict(is_stored.sizes)).values & is_stored.values
        if not mask.any():
            continue
        change_mask = mask & has_previous.values
        current, previous = languages.values[mask], previous_languages.values[change_mask]
        if has_signals:
            _check_signals(world, current, language)
            current, previous = (s[:, : len(world.grid)].astype(int) for s in (current, previous))
        for name, values in score_languages(world, current, options, with_complexity).items():
            target = metrics[name][..., : len(world.values)] if values.ndim > 1 else metrics[name]
            target[mask] = values
        metrics["change"][change_mask] = _compute_change(
            world, previous, current[change_mask[mask]], options.normalize
        )
    dims = (*is_stored.dims, "feature")
    return scores.assign_coords(feature=list(features)).assign(
        {
            name: (dims[: values.ndim], values, {"description": DESCRIPTIONS[name]})
            for name, values in metrics.items()
        }
    )
