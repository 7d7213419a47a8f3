"""The contract of a text classifier."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nnexp.arrays import Array
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.evaluation.predictions import LabelPredictions
from nnexp.models.model import Model, S
from nnexp.settings import Settings
from nnexp.training.history import DevGrade
from nnexp.training.loop import Supervision

ClassWeight = Literal["balanced"] | None
SMALLEST_SCORE = 1e-30


class ClassifierSettings(Settings):
    class_weight: ClassWeight = None


@dataclass(frozen=True)
class TrainingSet:
    """Texts, the index of each one's class in `classes`, and how much each one counts."""

    texts: tuple[str, ...]
    targets: Array
    importance: Array


class Classifier(Model[S]):
    """Implement `learn`, `scores` and `weights`; extend `state` and `restore` to be saved."""

    task = "classification"
    classes: list[str]

    @abstractmethod
    def learn(self, train: TrainingSet, supervision: Supervision) -> None: ...

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> Array:
        """A row per text and a column per class, from 0 to 1 and summing to 1."""

    @property
    def output_count(self) -> int:
        """Two classes need only one output, which speaks for the later of them."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    def predict(self, texts: Sequence[str]) -> list[str]:
        if isinstance(texts, str):
            raise NnexpError("predict takes a list of texts: write predict([text]).")
        return self.labels_for(self.scores(texts)) if len(texts) else []

    def labels_for(self, scores: Array) -> list[str]:
        return [self.classes[i] for i in best_columns(scores)]

    def grade(self, examples: Examples) -> LabelPredictions:
        return self._predictions(examples, self.scores(examples.texts))

    def state(self) -> dict[str, Any]:
        return {"classes": self.classes}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        self.classes = state["classes"]

    def _fit(self, train: Examples, supervision: Supervision) -> None:
        self.learn(self._training_set(train), supervision)

    def _training_set(self, train: Examples) -> TrainingSet:
        self.classes = sorted(set(train.labels))
        if len(self.classes) < 2:
            raise NnexpError(f"Training needs two classes or more, and has only {self.classes}.")
        targets = self._targets(train.labels)
        weighting = getattr(self.settings, "class_weight", None)
        return TrainingSet(train.texts, targets, importance_of(targets, weighting))

    def _targets(self, labels: Sequence[str]) -> Array:
        """Class indices, with -1 for a label that training never showed."""
        index = {label: i for i, label in enumerate(self.classes)}
        return np.array([index.get(label, -1) for label in labels], np.int64)

    def _predictions(self, examples: Examples, scores: Array) -> LabelPredictions:
        if np.shape(scores) != (needed := (len(examples), len(self.classes))):
            raise NnexpError(
                f"scores() must give texts × classes, {needed}, not {np.shape(scores)}."
            )
        confidence = scores.max(axis=1).astype(float).round(6).tolist()
        return LabelPredictions(
            examples.texts, examples.labels, self.labels_for(scores), confidence
        )

    def _grade_dev(self, dev: Examples, select_by: str) -> DevGrade:
        scores, targets = self.scores(dev.texts), self._targets(dev.labels)
        of_gold = np.where(targets >= 0, scores[np.arange(len(dev)), targets], 1.0)
        loss = float(-np.log(np.maximum(of_gold, SMALLEST_SCORE)).mean())
        return DevGrade(self._predictions(dev, scores).scores()[select_by], loss)


def importance_of(targets: Array, class_weight: ClassWeight) -> Array:
    if class_weight is None:
        return np.ones(len(targets))
    counts = np.bincount(targets)
    return len(targets) / (np.count_nonzero(counts) * counts[targets])


def best_columns(scores: Array) -> Array:
    """A tie goes to the later class, as the tutorial's +1 does at w·φ = 0."""
    return scores.shape[-1] - 1 - scores[..., ::-1].argmax(axis=-1)


def softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def scores_from_margins(margins: Array) -> Array:
    """A single column is the later class's margin over the earlier one."""
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    return softmax(margins.astype(float))


def scores_from_strengths(strengths: Array) -> Array:
    """For outputs that each run from 0 to 1 on their own. A single one is the later class's."""
    strengths = strengths.astype(float)
    if strengths.shape[1] == 1:
        strengths = np.hstack([1 - strengths, strengths])
    strengths = np.maximum(strengths, SMALLEST_SCORE)
    return strengths / strengths.sum(axis=1, keepdims=True)
