"""What the linear models share once trained: W, b and a weighted sum."""

from collections.abc import Sequence
from typing import Any

from scipy.sparse import csr_matrix

from nnexp.arrays import Array, require_memory
from nnexp.models.featured import F, FeaturedClassifier


class LinearClassifier(FeaturedClassifier[F]):
    """`W` has a row per feature and a column per class, or one column for two classes."""

    W: Array
    b: Array

    def fit_features(self, texts: tuple[str, ...]) -> csr_matrix:
        rows = super().fit_features(texts)
        require_memory(rows.shape[1] * self.output_count)
        return rows

    def scores(self, texts: Sequence[str]) -> Array:
        return self.labelling.to_scores(self.features(texts) @ self.W + self.b)

    def weights(self) -> dict[str, Array]:
        return {"W": self.W, "b": self.b}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.W, self.b = weights["W"], weights["b"]
