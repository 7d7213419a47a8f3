"""`TextClassifier` and `TextRegressor` make any of nnexp's models a scikit-learn estimator."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, column_or_1d

from nnexp.config.composer import Composer
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.data.cells import plain
from nnexp.data.examples import (
    WEIGHT,
    Examples,
    Label,
    clean_column,
    place_among_labels,
    read_labels,
)
from nnexp.data.frames import training_inputs
from nnexp.data.label_cells import LabelColumn, as_cell
from nnexp.data.splits import in_file_order, shuffled_clusters
from nnexp.errors import NnexpError
from nnexp.models.explanation import Explanation
from nnexp.models.predictor import Predictor, Texts
from nnexp.runs.config import set_key
from nnexp.runs.fitting import fit
from nnexp.tasks import ONE_LABEL, REGRESSION, SEVERAL_LABELS
from nnexp.tasks.task import LabelTask
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

_USUAL_DEV_FRACTION = 0.1


class _TextEstimator(BaseEstimator):  # type: ignore[misc]
    """The classifier and the regressor share their parameters, and how they are fitted."""

    def __init__(
        self,
        model: Any,
        random_state: Any,
        dev_fraction: float | None,
        feature_columns: Sequence[str] | None,
        settings: dict[str, Any],
    ) -> None:
        self.model = model
        self.random_state = random_state
        self.dev_fraction = dev_fraction
        self.feature_columns = feature_columns
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with the model's keys. `deep` changes nothing."""
        return super().get_params(deep=False) | {key: getattr(self, key) for key in self._settings}

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Any other name in `params` is a model's key, which `fit` checks."""
        for key, value in params.items():
            if key in vars(self):
                setattr(self, key, value)
            else:
                self._settings[key] = value
        return self

    def __getattr__(self, key: str) -> Any:
        if key in vars(self).get("_settings", ()):
            return self._settings[key]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {key!r}")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def explain(self, X: Texts) -> list[Explanation]:
        """Return, for each of the texts `X`, a dict with its `label` and the `words` behind it.

        The label is as `predict` gives it. `words` has (word, weight) pairs, the strongest first,
        and a weight is positive if the word speaks for the label, or raises the number.
        """
        X = list(X) if isinstance(X, Iterator) else X  # which is read twice
        labels = self.predict(X).tolist()
        explained = zip(labels, self.model_.explain(X), strict=True)
        return [{"label": label, "words": one["words"]} for label, one in explained]

    def _fit_model(
        self, X: Texts, labels: Sequence[Label], task: LabelTask, sample_weight: Any
    ) -> Predictor[Any]:
        """Return a new model that has learnt from these examples, by the runner's steps."""
        model = self._build_model(task)
        if isinstance(self.feature_columns, str):
            raise NnexpError(f"feature_columns is a list of names: [{self.feature_columns!r}].")
        features = [] if self.feature_columns is None else list(map(str, self.feature_columns))
        inputs, model.text_columns = training_inputs(X, features)
        examples = Examples(inputs, labels, features=inputs.features, task=task)
        if sample_weight is not None:
            examples = _weighted(examples, sample_weight)
        fraction = self.dev_fraction
        if fraction is None:
            needs_dev = task.needs_dev or getattr(model.settings, "needs_dev", False)
            fraction = _USUAL_DEV_FRACTION if needs_dev else 0
        train, dev = _hold_out_dev(examples, task, fraction)
        fit(model, train, dev, refit_on=examples if dev else None)
        return model

    def _build_model(self, task: LabelTask) -> Predictor[Any]:
        settings = {}
        for key in sorted(self._settings):  # a mapping before the keys in it
            value = getattr(self, key)
            if isinstance(value, np.generic):
                value = value.item()
            settings[key.replace("__", ".")] = value
        seed = settings.pop("seed", self.random_state)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        if isinstance(self.model, str):
            return _build_by_name(self.model, task, settings, int(seed))
        return _build_by_class(self.model, settings, int(seed))


