"""Any scikit-learn classifier or regressor is a model, over `model/features` or over texts."""

import logging
import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils import get_tags

from nnexp.data.cells import as_text, plain
from nnexp.errors import NnexpError, suggest
from nnexp.models.classifier import Classifier, TrainingSet
from nnexp.models.featured import FeaturedClassifier
from nnexp.models.sklearn import storage
from nnexp.models.sklearn.settings import (
    TASKS_BY_TYPE,
    EstimatorSettings,
    SklearnSettings,
    reads_texts,
    require_predictor,
    sample_weight_key,
    tasks_of,
)
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array, require_memory

log = logging.getLogger(__name__)

E = TypeVar("E", bound=EstimatorSettings)

# A forest's or a vote's score of 0 is no certainty, and calibration could not soften it.
_DOUBT = 1e-4


def estimator_config(name: str, estimator: Any) -> dict[str, Any]:
    """Return the `model` section for an estimator object, which is cloned and never changed."""
    require_predictor(estimator)
    model_class = SklearnPipeline if reads_texts(estimator) else Sklearn
    return {"name": name, "_target_": f"{__name__}.{model_class.__name__}", "estimator": estimator}


class _EstimatorModel(Classifier[E]):
    """This wraps an estimator. Its labels are indices of `classes`, which every library accepts."""

    tasks = TASKS_BY_TYPE[None]
    estimator: Any = None
    _stored: bytes | None = None

    @classmethod
    def tasks_with(cls, settings: E) -> Sequence[str]:
        return tasks_of(settings.build()) if settings.can_build else cls.tasks

    @abstractmethod
    def _inputs(self, texts: Any, *, to_learn: bool = False) -> Any:
        """Return what the estimator is handed for `texts`."""

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.estimator, self._stored = self._untrained(), None
        inputs, name = self._inputs(train.texts, to_learn=True), type(self.estimator).__name__
        weight_key = sample_weight_key(self.estimator) if self.settings.class_weight else None
        options = {weight_key: train.sample_weight} if weight_key else {}
        with warnings.catch_warnings(record=True) as caught:
            try:
                self.estimator.fit(inputs, train.targets, **options)
            except (ValueError, TypeError) as error:
                raise NnexpError(f"{name} cannot be trained: {error}") from error
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            log.warning("%s: %s", name, message.strip().partition("\n")[0])

    def scores(self, texts: Sequence[str]) -> Array:
        estimator, inputs = self.estimator, self._inputs(texts)
        if not self.classes:
            return self.to_scores(np.asarray(estimator.predict(inputs)).ravel())
        predicted = np.asarray(estimator.predict(inputs), int).ravel()
        chosen = np.arange(len(texts)), predicted
        if hasattr(estimator, "predict_proba"):
            scores = np.asarray(estimator.predict_proba(inputs), float)
        elif hasattr(estimator, "decision_function"):
            margins = np.asarray(estimator.decision_function(inputs))
            scores = self.to_scores(margins.reshape(len(texts), -1))
        else:
            scores = np.zeros((len(texts), len(self.classes)))
            scores[chosen] = 1
        # Give `predict`'s class the top score. After a tie, a vote or a threshold it may lack that.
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
        with storage.finding_definitions_of(self.settings.estimator_object):
            self.estimator = storage.load(self._stored, state["definitions"])

    def _display_name(self) -> str:
        return type(self.settings.build()).__name__

    def _untrained(self) -> Any:
        """Return a new estimator, adapted to the run's seed and to classes that are indices."""
        estimator = self.settings.build()
        for key, value in estimator.get_params().items():
            name = key.rpartition("__")[2]
            if name == "random_state" and key not in self.settings.params:
                estimator.set_params(**{key: self.seed})
            elif name == "decision_function_shape":
                estimator.set_params(**{key: "ovr"})  # a column for each class
            elif name == "class_weight" and isinstance(value, Mapping):
                weights = {self._class_index(label): weight for label, weight in value.items()}
                estimator.set_params(**{key: weights})
        return estimator

    def _class_index(self, label: Any) -> int:
        name = as_text(plain(label))
        if name not in self.classes:
            raise NnexpError(
                f"The estimator's class_weight names {name!r}, which is no class. "
                + suggest(name, self.classes)
            )
        return self.classes.index(name)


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

    def _inputs(self, texts: Any, *, to_learn: bool = False) -> list[str]:
        return list(texts)


def _needs_dense_rows(estimator: Any) -> bool:
    # Only scikit-learn's own estimators are sure to have said whether they take sparse rows.
    is_built_in = type(estimator).__module__.startswith("sklearn.")
    return is_built_in and not get_tags(estimator).input_tags.sparse
