"""The contract of a text classifier."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import wraps
from typing import Any, ClassVar, Literal

import numpy as np

from nnexp.data.examples import Examples, Label, Pair, TaskName
from nnexp.data.frames import as_texts
from nnexp.errors import NnexpError
from nnexp.evaluation.calibration import Calibration
from nnexp.evaluation.catalogue import LABEL_TASKS
from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Classified
from nnexp.evaluation.task import SMALLEST_SCORE, LabelTask
from nnexp.models.model import Model, S, require_examples
from nnexp.training.history import DevGrade
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

Texts = Any
"""A list, an array or a Series of texts or of pairs, or a table that holds them."""


class ClassifierSettings(Settings):
    class_weight: Literal["balanced"] | None = None


@dataclass(frozen=True)
class TrainingSet:
    """Texts, their targets, and how much each one counts.

    A target is the index of a class in `classes` or, with several labels, a row of 0s and 1s.
    """

    texts: tuple[str, ...]
    targets: Array
    importance: Array

    @property
    def sample_weight(self) -> Array:
        """Each example's weight. `importance` is the name that it was released under."""
        return self.importance


class Classifier(Model[S]):
    """Implement `learn`, `scores` and `weights`; extend `state` and `restore` to be saved."""

    tasks: ClassVar[tuple[TaskName, ...]] = ("classification",)
    task: TaskName = "classification"
    classes: list[str]
    takes_pairs = False
    text_columns: Mapping[str, Any] = {}  # where the training table had its texts
    calibration = Calibration()
    _dev_predictions: Classified | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "scores" in vars(cls):
            cls.scores = _taking_any_texts(cls.scores)  # type: ignore[method-assign]

    @abstractmethod
    def learn(self, train: TrainingSet, supervision: Supervision) -> None: ...

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> Array:
        """A row per text and a column per class, from 0 to 1. For one label a row sums to 1."""

    def predict(self, texts: Texts) -> list[Label]:
        return self.labels_for(self.predict_proba(texts))

    def predict_proba(self, texts: Texts) -> Array:
        """The scores, calibrated if `fit` had a dev split. The columns follow `classes`."""
        return self.calibration.probabilities(self.labelling, self.scores(texts))

    def labels_for(self, scores: Array) -> list[Label]:
        return self.labelling.choose(scores, self.classes, self.calibration.thresholds)

    def grade(self, examples: Examples) -> Classified:
        require_examples(examples)
        return self._graded(examples, self.predict_proba(examples.texts))

    def grade_dev(self, dev: Examples) -> Classified:
        return self._dev_predictions or self.grade(dev)

    @property
    def labelling(self) -> LabelTask:
        return LABEL_TASKS[self.task]

    @property
    def output_count(self) -> int:
        return self.labelling.output_count(self.classes)

    def _texts_in(self, texts: Texts) -> Sequence[str]:
        if not hasattr(self, "classes"):
            raise NnexpError(f"This {type(self).__name__} has not been trained: call fit first.")
        return as_texts(texts, self.text_columns, pairs=self.takes_pairs)

    def state(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "task": self.task,
            "takes_pairs": self.takes_pairs,
            "columns": dict(self.text_columns),
            "calibration": asdict(self.calibration),
        }

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        self.classes = state["classes"]
        # Models of format 1 have none of the rest.
        self.task = state.get("task", "classification")
        self.takes_pairs = state.get("takes_pairs", False)
        self.text_columns = state.get("columns", {})
        self.calibration = Calibration(**state.get("calibration", {}))

    def _begin(self, train: Examples) -> None:
        if not train.labels:
            raise NnexpError("A classifier learns from labelled texts: Examples(texts, labels).")
        self.task = "multi_label" if isinstance(train.labels[0], tuple) else "classification"
        if self.task not in self.tasks:
            raise NnexpError(f"{type(self).__name__} is not {self.labelling.description}.")
        self.takes_pairs = isinstance(train.texts[0], Pair)
        self.calibration, self._dev_predictions = Calibration(), None

    def _fit(self, train: Examples, supervision: Supervision) -> None:
        self.learn(self._training_set(train), supervision)

    def _finish(self, dev: Examples, metric: Metric) -> None:
        task, scores = self.labelling, self.scores(dev.texts)
        self.calibration = Calibration.fit(task, scores, task.indicators(dev.labels, self.classes))
        self._decide_on(dev, self.calibration.probabilities(task, scores), metric)

    def _decide_on(self, dev: Examples, probabilities: Array, metric: Metric) -> None:
        thresholds = self.labelling.fit_thresholds(probabilities, dev.labels, self.classes, metric)
        self.calibration = replace(self.calibration, thresholds=thresholds)
        self._dev_predictions = self._graded_on_dev(dev, probabilities, metric)

    def _training_set(self, train: Examples) -> TrainingSet:
        self.classes = self.labelling.classes(train.labels)
        if len(self.classes) < 2:
            raise NnexpError(f"Training needs two classes or more, and has only {self.classes}.")
        targets = self.labelling.targets(train.labels, self.classes)
        return TrainingSet(train.texts, targets, self._sample_weight(train))

    @property
    def _weighs_classes(self) -> bool:
        return bool(getattr(self.settings, "class_weight", None))

    def _sample_weight(self, examples: Examples) -> Array:
        task, labels = self.labelling, examples.labels
        if self._weighs_classes:
            return task.balancing_weights(task.targets(labels, task.classes(labels)))
        return np.ones(len(labels))

    def _graded(self, examples: Examples, scores: Array) -> Classified:
        return self.labelling.graded(examples, self.classes, scores, self.labels_for(scores))

    def _graded_on_dev(self, dev: Examples, scores: Array, metric: Metric) -> Classified:
        chosen = self.labelling.choose_on_dev(scores, dev.labels, self.classes, metric)
        return self.labelling.graded(dev, self.classes, scores, chosen)

    def _grade_dev(self, dev: Examples, metric: Metric) -> DevGrade:
        task, scores = self.labelling, self.scores(dev.texts)
        indicators = task.indicators(dev.labels, self.classes)
        losses = task.log_losses(np.maximum(scores, SMALLEST_SCORE), indicators)
        loss = float((self._sample_weight(dev) * losses).mean())
        if not np.isfinite(loss):
            return DevGrade(np.nan, loss)
        if metric.needs_scores:
            scores = Calibration.fit(task, scores, indicators).probabilities(task, scores)
        graded = self._graded_on_dev(dev, scores, metric)
        grade = DevGrade(metric.value(graded), loss, metric.higher_is_better)
        if self._weighs_classes and metric == ACCURACY:
            # Plain accuracy would keep the epoch that has least heeded the weights.
            return replace(grade, balanced_score=float(self._sample_weight(dev) @ graded.is_right))
        return grade


def _taking_any_texts(scores: Callable[..., Array]) -> Callable[..., Array]:
    """So that no model, nnexp's or a user's, scores a string's letters or a table's header."""

    @wraps(scores)
    def checked(self: Classifier[Any], texts: Texts) -> Array:
        texts = self._texts_in(texts)
        needed = len(texts), len(self.classes)
        found = np.asarray(scores(self, texts)) if texts else np.empty(needed)
        if found.shape != needed:
            raise NnexpError(f"scores() must give texts × classes, {needed}, not {found.shape}.")
        return found

    return checked


def scores_from_strengths(strengths: Array) -> Array:
    """One label's scores, from outputs that each run from 0 to 1. A lone one is the later's."""
    strengths = strengths.astype(float)
    if strengths.shape[1] == 1:
        strengths = np.hstack([1 - strengths, strengths])
    strengths = np.maximum(strengths, SMALLEST_SCORE)
    return strengths / strengths.sum(axis=1, keepdims=True)