class TextClassifier(ClassifierMixin, _TextEstimator):  # type: ignore[misc]
    """This is any of nnexp's classifiers, as in `TextClassifier("nbsvm", C=0.3)`. It logs nothing.

    Args:
        model: The model's name, as `nnexp list` shows it, or its class.
        random_state: The model's seed. With None or a `RandomState`, each fit draws one.
        dev_fraction: The share to hold out, to choose the epoch, calibrate and set thresholds.
            The model then learns again from everything. By default only ensembles and several
            labels hold any out.
        feature_columns: The columns of a DataFrame `X` to read beside the text, as categories or
            numbers. A model that reads only text ignores them.
        **settings: The model's keys. A nested key has `__` for its dot, as in `features__ngrams=2`,
            and a group takes the name of an option, as in `features="tfidf"`.

    Attributes:
        classes_: The labels that `fit` saw, sorted. For several labels, the columns' numbers.
        model_: The trained nnexp model.
    """

    def __init__(
        self,
        model: str | type[Predictor[Any]] = "nbsvm",
        *,
        random_state: Any = 0,
        dev_fraction: float | None = None,
        feature_columns: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(model, random_state, dev_fraction, feature_columns, settings)

    def fit(self, X: Texts, y: Any, sample_weight: Any = None) -> Self:
        """Learn from labelled texts, and return the estimator itself.

        Args:
            X: The texts or pairs, or a table that holds them.
            y: Each text's label or, for several labels, its row of 0s and 1s.
            sample_weight: How much each text counts in training. By default each counts once.
        """
        with _as_value_error():
            classes, positions, labels = _read_classes(y, self)
            task = SEVERAL_LABELS if isinstance(labels[0], tuple) else ONE_LABEL
            self.model_ = self._fit_model(X, labels, task, sample_weight)
        self.classes_, self._is_multilabel = classes, task.has_label_sets
        self._positions = [positions[name] for name in self.model_.classes]
        return self

    def predict(self, X: Texts) -> Array:
        """Return the labels of the texts `X`, in the form that `fit` was given them."""
        check_is_fitted(self)
        with _as_value_error():
            labels = self.model_.predict(X)
        indicators = self._for_each_class(self.model_.task.gold_scores(labels, self.model_.classes))
        return indicators if self._is_multilabel else self.classes_[indicators.argmax(axis=1)]

    def predict_proba(self, X: Texts) -> Array:
        """Return the probability of each of `classes_`, for each of the texts `X`."""
        check_is_fitted(self)
        with _as_value_error():
            return self._for_each_class(self.model_.predict_proba(X))

    # From `predict_proba`, scikit-learn's scorers would take two labels for two classes of one.
    @available_if(lambda self: self._is_multilabel)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Texts) -> Array:
        """Return the log odds of each of several labels, for each of the texts `X`."""
        return self.model_.task.to_logits(self.predict_proba(X))

    def _for_each_class(self, columns: Array) -> Array:
        """Order the model's columns as `classes_`, with zeros for a class that it never learnt."""
        widened = np.zeros((len(columns), len(self.classes_)), columns.dtype)
        widened[:, self._positions] = columns
        return widened


