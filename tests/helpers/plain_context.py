"""The context model in 2x2, written plainly, with the paper's equation numbers.

It imports nothing from fastevo. It draws nothing either, but replays recorded rounds.
"""

from itertools import product

import numba
import numpy as np
from numpy import ndarray as Array

# Four meanings (02 03 12 13), four signals (aa ab ba bb), and so 256 languages.
SIGNALS = 4
LANGUAGES = np.array(list(product(range(SIGNALS), repeat=4)))  # [language, meaning]: the signal


def classify_language(w, x, y, z):
    """Return 0 to 4 for degenerate, one-feature, compositional, hybrid and holistic."""
    distinct_count = len({w, x, y, z})
    if distinct_count == 1:
        return 0
    if (w == x and y == z) or (w == y and x == z):
        return 1
    if distinct_count < 4:
        return 3
    # Each feature changes one character of the signal, and so one bit of its index.
    return 2 if w ^ x == y ^ z and {w ^ x, w ^ y} == {1, 2} else 4


CLASS_OF = np.array([classify_language(*language) for language in LANGUAGES.tolist()])
PRIOR = 2.0 ** -np.array([0, 2, 13, 16, 22])[CLASS_OF]
PRIOR /= PRIOR.sum()

CONTEXTS = np.array([[0, 2], [1, 3], [0, 1], [2, 3]])  # the meanings in each
# [type, context]: its probability for a partner of type first, second or mixed.
TYPES = np.array([[2, 2, 0, 0], [0, 0, 2, 2], [1, 1, 1, 1]]) / 4
THETAS = np.array([c for c in product(range(1, 5), repeat=3) if sum(c) == 6]) / 6  # [theta, type]
# Each condition's partners, by type. In A and B they share the context with the speaker.
PARTNERS = ("0", "2", "0", "2", "000", "222", "010")


@numba.njit
def multiply_weights(weights: Array, likelihood: Array) -> float:
    """Multiply `weights` by `likelihood` in place, and return their total."""
    total = 0.0
    for i in range(len(weights)):
        weights[i] *= likelihood[i]
        total += weights[i]
    return total


@numba.njit
def normalize_weights(weights: Array, total: float) -> None:
    if not total > 1e-300:
        raise ValueError("the posterior underflowed: error or rationality is too extreme")
    for i in range(len(weights)):
        weights[i] *= 1 / total


@numba.njit
def update_posterior(posterior: Array, likelihood: Array) -> None:
    """Apply Bayes' rule to `posterior`, in place."""
    normalize_weights(posterior, multiply_weights(posterior, likelihood))


@numba.njit
def build_literal_speaker(languages: Array, signal_count: int, error: float) -> Array:
    """Return S0[meaning, signal, language] (eq. 2)."""
    s0 = np.full((languages.shape[1], signal_count, len(languages)), error / (signal_count - 1))
    for i, meaning in np.ndindex(languages.shape):
        s0[meaning, languages[i, meaning], i] = 1 - error
    return s0


@numba.njit
def build_literal_listener(
    languages: Array, signal_count: int, contexts: Array, types: Array, error: float
) -> tuple[Array, Array]:
    """Return L0[meaning, signal, context, language] (eq. 4), and its mean by type (eq. 3)."""
    language_count, meaning_count = languages.shape
    l0 = np.zeros((meaning_count, signal_count, len(contexts), language_count))
    by_type = np.zeros((meaning_count, signal_count, len(types), language_count))
    for signal, c, i in np.ndindex(signal_count, len(contexts), language_count):
        size, named_count = contexts.shape[1], 0
        for m in contexts[c]:
            named_count += languages[i, m] == signal
        for m in contexts[c]:
            probability = 1 / size  # if the signal names all of the context, or none of it
            if 0 < named_count < size:
                probability = (
                    (1 - error) / named_count
                    if languages[i, m] == signal
                    else error / (size - named_count)
                )
            l0[m, signal, c, i] = probability
            for t in range(len(types)):
                by_type[m, signal, t, i] += types[t, c] * probability
    return l0, by_type


