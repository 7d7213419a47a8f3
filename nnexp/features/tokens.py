"""Cutting text into tokens and n-grams."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

import regex

TokenizerName = Literal["whitespace", "words", "characters"]

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
_PATTERNS = {
    "words": regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*|(?=\S)\X", regex.VERSION1),
    "characters": regex.compile(r"(?=\S)\X"),
}


@dataclass(frozen=True)
class Tokenizer:
    """`words` parts punctuation from words, and cuts scripts without spaces into characters."""

    name: TokenizerName = "whitespace"
    lowercase: bool = False

    def __call__(self, text: str) -> list[str]:
        words = unicodedata.normalize("NFC", text.lower() if self.lowercase else text).split()
        return words if self.name == "whitespace" else _PATTERNS[self.name].findall(" ".join(words))


def word_ngrams(tokens: list[str], longest: int) -> list[str]:
    terms = tokens
    for n in range(2, longest + 1):
        terms = [*terms, *map(" ".join, zip(*(tokens[i:] for i in range(n)), strict=False))]
    return terms


def character_ngrams(word: str, shortest: int, longest: int) -> list[str]:
    """Spaces mark the word's two ends."""
    padded = f" {word} "
    sizes = range(shortest, longest + 1)
    return [padded[i : i + n] for n in sizes for i in range(len(padded) - n + 1)]
