"""scikit-learn trains the perceptron, the SVM, and logistic and ridge regression.

It is imported only to train: planning a sweep and predicting do without it.
"""

import logging
import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_matrix, diags

from nnexp.features.choice import FeatureSettings
from nnexp.features.terms import TermSettings
from nnexp.models.classifier import Regressor, TrainingSet
from nnexp.models.featured import F, FeaturedModelSettings, FeaturedSettings
from nnexp.models.linear import LinearClassifier, LinearModel
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array, in_batches, require_memory
from nnexp.utils.renaming import renamed_argument
from nnexp.utils.stopwatch import paused

log = logging.getLogger(__name__)

Solution = tuple[Array, Array]
"""A solution has columns of `W`, and their part of `b`."""

_EXACT_TOL = 1e-4
_SAGA_TOL = 0.03
# An exact SVM needs ever more passes as the examples grow, and predicts no better for them.
_MOST_EXAMPLES_SOLVED_EXACTLY, _LOOSE_SVM_TOL = 50_000, 0.5
# With fewer classes liblinear is as fast, and a wider block only takes more memory.
_FEWEST_SIDE_BY_SIDE, _MOST_SIDE_BY_SIDE = 8, 128
# An error within this many standard deviations of the labels costs an SVM nothing.
_SVR_MARGIN = 0.1
# Its tolerance is a share of the first error, so a classifier's loose one would stop it at once.
_LOOSEST_SVR_TOL = 0.01
# L-BFGS keeps about 35 doubles for each weight.
_MOST_LBFGS_WEIGHTS, _LBFGS_BYTES_PER_WEIGHT = 10_000_000, 280


class PerceptronSettings(FeaturedSettings):
    """These are a perceptron's settings. `average` takes the mean of the weights over all steps."""

    epochs: PositiveInt = 20
    average: bool = True


class SvmSettings(FeaturedSettings):
    """These are an SVM's settings. `tol` defaults to what suits the solver and the data's size."""

    C: PositiveFloat = 0.1
    max_iter: PositiveInt = 2000
    tol: PositiveFloat | None = None


S = TypeVar("S", bound=SvmSettings)


class LogregSettings(SvmSettings):
    """These are logistic regression's settings. `auto` is L-BFGS or, for a large model, SAGA."""

    C: PositiveFloat = 10.0
    solver: Literal["auto", "lbfgs", "saga"] = "auto"


class RidgeSettings(FeaturedModelSettings):
    """These are ridge regression's settings. `alpha` is the strength of the L2 penalty.

    With `scale_terms`, a term whose texts have unusual labels is penalized less, as in NBSVM.
    """

    features: FeatureSettings = TermSettings(name="tfidf", ngrams=2, weighting="tfidf")
    alpha: PositiveFloat = 1.0
    scale_terms: bool = False


class ScikitClassifier(LinearClassifier[F]):
    """Several labels are each learnt against the rest, as are classes if `solve` takes only two."""

    solves_many_classes: ClassVar[bool] = True

    @abstractmethod
    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        """Fit classes. `targets` has each example's class, or whether it is in one class."""

    def regress(self, rows: csr_matrix, train: TrainingSet) -> Solution:
        """Fit numbers. A subclass that has regression among its `tasks` implements this."""
        raise NotImplementedError

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        rows = self.fit_features(train.texts)
        require_memory(rows.shape[1] * self.output_count, bytes_each=24)
        solvers = {
            "cross_entropy": self._solve_classes,
            "binary_cross_entropy": self._solve_each_against_the_rest,
            "squared_error": self.regress,
        }
        with _scikit_learn(type(self).__name__):
            self._keep(*solvers[self.task.loss](rows, train))

    def _solve_classes(self, rows: csr_matrix, train: TrainingSet) -> Solution:
        if self.solves_many_classes and not self._solves_side_by_side(train):
            return self.solve(rows, train.targets, train.sample_weight)
        return self._solve_each_against_the_rest(rows, train)

    def _solve_each_against_the_rest(self, rows: csr_matrix, train: TrainingSet) -> Solution:
        W = np.zeros((rows.shape[1], self.output_count), np.float32, order="F")
        is_member = self._indicators(train.targets)
        # A class that every example has has no rest, so only its odds are learnt.
        b = np.full(self.output_count, np.log(len(is_member) + 1))
        columns = np.flatnonzero(~is_member.all(axis=0))
        if self._solves_side_by_side(train):
            for block in in_batches(columns, _MOST_SIDE_BY_SIDE):
                W[:, block], b[block] = self.solve(rows, is_member[:, block], train.sample_weight)
        else:
            for i in columns:
                W[:, [i]], b[[i]] = self.solve(rows, is_member[:, i], train.sample_weight)
        return W, b

    def _solves_side_by_side(self, train: TrainingSet) -> bool:
        """Say whether `solve` is to get `targets` with a column for each of several classes."""
        return False


class Perceptron(ScikitClassifier[PerceptronSettings]):
    schema = PerceptronSettings

    @renamed_argument("importance", "sample_weight")
    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        from sklearn.linear_model import SGDClassifier

        # This is scikit-learn's Perceptron, which does not itself offer averaging.
        perceptron = SGDClassifier(
            loss="perceptron",
            penalty=None,
            learning_rate="constant",
            eta0=1.0,
            average=self.settings.average,
            max_iter=self.settings.epochs,
            tol=None,
            random_state=self.seed,
        )
        return _fit_linear(perceptron, rows.astype(float), targets, sample_weight)


class SvmClassifier(ScikitClassifier[S]):
    def _solves_side_by_side(self, train: TrainingSet) -> bool:
        is_loose = _svm_tol(self.settings, len(train.targets)) > _EXACT_TOL
        return is_loose and self.output_count >= _FEWEST_SIDE_BY_SIDE


