"""These are multinomial naive Bayes, and NBSVM (Wang and Manning 2012), which uses its counts."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.sparse import csr_matrix

from nnexp.errors import NnexpError
from nnexp.features.choice import FeatureSettings
from nnexp.features.terms import TermSettings
from nnexp.models.featured import FeaturedSettings
from nnexp.models.scikit import ScikitClassifier, Solution, SvmClassifier, SvmSettings, solve_svm
from nnexp.utils.arrays import Array
from nnexp.utils.renaming import renamed_argument

# The ratios mute the common words, which are what makes a plain SVM need many more passes.
_ENOUGH_PASSES = 10


class NaiveBayesSettings(FeaturedSettings):
    features: FeatureSettings = TermSettings(name="binary_ngrams", ngrams=2, weighting="binary")
    smoothing: PositiveFloat = 1.0


class NbsvmSettings(NaiveBayesSettings, SvmSettings):
    C: PositiveFloat = 1.0
    beta: Annotated[float, Field(ge=0, le=1)] = 0.25


class NaiveBayes(ScikitClassifier[NaiveBayesSettings]):
    schema = NaiveBayesSettings
    ignores_seed = True

    @renamed_argument("importance", "sample_weight")
    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        from sklearn.naive_bayes import MultinomialNB

        bayes = MultinomialNB(alpha=self.settings.smoothing)
        bayes.fit(_as_counts(rows), targets, sample_weight=sample_weight)
        W, b = bayes.feature_log_prob_.T, bayes.class_log_prior_
        if len(b) == 2:
            return W[:, 1:] - W[:, :1], b[1:] - b[:1]
        # Centred weights give the same predictions, and say what sets a class apart.
        W -= W.mean(axis=1, keepdims=True)
        return W, b


class Nbsvm(SvmClassifier[NbsvmSettings]):
    schema = NbsvmSettings
    ignores_seed = True
    solves_many_classes = False

    @renamed_argument("importance", "sample_weight")
    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        rows, smoothing, beta = _as_counts(rows), self.settings.smoothing, self.settings.beta
        ratio = _log_count_ratio(rows, targets.reshape(len(targets), -1), sample_weight, smoothing)
        w, b = solve_svm(self.settings, rows, targets, sample_weight, ratio, _ENOUGH_PASSES)
        # The intercept shrinks with the weights, or it swamps them on unbalanced data.
        return ratio * ((1 - beta) * np.abs(w).mean(axis=0) + beta * w), beta * b


def _log_count_ratio(
    rows: csr_matrix, is_member: Array, sample_weight: Array, smoothing: float
) -> Array:
    """Return, by feature and class, the log of its share in the class over that in the rest."""
    p = (csr_matrix(is_member.T * sample_weight) @ rows).T.toarray(order="C")
    q = (sample_weight @ rows)[:, None] - p
    p += smoothing
    q += smoothing
    return np.log(p / q) - np.log(p.sum(axis=0) / q.sum(axis=0))


def _as_counts(rows: csr_matrix) -> csr_matrix:
    """Refuse negative features, and return the rows in double precision."""
    if (rows.data < 0).any():
        raise NnexpError(
            "Naive Bayes needs counts, and these features have negative values. "
            "Use model/features=binary_ngrams, or model=logreg."
        )
    return csr_matrix((rows.data.astype(float), rows.indices, rows.indptr), rows.shape)
