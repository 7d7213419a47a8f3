"""Texts that are rows of numbers, such as XOR's."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.errors import NnexpError
from nnexp.features.featurizer import Featurizer
from nnexp.utils.settings import Settings


class NumericSettings(Settings):
    name: Literal["numeric"] = "numeric"


class Numeric(Featurizer):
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
