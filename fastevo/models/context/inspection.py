"""The languages, and S0, L0, S1 and L1, as labelled arrays."""

from typing import Any

import numpy as np
import xarray as xr

from ...analysis.language_metrics import DESCRIPTIONS
from ...errors import InputError
from ...jobs.job import Job
from ...jobs.specification import Array
from ...kernels.context.enumerated.pragmatics import enumerate_s0
from ...options.declarations import Floats, Ints, Option
from ...options.parsers import expand_ranges, make_integer_parser
from .conditions import CLASSES, CONTEXT_TYPES
from .enumerated_backend import build_likelihood_tables
from .priors import compute_language_bits
from .scores import score_languages
from .specification import SPECS
from .world import FEATURES, MAX_ENUMERATED_LANGUAGES, World, get_world


def _parse_single_cell(**options: Any) -> tuple[World, dict[str, Any]]:
    job = Job.from_options(SPECS["evolve"], options)
    for name in options:
        if len(job.axes[name]) > 1:
            raise InputError(
                f"`{name}` has {len(job.axes[name])} values, but this function takes one"
            )
    cell = {name: values[0] for name, values in job.get_cell_values(np.zeros(1, int)).items()}
    return get_world(cell["features"], cell["alphabet"]), cell


def _build_coordinates(world: World, indices: Array) -> dict[str, Any]:
    classes = np.array(CLASSES)[world.classify_languages(world.decode_languages(indices))]
    return {
        "language": world.format_languages(indices),
        "language_class": ("language", classes),
        "meaning": world.meanings,
    }


def _parse_indices(world: World, index: Any) -> Array:
    if index is None:
        if not world.is_enumerable:
            raise InputError(
                f"{world} has {world.size:,} languages, and at most "
                f"{MAX_ENUMERATED_LANGUAGES:,} can be listed; give the `index` of those to list"
            )
        return np.arange(world.size)
    entries = np.ravel(index).tolist() if hasattr(index, "ndim") else index
    option = Option("", make_integer_parser(0, world.size - 1))
    expanded = Option("", lambda value: list(expand_ranges(value))).validate("index", entries)
    return np.array([option.validate("index", entry) for entry in expanded], np.int64)


def languages(
    *,
    features: str = "2x2",
    alphabet: int | None = None,
    prior: Any = "classes",
    class_bits: Floats | None = None,
    index: Ints | None = None,
) -> xr.Dataset:
    """List the context model's languages, with their classes, priors and measures.

    Parameters
    ----------
    features : str
        The number of values of each feature, such as "2x3" or "2x2x2".
    alphabet : int, optional
        The number of characters at each position of a signal. The default is the number of
        values of that position's feature.
    prior : str or array_like
        "classes", "coding-length", or a weight for each language, in order or labelled.
    class_bits : sequence of float, optional
        The bits of a degenerate, one-feature, compositional, hybrid and holistic language,
        for the prior "classes". The default in 2x2 is 0, 2, 13, 16, 22.
    index : int or sequence of int, optional
        The indices of the languages to list. The default is all languages, which is limited
        to worlds of at most 300,000.

    Returns
    -------
    xarray.Dataset
        For each `language`: its `index`, `language_class`, `bits` and `prior`, its `signal`
        for each `meaning`, and the measures that `score` computes.

    Examples
    --------
    >>> import fastevo
    >>> fastevo.languages().sizes["language"]
    256
    >>> language = fastevo.languages(index=27)
    >>> language.language.item(), language.language_class.item(), language.bits.item()
    ('aa ab ba bb', 'compositional', 13.0)
    """
    world, cell = _parse_single_cell(
        features=features, alphabet=alphabet, prior=prior, class_bits=class_bits
    )
    indices = _parse_indices(world, index)
    signals = world.decode_languages(indices)
    if world.is_enumerable:
        all_bits, counts = (
            compute_language_bits(world, cell["prior"], cell["class_bits"]),
            np.ones(1),
        )
        bits = all_bits[indices]
    else:
        all_bits, counts = (
            np.array(cell["class_bits"].split(","), float),
            np.array(world.class_counts),
        )
        bits = all_bits[world.classify_languages(signals)]
        all_bits, counts = all_bits[counts > 0], counts[counts > 0]
    # User models compute with these arrays. Unlike **, float_power is not dispatched by CPU.
    total = (counts * np.float_power(2, all_bits.min() - all_bits)).sum()
    arrays: dict[str, Any] = {
        "bits": (
            "language",
            bits,
            {"description": "The prior is proportional to 2 ** -bits.", "units": "bits"},
        ),
        "prior": (
            "language",
            np.float_power(2, all_bits.min() - bits) / total,
            {"description": "The prior probability."},
        ),
        "signal": (
            ("language", "meaning"),
            np.array(world.signals)[signals],
            {"description": "The signal for a meaning."},
        ),
    }
    for name, values in score_languages(world, indices).items():
        dims = ("language", "feature")[: values.ndim]
        arrays[name] = (dims, values, {"description": DESCRIPTIONS[name]})
    labels = {"feature": list(FEATURES[: len(world.values)]), "index": ("language", indices)}
    return xr.Dataset(arrays, _build_coordinates(world, indices) | labels)


