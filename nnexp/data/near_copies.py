"""Near copies are texts that share more of their wording than chance explains.

A text's shingles are its words and its pairs of words. MinHash proposes likely copies without
comparing every pair, and each is then checked. `data.group_similar` cuts by the result, so it
depends only on the set of texts: not on their order, on the process or on a library's generator.
"""

from array import array
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from zlib import crc32

import numpy as np
import regex
from scipy.sparse import coo_matrix, csr_matrix

from nnexp.utils.arrays import Array, in_batches

_WORD = regex.compile(r"-\d\w*|\w+|\p{So}")
# Scripts without spaces are cut after fixed characters, so that an edit moves no other cut: every
# second of Han, and every third of Thai, Lao, Tibetan, Myanmar, Khmer and the kana.
_WORD_ENDS = [
    range(0x3400, 0xA000, 2),
    range(0x0E00, 0x10A0, 3),
    range(0x1780, 0x1800, 3),
    range(0x3041, 0x3100, 3),
]
_SPACE_AFTER = {code: f"{chr(code)} " for codes in _WORD_ENDS for code in codes}

_MOST_SHINGLES = 512  # of a long text, those with the lowest hashes stand for all
_ROUNDS = 20
_PAIRS_AT_ONCE = 20_000

# By a text's number of shingles, this is the share that a copy has: anywhere, or in like places.
# Short texts are alike by nature, and long ones on one topic share words, but not their order.
_SIZES = (20, 40, 100, 250)
_SHARE_ANYWHERE = (0.8, 0.75, 0.55, 0.5)
_SHARE_IN_PLACE = (0.8, 0.7, 0.2, 0.12)


def words_of(text: str) -> list[str]:
    """Return a text's words and emoji, in lower case."""
    if not text.isascii():
        text = text.translate(_SPACE_AFTER)
    return _WORD.findall(text.casefold())


@dataclass(frozen=True)
class NearCopies:
    """A family holds the texts that nearly copy each other, directly or through others.

    `families` has a number, from 1, for each text that is in one. The `telling` texts share wording
    that occurs nowhere else, which those that are only alike by nature seldom do.
    """

    families: Mapping[str, int]
    telling: Set[str]


def near_copies_among(texts: Iterable[str]) -> NearCopies:
    return _near_copies(frozenset(texts))


@lru_cache(maxsize=1)  # The cuts, the diagnostics and every fold ask about the same texts.
def _near_copies(distinct: frozenset[str]) -> NearCopies:
    texts = sorted(distinct)
    rows, hashes = _shingle_rows(texts)
    frequencies = np.bincount(rows.indices, minlength=len(hashes))
    # A rare shingle counts for more. That two texts share one does not make it less rare.
    weights = np.log1p(len(texts) / np.maximum(frequencies, 2))
    copies = [
        pairs[_are_alike(rows[pairs[:, 0]], rows[pairs[:, 1]], weights)]
        for pairs in in_batches(_candidates(rows, hashes, frequencies), _PAIRS_AT_ONCE)
    ]
    numbers = components(len(texts), np.vstack(copies))
    members = np.flatnonzero(np.bincount(numbers)[numbers] > 1)
    exclusive = _exclusive_shingles(rows[members], numbers[members], frequencies)
    families = {texts[i]: int(numbers[i]) + 1 for i in members}
    return NearCopies(families, {texts[i] for i in members[exclusive >= 2]})


def components(size: int, pairs: Array) -> Array:
    """Number the connected components of `size` items, of which each row of `pairs` joins two."""
    from scipy.sparse.csgraph import connected_components

    graph = coo_matrix((np.ones(len(pairs), bool), pairs.T), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def _shingle_rows(texts: list[str]) -> tuple[csr_matrix, Array]:
    """Return a matrix of texts by shingles, and the hash of each column.

    An entry says where in the text the shingle stands, from just above 0 to 1.
    """
    hashes, places, row_ends, lengths = array("I"), array("I"), [0], []
    for text in texts:
        words = list(map(str.encode, words_of(text) or [text]))
        of_words = list(map(crc32, words))
        of_pairs = map(crc32, words[1:], of_words)  # which goes on from the word before
        place_of = dict(zip(of_words, count(1))) | dict(zip(of_pairs, count(1)))
        kept = sorted(place_of)[:_MOST_SHINGLES]
        hashes.extend(kept)
        places.extend(map(place_of.__getitem__, kept))
        row_ends.append(len(hashes))
        lengths.append(len(words))
    distinct, columns = np.unique(hashes, return_inverse=True)
    shares = np.array(places, np.float32) / np.repeat(
        np.array(lengths, np.float32), np.diff(row_ends)
    )
    return csr_matrix((shares, columns, row_ends), (len(texts), len(distinct))), distinct


def _candidates(rows: csr_matrix, hashes: Array, frequencies: Array) -> Array:
    """Return the pairs of texts that have the same MinHash in some round, a pair to a row."""

    def min_hashes(seed: int) -> Array:
        # A rare shingle is likelier to win, unless no other text has it.
        ranks = np.where(frequencies > 1, _scrambled(hashes, seed) * frequencies, np.inf)
        return np.minimum.reduceat(ranks[rows.indices], rows.indptr[:-1])

    size = rows.shape[0]
    codes = []
    following = min_hashes(0)
    for seed in range(1, _ROUNDS + 1):
        keys, following = following, min_hashes(seed)
        # Only neighbours are paired, which keeps the cost linear. The next round's hash puts
        # the likeliest side by side.
        order = np.lexsort((following, keys))
        first, second = order[:-1], order[1:]
        collide = (keys[first] == keys[second]) & np.isfinite(keys[first])
        codes.append((np.minimum(first, second) * size + np.maximum(first, second))[collide])
    return np.column_stack(np.divmod(np.unique(np.concatenate(codes)), size))


def _scrambled(hashes: Array, seed: int) -> Array:
    """Return another hash of each hash, by SplitMix64's multipliers."""
    mixed = (hashes.astype(np.uint64) + (seed << 32)) * 0xBF58476D1CE4E5B9
    return ((mixed ^ (mixed >> 31)) * 0x94D049BB133111EB).astype(float)


def _are_alike(first: csr_matrix, second: csr_matrix, weights: Array) -> Array:
    """Tell for each row whether the two texts share enough of their shingles' weight."""
    in_first, in_second = first.sign(), second.sign()
    shared = in_first.multiply(in_second)
    distances = abs(first.multiply(shared) - second.multiply(shared))
    # Places at random are a third of a text apart, so this is 0 by chance.
    in_place = shared - 3 * distances
    total = np.sqrt((in_first @ weights) * (in_second @ weights))
    size = np.minimum(first.getnnz(axis=1), second.getnnz(axis=1))
    is_copy = shared @ weights >= total * np.interp(size, _SIZES, _SHARE_ANYWHERE)
    is_rewrite = in_place @ weights >= total * np.interp(size, _SIZES, _SHARE_IN_PLACE)
    return is_copy | is_rewrite


def _exclusive_shingles(rows: csr_matrix, families: Array, frequencies: Array) -> Array:
    """Count each text's shingles that others of its family have too, and no text outside it."""
    texts, shingles = rows.nonzero()
    keys = families[texts].astype(np.int64) * len(frequencies) + shingles
    _, key_numbers, in_family = np.unique(keys, return_inverse=True, return_counts=True)
    is_exclusive = (in_family[key_numbers] == frequencies[shingles]) & (frequencies[shingles] > 1)
    return np.bincount(texts, is_exclusive, len(families))