@numba.njit
def build_pragmatic_speaker(l0: Array, rationality: float) -> Array:
    """Return S1 (eq. 3), with the same axes as `l0`: for contexts or for types."""
    s1 = np.zeros(l0.shape)
    for m, column, i in np.ndindex(len(l0), l0.shape[2], l0.shape[3]):
        total = 0.0
        for signal in range(l0.shape[1] if l0[m, 0, column, i] else 0):
            s1[m, signal, column, i] = l0[m, signal, column, i] ** rationality
            total += s1[m, signal, column, i]
        for signal in range(l0.shape[1] if total else 0):
            s1[m, signal, column, i] /= total
    return s1


@numba.njit
def learn_posterior(s0: Array, data: Array) -> Array:
    """Return the posterior over languages, given the (meaning, signal) pairs `data` (eq. 1)."""
    posterior = PRIOR.copy()
    for meaning, signal in data:
        update_posterior(posterior, s0[meaning, signal])
    return posterior


@numba.njit
def compute_block_prior(community: Array) -> Array:
    """Return P(type, language) for a new partner, from P(theta, language) (eq. 9)."""
    speaker = np.zeros((len(TYPES), len(LANGUAGES)))
    for theta, t in np.ndindex(THETAS.shape):
        for i in range(len(LANGUAGES)):
            speaker[t, i] += THETAS[theta, t] * community[theta, i]
    return speaker


@numba.njit
def update_community(community: Array, block_prior: Array, block_posterior: Array) -> None:
    """Update `community` with the evidence of one partner's block (eqs. 8 and 10 to 12)."""
    likelihood = np.zeros(community.shape)
    for t, i in np.ndindex(block_prior.shape):
        ratio = block_posterior[t, i] / max(block_prior[t, i], 1e-300)
        for theta in range(len(THETAS)):
            likelihood[theta, i] += THETAS[theta, t] * ratio
    update_posterior(community.ravel(), likelihood.ravel())


def replay_chain(condition, data, rounds, error, rationality):
    """Return the variables of the chain with these learning `data` and `rounds`.

    data[generation] lists (meaning, signal), and rounds[generation, turn] is (context, target,
    signal, guess).
    """
    partner_count, shared = len(PARTNERS["ABCDEFG".index(condition)]), condition in "AB"
    s0 = build_literal_speaker(LANGUAGES, SIGNALS, error)
    l0, l0_by_type = build_literal_listener(LANGUAGES, SIGNALS, CONTEXTS, TYPES, error)
    s1 = build_pragmatic_speaker(l0, rationality)
    shares, belief = [], np.zeros((*rounds.shape[:2], len(TYPES)))
    for generation, pairs in enumerate(data):
        learned = learn_posterior(s0, pairs)
        community = np.outer(np.full(len(THETAS), 1 / len(THETAS)), learned)
        population = np.zeros(len(LANGUAGES))
        for turns in np.split(np.arange(rounds.shape[1]), partner_count):
            block_prior, listener = compute_block_prior(community), learned.copy()
            speaker = block_prior.copy()
            for turn in turns:
                c, target, signal, guess = rounds[generation, turn]
                belief[generation, turn] = speaker.sum(1)
                update_posterior(listener, s1[target, signal, c])  # eq. 6
                speaker *= l0[guess, signal, c] if shared else l0_by_type[guess, signal]  # eq. 7
                speaker /= speaker.sum()
            update_community(community, block_prior, speaker)
            population += listener
        shares.append(np.bincount(CLASS_OF, population + community.sum(0)) / (partner_count + 1))
    return {
        "class_share": np.array(shares),
        "success": (rounds[..., 1] == rounds[..., 3]).mean(1),
        "context_belief": belief.mean(0),
    }
