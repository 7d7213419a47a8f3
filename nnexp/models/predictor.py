"""This module has `Predictor`, the base class of classifiers and regressors."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import wraps
from typing import Any, ClassVar

import numpy as np

from nnexp.data.examples import Examples, Inputs, Label
from nnexp.data.frames import as_inputs
from nnexp.errors import NnexpError
from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import LabelledPredictions
from nnexp.models import explanation
from nnexp.models.model import Model, S, require_examples
from nnexp.tasks import ONE_LABEL, TASKS, with_unknown_label
from nnexp.tasks.task import Calibration, LabelTask, TargetScale
from nnexp.training.loop import DevGrade, Supervision
from nnexp.utils.arrays import Array

Texts = Any
"""Texts are a list, an array or a Series of texts or of pairs, or a table that holds them."""


@dataclass(frozen=True)
class TrainingSet:
    """This is what a model learns from.

    Args:
        texts: The training texts. `texts.features` has any feature columns, by name.
        targets: For each text, the index of its class in the model's `classes`; or with several
            labels, a row of 0s and 1s; or in regression, its number.
        importance: How much each example counts. It is also called `sample_weight`.
    """

    texts: tuple[str, ...]
    targets: Array
    importance: Array

    @property
    def sample_weight(self) -> Array:
        return self.importance


class Predictor(Model[S]):
    """A predictor gives each text a label. Subclass `Classifier` or `Regressor`.

    Implement `learn`, `scores` and `weights`, and extend `state` and `restore` to be saved.
    """

    reads_features: ClassVar[bool] = False
    """If true, the model must be given the feature columns that it was trained with."""
    standardizes_targets = False
    """If true, it learns numbers at mean 0 and deviation 1, and `to_scores` scales them back."""

    task: LabelTask = ONE_LABEL
    classes: list[str]
    takes_pairs = False
    text_columns: Mapping[str, Any] = {}  # where the training table had its texts
    unknown_label: str | None = None  # the answer for a text that fits none of the classes
    label_descriptions: Mapping[str, str] = {}  # by class, for a model that reads them
    target_scale = TargetScale()
    calibration = Calibration()
    _dev_predictions: LabelledPredictions | None = None
    _class_counts: Mapping[str, int] = {}  # in the examples that `fit` learnt from

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "scores" in vars(cls):
            cls.scores = _with_checks(cls.scores)  # type: ignore[method-assign]

    @abstractmethod
    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        """Learn from scratch, from `train`. `supervision` can grade the model on dev meanwhile."""

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> Array:
        """Return a row for each of `texts`, with a score from 0 to 1 for each class.

        For one label, a row sums to 1. In regression, return just each text's number.
        """

    def refit(self, examples: Examples) -> None:
        super().refit(self.task.to_relearn(examples, self._class_counts))

    def predict(self, texts: Texts) -> list[Label]:
        """Return the label of each of `texts`, which may be a list, an array or a table."""
        return self.answer(texts)[0]

    def answer(self, texts: Texts) -> tuple[list[Label], Array]:
        """Return the labels of `texts`, and their `final_scores`."""
        scores = self.final_scores(texts)
        return self.labels_for(scores), scores

    def explain(self, texts: Texts) -> list[explanation.Explanation]:
        """Return, for each of `texts`, a dict with its `label` and the `words` behind it.

        `words` has (word, weight) pairs, the strongest first. A weight is how far the label's log
        odds, or the number, fall without the word: it is positive if it speaks for the label.
        """
        return explanation.explain(self, self.inputs_in(texts))

    def predict_proba(self, texts: Texts) -> Array:
        """Return the probability of each of `classes` for each of `texts`.

        They are the model's `scores`, with any calibration that `fit` found on a dev split.
        """
        scores = self.scores(texts)
        if not self.classes:
            raise NnexpError("This model predicts numbers, which have no probability. Use predict.")
        return self.calibration.probabilities(self.task, scores)

    def final_scores(self, texts: Texts) -> Array:
        """Return what labels are chosen by: the classes' probabilities, or else the numbers."""
        self._require_trained()
        return self.predict_proba(texts) if self.classes else self.scores(texts)

    def labels_for(self, scores: Array) -> list[Label]:
        """Return the label that each row of `scores` stands for."""
        return self.task.choose(scores, self.classes, self.calibration.thresholds)

    def to_scores(self, outputs: Array) -> Array:
        """Return the scores for the `outputs` of a last layer, which are unbounded."""
        return self.target_scale.unstandardize(self.task.to_scores(outputs))

    def grade(self, examples: Examples) -> LabelledPredictions:
        require_examples(examples)
        return self._graded(examples, self.final_scores(examples.inputs))

    def grade_dev(self, dev: Examples) -> LabelledPredictions:
        return self._dev_predictions or self.grade(dev)

    @property
    def labelling(self) -> LabelTask:
        """The model's task, under the name that it was released with."""
        return self.task

    @property
    def output_count(self) -> int:
        return self.task.output_count(self.classes)

    @property
    def input_columns(self) -> dict[str, Any]:
        """The reading options that find this model's inputs in a table."""
        return {**self.text_columns, "feature_columns": self.feature_columns}

    def inputs_in(self, texts: Texts) -> Inputs:
        """Return what the model reads from `texts`, and refuse whatever it cannot read."""
        self._require_trained()
        return as_inputs(texts, self.input_columns, pairs=self.takes_pairs)

    def state(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "task": self.task.name,
            "unknown_label": self.unknown_label,
            "takes_pairs": self.takes_pairs,
            "columns": dict(self.text_columns),
            "feature_columns": list(self.feature_columns),
            "target_scale": asdict(self.target_scale),
            "calibration": asdict(self.calibration),
        }

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        self.classes = state["classes"]
        # Models of older formats lack some or all of the rest.
        task = TASKS[state.get("task", ONE_LABEL)]
        assert isinstance(task, LabelTask)
        self.unknown_label = state.get("unknown_label")
        self.task = with_unknown_label(task, self.unknown_label)
        self.takes_pairs = state.get("takes_pairs", False)
        self.text_columns = state.get("columns", {})
        self.feature_columns = state.get("feature_columns", [])
        self.target_scale = TargetScale(**state.get("target_scale", {}))
        self.calibration = Calibration(**state.get("calibration", {}))

    def _require_trained(self) -> None:
        if not hasattr(self, "classes"):
            raise NnexpError(f"This {type(self).__name__} has not been trained: call fit first.")

    def _begin(self, train: Examples) -> None:
        if not train.labels:
            raise NnexpError("This model learns from labelled texts: Examples(texts, labels).")
        super()._begin(train)
        self.task = with_unknown_label(self.task, self.unknown_label)
        self._class_counts = self.task.class_counts(train.labels)
        self.takes_pairs = train.inputs.are_pairs
        self.feature_columns = list(train.features) if self.reads_features else []
        self.calibration, self._dev_predictions = Calibration(), None

    def _fit(self, train: Examples, supervision: Supervision) -> None:
        self.learn(self._training_set(train), supervision)

    def _finish(self, dev: Examples, metric: Metric) -> None:
        self.calibrate(dev, self.scores(dev.inputs), metric)

    def calibrate(self, dev: Examples, scores: Array, metric: Metric) -> None:
        """Fit the calibration, and any thresholds for `metric`, to `scores` for unseen `dev`."""
        gold_scores = self.task.gold_scores(dev.labels, self.classes)
        self.calibration = self.task.calibrate(scores, gold_scores)
        self._decide_on(dev, self.calibration.probabilities(self.task, scores), metric)

    def _decide_on(self, dev: Examples, final_scores: Array, metric: Metric) -> None:
        """Fit any thresholds on dev, and keep dev's predictions for `grade_dev`."""
        thresholds = self.task.fit_thresholds(final_scores, dev.labels, self.classes, metric)
        self.calibration = replace(self.calibration, thresholds=thresholds)
        self._dev_predictions = self._graded_on_dev(dev, final_scores, metric)

    def _training_set(self, train: Examples) -> TrainingSet:
        self.classes = self.task.classes_to_learn(train.labels)
        targets = self.task.targets(train.labels, self.classes)
        if self.standardizes_targets:
            self.target_scale = self.task.target_scale(targets)
            targets = self.target_scale.standardize(targets)
        return TrainingSet(train.inputs, targets, self._sample_weight(train))

    @property
    def _weighs_classes(self) -> bool:
        return bool(getattr(self.settings, "class_weight", None))

    def _sample_weight(self, examples: Examples) -> Array:
        weights = np.array(examples.weights) if examples.weights else np.ones(len(examples))
        if self._weighs_classes:
            return weights * self.task.balancing_weights(examples.labels)
        return weights

    def _graded(self, examples: Examples, scores: Array) -> LabelledPredictions:
        return self.task.graded(examples, self.classes, scores, self.labels_for(scores))

    def _graded_on_dev(self, dev: Examples, scores: Array, metric: Metric) -> LabelledPredictions:
        chosen = self.task.choose_on_dev(scores, dev.labels, self.classes, metric)
        return self.task.graded(dev, self.classes, scores, chosen)

    def _grade_dev(self, dev: Examples, metric: Metric) -> DevGrade:
        task, scores = self.task, self.scores(dev.inputs)
        gold_scores = task.gold_scores(dev.labels, self.classes)
        sample_weight = self._sample_weight(dev)
        loss = float((sample_weight * task.losses(scores, gold_scores)).mean())
        if not np.isfinite(loss):
            return DevGrade(np.nan, loss)
        if metric.needs_scores:
            scores = task.calibrate(scores, gold_scores).probabilities(task, scores)
        graded = self._graded_on_dev(dev, scores, metric)
        grade = DevGrade(metric.value(graded), loss, metric.higher_is_better)
        if self._weighs_classes and metric == ACCURACY:
            # Plain accuracy would favour the epoch that most ignores the class weights.
            is_right = [a == b for a, b in zip(graded.gold, graded.predicted, strict=True)]
            return replace(grade, balanced_score=float(sample_weight @ is_right))
        return grade


def _with_checks(scores: Callable[..., Array]) -> Callable[..., Array]:
    """Wrap a model's `scores`, so that it never scores a string's letters or a table's header."""

    @wraps(scores)
    def checked(self: Predictor[Any], texts: Texts) -> Array:
        inputs = self.inputs_in(texts)
        score_count = self.task.score_count(self.classes)
        shape = len(inputs), score_count
        if not inputs:
            return np.empty(shape)
        result = np.asarray(scores(self, inputs))
        if result.ndim == 1 and score_count == 1:
            result = result[:, None].astype(float)
        if result.shape != shape:
            expected = "texts × classes" if self.classes else "a number for each text"
            raise NnexpError(f"scores() must give {expected}, {shape}, not {result.shape}.")
        return result

    return checked
