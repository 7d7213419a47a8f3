"""Bags of word and character n-grams."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from scipy.sparse import csr_matrix, hstack

from nnexp.errors import NnexpError
from nnexp.features.featurizer import Featurizer
from nnexp.features.tokens import Tokenizer, character_ngrams, word_ngrams
from nnexp.features.vocabulary import Vocabulary
from nnexp.utils.settings import Settings

Length = Annotated[int, Field(ge=1, le=10)]
Cut = Callable[[Any], list[str]]
"""Gives the terms of a text, or of a pair."""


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


class Terms(Featurizer):
    """Word n-grams, and beside them character n-grams if asked for."""

    def __init__(self, settings: TermSettings, tokenizer: Tokenizer) -> None:
        self.settings = settings
        self.tokenizer = tokenizer
        self._bags = self._make_bags()

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        rows = _side_by_side([bag.fit(texts) for bag in self._bags])
        if rows.shape[1] == 0:
            raise NnexpError("No term occurs often enough. Lower model.features.min_count.")
        return rows

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        return _side_by_side([bag.transform(texts) for bag in self._bags])

    def names(self) -> list[str]:
        return [bag.name(term) for bag in self._bags for term in bag.vocabulary.terms]

    def state(self) -> Any:
        return [bag.state() for bag in self._bags]

    def restore(self, state: Any) -> None:
        for bag, values in zip(self._bags, state, strict=True):
            bag.restore(values)

    def _make_bags(self) -> list["Bag"]:
        bags = [Bag(self.settings, self._ngrams, _ngram_name)]
        if self.settings.characters:
            bags.append(CharacterBag(self.settings, self._spaced_words, "CHAR:{}".format))
        return bags

    def _ngrams(self, text: str) -> list[str]:
        return word_ngrams(self.tokenizer(text), self.settings.ngrams)

    def _spaced_words(self, text: str) -> list[str]:
        return Tokenizer(lowercase=self.tokenizer.lowercase)(text)


def _ngram_name(term: str) -> str:
    n = term.count(" ") + 1
    return f"{ {1: 'UNI', 2: 'BI', 3: 'TRI'}.get(n, f'{n}GRAM') }:{term}"


def _side_by_side(blocks: list[csr_matrix]) -> csr_matrix:
    return blocks[0] if len(blocks) == 1 else hstack(blocks, format="csr")


class Bag:
    """One kind of term, with a vocabulary and a weighting of its own."""

    def __init__(self, settings: TermSettings, cut: Cut, name: Callable[[str], str] = str) -> None:
        self.settings = settings
        self.cut = cut
        self.name = name

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        self.vocabulary, counts = self._learn(texts)
        counts.sum_duplicates()
        self.texts_seen, self.texts_with_term = len(texts), counts.getnnz(axis=0)
        if self.settings.min_count > 1:
            keep = self.texts_with_term >= self.settings.min_count
            self.vocabulary, self.texts_with_term = (
                self.vocabulary.select(keep),
                self.texts_with_term[keep],
            )
            counts = counts[:, keep]
        return self._weigh(counts)

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        counts = self._encode(texts)
        counts.sum_duplicates()
        return self._weigh(counts)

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
        return Vocabulary.learn(map(self.cut, texts))

    def _encode(self, texts: Sequence[str]) -> csr_matrix:
        return self.vocabulary.encode(map(self.cut, texts))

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
    """Its `cut` gives words. Each distinct one is cut once: (texts × words) @ (words × n-grams)."""

    def _learn(self, texts: Sequence[str]) -> tuple[Vocabulary, csr_matrix]:
        words, by_word = Vocabulary.learn(map(self.cut, texts))
        vocabulary, by_ngram = Vocabulary.learn(self._ngrams(words.terms))
        return vocabulary, by_word @ by_ngram

    def _encode(self, texts: Sequence[str]) -> csr_matrix:
        words, by_word = Vocabulary.learn(map(self.cut, texts))
        return by_word @ self.vocabulary.encode(self._ngrams(words.terms))

    def _ngrams(self, words: Sequence[str]) -> Iterator[list[str]]:
        assert self.settings.characters
        return (character_ngrams(word, *self.settings.characters) for word in words)
