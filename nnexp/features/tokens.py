"""This module cuts texts into tokens and n-grams, and numbers them to make sparse rows."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any, Literal

import numpy as np
import regex
from scipy.sparse import csr_matrix

from nnexp.data.examples import Pair
from nnexp.utils.arrays import Array

TokenizerName = Literal["whitespace", "words", "characters"]
Documents = Iterable[Iterable[str]]
"""Each document is the terms of one text."""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
_PATTERNS = {
    "words": regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*|(?=\S)\X", regex.VERSION1),
    "characters": regex.compile(r"(?=\S)\X"),
}


@dataclass(frozen=True)
class Tokenizer:
    """A Tokenizer is called with a text, and returns its tokens.

    The one named `words` splits off punctuation, and cuts scripts without spaces into characters.
    """

    name: TokenizerName = "whitespace"
    lowercase: bool = False

    def __call__(self, text: str) -> list[str]:
        if self.lowercase:
            text = text.lower()
        words = unicodedata.normalize("NFC", text).split()
        if self.name == "whitespace":
            return words
        return _PATTERNS[self.name].findall(" ".join(words))


def word_ngrams(tokens: list[str], longest: int) -> list[str]:
    """Return the tokens, then their bigrams, and so on up to `longest`."""
    terms = tokens
    for n in range(2, longest + 1):
        shifted = [tokens[i:] for i in range(n)]
        terms = [*terms, *map(" ".join, zip(*shifted, strict=False))]
    return terms


def character_ngrams(word: str, shortest: int, longest: int) -> list[str]:
    """Return a word's character n-grams, in which spaces mark its two ends."""
    padded = f" {word} "
    sizes = range(shortest, longest + 1)
    return [padded[i : i + n] for n in sizes for i in range(len(padded) - n + 1)]


def subwords(tokenizer: Any, text: str) -> Any:
    """Return the encoding that a Hugging Face tokenizer gives a text, or both texts of a pair."""
    if not isinstance(text, Pair):
        return tokenizer.encode(text)
    # Uncut, each overflowing piece of one text would be paired with each of the other.
    return tokenizer.encode(_start_of(text.first, tokenizer), _start_of(text.second, tokenizer))


def _start_of(text: str, tokenizer: Any) -> str:
    """Return as much of a text as fits within the tokenizer's limit."""
    encoding = tokenizer.encode(text, add_special_tokens=False)
    if not encoding.overflowing:
        return text
    _, end = encoding.offsets[-1]
    return text[:end]


class Vocabulary:
    """A Vocabulary numbers terms, and turns documents into rows with a column for each term.

    A row holds a separate 1 for each occurrence, in order. `sum_duplicates` makes them counts.
    """

    def __init__(self, terms: list[str]) -> None:
        self.terms = terms
        self.ids = dict(zip(terms, count()))

    def __len__(self) -> int:
        return len(self.terms)

    @classmethod
    def learn(cls, documents: Documents) -> tuple["Vocabulary", csr_matrix]:
        """Return a vocabulary in order of first occurrence, and the documents' rows."""
        ids: defaultdict[str, int] = defaultdict(count().__next__)  # a new term takes the next id
        columns, row_ends = _flatten(map(ids.__getitem__, document) for document in documents)
        return cls(list(ids)), _matrix(columns, row_ends, len(ids))

    def encode(self, documents: Documents) -> csr_matrix:
        """Return the documents' rows, without their unknown terms."""
        ids = (map(self.ids.get, document, repeat(-1)) for document in documents)
        columns, row_ends = _flatten(ids)
        unknown = np.flatnonzero(columns < 0)
        row_ends = row_ends - unknown.searchsorted(row_ends)
        return _matrix(np.delete(columns, unknown), row_ends, len(self))

    def select(self, keep: Array) -> "Vocabulary":
        """Return a vocabulary of the terms for which the mask `keep` is true."""
        return Vocabulary([self.terms[i] for i in np.flatnonzero(keep)])


def _flatten(rows: Iterable[Iterable[int]]) -> tuple[Array, Array]:
    """Return the rows' ids end to end and where each row ends, as a CSR matrix holds them."""
    # Packed arrays: a list of every token would take ten times the memory.
    columns, row_ends = array("i"), array("q", [0])
    for row in rows:
        columns.extend(row)
        row_ends.append(len(columns))
    return np.frombuffer(columns, np.int32), np.frombuffer(row_ends, np.int64)


def _matrix(columns: Array, row_ends: Array, width: int) -> csr_matrix:
    ones = np.ones(len(columns), np.float32)
    return csr_matrix((ones, columns, row_ends), shape=(len(row_ends) - 1, width))
