"""The lexicon primitives' definitions in plain NumPy, with no code from fastevo."""

from itertools import permutations

import numpy as np
from scipy.stats import entropy


class NumpyLexicons:
    def __init__(self, matrices):
        self.matrices = np.array(matrices, float)  # [agent, form, meaning]
        self.set_active_size(*self.matrices.shape[1:])

    def set_active_size(self, form_count, meaning_count, inhibit_hidden=True):
        self.active = self.matrices[:, :form_count, :meaning_count]
        self.inhibited = self.matrices if inhibit_hidden else self.active

    def produce_form(self, agent, meaning):
        return self.active[agent, :, meaning].argmax()

    def interpret_form(self, agent, form):
        return self.active[agent, form].argmax()

    def apply_inhibition(self, agent, form, meaning, eta):
        matrix = self.inhibited[agent]
        reinforced = eta * matrix[form, meaning] + (1 - eta)
        matrix[form] *= eta
        matrix[:, meaning] *= eta
        matrix[form, meaning] = reinforced

    def get_communicability(self, agreement=False):
        forms, meanings = self.active.argmax(1), self.active.argmax(2)
        if agreement:
            return np.mean(forms[:, None] == forms)
        pairs = permutations(range(len(forms)), 2)
        return np.mean([meanings[h, forms[s]] == np.arange(forms.shape[1]) for s, h in pairs])

    def measure_diversity(self):
        forms = self.active.argmax(1)
        is_equal = forms[:, None] == forms
        with np.errstate(invalid="ignore"):
            rows = (self.active / self.active.sum((1, 2), keepdims=True)).reshape(len(forms), -1)
        divergence = entropy(rows.mean(0), base=2) - entropy(rows, base=2, axis=1).mean()
        return 1 - is_equal.all(2).mean(), 1 - is_equal.mean(), divergence
