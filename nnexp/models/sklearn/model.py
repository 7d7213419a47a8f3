"""Any scikit-learn classifier or regressor is a model, over `model/features` or over texts."""

import logging
import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.data.cells import as_text, plain
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError, suggest
from nnexp.models.classifier import Classifier, TrainingSet
from nnexp.models.featured import FeaturedClassifier
from nnexp.models.sklearn import storage
from nnexp.models.sklearn.estimators import (
    TASKS_BY_TYPE,
    needs_dense_rows,
    needs_raw_targets,
    reads_texts,
    require_predictor,
    sample_weight_key,
    tasks_of,
)
from nnexp.models.sklearn.settings import EstimatorSettings, SklearnSettings
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array, require_memory

log = logging.getLogger(__name__)

E = TypeVar("E", bound=EstimatorSettings)

# A forest's or a vote's score of 0 is no certainty, and calibration could not soften it.
_DOUBT = 1e-4


def estimator_config(name: str, estimator: Any) -> dict[str, Any]:
    """The `model` section for an estimator object, which is cloned and never changed."""
    require_predictor(estimator)
    family = SklearnPipeline if reads_texts(estimator) else Sklearn
    return {"name": name, "_target_": f"{__name__}.{family.__name__}", "estimator": estimator}


class _EstimatorModel(Classifier[E]):
    """A classifier learns the indices of `classes`, which every library takes."""

    tasks = TASKS_BY_TYPE[None]
    estimator: Any = None
    _stored: bytes | None = None

    @classmethod
    def tasks_with(cls, settings: E) -> Sequence[str]:
        return tasks_of(settings.build()) if settings.can_build else cls.tasks

    @abstractmethod
    def _inputs(self, texts: Any, *, to_learn: bool = False) -> Any: ...

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.estimator, self._stored = self._untrained(), None
        inputs, name = self._inputs(train.texts, to_learn=True), type(self.estimator).__name__
        key = self.settings.class_weight and sample_weight_key(self.estimator)
        with warnings.catch_warnings(record=True) as caught:
            try:
                self.estimator.fit(
                    inputs, train.targets, **{key: train.sample_weight} if key else {}
                )
            except (ValueError, TypeError) as error:
                raise NnexpError(f"{name} cannot be trained: {error}") from error
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            log.warning("%s: %s", name, message.strip().partition("\n")[0])

    def scores(self, texts: Sequence[str]) -> Array:
        estimator, inputs = self.estimator, self._inputs(texts)
        if not self.classes:
            return self.to_scores(np.asarray(estimator.predict(inputs)).ravel())
        chosen = np.arange(len(texts)), np.asarray(estimator.predict(inputs), int).ravel()
        if hasattr(estimator, "predict_proba"):
            scores = np.asarray(estimator.predict_proba(inputs), float)
        elif hasattr(estimator, "decision_function"):
            margins = np.asarray(estimator.decision_function(inputs))
            scores = self.to_scores(margins.reshape(len(texts), -1))
        else:
            scores = np.zeros((len(texts), len(self.classes)))
            scores[chosen] = 1
        # Its own answer wins, though it tie, or follow a vote or a threshold instead of the scores.
        scores[chosen] = scores.max(axis=1) * (1 + _DOUBT)
        scores += _DOUBT / len(self.classes)
        return scores / scores.sum(axis=1, keepdims=True)

    def facts(self) -> dict[str, float]:
        return {}

    def requirements(self) -> set[str]:
        return super().requirements() | storage.requirements(self.estimator)

    def weights(self) -> dict[str, Array]:
        self._stored = self._stored or storage.dump(self.estimator)
        return {"skops": np.frombuffer(self._stored, np.uint8)}

    def state(self) -> dict[str, Any]:
        return super().state() | {"definitions": storage.digests(self.estimator)}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self._stored = weights["skops"].tobytes()
        with storage.finding_definitions_of(self.settings.given):
            self.estimator = storage.load(self._stored, state["definitions"])

    def _display_name(self) -> str:
        return type(self.settings.build()).__name__

    def _untrained(self) -> Any:
        estimator = self.settings.build()
        for key, value in estimator.get_params().items():
            match key.rpartition("__")[2], value:
                case "random_state", _ if key not in self.settings.params:
                    estimator.set_params(**{key: self.seed})
                case "decision_function_shape", _:
                    estimator.set_params(**{key: "ovr"})  # a column for each class
                case "class_weight", Mapping():
                    weights = {self._index(label): weight for label, weight in value.items()}
                    estimator.set_params(**{key: weights})
        return estimator

    def _index(self, label: Any) -> int:
        if (name := as_text(plain(label))) not in self.classes:
            raise NnexpError(
                f"The estimator's class_weight names {name!r}, which is no class. "
                + suggest(name, self.classes)
            )
        return self.classes.index(name)


class Sklearn(_EstimatorModel[SklearnSettings], FeaturedClassifier[SklearnSettings]):
    schema = SklearnSettings

    def _begin(self, train: Examples) -> None:
        super()._begin(train)
        # Many regressors' defaults, such as SVR's margin and SGD's rate, suit only unit targets.
        self.standardizes_targets = not needs_raw_targets(self.settings.build())

    def _inputs(self, texts: Any, *, to_learn: bool = False) -> Array | csr_matrix:
        rows = self.fit_features(texts) if to_learn else self.features(texts)
        if not needs_dense_rows(self.estimator):
            return rows.astype(float)  # a copy, which the estimator may change
        require_memory(rows.shape[0] * rows.shape[1])
        return rows.astype(float).toarray()


class SklearnPipeline(_EstimatorModel[EstimatorSettings]):
    schema = EstimatorSettings

    def _inputs(self, texts: Any, *, to_learn: bool = False) -> list[str]:
        return list(texts)
