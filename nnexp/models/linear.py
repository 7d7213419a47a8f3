"""Once trained, every linear model is just W, b and a weighted sum."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from nnexp.models.compact import Compact
from nnexp.models.featured import F, FeaturedClassifier, FeaturedModel
from nnexp.models.packing import rounded
from nnexp.utils.arrays import Array


class LinearModel(FeaturedModel[F]):
    """`W` has a row per feature and a column per class, or just one for two classes or a number."""

    W: Array
    b: Array

    def scores(self, texts: Sequence[str]) -> Array:
        return self.to_scores(self.features(texts) @ self.W + self.b)

    def compact(self) -> Compact:
        return Compact.of(self, self.featurizer.compact(), [(self.W, self.b)])

    def weights(self) -> dict[str, Array]:
        return {"W": self.W, "b": self.b}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.W, self.b = weights["W"], weights["b"]

    def _keep(self, W: Array, b: Array) -> None:
        """Keep W in single precision or less, to store less. A large mean in b needs more."""
        self.W = rounded(np.ascontiguousarray(W, np.float32))
        self.b = b.astype(self.task.stored_dtype)


class LinearClassifier(LinearModel[F], FeaturedClassifier[F]):
    tasks: ClassVar[tuple[str, ...]] = ("classification", "multi_label")

    def _indicators(self, targets: Array) -> Array:
        """Return, by example and by column of `W`, whether the example is in its class."""
        return self.task.target_scores(targets)[:, -self.output_count :]
