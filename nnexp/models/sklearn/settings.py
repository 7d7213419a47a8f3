"""This module imports, describes and checks a user's scikit-learn estimator before training."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from textwrap import shorten
from typing import Annotated, Any, Self

from pydantic import JsonValue, PlainSerializer, PlainValidator, SerializationInfo, model_validator
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import all_estimators, get_tags
from sklearn.utils.validation import has_fit_parameter

from nnexp.errors import NnexpError
from nnexp.features.choice import FeatureSettings
from nnexp.features.sources import BY_CONTENT
from nnexp.features.terms import TermSettings
from nnexp.models import code
from nnexp.models.classifier import ClassifierSettings
from nnexp.models.featured import FeaturedSettings
from nnexp.utils.settings import unknown_key

_LONGEST_DESCRIPTION = 500

TASKS_BY_TYPE: dict[str | None, tuple[str, ...]] = {
    "classifier": ("classification",),
    "regressor": ("regression",),
    None: ("classification", "regression"),
}


@dataclass(frozen=True)
class EstimatorObject:
    """An EstimatorObject wraps an estimator that was passed in Python, not named by its path.

    A stored config keeps only `description`, which is like its repr, and `digest`, a hash of its
    parameters and code. Read back from there, it has None for `object`.
    """

    description: str
    digest: str
    object: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, estimator: Any) -> Self:
        require_predictor(estimator)
        untrained = clone(estimator)
        description = shorten(_describe(untrained), _LONGEST_DESCRIPTION)
        return cls(description, code.digest_of(untrained, by_syntax=True), untrained)


def _parse_estimator(value: Any) -> str | EstimatorObject:
    if isinstance(value, str | EstimatorObject):
        return value
    if isinstance(value, Mapping) and value.keys() - {"object"} == {"description", "digest"}:
        return EstimatorObject(**value)  # as `_dump_estimator` wrote it
    return EstimatorObject.of(value)


def _dump_estimator(value: str | EstimatorObject, info: SerializationInfo) -> Any:
    if isinstance(value, str):
        if info.context != BY_CONTENT:
            return value
        # This dump is hashed to identify a run, so editing the code at the path must change it.
        return [value, code.digest_of(_find_factory(value), by_syntax=True)]
    stored = {"description": value.description, "digest": value.digest}
    return stored if info.mode == "json" else stored | {"object": value.object}


Estimator = Annotated[
    str | EstimatorObject, PlainValidator(_parse_estimator), PlainSerializer(_dump_estimator)
]
"""An Estimator is an object, or the dotted path of a class or of a function that returns one."""


class EstimatorSettings(ClassifierSettings):
    estimator: Estimator
    params: dict[str, JsonValue] = {}

    def __hash__(self) -> int:
        return hash((self.estimator, *sorted(self.params)))  # A dict itself cannot be hashed.

    @property
    def estimator_object(self) -> Any:
        """An unfitted copy of the estimator that was passed in Python, or None if there is none."""
        return self.estimator.object if isinstance(self.estimator, EstimatorObject) else None

    @property
    def can_build(self) -> bool:
        """Whether `build` works. It does not on a stored config, which only describes an object."""
        return isinstance(self.estimator, str) or self.estimator_object is not None

    def build(self) -> Any:
        """Return a new, unfitted estimator with `params` set on it."""
        if isinstance(self.estimator, str):
            estimator = _from_path(self.estimator)
        elif self.estimator_object is None:
            raise NnexpError(
                f"{self.estimator.description} was given as an object, and a stored config only "
                "describes it. To train it again, give it to nnexp.sweep in `models`."
            )
        else:
            estimator = clone(self.estimator_object)
        known = estimator.get_params()
        for key, value in self.params.items():
            if key not in known:
                valid = [f"model.params.{name}" for name in known]
                raise NnexpError(unknown_key(f"model.params.{key}", valid))
            if isinstance(known[key], tuple) and isinstance(value, list):  # YAML has no tuples
                estimator.set_params(**{key: tuple(value)})
            else:
                estimator.set_params(**{key: value})
        return estimator

    @model_validator(mode="after")
    def _check_estimator(self) -> Self:
        if not self.can_build:
            return self
        estimator = self.build()
        name = type(estimator).__name__
        if self.class_weight and not sample_weight_key(estimator):
            raise ValueError(f"this {name} takes no sample weights, so leave out class_weight.")
        if isinstance(self, FeaturedSettings) and reads_texts(estimator):
            raise ValueError(
                f"this {name} reads texts, not model/features. Name it in a model file of your "
                "own, whose _target_ is nnexp.models.sklearn.model.SklearnPipeline."
            )
        return self


class SklearnSettings(EstimatorSettings, FeaturedSettings):
    estimator: Estimator = "sklearn.linear_model.LogisticRegression"
    features: FeatureSettings = TermSettings(name="tfidf", ngrams=2, weighting="tfidf")


def _find_factory(path: str) -> Callable[[], Any]:
    """Return the class, or the function that makes an estimator, at a dotted path."""
    module, _, name = path.rpartition(".")
    untrusted_error = NnexpError(
        f"The model names code outside nnexp and scikit-learn's estimators: {path}. Importing it "
        "runs it. If you trust it, pass --trust-code (in Python, trust_code=True)."
    )
    if not (code.is_trusted() or module.startswith("sklearn.")):
        raise untrusted_error
    try:
        factory = getattr(code.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise NnexpError(
            f"Cannot import model.estimator={path} ({error}). {_suggest_path(name)}"
        ) from error
    is_estimator_class = isinstance(factory, type) and issubclass(factory, BaseEstimator)
    if not (code.is_trusted() or is_estimator_class):
        raise untrusted_error
    return factory


def _suggest_path(name: str) -> str:
    paths = {
        class_name.casefold(): f"{cls.__module__.partition('._')[0]}.{class_name}"
        for class_name, cls in all_estimators(["classifier", "regressor"])
    }
    if name.casefold() in paths:
        return f"Did you mean {paths[name.casefold()]}?"
    if nearest := get_close_matches(name.casefold(), paths, n=2):
        return f"Did you mean {' or '.join(paths[key] for key in nearest)}?"
    return "Give a class's whole path, such as sklearn.svm.LinearSVC."


def _from_path(path: str) -> Any:
    try:
        estimator = _find_factory(path)()
    except TypeError as error:
        raise NnexpError(
            f"model.estimator={path} must be a class or a function that needs no arguments "
            f"({error}). Name a function of your own that returns the estimator."
        ) from error
    require_predictor(estimator)
    return clone(estimator)


def require_predictor(estimator: Any) -> None:
    if isinstance(estimator, type):
        raise NnexpError(f"Give an estimator, not its class: {estimator.__name__}().")
    has_methods = all(hasattr(estimator, name) for name in ("get_params", "fit", "predict"))
    tasks = tasks_of(estimator)
    is_tagged = len(tasks) == 1  # A StackingClassifier may have no `predict` until it is fitted.
    if not tasks or not (has_methods or is_tagged):
        raise NnexpError(
            f"{type(estimator).__name__} is not a scikit-learn classifier or regressor. Give one, "
            "such as LinearSVC(), or a pipeline that ends in one."
        )


def tasks_of(estimator: Any) -> tuple[str, ...]:
    """Return the estimator's tasks: both if it inherits no ClassifierMixin or RegressorMixin."""
    kind = get_tags(estimator).estimator_type if isinstance(estimator, BaseEstimator) else None
    return TASKS_BY_TYPE.get(kind, ())