class TextRegressor(RegressorMixin, _TextEstimator):  # type: ignore[misc]
    """This is any of nnexp's regressors, as in `TextRegressor("ridge", alpha=3)`. It logs nothing.

    Args:
        model: The model's name, as `nnexp list` shows it, or its class.
        random_state: The model's seed. With None or a `RandomState`, each fit draws one.
        dev_fraction: The share to hold out, to choose the epoch or weigh an ensemble. The model
            then learns again from everything. By default only ensembles hold any out.
        feature_columns: The columns of a DataFrame `X` to read beside the text, as categories or
            numbers. A model that reads only text ignores them.
        **settings: The model's keys, written as for `TextClassifier`.

    Attributes:
        model_: The trained nnexp model.
    """

    def __init__(
        self,
        model: str | type[Predictor[Any]] = "ridge",
        *,
        random_state: Any = 0,
        dev_fraction: float | None = None,
        feature_columns: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(model, random_state, dev_fraction, feature_columns, settings)

    def fit(self, X: Texts, y: Any, sample_weight: Any = None) -> Self:
        """Learn from texts and their numbers, and return the estimator itself.

        Args:
            X: The texts or pairs, or a table that holds them.
            y: Each text's number.
            sample_weight: How much each text counts in training. By default each counts once.
        """
        with _as_value_error():
            values = _values_of(y, self)
            numbers = [int(value) if isinstance(value, bool) else value for value in values]
            self.model_ = self._fit_model(X, numbers, REGRESSION, sample_weight)
        return self

    def predict(self, X: Texts) -> Array:
        """Return a number for each of the texts `X`."""
        check_is_fitted(self)
        with _as_value_error():
            return np.array(self.model_.predict(X))


def _build_by_name(name: str, task: LabelTask, settings: Mapping[str, Any], seed: int) -> Any:
    # A message about the data then speaks of y, and not of the default data set.
    choices = {"model": name, "data.task": task.name, "data.name": "y"}
    for key, value in settings.items():
        is_choice = f"model/{key}" in GROUPS and isinstance(value, str)
        choices[f"model/{key}" if is_choice else f"model.{key}"] = value
    workspace = Workspace.at()
    modified_times = tuple(file.stat().st_mtime_ns for file in workspace.conf.rglob("*.yaml"))
    return _composer(workspace, modified_times).config(choices).model.build(seed)


@lru_cache(maxsize=1)
def _composer(workspace: Workspace, _modified_times: tuple[int, ...]) -> Composer:
    """Keep a composer until a config file changes, since Hydra takes longer than a small fit."""
    return Composer(workspace)


def _build_by_class(model_class: Any, settings: Mapping[str, Any], seed: int) -> Any:
    if not (isinstance(model_class, type) and issubclass(model_class, Predictor)):
        raise NnexpError(
            f"Give a model's name, such as 'nbsvm', or its class, not {model_class!r}."
        )
    # Nested settings start from this class's defaults, so that one key changes only itself.
    values = {
        key: field.default.model_dump()
        for key, field in model_class.schema.model_fields.items()
        if isinstance(field.default, Settings)
    }
    for key, value in settings.items():
        set_key(values, key, value)
    return model_class(seed, **values)


def _values_of(y: Any, estimator: BaseEstimator) -> list[Any]:
    """Return each text's label or row in Python's own types, in which NaN is still no string."""
    if y is None:
        name = type(estimator).__name__
        raise NnexpError(f"{name} requires y to be passed, but the target y is None.")
    values = np.asarray(y, dtype=object)
    if values.ndim != 2 or values.shape[1] == 1:
        values = column_or_1d(values, warn=True)
    return plain(values)


def _read_classes(y: Any, estimator: Any) -> tuple[Array, dict[str, int], Sequence[Label]]:
    """Return scikit-learn's classes, each one's position by nnexp's name for it, and the labels.

    The classes of a 0/1 matrix are the numbers of its columns.
    """
    if is_multilabel(y):  # It may be large and sparse, so only its 1s are read.
        matrix = csr_matrix(y if issparse(y) else np.asarray(y, float)) > 0
        labels = read_labels(np.split(matrix.indices, matrix.indptr[1:-1]))
        return *_numbered_classes(matrix.shape[1]), labels
    values = _values_of(y, estimator)
    if any(isinstance(value, list) for value in values):
        return _read_rows(values)
    labels = read_labels(values)
    check_classification_targets(values)
    classes, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    # Where several spellings are one class, as "a" and "a " are, the commonest is the answer.
    positions = {labels[firsts[i]]: int(i) for i in np.argsort(counts, kind="stable")}
    if len(positions) < 2:
        raise NnexpError(f"Training needs more than one class, and y has only {classes.tolist()}.")
    return classes, positions, labels


def _read_rows(rows: list[Any]) -> tuple[Array, dict[str, int], Sequence[Label]]:
    """Read rows of 0s and 1s that are no matrix, as a column of lists or a table with blanks is."""
    cells = clean_column(rows, "labels", as_cell)
    classes, positions = _numbered_classes(max(map(len, cells)))
    try:
        labels = LabelColumn(cells, place_among_labels, headers=list(positions)).sets()
    except NnexpError as error:
        raise NnexpError(f"{error} For lists of names, use MultiLabelBinarizer.") from None
    return classes, positions, labels


def _numbered_classes(count: int) -> tuple[Array, dict[str, int]]:
    return np.arange(count), {str(i): i for i in range(count)}


def _weighted(examples: Examples, sample_weight: Any) -> Examples:
    """Return the examples with their weights. One of weight 0 is left out, words and all."""
    weights = np.asarray(sample_weight, float)
    are_valid = np.isfinite(weights).all() and (weights >= 0).all() and weights.any()
    if weights.shape != (len(examples),) or not are_valid:
        raise NnexpError(
            f"sample_weight needs a number of 0 or more for each of the {len(examples):,} texts, "
            "and cannot be all zero."
        )
    metadata = {**examples.metadata, WEIGHT: weights.tolist()}
    weighted = Examples.from_clean(examples.texts, examples.labels, metadata, examples.task)
    return weighted.take(np.flatnonzero(weights))


def _hold_out_dev(
    examples: Examples, task: LabelTask, fraction: float
) -> tuple[Examples, Examples | None]:
    """Cut the examples into train and dev, just as a run does with its default split seed."""
    if not 0 <= fraction < 1:
        raise NnexpError(f"dev_fraction cannot be {fraction}: give a share from 0 to below 1.")
    if not fraction:
        return examples, None
    clusters = shuffled_clusters(examples.texts, examples.groups, seed=0)
    kept, held = task.strata(examples.labels, len(examples)).hold_out(clusters, fraction)
    return examples.take(in_file_order(kept)), examples.take(in_file_order(held))


class _InvalidValue(NnexpError, ValueError):
    pass


@contextmanager
def _as_value_error() -> Iterator[None]:
    """Make an NnexpError a ValueError too, which is what code written for scikit-learn catches."""
    try:
        yield
    except NnexpError as error:
        raise _InvalidValue(str(error)) from error.__cause__
