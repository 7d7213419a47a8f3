"""These models read the `model/features` group, and any feature columns beside it."""

from collections.abc import Sequence
from typing import Any, TypeVar

from scipy.sparse import csr_matrix

from nnexp.data.examples import Examples, Inputs
from nnexp.features.choice import FeatureSettings, featurize, fit_featurizer, make_featurizer
from nnexp.features.columns import ColumnFeatures
from nnexp.features.encoder import EncoderSettings
from nnexp.features.pairs import OneOfPair
from nnexp.features.terms import TermSettings
from nnexp.models.classifier import Classifier, ClassifierSettings
from nnexp.models.model import TextSettings
from nnexp.models.predictor import Predictor
from nnexp.utils.arrays import Array


class FeaturedModelSettings(TextSettings):
    features: FeatureSettings = TermSettings()


class FeaturedSettings(FeaturedModelSettings, ClassifierSettings):
    """These are the settings of a `FeaturedClassifier`."""


F = TypeVar("F", bound=FeaturedModelSettings)


class FeaturedModel(Predictor[F]):
    """A featured model sees each example as a row: the text's features, and then the columns'."""

    reads_features = True

    @classmethod
    def effort(cls, settings: F, train: Examples) -> float:
        features = settings.features
        encoding = features.effort(train.texts) if isinstance(features, EncoderSettings) else 0
        return super().effort(settings, train) + encoding

    @classmethod
    def uses_gpu(cls, settings: F) -> bool:
        return isinstance(settings.features, EncoderSettings) or super().uses_gpu(settings)

    def fit_features(self, texts: tuple[str, ...]) -> csr_matrix:
        """Fit the features, and return the rows. Other jobs share them, so never write to them."""
        settings = self.settings
        inputs = texts if isinstance(texts, Inputs) else Inputs(texts)
        self.featurizer, rows = fit_featurizer(settings.features, settings.tokenize, inputs)
        # One text of a pair is read to learn what it gives away by itself.
        reads_one_text = isinstance(self.featurizer, OneOfPair)
        columns = {} if reads_one_text else inputs.features
        self.feature_columns = list(columns)
        self.column_features = ColumnFeatures.fit(columns)
        return self.column_features.beside(rows, inputs.features)

    def features(self, texts: Sequence[str]) -> csr_matrix:
        inputs = self.inputs_in(texts)
        return self.column_features.beside(featurize(self.featurizer, inputs), inputs.features)

    def feature_names(self) -> list[str]:
        return self.featurizer.names() + self.column_features.names()

    def requirements(self) -> set[str]:
        if self.settings.features.name == "encoder":
            return {"torch", "transformers", "sentence-transformers"}
        return set()

    def state(self) -> dict[str, Any]:
        learnt = {"features": self.featurizer.state(), "encoders": self.column_features.state()}
        return super().state() | learnt

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        features, tokenizer = self.settings.features, self.settings.tokenize
        self.featurizer = make_featurizer(features, tokenizer, pairs=self.takes_pairs)
        self.featurizer.restore(state["features"])
        self.column_features = ColumnFeatures.restored(state.get("encoders", []))


class FeaturedClassifier(FeaturedModel[F], Classifier[F]):
    """This is a `FeaturedModel` that classifies."""
