"""Classifiers that read the `model/features` group."""

from collections.abc import Sequence
from typing import Any, TypeVar

from scipy.sparse import csr_matrix

from nnexp.data.examples import Examples
from nnexp.features.choice import FeatureSettings, featurize, fit_featurizer, make_featurizer
from nnexp.features.encoder import EncoderSettings
from nnexp.features.terms import TermSettings
from nnexp.models.classifier import Classifier, ClassifierSettings
from nnexp.models.model import TextSettings
from nnexp.utils.arrays import Array


class FeaturedSettings(ClassifierSettings, TextSettings):
    features: FeatureSettings = TermSettings()


F = TypeVar("F", bound=FeaturedSettings)


class FeaturedClassifier(Classifier[F]):
    @classmethod
    def effort(cls, settings: F, train: Examples) -> float:
        features = settings.features
        encoding = features.effort(train.texts) if isinstance(features, EncoderSettings) else 0
        return super().effort(settings, train) + encoding

    @classmethod
    def uses_gpu(cls, settings: F) -> bool:
        return isinstance(settings.features, EncoderSettings) or super().uses_gpu(settings)

    def fit_features(self, texts: tuple[str, ...]) -> csr_matrix:
        """The training rows. They are shared with other jobs: never write to them."""
        settings = self.settings
        self.featurizer, rows = fit_featurizer(settings.features, settings.tokenize, texts)
        return rows

    def features(self, texts: Sequence[str]) -> csr_matrix:
        return featurize(self.featurizer, self._texts_in(texts))

    def requirements(self) -> set[str]:
        is_encoder = self.settings.features.name == "encoder"
        return {"torch", "transformers", "sentence-transformers"} if is_encoder else set()

    def state(self) -> dict[str, Any]:
        return super().state() | {"features": self.featurizer.state()}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        features, tokenizer = self.settings.features, self.settings.tokenize
        self.featurizer = make_featurizer(features, tokenizer, pairs=self.takes_pairs)
        self.featurizer.restore(state["features"])