def reads_texts(estimator: Any) -> bool:
    """Say whether the estimator, or a part of it, is a Pipeline or is tagged as taking strings."""
    parts = [estimator, *estimator.get_params().values()]
    input_tags = (get_tags(part).input_tags for part in parts if isinstance(part, BaseEstimator))
    is_pipeline = any(isinstance(part, Pipeline) for part in parts)
    return is_pipeline or any(tags.string and not tags.two_d_array for tags in input_tags)


def reads_frames(estimator: Any) -> bool:
    """Say whether the estimator's input goes straight to a part that picks its columns."""
    if isinstance(estimator, ColumnTransformer) or getattr(estimator, "feature_columns", None):
        return True
    if isinstance(estimator, Pipeline):
        return reads_frames(estimator[0])
    params = estimator.get_params() if isinstance(estimator, BaseEstimator) else {}
    return any(reads_frames(part) for name, part in params.items() if "__" not in name)


def sample_weight_key(estimator: Any) -> str | None:
    """Return the argument of `fit` that carries sample weights to the last step, if one does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        key = sample_weight_key(last)
        return f"{name}__{key}" if key else None
    params = estimator.get_params(deep=False)
    if all(name in params for name in ("estimator", "refit", "cv", "error_score")):
        # A search such as GridSearchCV passes the weights on to its estimator.
        return sample_weight_key(estimator.estimator)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _describe(value: Any) -> str:
    """Return a repr that is the same in every process: no memory addresses, and sorted sets."""
    match value:
        case _ if hasattr(value, "__name__"):
            return value.__name__
        case _ if hasattr(value, "get_params"):
            defaults = {k: p.default for k, p in inspect.signature(type(value)).parameters.items()}
            params = {k: _describe(v) for k, v in value.get_params(deep=False).items()}
            changed = (f"{k}={v}" for k, v in params.items() if v != _describe(defaults.get(k)))
            return f"{type(value).__name__}({', '.join(changed)})"
        case list():
            return f"[{', '.join(map(_describe, value))}]"
        case tuple():
            return f"({', '.join(map(_describe, value))})"
        case set() | frozenset():
            return f"{{{', '.join(sorted(map(_describe, value)))}}}"
        case Mapping():
            return f"{{{', '.join(f'{_describe(k)}: {_describe(v)}' for k, v in value.items())}}}"
        case None | str() | int() | float():
            return repr(value)
    return type(value).__name__
