"""This baseline ignores the text: it always answers the commonest class, or the mean number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnexp.models.classifier import Classifier, TrainingSet
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings


class Majority(Classifier[Settings]):
    schema = Settings
    tasks = "classification", "multi_label", "regression"
    ignores_seed = True

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        scores = self.task.target_scores(train.targets)
        self.shares = np.average(scores, axis=0, weights=train.sample_weight)

    def scores(self, texts: Sequence[str]) -> Array:
        return np.tile(self.shares, (len(texts), 1))

    def weights(self) -> dict[str, Array]:
        return {"shares": self.shares}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.shares = weights["shares"]
