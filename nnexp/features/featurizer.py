"""This module has the base of all featurizers, and the simplest one, for texts of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.errors import NnexpError
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings


class Featurizer(ABC):
    """A featurizer turns texts into float32 rows. Once fitted it never changes, so it is shared."""

    @abstractmethod
    def fit(self, texts: Sequence[str]) -> csr_matrix:
        """Learn from the training texts, and return their rows."""

    @abstractmethod
    def transform(self, texts: Sequence[str]) -> csr_matrix: ...

    @abstractmethod
    def names(self) -> list[str]:
        """Return the name of each feature."""

    @abstractmethod
    def state(self) -> Any:
        """Return what `fit` learnt, as JSON values."""

    @abstractmethod
    def restore(self, state: Any) -> None: ...

    def compact(self) -> "Featurizer":
        """Return a featurizer that gives about the same rows without torch."""
        return self

    def text_shares(self) -> Array:
        """Return, for each feature, the share of the training texts that have it."""
        return np.ones(len(self.names()))

    def pruned(self, is_used: Array) -> tuple[Self, Array]:
        """Return a featurizer that may lack features that are not used, and a mask of the rest."""
        return self, np.ones_like(is_used)


class NumericSettings(Settings):
    name: Literal["numeric"] = "numeric"


class Numeric(Featurizer):
    """This reads texts that are rows of numbers, such as XOR's. An empty text is all zeros."""

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        self.width = len(texts[0].split())
        return self.transform(texts)

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        rows = np.array([self._numbers(text) for text in texts], np.float32)
        return csr_matrix(rows.reshape(len(texts), self.width))

    def names(self) -> list[str]:
        return [f"x{i + 1}" for i in range(self.width)]

    def state(self) -> Any:
        return self.width

    def restore(self, state: Any) -> None:
        self.width = state

    def _numbers(self, text: str) -> list[float]:
        try:
            numbers = [float(word) for word in text.split()] or [0.0] * self.width
        except ValueError:
            numbers = []
        if len(numbers) != self.width or not np.isfinite(numbers).all():
            raise NnexpError(
                f"Numeric features need {self.width} numbers between spaces in each text, "
                f"not {text[:60]!r}. For words, choose another model/features."
            )
        return numbers
