"""This baseline ignores the text: it always answers the commonest class, or the mean number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnexp.data.examples import Examples
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import ClassPredictions, LabelledPredictions
from nnexp.models.classifier import Classifier, TrainingSet
from nnexp.models.model import require_examples
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

_MOST_DEV_SCORES = 2_000_000


class Majority(Classifier[Settings]):
    """It has one answer for all texts, so its cost does not grow with texts × classes."""

    schema = Settings
    tasks = "classification", "multi_label", "regression"
    ignores_seed = True

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        weights = train.sample_weight
        if self.task.loss == "cross_entropy":  # each target is a class's index
            totals = np.bincount(train.targets, weights)
        else:  # einsum makes no copy of the targets as floats
            totals = np.einsum("i,ij->j", weights, self.task.target_scores(train.targets))
        self.shares = totals / weights.sum()

    def scores(self, texts: Sequence[str]) -> Array:
        return np.tile(self.shares, (len(texts), 1))

    def grade(self, examples: Examples) -> LabelledPredictions:
        require_examples(examples)
        first = super().grade(examples.take([0]))
        if isinstance(first, ClassPredictions):
            return first.repeated_for(examples)
        return super().grade(examples)

    def compact(self) -> "Majority":
        return self

    def weights(self) -> dict[str, Array]:
        return {"shares": self.shares}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.shares = weights["shares"]

    def _finish(self, dev: Examples, metric: Metric) -> None:
        """Calibrate on dev or, where it has too many scores, on every so many of its examples."""
        step = 1 + len(dev) * len(self.shares) // _MOST_DEV_SCORES
        super()._finish(dev.take(range(0, len(dev), step)), metric)
        if step > 1:
            self._dev_predictions = None
