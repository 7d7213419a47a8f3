"""Multinomial naive Bayes, and NBSVM (Wang and Manning 2012), which builds on its counts."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.sparse import csr_matrix, diags

from nnexp.arrays import Array
from nnexp.errors import NnexpError
from nnexp.features.choice import FeatureSettings
from nnexp.features.terms import TermSettings
from nnexp.models.classifier import TrainingSet
from nnexp.models.featured import FeaturedSettings
from nnexp.models.linear import LinearClassifier
from nnexp.models.scikit import SvmSettings, fit_estimator, linear_svm
from nnexp.training.loop import Supervision


class NaiveBayesSettings(FeaturedSettings):
    features: FeatureSettings = TermSettings(name="binary_ngrams", ngrams=2, weighting="binary")
    smoothing: PositiveFloat = 1.0


class NbsvmSettings(NaiveBayesSettings, SvmSettings):
    C: PositiveFloat = 1.0
    beta: Annotated[float, Field(ge=0, le=1)] = 0.25


class NaiveBayes(LinearClassifier[NaiveBayesSettings]):
    schema = NaiveBayesSettings

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        from sklearn.naive_bayes import MultinomialNB

        rows = _as_counts(self.fit_features(train.texts))
        bayes = MultinomialNB(alpha=self.settings.smoothing)
        bayes.fit(rows, train.targets, sample_weight=train.importance)
        W, b = bayes.feature_log_prob_.T, bayes.class_log_prior_
        if self.output_count == 1:
            self.W, self.b = W[:, 1:] - W[:, :1], b[1:] - b[:1]
        else:
            # The same predictions, with weights that say what sets a class apart.
            self.W, self.b = np.ascontiguousarray(W - W.mean(axis=1, keepdims=True)), b


class Nbsvm(LinearClassifier[NbsvmSettings]):
    """With more than two classes, each is learnt against the rest."""

    schema = NbsvmSettings

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        rows = _as_counts(self.fit_features(train.texts))
        learnt = range(len(self.classes))[-self.output_count :]
        columns = [self._learn_class(rows, train.targets == c, train.importance) for c in learnt]
        self.W = np.column_stack([w for w, _ in columns])
        self.b = np.concatenate([b for _, b in columns])

    def _learn_class(
        self, rows: csr_matrix, is_member: Array, importance: Array
    ) -> tuple[Array, Array]:
        smoothing, beta = self.settings.smoothing, self.settings.beta
        p, q = smoothing + is_member @ rows, smoothing + ~is_member @ rows
        ratio = np.log(p / p.sum()) - np.log(q / q.sum())
        svm = linear_svm(self.settings, self.seed)
        w, b = fit_estimator(svm, rows @ diags(ratio), is_member, importance)
        # The intercept shrinks with the weights, or it swamps them on unbalanced data.
        return ratio * ((1 - beta) * np.abs(w).mean() + beta * w[:, 0]), beta * b


def _as_counts(rows: csr_matrix) -> csr_matrix:
    if (rows.data < 0).any():
        raise NnexpError(
            "Naive Bayes needs counts, and these features have negative values. "
            "Use model/features=binary_ngrams, or model=logreg."
        )
    return rows.astype(float)
