"""The primitives of posteriors and pragmatics, by enumeration in plain NumPy and natural logs."""

from itertools import combinations, product

import numpy as np
from scipy.special import logsumexp


class Pragmatics:
    """S0, L0 and S1 as logs [signal, language], for any list of `languages`."""

    def __init__(self, features, signal_count, languages=None):
        meanings = list(product(*map(range, map(int, features.split("x")))))
        if languages is None:
            languages = list(product(range(signal_count), repeat=len(meanings)))
        self.languages, self.signal_count = np.array(languages), signal_count
        self.is_named = self.languages.T[:, None] == np.arange(signal_count)[:, None]
        by_feature = [[] for _ in meanings[0]]
        for a, b in combinations(range(len(meanings)), 2):
            differences = np.flatnonzero(np.not_equal(meanings[a], meanings[b]))
            if len(differences) == 1:
                by_feature[differences[0]].append([a, b])
        mixed = sorted(context for contexts in by_feature for context in contexts)
        self.contexts = [*by_feature[:2], mixed, *by_feature[2:]]

    def compute_s0(self, meaning, error):
        return np.log(np.where(self.is_named[meaning], 1 - error, error / (self.signal_count - 1)))

    def compute_l0(self, context, meaning, error):
        count, size = self.is_named[list(context)].sum(0), len(context)
        named, unnamed = (1 - error) / count.clip(1), error / (size - count).clip(1)
        l0 = np.where(self.is_named[meaning], named, unnamed)
        return np.log(np.where((count == 0) | (count == size), 1 / size, l0))

    def compute_l0_by_type(self, context_type, meaning, error):
        contexts = self.contexts[context_type]
        l0 = [np.exp(self.compute_l0(c, meaning, error)) for c in contexts if meaning in c]
        return np.log(sum(l0) / len(contexts))

    def compute_s1(self, log_l0, rationality, cost=None):
        logs = rationality * log_l0 - (0 if cost is None else np.array(cost)[:, None])
        return logs - np.logaddexp.reduce(logs, 0)


class Posterior:
    """log P(theta, current type, language, observations) is `earlier + log theta + current`."""

    def __init__(self, log_prior, type_count=3):
        thetas = [c for c in product(range(1, 5), repeat=type_count) if sum(c) == 6]
        self.log_thetas = np.log(np.array(thetas) / 6)[:, :, None]
        self.earlier = np.tile(log_prior - logsumexp(log_prior), (10, 1)) - np.log(len(thetas))
        self.current = np.zeros((type_count, len(log_prior)))

    def add_log_likelihood(self, logs):
        self.current = self.current + logs

    def start_next_partner(self):
        self.earlier = self.earlier + np.logaddexp.reduce(self.log_thetas + self.current, 1)
        self.current = np.zeros_like(self.current)

    def compute_joint(self):
        """Return P(type, language | observations), and the log evidence."""
        logs = np.logaddexp.reduce(self.earlier[:, None] + self.log_thetas, 0) + self.current
        log_evidence = logsumexp(logs)
        return np.exp(logs - log_evidence), log_evidence
