"""Numbering terms, and turning documents of terms into sparse rows."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, repeat

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.utils.arrays import Array

Documents = Iterable[Iterable[str]]


class Vocabulary:
    """Its matrices hold a 1 per occurrence; `sum_duplicates` makes them counts."""

    def __init__(self, terms: list[str]) -> None:
        self.terms = terms
        self.ids = dict(zip(terms, count()))

    def __len__(self) -> int:
        return len(self.terms)

    @classmethod
    def learn(cls, documents: Documents) -> tuple["Vocabulary", csr_matrix]:
        """Every term in order of first occurrence, and the documents' rows."""
        ids: defaultdict[str, int] = defaultdict(count().__next__)
        columns, ends = _flatten(map(ids.__getitem__, document) for document in documents)
        return cls(list(ids)), _matrix(columns, ends, len(ids))

    def encode(self, documents: Documents) -> csr_matrix:
        """The documents' rows, less their unknown terms."""
        columns, ends = _flatten(map(self.ids.get, doc, repeat(-1)) for doc in documents)
        unknown = np.flatnonzero(columns < 0)
        return _matrix(np.delete(columns, unknown), ends - unknown.searchsorted(ends), len(self))

    def select(self, keep: Array) -> "Vocabulary":
        return Vocabulary([self.terms[i] for i in np.flatnonzero(keep)])


def _flatten(rows: Iterable[Iterable[int]]) -> tuple[Array, Array]:
    # Packed arrays: a list of every token would take ten times the memory.
    columns, ends = array("i"), array("q", [0])
    for row in rows:
        columns.extend(row)
        ends.append(len(columns))
    return np.frombuffer(columns, np.int32), np.frombuffer(ends, np.int64)


def _matrix(columns: Array, ends: Array, width: int) -> csr_matrix:
    ones = np.ones(len(columns), np.float32)
    return csr_matrix((ones, columns, ends), shape=(len(ends) - 1, width))
