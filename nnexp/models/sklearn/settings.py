"""The settings of a scikit-learn model, which refuse a wrong estimator before any training."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import JsonValue, PlainSerializer, PlainValidator, SerializationInfo, model_validator
from sklearn.base import clone

from nnexp.errors import NnexpError
from nnexp.features.choice import FeatureSettings
from nnexp.features.sources import BY_CONTENT
from nnexp.features.terms import TermSettings
from nnexp.models.classifier import ClassifierSettings
from nnexp.models.definitions import digest_of
from nnexp.models.featured import FeaturedSettings
from nnexp.models.sklearn.estimators import Given, find_maker, make, reads_texts, sample_weight_key
from nnexp.utils.settings import unknown_key


def _read(value: Any) -> str | Given:
    if isinstance(value, str | Given):
        return value
    if isinstance(value, Mapping) and value.keys() - {"object"} == {"description", "digest"}:
        return Given(**value)
    return Given.of(value)


def _dump(value: str | Given, info: SerializationInfo) -> Any:
    if isinstance(value, str):
        if info.context != BY_CONTENT:
            return value
        return [value, digest_of(find_maker(value), by_syntax=True)]
    named = {"description": value.description, "digest": value.digest}
    return named if info.mode == "json" else named | {"object": value.object}


Estimator = Annotated[str | Given, PlainValidator(_read), PlainSerializer(_dump)]
"""An estimator object, or the dotted path of a class or of a function that returns one."""


class EstimatorSettings(ClassifierSettings):
    estimator: Estimator
    params: dict[str, JsonValue] = {}

    def __hash__(self) -> int:
        return hash((self.estimator, *sorted(self.params)))

    @property
    def given(self) -> Any:
        """The estimator as it came, if it came as an object."""
        return self.estimator.object if isinstance(self.estimator, Given) else None

    @property
    def can_build(self) -> bool:
        """Whether the estimator is at hand. A stored config only describes an object."""
        return isinstance(self.estimator, str) or self.given is not None

    def build(self) -> Any:
        """A new estimator that has `params`."""
        if isinstance(self.estimator, str):
            estimator = make(self.estimator)
        elif self.given is None:
            raise NnexpError(
                f"{self.estimator.description} was given as an object, and a stored config only "
                "describes it. To train it again, give it to nnexp.sweep in `models`."
            )
        else:
            estimator = clone(self.given)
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

    __hash__ = EstimatorSettings.__hash__