class Svm(SvmClassifier[SvmSettings]):
    schema = SvmSettings
    tasks = "classification", "multi_label", "regression"
    ignores_seed = True

    @renamed_argument("importance", "sample_weight")
    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        return solve_svm(self.settings, rows, targets, sample_weight)

    def regress(self, rows: csr_matrix, train: TrainingSet) -> Solution:
        """Fit standardized targets, since the margin, the tolerance and the bias have units."""
        from sklearn.svm import LinearSVR

        settings, scale = self.settings, self.task.target_scale(train.targets)
        svr = LinearSVR(
            loss="squared_epsilon_insensitive",
            epsilon=_SVR_MARGIN,
            C=settings.C,
            tol=min(settings.tol or _EXACT_TOL, _LOOSEST_SVR_TOL),
            max_iter=settings.max_iter,
            random_state=0,
        )
        svr.fit(rows, scale.standardize(train.targets), sample_weight=train.sample_weight)
        return svr.coef_[:, None] * scale.std, scale.unstandardize(svr.intercept_)


class Logreg(ScikitClassifier[LogregSettings]):
    schema = LogregSettings
    ignores_seed = True

    @renamed_argument("importance", "sample_weight")
    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        from sklearn.linear_model import LogisticRegression

        settings, classes = self.settings, len(np.unique(targets))
        size = rows.shape[1] * (classes if classes > 2 else 1)
        if settings.solver == "saga" or (settings.solver == "auto" and size > _MOST_LBFGS_WEIGHTS):
            solver, tol = "saga", _SAGA_TOL
        else:
            require_memory(size, _LBFGS_BYTES_PER_WEIGHT)
            solver, tol, rows = "lbfgs", _EXACT_TOL, rows.astype(float)
        # This is the same loss with no weight above 1, since SAGA's step does not allow for more.
        heaviest = sample_weight.max()
        regression = LogisticRegression(
            C=settings.C * heaviest,
            solver=solver,
            tol=settings.tol or tol,
            max_iter=settings.max_iter,
            random_state=0,
        )
        return _fit_linear(regression, rows, targets, sample_weight / heaviest)


class Ridge(LinearModel[RidgeSettings], Regressor[RidgeSettings]):
    schema = RidgeSettings
    ignores_seed = True

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        rows = self.fit_features(train.texts)
        scale = np.ones(rows.shape[1])
        if self.settings.scale_terms:
            scale = _term_scales(rows, train.targets)
        with _scikit_learn(type(self).__name__):
            W, b = solve_ridge(self.settings.alpha, rows @ diags(scale), train)
        self._keep(W * scale[:, None], b)


def _term_scales(rows: csr_matrix, targets: Array) -> Array:
    """Return the root of how far the mean label of each term's texts lies from that of all texts.

    The scaled rows keep their total length, so that the same penalty suits them.
    """
    totals = abs(rows).sum(axis=0).A1
    gaps = abs((targets - targets.mean()) @ rows) / np.maximum(totals, 1e-12)
    if not gaps.any():
        return np.ones_like(gaps)
    return np.sqrt(gaps / np.average(gaps, weights=rows.power(2).sum(axis=0).A1))


def solve_ridge(alpha: float, rows: csr_matrix | Array, train: TrainingSet) -> Solution:
    from sklearn import linear_model

    ridge = linear_model.Ridge(alpha).fit(rows.astype(float), train.targets, train.sample_weight)
    return ridge.coef_[:, None], np.array([ridge.intercept_])


def solve_svm(
    settings: SvmSettings,
    rows: csr_matrix,
    targets: Array,
    sample_weight: Array,
    scales: Array | None = None,
    enough_passes: float = np.inf,
) -> Solution:
    """Fit an SVM. Any `scales`, which are shaped like W, multiply the features for each class.

    Where only the number of examples makes it loose, it stops quietly after `enough_passes`.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    tol, passes = _svm_tol(settings, len(targets)), settings.max_iter
    with warnings.catch_warnings():
        if not settings.tol and tol > _EXACT_TOL and passes >= enough_passes:
            passes = int(enough_passes)
            warnings.simplefilter("ignore", ConvergenceWarning)
        if targets.ndim == 2:
            with paused():
                from nnexp.models.svm_compiled import solve_side_by_side

            costs = settings.C * sample_weight
            return solve_side_by_side(rows, targets, costs, scales, tol, passes)
        if scales is not None:
            values = rows.data * scales[rows.indices, 0]
            rows = csr_matrix((values, rows.indices, rows.indptr), rows.shape)
        # Only the dual solver is near the answer at a loose tolerance.
        dual = True if tol > _EXACT_TOL else "auto"
        svm = LinearSVC(C=settings.C, tol=tol, dual=dual, max_iter=passes, random_state=0)
        return _fit_linear(svm, rows, targets, sample_weight)


def _svm_tol(settings: SvmSettings, examples: int) -> float:
    is_large = examples > _MOST_EXAMPLES_SOLVED_EXACTLY
    return settings.tol or (_LOOSE_SVM_TOL if is_large else _EXACT_TOL)


def _fit_linear(estimator: Any, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
    estimator.fit(rows, targets, sample_weight=sample_weight)
    return estimator.coef_.T, estimator.intercept_


@contextmanager
def _scikit_learn(model: str) -> Iterator[None]:
    """Import scikit-learn untimed, and turn the block's ConvergenceWarnings into one warning."""
    with paused():
        import sklearn.linear_model
        import sklearn.naive_bayes
        import sklearn.svm
        from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught, sklearn.config_context(assume_finite=True):
        warnings.simplefilter("always", ConvergenceWarning)
        yield
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        log.warning("%s stopped before it converged. Raise model.max_iter or lower model.C.", model)
