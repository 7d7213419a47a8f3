"""Any scikit-learn classifier or regressor is a model, over `model/features` or over texts."""

import logging
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from textwrap import shorten
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils import get_tags, resample

from nnexp.data.examples import Examples, Label
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import LabelledPredictions
from nnexp.models.classifier import Classifier, TrainingSet
from nnexp.models.featured import FeaturedClassifier
from nnexp.models.model import require_examples
from nnexp.models.predictor import Texts
from nnexp.models.sklearn import storage
from nnexp.models.sklearn.inputs import FrameLayout, named_labels, typed_labels
from nnexp.models.sklearn.settings import (
    TASKS_BY_TYPE,
    EstimatorSettings,
    SklearnSettings,
    reads_frames,
    reads_texts,
    require_predictor,
    sample_weight_key,
    tasks_of,
)
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array, require_memory

log = logging.getLogger(__name__)

E = TypeVar("E", bound=EstimatorSettings)

_LIFT = 1e-4
_LONGEST_MESSAGE = 300
_TRIAL_ROWS = 100


def estimator_config(name: str, estimator: Any) -> dict[str, Any]:
    """Return the `model` section for an estimator object, which is cloned and never changed."""
    require_predictor(estimator)
    model_class = SklearnPipeline if reads_texts(estimator) else Sklearn
    return {"name": name, "_target_": f"{__name__}.{model_class.__name__}", "estimator": estimator}


class _EstimatorModel(Classifier[E]):
    """This wraps an estimator, whose own `predict` gives the labels, whatever its scores say."""

    tasks = TASKS_BY_TYPE[None]
    estimator: Any = None
    labels: list[Any]  # what the estimator calls each of `classes`
    _lifts_answers = False  # In format 2, the predicted class was given the top score.
    _stored: bytes | None = None

    @classmethod
    def tasks_with(cls, settings: E) -> Sequence[str]:
        return tasks_of(settings.build()) if settings.can_build else cls.tasks

    @abstractmethod
    def _inputs(self, texts: Any, *, to_learn: bool = False) -> Any:
        """Return what the estimator is handed for `texts`."""

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.estimator, self._stored, self._lifts_answers = self._untrained(), None, False
        inputs, name = self._inputs(train.texts, to_learn=True), type(self.estimator).__name__
        named, indices = named_labels(self.estimator), list(range(len(self.classes)))
        self.labels = typed_labels(self.classes, named)
        with warnings.catch_warnings(record=True) as caught, self._reporting("be trained", inputs):
            try:
                self._fit_estimator(inputs, train)
            except Exception as error:
                # Some, such as XGBoost's, take only indices. A named label would mean another then.
                if named or self.labels == indices:
                    raise
                reason = _shortened(error)
                self.estimator, self.labels = self._untrained(), indices
                self._fit_estimator(inputs, train)
                log.warning("%s learnt the labels' indices, as the labels failed: %s", name, reason)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            log.warning("%s: %s", name, message.strip().partition("\n")[0][:_LONGEST_MESSAGE])

    def scores(self, texts: Sequence[str]) -> Array:
        inputs = self._inputs(texts)
        with self._reporting("predict", inputs):
            if not self.classes:
                return self.to_scores(np.asarray(self.estimator.predict(inputs)).ravel())
            return self._classify(inputs)[1]

    def answer(self, texts: Texts) -> tuple[list[Label], Array]:
        texts = self.inputs_in(texts)
        if not texts or not self.classes or self.calibration.thresholds:
            return super().answer(texts)
        inputs = self._inputs(texts)
        with self._reporting("predict", inputs):
            chosen, scores = self._classify(inputs)
        return [self.classes[i] for i in chosen], self.calibration.probabilities(self.task, scores)

    def grade(self, examples: Examples) -> LabelledPredictions:
        require_examples(examples)
        labels, scores = self.answer(examples.inputs)
        graded = self.task.graded(examples, self.classes, scores, labels)
        # Single precision would tie the probabilities near 1, and so change ROC AUC.
        return replace(graded, probabilities=scores) if self.classes else graded

    def facts(self) -> dict[str, float]:
        return {}

    def requirements(self) -> set[str]:
        return super().requirements() | storage.requirements(self.estimator)

    def weights(self) -> dict[str, Array]:
        self._stored = self._stored or storage.dump(self.estimator)
        return {"skops": np.frombuffer(self._stored, np.uint8)}

    def state(self) -> dict[str, Any]:
        state = super().state() | {"definitions": storage.digests(self.estimator)}
        return state if self._lifts_answers else state | {"labels": self.labels}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.labels = state.get("labels", list(range(len(self.classes))))
        self._lifts_answers = "labels" not in state
        self._stored = weights["skops"].tobytes()
        with storage.finding_definitions_of(self.settings.estimator_object):
            self.estimator = storage.load(self._stored, state["definitions"])

    def _display_name(self) -> str:
        return type(self.settings.build()).__name__

    def _finish(self, dev: Examples, metric: Metric) -> None:
        """Calibrate only margins, since an estimator's probabilities are graded as they are."""
        if not hasattr(self.estimator, "predict_proba"):
            super()._finish(dev, metric)
        elif self.unknown_label:
            self._decide_on(dev, self.scores(dev.inputs), metric)
        if not self.calibration.thresholds:
            self._dev_predictions = self.grade(dev)

    def _untrained(self) -> Any:
        """Return a new estimator with the run's seed."""
        estimator = self.settings.build()
        for key in estimator.get_params():
            name = key.rpartition("__")[2]
            if name == "random_state" and key not in self.settings.params:
                estimator.set_params(**{key: self.seed})
            elif name == "decision_function_shape":
                estimator.set_params(**{key: "ovr"})  # a column for each class
        return estimator

    def _fit_estimator(self, inputs: Any, train: TrainingSet) -> None:
        is_weighted = self.settings.class_weight or (train.sample_weight != 1).any()
        weight_key = sample_weight_key(self.estimator) if is_weighted else None
        if is_weighted and not weight_key:
            raise ValueError("It takes no sample weights.")
        options = {weight_key: train.sample_weight} if weight_key else {}
        targets = np.array(self.labels)[train.targets] if self.classes else train.targets
        # Some, such as SVR or a shuffled KFold, draw from NumPy's global generator.
        before = np.random.get_state()
        np.random.seed(self.seed)
        try:
            self.estimator.fit(inputs, targets, **options)
            if self.classes:  # Labels that do not suit it may fail only now.
                self._classify(resample(inputs, n_samples=_TRIAL_ROWS, random_state=0))
        finally:
            np.random.set_state(before)

    def _classify(self, inputs: Any) -> tuple[list[int], Array]:
        """Return the index of each predicted class, and the scores in the order of `classes`."""
        estimator, index = self.estimator, {label: i for i, label in enumerate(self.labels)}
        predicted = np.ravel(estimator.predict(inputs)).tolist()
        if unknown := set(predicted) - index.keys():
            raise ValueError(f"It predicts {unknown.pop()!r}, which is none of its labels.")
        chosen = [index[label] for label in predicted]
        rows = np.arange(len(chosen))
        columns = [index[label] for label in getattr(estimator, "classes_", sorted(self.labels))]
        scores = np.zeros((len(chosen), len(self.classes)))
        if hasattr(estimator, "predict_proba"):
            scores[:, columns] = estimator.predict_proba(inputs)
        elif hasattr(estimator, "decision_function"):
            margins = np.reshape(estimator.decision_function(inputs), (len(chosen), -1))
            if margins.shape[1] == 1 and not self._lifts_answers:
                margins = np.arcsinh(margins)  # Wide margins would all get a score of 1, and tie.
            scores[:, columns] = self.to_scores(margins)
        else:
            scores[rows, chosen] = 1
        if self._lifts_answers:
            scores[rows, chosen] = scores.max(axis=1) * (1 + _LIFT)
            scores += _LIFT / len(self.classes)
            scores /= scores.sum(axis=1, keepdims=True)
        return chosen, scores

    @contextmanager
    def _reporting(self, action: str, inputs: Any) -> Iterator[None]:
        """Report the estimator's error, and say what it was given."""
        try:
            yield
        except (ValueError, TypeError, LookupError) as error:
            given = "a list of texts" if isinstance(inputs, list) else "model/features"
            if hasattr(inputs, "columns"):
                given = f"the columns {list(inputs.columns)} (data.feature_columns adds others)"
            if self.labels:
                given += f", and labels such as {self.labels[:5]}"
            problem = f"{type(self.estimator).__name__} cannot {action}: {_shortened(error)}"
            raise NnexpError(f"{problem}\nIt was given {given}.") from error


