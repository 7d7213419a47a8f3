"""The task of giving each text one class."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nnexp.evaluation import label_metrics, score_metrics
from nnexp.evaluation.confusion import Confusion
from nnexp.evaluation.predictions import NO_ANSWER, Classified
from nnexp.evaluation.task import SMALLEST_SCORE, LabelTask, Thresholds
from nnexp.utils.arrays import Array


class LabelPredictions(Classified):
    metrics = label_metrics.ACCURACY, label_metrics.MACRO_F1

    @staticmethod
    def names_in(label: str) -> Iterable[str]:
        return () if label == NO_ANSWER else (label,)

    @property
    def ranked_classes(self) -> Sequence[str]:
        """Of two, the later, as in scikit-learn."""
        return self.classes[1:] if len(self.classes) == 2 else self.classes

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(self.gold, self.predicted)

    def chances_of_gold(self) -> Array:
        is_gold, probabilities = self.scored()
        return (is_gold * probabilities).sum(axis=1, keepdims=True)

    def breakdown(self) -> dict[str, Any]:
        return super().breakdown() | {"confusion": self.confusion.by_gold_label()}


class OneLabel(LabelTask):
    """A row of scores sums to 1, and a target is the index of a class."""

    name = "classification"
    description = "a classifier"
    predictions = LabelPredictions
    further_metrics = (
        label_metrics.MICRO_F1,
        label_metrics.WEIGHTED_F1,
        label_metrics.MACRO_RECALL,
        label_metrics.MCC,
        score_metrics.ROC_AUC,
        score_metrics.AVERAGE_PRECISION,
        score_metrics.LOG_LOSS,
    )

    def targets(self, labels: Sequence[str], classes: Sequence[str]) -> Array:
        index = {label: i for i, label in enumerate(classes)}
        return np.array([index[label] for label in labels], np.int64)

    def balancing_weights(self, targets: Array) -> Array:
        counts = np.bincount(targets)
        return len(targets) / (np.count_nonzero(counts) * counts[targets])

    def output_count(self, classes: Sequence[str]) -> int:
        """Two classes need only one output, which speaks for the later of them."""
        return 1 if len(classes) == 2 else len(classes)

    def to_scores(self, logits: Array) -> Array:
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        return softmax(logits.astype(float))

    def to_logits(self, scores: Array) -> Array:
        logs = np.log(np.maximum(scores.astype(float), SMALLEST_SCORE))
        return logs - logs.mean(axis=1, keepdims=True)

    def log_losses(self, scores: Array, indicators: Array) -> Array:
        return -(indicators * np.log(np.maximum(scores, 1e-300))).sum(axis=1)

    def smoothed(self, indicators: Array) -> Array:
        doubt = 1 / (len(indicators) + 2)
        return (1 - doubt) * indicators + doubt / indicators.shape[1] * indicators.any(
            axis=1, keepdims=True
        )

    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[str]:
        """A class that has a threshold is chosen where it reaches it, and nowhere else."""
        scores = scores.copy()
        for label, threshold in thresholds.items():
            own = scores[:, classes.index(label)]
            own[:] = np.where(own >= threshold, own + 1, -1)
        return [classes[i] for i in best_columns(scores)]

    def confidence(self, scores: Array, chosen: Array) -> Array:
        return (scores * chosen).sum(axis=1, dtype=float)


def softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def best_columns(scores: Array) -> Array:
    """A tie goes to the later class, as the tutorial's +1 does at w·φ = 0."""
    return scores.shape[-1] - 1 - scores[..., ::-1].argmax(axis=-1)
