"""Any of nnexp's classifiers as a scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, column_or_1d

from nnexp.config.composer import Composer
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.data.examples import Examples, Label
from nnexp.data.frames import as_texts
from nnexp.data.splits import hold_out, in_file_order, shuffled_clusters
from nnexp.errors import NnexpError
from nnexp.models.classifier import Classifier, Texts
from nnexp.runs.config import set_key
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

_USUAL_DEV_FRACTION = 0.1


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A model by its name or class, with any of its settings: `TextClassifier("nbsvm", C=0.3)`.

    A nested key has `__` for its dot, as in `features__ngrams=2`, and a group takes the name of
    an option, as in `features="tfidf"`. Nothing is logged.

    `dev_fraction` is held out to choose the epoch, calibrate and set thresholds, and the model
    then learns again from everything. By default, only ensembles and several labels have one.
    """

    def __init__(
        self,
        model: str | type[Classifier[Any]] = "nbsvm",
        *,
        random_state: Any = 0,
        dev_fraction: float | None = None,
        **settings: Any,
    ) -> None:
        self.model = model
        self.random_state = random_state
        self.dev_fraction = dev_fraction
        self._settings = settings

    def fit(self, X: Texts, y: Any) -> Self:
        """`X` has texts or pairs. `y` has their labels or, for several, a row of 0s and 1s each."""
        with _as_value_error():
            model, (classes, labels) = self._untrained(), _numbered(y)
            examples = Examples(_texts(X), labels)
            needs_dev = is_multilabel(y) or getattr(model.settings, "needs_dev", False)
            usual = _USUAL_DEV_FRACTION * needs_dev
            train, dev = _cut(examples, usual if self.dev_fraction is None else self.dev_fraction)
            model.fit(train, dev)
            if dev:
                model.refit(examples)
        self.model_, self.classes_ = model, classes
        return self

    def predict(self, X: Texts) -> Array:
        check_is_fitted(self)
        with _as_value_error():
            labels = self.model_.predict(X)
        if self.model_.task == "multi_label":
            return self._for_each_class(
                self.model_.labelling.indicators(labels, self.model_.classes)
            )
        return self.classes_[list(map(int, labels))]

    def predict_proba(self, X: Texts) -> Array:
        """A column for each of `classes_`."""
        check_is_fitted(self)
        with _as_value_error():
            return self._for_each_class(self.model_.predict_proba(X))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep=False) | {key: getattr(self, key) for key in self._settings}

    def set_params(self, **params: Any) -> Self:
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

    def _untrained(self) -> Classifier[Any]:
        settings = {}
        for key in sorted(self._settings):  # a mapping before the keys in it
            value = getattr(self, key)
            settings[key.replace("__", ".")] = (
                value.item() if isinstance(value, np.generic) else value
            )
        seed = settings.pop("seed", self.random_state)
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        build = _named if isinstance(self.model, str) else _of_class
        return build(self.model, settings, int(seed))

    def _for_each_class(self, columns: Array) -> Array:
        """The model has no column for one of several labels that no text had."""
        widened = np.zeros((len(columns), len(self.classes_)), columns.dtype)
        widened[:, list(map(int, self.model_.classes))] = columns
        return widened


def _named(name: Any, settings: Mapping[str, Any], seed: int) -> Any:
    choices = {"model": name}
    for key, value in settings.items():
        is_choice = f"model/{key}" in GROUPS and isinstance(value, str)
        choices[f"model/{key}" if is_choice else f"model.{key}"] = value
    workspace = Workspace.at()
    edits = tuple(file.stat().st_mtime_ns for file in workspace.conf.rglob("*.yaml"))
    return _composer(workspace, edits).config(choices).model.build(seed)


@lru_cache(maxsize=1)
def _composer(workspace: Workspace, _edits: tuple[int, ...]) -> Composer:
    """Kept until a file changes, since Hydra takes longer than a small fit."""
    return Composer(workspace)


def _of_class(family: Any, settings: Mapping[str, Any], seed: int) -> Any:
    if not (isinstance(family, type) and issubclass(family, Classifier)):
        raise NnexpError(f"Give a model's name, such as 'nbsvm', or its class, not {family!r}.")
    defaults = {key: field.default for key, field in family.schema.model_fields.items()}
    values = {key: own.model_dump() for key, own in defaults.items() if isinstance(own, Settings)}
    for key, value in settings.items():
        set_key(values, key, value)
    return family(seed, **values)


def _texts(X: Texts) -> Any:
    """A table holds pairs if it has a column named `pair`."""
    return as_texts(X, {}, pairs="pair" in X.columns) if hasattr(X, "columns") else X


def _numbered(y: Any) -> tuple[Array, list[Label]]:
    """The classes, and each label by its place among them, padded so that it sorts the same."""
    if y is None:
        raise NnexpError("TextClassifier requires y to be passed, but the target y is None.")
    check_classification_targets(y)
    if is_multilabel(y):
        indicators = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        labels = [tuple(f"{i:09}" for i in np.flatnonzero(row > 0)) for row in indicators]
        return np.arange(indicators.shape[1]), labels
    classes, places = np.unique(column_or_1d(np.asarray(y), warn=True), return_inverse=True)
    if len(classes) < 2:
        raise NnexpError(f"Training needs more than one class, and y has only {classes.tolist()}.")
    return classes, [f"{i:09}" for i in places]


def _cut(examples: Examples, fraction: float) -> tuple[Examples, Examples | None]:
    if not 0 <= fraction < 1:
        raise NnexpError(f"dev_fraction cannot be {fraction}: give a share from 0 to below 1.")
    if not fraction:
        return examples, None
    parts = hold_out(shuffled_clusters(examples.texts, (), 0), examples.labels, fraction)
    train, dev = (examples.take(in_file_order(part)) for part in parts)
    return train, dev


class _InvalidValue(NnexpError, ValueError):
    pass


@contextmanager
def _as_value_error() -> Iterator[None]:
    """Which is what code written for scikit-learn catches."""
    try:
        yield
    except NnexpError as error:
        raise _InvalidValue(str(error)) from error.__cause__