class Sklearn(_EstimatorModel[SklearnSettings], FeaturedClassifier[SklearnSettings]):
    schema = SklearnSettings

    def _inputs(self, texts: Any, *, to_learn: bool = False) -> Array | csr_matrix:
        rows = self.fit_features(texts) if to_learn else self.features(texts)
        if not _needs_dense_rows(self.estimator):
            return rows.astype(float)  # a copy, which the estimator may change
        require_memory(rows.shape[0] * rows.shape[1])
        return rows.astype(float).toarray()


class SklearnPipeline(_EstimatorModel[EstimatorSettings]):
    schema = EstimatorSettings
    layout: FrameLayout | None = None

    def _inputs(self, texts: Any, *, to_learn: bool = False) -> Any:
        if to_learn and reads_frames(self.estimator):
            self.layout = FrameLayout.of(texts, self.text_columns)
            self.feature_columns = list(texts.features)
        return self.layout.frame(texts, self.feature_columns) if self.layout else list(texts)

    def requirements(self) -> set[str]:
        return super().requirements() | ({"pandas"} if self.layout else set())

    def state(self) -> dict[str, Any]:
        return super().state() | ({"frame": asdict(self.layout)} if self.layout else {})

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.layout = FrameLayout(**state["frame"]) if "frame" in state else None


def _shortened(error: Exception) -> str:
    """Shorten an error's message, in its traceback too, since it may quote every text."""
    error.args = (shorten(str(error), _LONGEST_MESSAGE),)
    return error.args[0]


def _needs_dense_rows(estimator: Any) -> bool:
    # Only scikit-learn's own estimators are sure to have said whether they take sparse rows.
    is_built_in = type(estimator).__module__.startswith("sklearn.")
    return is_built_in and not get_tags(estimator).input_tags.sparse
