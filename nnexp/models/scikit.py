"""The perceptron, SVM and logistic regression, trained by scikit-learn.

It is imported only to train: planning a sweep and predicting do without it.
"""

import logging
import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_matrix

from nnexp.arrays import Array
from nnexp.models.classifier import TrainingSet
from nnexp.models.featured import F, FeaturedSettings
from nnexp.models.linear import LinearClassifier
from nnexp.training.loop import Supervision

log = logging.getLogger(__name__)


class PerceptronSettings(FeaturedSettings):
    """With `average`, the model is the mean of the weights after every example."""

    epochs: PositiveInt = 20
    average: bool = True


class SvmSettings(FeaturedSettings):
    C: PositiveFloat = 0.1
    max_iter: PositiveInt = 2000


class LogregSettings(SvmSettings):
    C: PositiveFloat = 10.0


class ScikitClassifier(LinearClassifier[F]):
    @abstractmethod
    def estimator(self) -> Any: ...

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        rows = self.fit_features(train.texts)
        self.W, self.b = fit_estimator(self.estimator(), rows, train.targets, train.importance)


class Perceptron(ScikitClassifier[PerceptronSettings]):
    schema = PerceptronSettings

    def estimator(self) -> Any:
        from sklearn.linear_model import SGDClassifier

        # This is scikit-learn's Perceptron, which does not itself offer averaging.
        return SGDClassifier(
            loss="perceptron",
            penalty=None,
            learning_rate="constant",
            eta0=1.0,
            average=self.settings.average,
            max_iter=self.settings.epochs,
            tol=None,
            random_state=self.seed,
        )


class Svm(ScikitClassifier[SvmSettings]):
    schema = SvmSettings

    def estimator(self) -> Any:
        return linear_svm(self.settings, self.seed)


class Logreg(ScikitClassifier[LogregSettings]):
    schema = LogregSettings

    def estimator(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=self.settings.C, max_iter=self.settings.max_iter)


def linear_svm(settings: SvmSettings, seed: int) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(C=settings.C, max_iter=settings.max_iter, random_state=seed)


def fit_estimator(
    estimator: Any, rows: csr_matrix, targets: Array, importance: Array
) -> tuple[Array, Array]:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        estimator.fit(rows.astype(float), targets, sample_weight=importance)
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        log.warning(
            "%s stopped before it converged. Raise model.max_iter or lower model.C.",
            type(estimator).__name__,
        )
    return np.ascontiguousarray(estimator.coef_.T), estimator.intercept_
