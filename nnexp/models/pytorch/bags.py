"""Texts as bags of token ids, which is how the deep averaging network reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.features.tokens import Tokenizer, word_ngrams
from nnexp.features.vocabulary import Vocabulary
from nnexp.utils.arrays import Array


@dataclass(frozen=True)
class Reader:
    """Its rows are a bag for each text. Of pairs, all the first texts come before the second."""

    tokenize: Tokenizer
    bigrams: bool
    pairs: bool

    def learn(self, texts: Sequence[str], min_count: int) -> tuple[Vocabulary, csr_matrix]:
        vocabulary, rows = Vocabulary.learn(self._terms(texts))
        if min_count == 1:
            return vocabulary, rows
        keep = np.bincount(rows.indices) >= min_count
        return vocabulary.select(keep), rows[:, keep]

    @lru_cache(maxsize=1)  # noqa: B019  (dev comes back after every epoch)
    def encode(self, texts: tuple[str, ...], vocabulary: Vocabulary) -> csr_matrix:
        return vocabulary.encode(self._terms(texts))

    def batch(self, rows: csr_matrix, examples: Array) -> "Bags":
        """As `rows[examples]`, which would take as long as the step that learns from it."""
        own = np.append(examples, examples + rows.shape[0] // 2) if self.pairs else examples
        starts = rows.indptr[own]
        lengths = rows.indptr[own + 1] - starts
        bag_of = np.repeat(np.arange(len(own)), lengths)
        places = np.arange(len(bag_of)) + (starts + lengths - lengths.cumsum())[bag_of]
        return Bags(rows.indices[places], bag_of, len(own), self.pairs)

    def _terms(self, texts: Sequence[Any]) -> Iterator[list[str]]:
        if self.pairs:
            texts = [pair.first for pair in texts] + [pair.second for pair in texts]
        return (word_ngrams(self.tokenize(text), 2 if self.bigrams else 1) for text in texts)


@dataclass(frozen=True)
class Bags:
    """The token ids of `count` bags, end to end."""

    ids: Array
    bag_of: Array
    count: int
    pairs: bool = False

    @property
    def starts(self) -> Array:
        return self.bag_of.searchsorted(np.arange(self.count))

    def drop_words(self, probability: float, rng: np.random.Generator) -> Self:
        """Less each token with this probability. A text that would lose them all keeps them all."""
        kept = rng.random(len(self.ids)) >= probability
        if self.pairs:
            # A word goes from both texts or from neither, or texts that agree would seem to differ.
            words = self.ids.astype(np.int64) * self.count + self.bag_of % (self.count // 2)
            kept = kept[np.unique(words, return_inverse=True)[1]]
        kept |= (np.bincount(self.bag_of, kept, self.count) == 0)[self.bag_of]
        return replace(self, ids=self.ids[kept], bag_of=self.bag_of[kept])
