"""Reference implementations: the plain context model on recorded rounds, and exact sums.

The sums are in logs, for settings at which the plain model underflows and for priors that it lacks.
"""

from itertools import combinations, product

import numpy as np
from scipy.special import gammaln, logsumexp

from helpers import plain_context


def replay_with_plain_model(detail):
    """Return the plain model's result for the learning data and rounds of the replay `detail`."""
    meanings = detail.meaning.values.tolist()
    contexts = [",".join(meanings[m] for m in context) for context in plain_context.CONTEXTS]
    labels = {"context": contexts, "target": meanings, "guess": meanings}
    labels["signal"] = detail.utterance.values.tolist()
    rounds = [
        list(map(labels[name].index, detail[name].values.flat))
        for name in ("context", "target", "signal", "guess")
    ]
    data = [
        np.repeat(list(np.ndindex(counts.shape)), counts.ravel(), 0)
        for counts in detail.learning_data.values
    ]
    return plain_context.replay_chain(
        detail.condition.item(),
        data,
        np.array(rounds).T.reshape(len(data), -1, 4),
        detail.error.item(),
        detail.rationality.item(),
    )


THETAS = plain_context.THETAS


def normalize_logs(logs, axis=None):
    return logs - logsumexp(logs, axis, keepdims=True)


class ReferenceTables:
    """The plain model's S0, L0 and S1 in any world of two features, as logs [signal, language]."""

    def __init__(self, meanings, signals, error, rationality):
        self.meanings, self.signals = list(meanings), list(signals)
        languages = np.array(list(product(range(len(signals)), repeat=len(meanings))))
        contexts = [
            c for c in combinations(meanings, 2) if c[0][0] == c[1][0] or c[0][1] == c[1][1]
        ]
        types = np.array([[a[1] == b[1], a[0] == b[0], True] for a, b in contexts]).T
        s0 = plain_context.build_literal_speaker(languages, len(signals), error)
        tables = plain_context.build_literal_listener(
            languages,
            len(signals),
            np.array([[self.meanings.index(m) for m in c] for c in contexts]),
            np.ascontiguousarray(types / types.sum(1, keepdims=True)),
            error,
        )
        self.s0 = dict(zip(meanings, np.log(s0), strict=True))
        self.l0 = {
            (observation, m): np.log(table[i, :, v])
            for observations, table in zip((contexts, range(3)), tables, strict=True)
            for (v, observation), (i, m) in product(enumerate(observations), enumerate(meanings))
            if observation in range(3) or m in observation
        }
        self.s1 = {key: normalize_logs(rationality * table, 0) for key, table in self.l0.items()}

    def learn_posterior(self, log_prior, counts):
        return normalize_logs(
            log_prior + sum(counts[i] @ self.s0[m] for i, m in enumerate(self.meanings))
        )

    def accumulate_evidence(self, rounds, shared):
        """Return cumulative log-likelihoods from 0: [round, type, l] and [round, l]."""
        size = next(iter(self.s0.values())).shape[1]
        speaker, listener = [np.zeros((3, size))], [np.zeros(size)]
        for context, target, signal, guess in rounds:
            c, u = tuple(context.split(",")), self.signals.index(signal)
            speaker.append([self.l0[c if shared else t, guess][u] for t in range(3)])
            listener.append(self.s1[c, target][u])
        return np.cumsum(speaker, 0), np.cumsum(listener, 0)


def compute_sequence_log_prior(types, concentration):
    """Return log P(t1 ... tN) for `types`, with theta summed or integrated out."""
    counts = np.bincount(types, minlength=3)
    if concentration is None:
        return logsumexp(np.log(THETAS) @ counts) - np.log(len(THETAS))
    return (
        (gammaln(concentration + counts) - gammaln(concentration)).sum()
        + gammaln(3 * concentration)
        - gammaln(3 * concentration + len(types))
    )


def sum_over_sequences(learned, blocks, concentration):
    """Return P(t, l) for the last of `blocks` [type, l], by summing over every t1 ... tN."""
    joint = np.full((3, len(learned)), -np.inf)
    for types in product(range(3), repeat=len(blocks)):
        logs = (
            learned
            + compute_sequence_log_prior(types, concentration)
            + sum(b[t] for b, t in zip(blocks, types, strict=True))
        )
        joint[types[-1]] = np.logaddexp(joint[types[-1]], logs)
    return np.exp(normalize_logs(joint))


def sum_over_thetas(learned, blocks, concentration):
    """Return P(t, l) for many partners on the paper's grid: given theta, they are independent."""
    assert concentration is None
    earlier = sum(logsumexp(np.log(THETAS)[:, :, None] + b, 1) for b in blocks[:-1]) + np.zeros(
        (10, 1)
    )
    return np.exp(
        normalize_logs(
            logsumexp((learned + earlier)[:, None] + np.log(THETAS)[:, :, None], 0) + blocks[-1]
        )
    )


def sum_over_counts(learned, blocks, concentration):
    """Return P(t, l) for many partners under any prior: only the counts of types matter."""
    logs_by_types = {(): learned}
    for block in blocks[:-1]:
        extended = {}
        for (types, logs), t in product(logs_by_types.items(), range(3)):
            key = tuple(sorted((*types, t)))
            extended[key] = np.logaddexp(extended.get(key, -np.inf), logs + block[t])
        logs_by_types = extended
    joint = [
        logsumexp(
            [
                logs + compute_sequence_log_prior([*k, t], concentration)
                for k, logs in logs_by_types.items()
            ],
            0,
        )
        for t in range(3)
    ]
    return np.exp(normalize_logs(np.array(joint) + blocks[-1]))
