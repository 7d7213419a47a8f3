"""`TextClassifier` and `TextRegressor` make any of nnexp's models a scikit-learn estimator."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, column_or_1d

from nnexp.config.composer import Composer
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.data.examples import Examples, Label
from nnexp.data.frames import as_inputs
from nnexp.data.splits import in_file_order, shuffled_clusters
from nnexp.errors import NnexpError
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

    def _fit_model(self, X: Texts, labels: Any, task: LabelTask) -> Predictor[Any]:
        """Return a new model that has learnt from these examples, by the runner's steps."""
        model = self._build_model(task)
        examples = self._examples(X, labels, task)
        fraction = self.dev_fraction
        if fraction is None:
            needs_dev = task.needs_dev or getattr(model.settings, "needs_dev", False)
            fraction = _USUAL_DEV_FRACTION if needs_dev else 0
        train, dev = _hold_out_dev(examples, task, fraction)
        fit(model, train, dev, refit_on=examples if dev else None)
        model.text_columns = self._text_columns(X)
        return model

    def _text_columns(self, X: Texts) -> dict[str, str]:
        """Name the text's column, if it is the only one of `X` that is no feature column."""
        if self.feature_columns is None or not hasattr(X, "columns"):
            return {}
        others = [name for name in X.columns if name not in self.feature_columns]
        return {"text_column": str(others[0])} if len(others) == 1 else {}

    def _examples(self, X: Texts, labels: Any, task: LabelTask) -> Examples:
        """Join `X` and its labels. A table holds pairs if it has a column named `pair`."""
        if isinstance(self.feature_columns, str):
            raise NnexpError(f"feature_columns is a list of names: [{self.feature_columns!r}].")
        names = [] if self.feature_columns is None else list(self.feature_columns)
        if not hasattr(X, "columns"):
            if names:
                raise NnexpError("With feature_columns, X must be a DataFrame that has them.")
            return Examples(X, labels, task=task)
        columns = {**self._text_columns(X), "feature_columns": names}
        inputs = as_inputs(X, columns, pairs="pair" in X.columns)
        return Examples(inputs, labels, features=inputs.features, task=task)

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

    def fit(self, X: Texts, y: Any) -> Self:
        """Learn from the texts or pairs `X`, and their labels `y`.

        For several labels, `y` has a row of 0s and 1s for each text.
        """
        with _as_value_error():
            classes, labels, task = _encode_labels(y)
            self.model_ = self._fit_model(X, labels, task)
        self.classes_, self._is_multilabel = classes, is_multilabel(y)
        return self

    def predict(self, X: Texts) -> Array:
        """Return the labels of the texts `X`, in the form that `fit` was given them."""
        check_is_fitted(self)
        with _as_value_error():
            labels = self.model_.predict(X)
        if self._is_multilabel:
            indicators = self.model_.task.gold_scores(labels, self.model_.classes)
            return self._for_each_class(indicators)
        return self.classes_[list(map(int, labels))]

    def predict_proba(self, X: Texts) -> Array:
        """Return the probability of each of `classes_`, for each of the texts `X`."""
        check_is_fitted(self)
        with _as_value_error():
            return self._for_each_class(self.model_.predict_proba(X))

    def _for_each_class(self, columns: Array) -> Array:
        """Add a column of zeros for any of several labels that no training text had."""
        widened = np.zeros((len(columns), len(self.classes_)), columns.dtype)
        widened[:, list(map(int, self.model_.classes))] = columns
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

    def fit(self, X: Texts, y: Any) -> Self:
        """Learn from the texts or pairs `X`, and their numbers `y`."""
        with _as_value_error():
            if y is None:
                raise NnexpError("TextRegressor requires y to be passed, but the target y is None.")
            numbers = column_or_1d(np.asarray(y), warn=True)
            if numbers.dtype.kind in "biuf":  # The task reads others, and names any that it cannot.
                numbers = numbers.astype(float)
            self.model_ = self._fit_model(X, numbers, REGRESSION)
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


def _encode_labels(y: Any) -> tuple[Array, list[Label], LabelTask]:
    """Return the classes, the labels as nnexp takes them, and their task.

    A class is named by its index, which is padded with zeros so that the names sort the same.
    """
    if y is None:
        raise NnexpError("TextClassifier requires y to be passed, but the target y is None.")
    check_classification_targets(y)
    if is_multilabel(y):
        indicators = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        labels = [tuple(f"{i:09}" for i in np.flatnonzero(row > 0)) for row in indicators]
        return np.arange(indicators.shape[1]), labels, SEVERAL_LABELS
    classes, indices = np.unique(column_or_1d(np.asarray(y), warn=True), return_inverse=True)
    if len(classes) < 2:
        raise NnexpError(f"Training needs more than one class, and y has only {classes.tolist()}.")
    return classes, [f"{i:09}" for i in indices], ONE_LABEL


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
