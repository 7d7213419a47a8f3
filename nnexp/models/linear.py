"""What the linear models share once trained: W, b and a weighted sum."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnexp.models.featured import F, FeaturedClassifier
from nnexp.utils.arrays import Array


class LinearClassifier(FeaturedClassifier[F]):
    """`W` has a row per feature and a column per class, or one column for one of two classes."""

    tasks = "classification", "multi_label"
    W: Array
    b: Array

    def scores(self, texts: Sequence[str]) -> Array:
        return self.labelling.to_scores(self.features(texts) @ self.W + self.b)

    def weights(self) -> dict[str, Array]:
        return {"W": self.W, "b": self.b}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.W, self.b = weights["W"], weights["b"]

    def _keep(self, W: Array, b: Array) -> None:
        """In single precision, which halves what is stored."""
        self.W, self.b = np.ascontiguousarray(W, np.float32), b.astype(np.float32)

    def _sides(self, targets: Array) -> Array:
        """Examples × columns of `W`: whether the example is of that column's class."""
        return indicators_of(targets)[:, -self.output_count :]


def indicators_of(targets: Array) -> Array:
    """Examples × classes, from the targets of either task."""
    return targets > 0 if targets.ndim == 2 else targets[:, None] == np.arange(targets.max() + 1)
