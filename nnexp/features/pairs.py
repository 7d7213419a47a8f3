"""These featurizers make terms of pairs of texts: how the two compare, or one of them alone."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack

from nnexp.data.examples import Pair
from nnexp.features.terms import Bag, CharacterBag, Terms
from nnexp.features.tokens import Tokenizer, character_ngrams
from nnexp.utils.arrays import Array

# Only this many unmatched words of each text are paired, since their pairs grow as the square.
_MOST_SWAPPED = 12
_OVERLAP_BINS = 10
# A cosine says more than any one term, and a larger value is held back less by a penalty.
_COSINE_SCALE = 3


class OneOfPair(Terms):
    """This reads only the text of a pair that the setting `pair` names: first or second."""

    def fit(self, texts: Sequence[Any]) -> csr_matrix:
        return super().fit(self._chosen(texts))

    def transform(self, texts: Sequence[Any]) -> csr_matrix:
        return super().transform(self._chosen(texts))

    def _chosen(self, pairs: Sequence[Pair]) -> list[str]:
        return [getattr(pair, self.settings.pair) for pair in pairs]


class ComparedPair(Terms):
    """Its features say how the two texts of a pair compare."""

    def _make_bags(self) -> list[Bag]:
        bags = [
            Bag(self.settings, analyzer) for analyzer in (self._sides, self._swaps, self._overlaps)
        ]
        if self.settings.characters:
            bags.append(CharacterBag(self.settings, self._only_first, "FIRST CHAR:{}".format))
            bags.append(CharacterBag(self.settings, self._only_second, "SECOND CHAR:{}".format))
        return bags

    def _sides(self, pair: Pair) -> list[str]:
        """Return each n-gram, marked with the text that has it."""
        first, second = self._ngrams(pair.first), self._ngrams(pair.second)
        shared = set(first) & set(second)
        terms = [f"BOTH:{term}" if term in shared else f"FIRST:{term}" for term in first]
        return terms + [f"SECOND:{term}" for term in second if term not in shared]

    def _swaps(self, pair: Pair) -> list[str]:
        """Return the couples of unmatched words, which may stand in for each other."""
        first, second = self._only_first(pair), self._only_second(pair)
        return [f"SWAP:{a} {b}" for a in first[:_MOST_SWAPPED] for b in second[:_MOST_SWAPPED]]

    def _overlaps(self, pair: Pair) -> list[str]:
        """Return terms that say what share of each text, and of both, is in the other too."""
        terms = []
        for unit, analyzer in ("words", self.tokenizer), ("trigrams", self._character_trigrams):
            first, second = set(analyzer(pair.first)), set(analyzer(pair.second))
            for name, whole in ("first", first), ("second", second), ("all", first | second):
                steps = _OVERLAP_BINS * len(first & second) // max(len(whole), 1)
                terms.append(f"OVERLAP:{steps / _OVERLAP_BINS:.0%} of {name} {unit}")
        return terms

    def _only_first(self, pair: Pair) -> list[str]:
        return _unmatched(pair.first, pair.second, self.tokenizer)

    def _only_second(self, pair: Pair) -> list[str]:
        return _unmatched(pair.second, pair.first, self.tokenizer)

    def _character_trigrams(self, text: str) -> list[str]:
        """Return trigrams, by which a word still matches one with another ending."""
        words = self._split_on_spaces(text)
        return [trigram for word in words for trigram in character_ngrams(word, 3, 3)]


class SimilarPair(Terms):
    """These features measure how alike two texts are, whichever of them comes first.

    Each kind of term gives the texts the vectors u and v, and the pair gets |u − v|, u ⊙ v, their
    cosine and its square root. The last bag has the words that may stand in for each other.
    """

    def fit(self, texts: Sequence[Any]) -> csr_matrix:
        *term_bags, swap_bag = self._bags
        vectors = [bag.fit(both_texts(texts)) for bag in term_bags]
        return hstack([*map(_similarities, vectors), swap_bag.fit(texts)], format="csr")

    def transform(self, texts: Sequence[Any]) -> csr_matrix:
        *term_bags, swap_bag = self._bags
        vectors = [bag.transform(both_texts(texts)) for bag in term_bags]
        return hstack([*map(_similarities, vectors), swap_bag.transform(texts)], format="csr")

    def names(self) -> list[str]:
        *term_bags, swap_bag = self._bags
        names = []
        for bag, unit in zip(term_bags, ["words", "characters"], strict=False):
            terms = [bag.feature_name(term) for term in bag.vocabulary.terms]
            names += [f"GAP:{term}" for term in terms]
            names += [f"BOTH:{term}" for term in terms]
            names += [f"COSINE:{unit}", f"ROOT OF COSINE:{unit}"]
        return names + swap_bag.vocabulary.terms

    def text_shares(self) -> Array:
        *term_bags, swap_bag = self._bags
        shares: list[Array] = []
        for bag in term_bags:
            shares += [bag.text_shares(), bag.text_shares(), np.ones(2)]
        return np.concatenate([*shares, swap_bag.text_shares()])

    def pruned(self, is_used: Array) -> tuple[Self, Array]:
        """Drop only swaps, since every other term counts in a cosine."""
        pruned, swap_bag = copy(self), copy(self._bags[-1])
        first_swap = len(is_used) - len(swap_bag.vocabulary)
        swap_bag.keep_terms(is_used[first_swap:])
        pruned._bags = [*self._bags[:-1], swap_bag]
        return pruned, is_used | (np.arange(len(is_used)) < first_swap)

    def _make_bags(self) -> list[Bag]:
        return [*super()._make_bags(), Bag(self.settings, self._swaps)]

    def _swaps(self, pair: Pair) -> list[str]:
        first = _unmatched(pair.first, pair.second, self.tokenizer)[:_MOST_SWAPPED]
        second = _unmatched(pair.second, pair.first, self.tokenizer)[:_MOST_SWAPPED]
        return [f"SWAP:{min(a, b)} {max(a, b)}" for a in first for b in second]


def _unmatched(text: str, other: str, tokenizer: Tokenizer) -> list[str]:
    """Return the distinct words of `text` that `other` lacks."""
    matched = set(tokenizer(other))
    return [word for word in dict.fromkeys(tokenizer(text)) if word not in matched]


def both_texts(pairs: Sequence[Pair]) -> list[str]:
    return [text for pair in pairs for text in (pair.first, pair.second)]


def compared_vectors(vectors: Array) -> Array:
    """Return u, v, |u − v| and u ⊙ v, where u is each even row and v is the row after it."""
    u, v = vectors[0::2], vectors[1::2]
    # A product of unit vectors is far shorter than they are, and L2 would drown it.
    return np.hstack([u, v, np.abs(u - v), u * v * np.float32(u.shape[1] ** 0.5)])


def _similarities(vectors: csr_matrix) -> csr_matrix:
    """Compare each even row, a pair's first text, with the row after it."""
    u, v = vectors[0::2], vectors[1::2]
    product = u.multiply(v)
    lengths = np.sqrt(vectors.power(2).sum(axis=1).A)
    cosine = product.sum(axis=1).A / np.maximum(lengths[0::2] * lengths[1::2], 1e-12)
    cosines = csr_matrix(_COSINE_SCALE * np.hstack([cosine, np.sqrt(cosine)]))
    return hstack([abs(u - v), product, cosines], format="csr", dtype=vectors.dtype)
