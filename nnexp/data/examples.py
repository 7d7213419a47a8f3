"""Texts with their labels, and a data set's splits."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Task = Literal["classification", "language_model"]


@dataclass(frozen=True)
class Examples:
    """Texts and their labels. A language model's texts have no labels."""

    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(self.texts + other.texts, self.labels + other.labels)

    def take(self, indices: Iterable[int]) -> "Examples":
        indices = list(indices)
        labels = tuple(self.labels[i] for i in indices) if self.labels else ()
        return Examples(tuple(self.texts[i] for i in indices), labels)


@dataclass(frozen=True)
class Dataset:
    """The splits that one run sees.

    `fingerprint` stands for the content and for how it is cut, but not for the fold, so all
    folds of one cross-validation share it.
    """

    name: str
    task: Task
    train: Examples
    dev: Examples | None
    test: Examples
    fingerprint: str
