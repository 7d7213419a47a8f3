"""What a task is: its targets, its predictions and its metrics."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from nnexp.data.examples import Examples, Label, TaskName
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Classified, Predictions
from nnexp.utils.arrays import Array

SMALLEST_SCORE = 1e-30
_DEV_PARTS = 5

Thresholds = Mapping[str, float]
"""By class, the probability from which it is predicted."""


class Task:
    name: ClassVar[TaskName]
    description: ClassVar[str]  # completes "this data is for …"
    predictions: ClassVar[type[Predictions]]
    further_metrics: ClassVar[tuple[Metric, ...]] = ()

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The first is the default."""
        return self.predictions.metrics + self.further_metrics


class LabelTask(Task, ABC):
    """Scores have a row per text and a column per class. Logits are scores on an open scale."""

    predictions: ClassVar[type[Classified]]

    def classes(self, labels: Sequence[Label]) -> list[str]:
        return sorted({name for label in set(labels) for name in self.predictions.names_in(label)})

    def indicators(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        """Examples × classes, with a 1 where the example is of the class."""
        return self.predictions.indicator_matrix(labels, classes).astype(np.int8).toarray()

    @abstractmethod
    def targets(self, labels: Sequence[Label], classes: Sequence[str]) -> Array:
        """What a model learns from."""

    @abstractmethod
    def balancing_weights(self, targets: Array) -> Array:
        """A weight per example, of mean 1, under which rare classes count as common ones do."""

    @abstractmethod
    def output_count(self, classes: Sequence[str]) -> int: ...

    @abstractmethod
    def to_scores(self, logits: Array) -> Array:
        """Also takes a model's margins, with `output_count` columns."""

    @abstractmethod
    def to_logits(self, scores: Array) -> Array: ...

    @abstractmethod
    def log_losses(self, scores: Array, indicators: Array) -> Array:
        """Each example's loss. Its slope in the logits is `scores - indicators`."""

    @abstractmethod
    def smoothed(self, indicators: Array) -> Array:
        """As if one more example of each kind were mislabelled, so that none is beyond doubt."""

    @abstractmethod
    def choose(self, scores: Array, classes: Sequence[str], thresholds: Thresholds) -> list[Label]:
        """The label that each row of scores stands for."""

    @abstractmethod
    def confidence(self, scores: Array, chosen: Array) -> Array:
        """From 0 to 1: how sure each row of scores is of the indicators that were chosen."""

    def fit_thresholds(
        self, scores: Array, gold: Sequence[Label], classes: Sequence[str], metric: Metric
    ) -> Thresholds:
        return {}

    def choose_on_dev(
        self, scores: Array, gold: Sequence[Label], classes: Sequence[str], metric: Metric
    ) -> list[Label]:
        """As `choose`, for the very examples that any thresholds are fitted on."""
        return self.choose(scores, classes, {})

    def graded(
        self, examples: Examples, classes: Sequence[str], scores: Array, chosen: Sequence[Label]
    ) -> Classified:
        return self.predictions(
            examples.texts,
            examples.labels,
            chosen,
            self.confidence(scores, self.indicators(chosen, classes)).round(6).tolist(),
            id=examples.ids,
            slice=examples.slices,
            classes=classes,
            probabilities=scores.astype(np.float32),
        )


def dev_parts(size: int) -> list[tuple[Array, Array]]:
    """For cross-fitting: the examples of each part of dev, and those of the other parts."""
    part_of = np.random.default_rng(0).permutation(size) % _DEV_PARTS
    return [
        (np.flatnonzero(part_of == p), np.flatnonzero(part_of != p)) for p in np.unique(part_of)
    ]
