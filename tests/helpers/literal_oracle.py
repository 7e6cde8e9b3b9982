"""Literal learning in plain NumPy and natural logs, for worlds that are too large to enumerate."""

from functools import cache
from itertools import permutations, product

import numpy as np
from scipy.special import logsumexp


def compute_log_likelihoods(pairs, shape, error):
    """Return the log likelihood of the (meaning, signal) `pairs`, by [meaning, its true signal]."""
    logs = np.zeros(shape)
    for meaning, signal in pairs:
        is_named = np.arange(shape[1]) == signal
        logs[meaning] += np.log(np.where(is_named, 1 - error, error / (shape[1] - 1)))
    return logs


@cache
def list_small_classes(values):
    """Return the degenerate, one-feature and compositional languages, as [language, meaning]."""
    grid = np.array(list(product(*map(range, values))))
    signals = range(len(grid))
    one_feature = [np.array(list(permutations(signals, n)))[:, v] for n, v in zip(values, grid.T)]  # noqa: B905
    compositional = [
        np.ravel_multi_index([np.take(codes[i], grid[:, f]) for i, f in enumerate(order)], values)
        for order in permutations(range(len(values)))
        if [values[f] for f in order] == list(values)
        for codes in product(*(permutations(range(n)) for n in values))
    ]
    return (
        np.array([[s] * len(grid) for s in signals]),
        np.vstack(one_feature),
        np.array(compositional),
    )


def compute_log_permanent(logs):
    subsets, table = np.arange(1 << len(logs)), np.full(1 << len(logs), -np.inf)
    table[0], sizes = 0.0, np.bitwise_count(subsets)
    for meaning, row in enumerate(logs):
        for signal, value in enumerate(row):
            sources = subsets[(sizes == meaning) & (subsets >> signal & 1 == 0)]
            targets = sources | 1 << signal
            table[targets] = np.logaddexp(table[targets], table[sources] + value)
    return table[-1]


def compute_class_log_sums(values, logs):
    """Return the log of each class's total likelihood. Above 16 meanings, none is holistic."""
    meanings, total = np.arange(len(logs)), logsumexp(logs, 1).sum()
    degenerate, one_feature, compositional = (
        np.exp(logsumexp(logs[meanings, languages].sum(1)) - total)
        for languages in list_small_classes(values)
    )
    distinct = np.exp(compute_log_permanent(logs) - total) if len(logs) <= 16 else compositional
    hybrid = 1 - degenerate - one_feature - distinct
    fractions = np.array([degenerate, one_feature, compositional, hybrid, distinct - compositional])
    with np.errstate(divide="ignore"):
        return np.log(fractions.clip(0)) + total


def compute_posterior(values, class_bits, logs):
    """Return the class shares and the log evidence."""
    log_weights = -np.log(2) * np.array(class_bits)
    masses = log_weights + compute_class_log_sums(values, logs)
    log_total = logsumexp(log_weights + compute_class_log_sums(values, 0 * logs))
    return np.exp(masses - logsumexp(masses)), logsumexp(masses) - log_total
