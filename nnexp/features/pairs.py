"""Terms for pairs of texts: how the two compare, or one of them alone."""

from collections.abc import Sequence
from typing import Any

from scipy.sparse import csr_matrix

from nnexp.data.examples import Pair
from nnexp.features.terms import Bag, CharacterBag, Terms
from nnexp.features.tokens import character_ngrams

# Only so many unmatched words of each text are paired, since their pairs grow as the square.
_MOST_SWAPPED = 12
_OVERLAP_BINS = 10


class OneOfPair(Terms):
    """The terms of the text that `pair` names."""

    def fit(self, texts: Sequence[Any]) -> csr_matrix:
        return super().fit(self._chosen(texts))

    def transform(self, texts: Sequence[Any]) -> csr_matrix:
        return super().transform(self._chosen(texts))

    def _chosen(self, pairs: Sequence[Pair]) -> list[str]:
        return [getattr(pair, self.settings.pair) for pair in pairs]


class ComparedPair(Terms):
    """Which text has each term, which words may stand in for each other, and how much is shared."""

    def _make_bags(self) -> list[Bag]:
        bags = [Bag(self.settings, cut) for cut in (self._sides, self._swaps, self._overlaps)]
        if self.settings.characters:
            bags.append(CharacterBag(self.settings, self._only_first, "FIRST CHAR:{}".format))
            bags.append(CharacterBag(self.settings, self._only_second, "SECOND CHAR:{}".format))
        return bags

    def _sides(self, pair: Pair) -> list[str]:
        first, second = self._ngrams(pair.first), self._ngrams(pair.second)
        shared = set(first) & set(second)
        return [
            *(f"BOTH:{term}" if term in shared else f"FIRST:{term}" for term in first),
            *(f"SECOND:{term}" for term in second if term not in shared),
        ]

    def _swaps(self, pair: Pair) -> list[str]:
        first, second = self._only_first(pair), self._only_second(pair)
        return [f"SWAP:{a} {b}" for a in first[:_MOST_SWAPPED] for b in second[:_MOST_SWAPPED]]

    def _overlaps(self, pair: Pair) -> list[str]:
        terms = []
        for unit, cut in ("words", self.tokenizer), ("trigrams", self._trigrams):
            first, second = set(cut(pair.first)), set(cut(pair.second))
            for whose, own in ("first", first), ("second", second), ("all", first | second):
                steps = _OVERLAP_BINS * len(first & second) // max(len(own), 1)
                terms.append(f"OVERLAP:{steps / _OVERLAP_BINS:.0%} of {whose} {unit}")
        return terms

    def _only_first(self, pair: Pair) -> list[str]:
        return self._unmatched(pair.first, pair.second)

    def _only_second(self, pair: Pair) -> list[str]:
        return self._unmatched(pair.second, pair.first)

    def _unmatched(self, text: str, other: str) -> list[str]:
        matched = set(self.tokenizer(other))
        return [word for word in dict.fromkeys(self.tokenizer(text)) if word not in matched]

    def _trigrams(self, text: str) -> list[str]:
        """Of characters, so that a word still matches with another ending."""
        return [part for word in self._spaced_words(text) for part in character_ngrams(word, 3, 3)]
