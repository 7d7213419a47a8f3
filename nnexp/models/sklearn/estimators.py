"""A user's scikit-learn estimator: finding it, naming it, and learning what it can take."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any, Self

from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from nnexp.errors import NnexpError
from nnexp.models import code
from nnexp.models.definitions import digest_of

_LONGEST_DESCRIPTION = 500
# These occur in the names of losses and scorers that take logarithms or ratios of the targets.
_RATIO_LOSSES = re.compile("poisson|gamma|tweedie|log_?error|percentage|mape", re.IGNORECASE)

TASKS_BY_TYPE: dict[str | None, tuple[str, ...]] = {
    "classifier": ("classification",),
    "regressor": ("regression",),
    None: ("classification", "regression"),
}


@dataclass(frozen=True)
class Given:
    """An estimator that came as an object. A stored config keeps all but the object itself."""

    description: str
    digest: str
    object: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, estimator: Any) -> Self:
        require_predictor(estimator)
        untrained = clone(estimator)
        description = shorten(describe(untrained), _LONGEST_DESCRIPTION)
        return cls(description, digest_of(untrained, by_syntax=True), untrained)


def find_maker(path: str) -> Callable[[], Any]:
    """The class, or the function that returns an estimator, at a dotted path."""
    module, _, name = path.rpartition(".")
    distrust = NnexpError(
        f"The model names code outside nnexp and scikit-learn's estimators: {path}. Importing it "
        "runs it. If you trust it, pass --trust-code (in Python, trust_code=True)."
    )
    if not (code.is_trusted() or module.startswith("sklearn.")):
        raise distrust
    try:
        maker = getattr(code.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise NnexpError(
            f"Cannot import model.estimator={path} ({error}). {_hint(name)}"
        ) from error
    if not (code.is_trusted() or (isinstance(maker, type) and issubclass(maker, BaseEstimator))):
        raise distrust
    return maker


def _hint(name: str) -> str:
    from difflib import get_close_matches

    from sklearn.utils import all_estimators

    paths = {
        own.casefold(): f"{family.__module__.partition('._')[0]}.{own}"
        for own, family in all_estimators(["classifier", "regressor"])
    }
    if name.casefold() in paths:
        return f"Did you mean {paths[name.casefold()]}?"
    if nearest := get_close_matches(name.casefold(), paths, n=2):
        return f"Did you mean {' or '.join(paths[key] for key in nearest)}?"
    return "Give a class's whole path, such as sklearn.svm.LinearSVC."


def make(path: str) -> Any:
    try:
        estimator = find_maker(path)()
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
    if not has_methods or not tasks_of(estimator):
        raise NnexpError(
            f"{type(estimator).__name__} is not a scikit-learn classifier or regressor. Give one, "
            "such as LinearSVC(), or a pipeline that ends in one."
        )


def tasks_of(estimator: Any) -> tuple[str, ...]:
    """Return the tasks it can learn. One that forgets its mixin has no type, so may try any."""
    kind = get_tags(estimator).estimator_type if isinstance(estimator, BaseEstimator) else None
    return TASKS_BY_TYPE.get(kind, ())


def reads_texts(estimator: Any) -> bool:
    """Whether it is or holds a pipeline, or anything else that says that it reads texts."""
    parts = [estimator, *estimator.get_params().values()]
    inputs = (get_tags(part).input_tags for part in parts if isinstance(part, BaseEstimator))
    is_pipeline = any(isinstance(part, Pipeline) for part in parts)
    return is_pipeline or any(tags.string and not tags.two_d_array for tags in inputs)


def needs_dense_rows(estimator: Any) -> bool:
    """Only scikit-learn's own are sure to have said whether they take sparse ones."""
    is_own = type(estimator).__module__.startswith("sklearn.")
    return is_own and not get_tags(estimator).input_tags.sparse


def needs_raw_targets(estimator: Any) -> bool:
    """Say whether it transforms its targets itself, or has a loss that needs their true zero."""
    for part in [estimator, *estimator.get_params().values()]:
        if isinstance(part, TransformedTargetRegressor):
            return True
        if isinstance(part, BaseEstimator) and get_tags(part).target_tags.positive_only:
            return True
        if isinstance(part, str) and _RATIO_LOSSES.search(part):
            return True
    return False


def sample_weight_key(estimator: Any) -> str | None:
    """The argument of `fit` that carries sample weights to the classifier, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (key := sample_weight_key(last)) and f"{name}__{key}"
    if {"estimator", "refit", "cv", "error_score"} <= estimator.get_params(deep=False).keys():
        return sample_weight_key(estimator.estimator)  # a search, which passes them on
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def describe(value: Any) -> str:
    """Like `repr`, but the same in every process: with no addresses, and with sets in order."""
    match value:
        case _ if hasattr(value, "__name__"):
            return value.__name__
        case _ if hasattr(value, "get_params"):
            usual = {k: p.default for k, p in inspect.signature(type(value)).parameters.items()}
            own = {k: describe(v) for k, v in value.get_params(deep=False).items()}
            changed = (f"{k}={v}" for k, v in own.items() if v != describe(usual.get(k)))
            return f"{type(value).__name__}({', '.join(changed)})"
        case list():
            return f"[{', '.join(map(describe, value))}]"
        case tuple():
            return f"({', '.join(map(describe, value))})"
        case set() | frozenset():
            return f"{{{', '.join(sorted(map(describe, value)))}}}"
        case Mapping():
            return f"{{{', '.join(f'{describe(k)}: {describe(v)}' for k, v in value.items())}}}"
        case None | str() | int() | float():
            return repr(value)
    return type(value).__name__
