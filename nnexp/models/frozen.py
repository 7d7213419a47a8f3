"""This is logistic or ridge regression on a frozen encoder, which `model.encoder` names."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from scipy.sparse import csr_matrix, hstack

from nnexp.features.encoder import EncoderSettings
from nnexp.features.sources import PretrainedSource
from nnexp.models.classifier import TrainingSet
from nnexp.models.scikit import Logreg, LogregSettings, Solution, solve_ridge
from nnexp.utils.arrays import Array
from nnexp.utils.renaming import renamed_argument

_ENCODER = "intfloat/e5-small-v2"
_FEATURE_KEYS = "encoder", "max_tokens", "prompt"


class FrozenSettings(LogregSettings):
    encoder: PretrainedSource = _ENCODER
    max_tokens: PositiveInt | None = None
    prompt: str | None = None
    features: EncoderSettings = Field(EncoderSettings(), exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _derive_features(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        features = {key: values[key] for key in _FEATURE_KEYS if key in values}
        return {**values, "features": {"encoder": _ENCODER} | features}


class Frozen(Logreg):
    schema = FrozenSettings
    tasks = "classification", "multi_label", "regression"
    ignores_seed = True

    @renamed_argument("importance", "sample_weight")
    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        solve = super().solve
        return self._on_unit_vectors(rows, lambda vectors: solve(vectors, targets, sample_weight))

    def regress(self, rows: csr_matrix, train: TrainingSet) -> Solution:
        # Squared error curves four times as much as log loss, so this C means about the same.
        alpha = 4 / self.settings.C
        return self._on_unit_vectors(rows, lambda vectors: solve_ridge(alpha, vectors, train))

    def _on_unit_vectors(self, rows: csr_matrix, solve: Callable[[Array], Solution]) -> Solution:
        """Solve on centred vectors of length 1 or so, so that one C suits every encoder."""
        width = len(self.featurizer.names())
        vectors, column_features = rows[:, :width].toarray(), rows[:, width:]
        centre = vectors.mean(axis=0)
        spread = np.sqrt(vectors.var(axis=0).sum()) or 1.0
        scaled = (vectors - centre) / spread
        # Feature columns keep their own scale. Thousands of categories must also stay sparse.
        if column_features.shape[1] > width:
            scaled = hstack([csr_matrix(scaled), column_features], format="csr")
        else:
            scaled = np.hstack([scaled, column_features.toarray()])
        W, b = solve(scaled)
        W[:width] /= spread
        return W, b - centre @ W[:width]