def pragmatics(
    *,
    error: float = 0.06,
    rationality: float = 1,
    features: str = "2x2",
    alphabet: int | None = None,
) -> xr.Dataset:
    """Compute the context model's speaker and listener probabilities in every language.

    Parameters
    ----------
    error : float
        The probability of a literal agent's mistake.
    rationality : float
        The exponent of S1.
    features : str
        The number of values of each feature. The world may have at most 300,000 languages.
    alphabet : int, optional
        The number of characters at each position of a signal. The default is the number of
        values of that position's feature.

    Returns
    -------
    xarray.Dataset
        `S0` by `meaning`, `signal` and `language`; `L0`, `S1` and `L1` also by `context`; and
        `L0_type` and `S1_type` also by `context_type`. Speakers sum to 1 over `signal`, and
        listeners in a context sum to 1 over `meaning`.

    Examples
    --------
    >>> import fastevo
    >>> s1 = fastevo.pragmatics().S1
    >>> s1.sel(language="aa aa bb bb", meaning="02", context="02,12").round(2).values.tolist()
    [0.47, 0.25, 0.25, 0.03]
    """
    world, cell = _parse_single_cell(
        error=error, rationality=rationality, features=features, alphabet=alphabet
    )
    if not world.is_enumerable:
        raise InputError(
            f"{world} has {world.size:,} languages, and these tables are limited to "
            f"{MAX_ENUMERATED_LANGUAGES:,}"
        )
    tables = build_likelihood_tables(world, ((cell["error"], cell["rationality"]),), 1)
    language_count, pair_count = len(world.languages), len(world.pairs)
    shape = (len(world.meanings), len(world.signals), language_count)
    s0 = np.empty(shape)
    enumerate_s0(world.space, cell["error"], s0)
    l0, s1 = (
        np.float_power(2, logs[0, ..., :language_count]) for logs in (tables.log_l0, tables.log_s1)
    )
    dims = ("meaning", "signal", "language")
    arrays: dict[str, Any] = {"S0": (dims, s0, {"description": "The literal speaker, eq. 2."})}
    for name, by_pair, description in (
        ("L0", l0[:pair_count], "The literal listener, eq. 4, normalised over the context."),
        ("S1", s1[:pair_count], "The pragmatic speaker who knows the context, eq. 3."),
        (
            "L1",
            tables.l1[0, ..., :language_count],
            "The pragmatic listener, eq. 5, to float32 precision.",
        ),
    ):
        by_context = np.zeros((pair_count // 2, *shape))
        by_context[np.arange(pair_count) // 2, world.pairs[:, 0]] = by_pair
        arrays[name] = (("context", *dims), by_context, {"description": description})
    for name, table, description in (
        ("L0_type", l0, "L0, averaged over a type's contexts."),
        ("S1_type", s1, "The pragmatic speaker who knows only the type, eq. 3."),
    ):
        arrays[name] = (
            ("context_type", *dims),
            table[pair_count:].reshape(-1, *shape),
            {"description": description},
        )
    labels = {
        "signal": world.signals,
        "context": world.context_names,
        "context_type": list(CONTEXT_TYPES),
    }
    return xr.Dataset(arrays, _build_coordinates(world, np.arange(language_count)) | labels)
