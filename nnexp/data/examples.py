"""Texts with their labels, and a data set's splits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

TaskName = Literal["classification", "multi_label", "language_model"]

Label = Any
"""A class's name or, where an example may have several, a sorted tuple of names."""


class Pair(str):
    """Two texts. As a string it is both joined, so whatever takes a text takes a pair."""

    first: str
    second: str

    def __new__(cls, first: str, second: str) -> Self:
        pair = super().__new__(cls, f"{first} ||| {second}")
        pair.first, pair.second = first, second
        return pair

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Pair, (self.first, self.second)


@dataclass(frozen=True)
class Examples:
    """Texts and their labels. A language model's texts have no labels.

    `ids` and `slices` only describe the examples, and may be left out.
    """

    texts: tuple[str, ...]
    labels: tuple[Label, ...] = ()
    ids: tuple[str, ...] = field(default=(), compare=False)
    slices: tuple[str, ...] = field(default=(), compare=False)

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Examples") -> "Examples":
        both = zip(self._columns(), other._columns(), strict=True)
        size = len(self) + len(other)
        return Examples(*(a + b if len(a + b) == size else () for a, b in both))

    def take(self, indices: Iterable[int]) -> "Examples":
        indices = list(indices)
        return Examples(*(c and tuple(c[i] for i in indices) for c in self._columns()))

    def _columns(self) -> list[tuple[Any, ...]]:
        return [getattr(self, column.name) for column in fields(self)]


@dataclass(frozen=True)
class Dataset:
    """The splits that one run sees.

    `fingerprint` stands for the content and for how it is cut, but not for the fold, so all
    folds of one cross-validation share it. `columns` are the reading options that find the same
    texts in another table, which a model remembers.
    """

    name: str
    task: TaskName
    train: Examples
    dev: Examples | None
    test: Examples
    fingerprint: str
    columns: Mapping[str, Any] = field(default_factory=dict)
    dev_is_cut: bool = False  # from train, by nnexp
