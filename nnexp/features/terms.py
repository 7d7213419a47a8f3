"""These featurizers make bags of word and character n-grams."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from scipy.sparse import csr_matrix, hstack

from nnexp.errors import NnexpError
from nnexp.features.featurizer import Featurizer
from nnexp.features.tokens import Tokenizer, Vocabulary, character_ngrams, word_ngrams
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

Length = Annotated[int, Field(ge=1, le=10)]
Analyzer = Callable[[Any], list[str]]
"""An analyzer returns the terms of a text, or of a pair."""

_NGRAM_PREFIXES = {1: "UNI", 2: "BI", 3: "TRI"}


class TermSettings(Settings):
    name: str = "counts"
    ngrams: Length = 1
    characters: tuple[Length, Length] | None = None
    weighting: Literal["count", "binary", "tfidf"] = "count"
    min_count: PositiveInt = 1
    pair: Literal["compare", "similarity", "joined", "first", "second"] = "compare"

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.characters and self.characters[0] > self.characters[1]:
            raise ValueError("characters is [shortest, longest], such as [2,5].")
        return self


class Bag:
    """A Bag counts one kind of term, with a vocabulary and a weighting of its own."""

    def __init__(
        self, settings: TermSettings, analyzer: Analyzer, feature_name: Callable[[str], str] = str
    ) -> None:
        self.settings = settings
        self.analyzer = analyzer
        self.feature_name = feature_name

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        self.vocabulary, counts = self._learn(texts)
        counts.sum_duplicates()
        self.texts_seen = len(texts)
        self.texts_with_term = counts.getnnz(axis=0)
        if self.settings.min_count > 1:
            keep = self.texts_with_term >= self.settings.min_count
            self.keep_terms(keep)
            counts = counts[:, keep]
        return self._weigh(counts)

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        counts = self._encode(texts)
        counts.sum_duplicates()
        return self._weigh(counts)

    def keep_terms(self, keep: Array) -> None:
        self.vocabulary = self.vocabulary.select(keep)
        self.texts_with_term = self.texts_with_term[keep]

    def text_shares(self) -> Array:
        return self.texts_with_term / self.texts_seen

    def state(self) -> dict[str, Any]:
        return {
            "terms": self.vocabulary.terms,
            "texts_seen": self.texts_seen,
            "texts_with_term": self.texts_with_term.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.vocabulary = Vocabulary(state["terms"])
        self.texts_seen = state["texts_seen"]
        self.texts_with_term = np.array(state["texts_with_term"], np.int64)

    def _learn(self, texts: Sequence[str]) -> tuple[Vocabulary, csr_matrix]:
        return Vocabulary.learn(map(self.analyzer, texts))

    def _encode(self, texts: Sequence[str]) -> csr_matrix:
        return self.vocabulary.encode(map(self.analyzer, texts))

    def _weigh(self, rows: csr_matrix) -> csr_matrix:
        if self.settings.weighting == "binary":
            rows.data[:] = 1
        elif self.settings.weighting == "tfidf":
            idf = 1 + np.log((1 + self.texts_seen) / (1 + self.texts_with_term[rows.indices]))
            rows.data[:] = (1 + np.log(rows.data)) * idf
            lengths = np.sqrt(rows.power(2).sum(axis=1).A1)
            rows.data /= np.repeat(lengths, np.diff(rows.indptr))
        return rows


class CharacterBag(Bag):
    """This counts the character n-grams of the words that its analyzer returns.

    Each distinct word is cut only once: the counts are (texts × words) @ (words × n-grams).
    """

    def _learn(self, texts: Sequence[str]) -> tuple[Vocabulary, csr_matrix]:
        words, word_counts = Vocabulary.learn(map(self.analyzer, texts))
        vocabulary, ngram_counts = Vocabulary.learn(self._ngrams(words.terms))
        return vocabulary, word_counts @ ngram_counts

    def _encode(self, texts: Sequence[str]) -> csr_matrix:
        words, word_counts = Vocabulary.learn(map(self.analyzer, texts))
        return word_counts @ self.vocabulary.encode(self._ngrams(words.terms))

    def _ngrams(self, words: Sequence[str]) -> Iterator[list[str]]:
        assert self.settings.characters
        return (character_ngrams(word, *self.settings.characters) for word in words)


class Terms(Featurizer):
    """Its features are word n-grams, and beside them character n-grams if the settings ask."""

    def __init__(self, settings: TermSettings, tokenizer: Tokenizer) -> None:
        self.settings = settings
        self.tokenizer = tokenizer
        self._split_on_spaces = Tokenizer("whitespace", tokenizer.lowercase)
        self._bags = self._make_bags()

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        rows = _side_by_side([bag.fit(texts) for bag in self._bags])
        if rows.shape[1] == 0:
            raise NnexpError("No term occurs often enough. Lower model.features.min_count.")
        return rows

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        return _side_by_side([bag.transform(texts) for bag in self._bags])

    def names(self) -> list[str]:
        return [bag.feature_name(term) for bag in self._bags for term in bag.vocabulary.terms]

    def state(self) -> Any:
        return [bag.state() for bag in self._bags]

    def restore(self, state: Any) -> None:
        for bag, bag_state in zip(self._bags, state, strict=True):
            bag.restore(bag_state)

    def text_shares(self) -> Array:
        return np.concatenate([bag.text_shares() for bag in self._bags])

    def pruned(self, is_used: Array) -> tuple[Self, Array]:
        pruned = copy(self)
        pruned._bags = [copy(bag) for bag in self._bags]
        ends = np.cumsum([len(bag.vocabulary) for bag in self._bags])
        for bag, keep in zip(pruned._bags, np.split(is_used, ends[:-1]), strict=True):
            bag.keep_terms(keep)
        return pruned, is_used

    def _make_bags(self) -> list[Bag]:
        bags = [Bag(self.settings, self._ngrams, _ngram_name)]
        if self.settings.characters:
            bags.append(CharacterBag(self.settings, self._split_on_spaces, "CHAR:{}".format))
        return bags

    def _ngrams(self, text: str) -> list[str]:
        return word_ngrams(self.tokenizer(text), self.settings.ngrams)


def _ngram_name(term: str) -> str:
    n = term.count(" ") + 1
    prefix = _NGRAM_PREFIXES.get(n, f"{n}GRAM")
    return f"{prefix}:{term}"


def _side_by_side(blocks: list[csr_matrix]) -> csr_matrix:
    return blocks[0] if len(blocks) == 1 else hstack(blocks, format="csr")
