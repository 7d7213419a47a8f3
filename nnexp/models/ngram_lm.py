"""This is interpolated Kneser-Ney, with Chen and Goodman's three discounts per order.

The tables form a trie that grows leftwards. A history of k words is numbered by its place in
`histories{k}`, where its key is (the number of its last k-1 words) · V + (its first word), and an
n-gram's key in `ngrams{k}` is (its history's number) · V + (its word).
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from nnexp.models.language_model import BOUNDARY, LanguageModel, Windows
from nnexp.models.model import TextSettings
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array


class NgramSettings(TextSettings):
    order: Annotated[int, Field(ge=1, le=10)] = 5


class NgramLm(LanguageModel[NgramSettings]):
    schema = NgramSettings
    ignores_seed = True

    @property
    def history(self) -> int:
        return self.settings.order - 1

    def learn(self, train: Windows, supervision: Supervision) -> None:
        self.tables: dict[str, Array] = {}
        size = len(self.vocabulary)
        active = np.arange(len(train.words))  # the windows that have k words of history
        # These hold each window's number in the tables of the order that was last built.
        history, ngram = np.zeros_like(active), np.zeros_like(active)
        counts: list[Array] = []
        for k in range(self.settings.order):
            if k:
                active = active[_reaches_back(train.histories[active], k)]
                keys = history[active] * size + train.histories[active, -k]
                self.tables[f"histories{k}"], history[active] = np.unique(keys, return_inverse=True)
            shorter = ngram[active]
            self.tables[f"ngrams{k}"], first, ngram[active], seen = np.unique(
                history[active] * size + train.words[active],
                return_index=True,
                return_inverse=True,
                return_counts=True,
            )
            if k:
                # A shorter n-gram counts the distinct words before it, unless it starts a sentence.
                continuations = np.bincount(shorter[first], minlength=len(counts[-1]))
                counts[-1] = np.where(continuations > 0, continuations, counts[-1])
            counts.append(seen)
        for k, count in enumerate(counts):
            self._smooth(k, count)

    def _smooth(self, k: int, counts: Array) -> None:
        """Store each n-gram's discounted probability, and each history's backoff weight."""
        history = self.tables[f"ngrams{k}"] // len(self.vocabulary)
        discounts = _discounts(counts)[np.minimum(counts, 3) - 1]
        totals = np.bincount(history, counts)
        self.tables[f"own{k}"] = (counts - discounts) / totals[history]
        self.tables[f"backoff{k}"] = np.bincount(history, discounts) / totals

    def log_probabilities(self, windows: Windows) -> Array:
        size = len(self.vocabulary)
        probability = np.full(len(windows.words), 1 / size)
        active = np.arange(len(windows.words))  # the windows whose k words of history were seen
        history = np.zeros_like(active)
        for k in range(self.settings.order):
            if k:
                keys = history * size + windows.histories[active, -k]
                history, is_seen = _find(self.tables[f"histories{k}"], keys)
                active, history = active[is_seen], history[is_seen]
            ngram, is_seen = _find(
                self.tables[f"ngrams{k}"], history * size + windows.words[active]
            )
            probability[active] *= self.tables[f"backoff{k}"][history]
            probability[active[is_seen]] += self.tables[f"own{k}"][ngram[is_seen]]
        return np.log(probability)

    def weights(self) -> dict[str, Array]:
        return self.tables

    def facts(self) -> dict[str, float]:
        learnt = [table for table in self.tables.values() if table.dtype.kind == "f"]
        return super().facts() | {"parameters": sum(table.size for table in learnt)}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.tables = weights


def _reaches_back(histories: Array, k: int) -> Array:
    """Say whether k words of history lie within the sentence and its one opening boundary."""
    return histories[:, 1 - k] != BOUNDARY if k > 1 else np.ones(len(histories), bool)


def _discounts(counts: Array) -> Array:
    """Return the discounts for n-grams that were seen once, twice and more often."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    times = np.arange(1, 4)
    if n.all():
        discounts = times - (times + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:3]
        if (discounts > 0).all():
            return discounts
    return times / 2  # too little text to estimate them


def _find(table: Array, keys: Array) -> tuple[Array, Array]:
    """Return each key's position in a sorted table, and whether it is there."""
    positions = table.searchsorted(keys)
    return positions, positions < table.searchsorted(keys, side="right")
