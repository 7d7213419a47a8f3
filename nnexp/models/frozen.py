"""Logistic regression on a frozen encoder, named by the same key as a fine-tuned one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from scipy.sparse import csr_matrix

from nnexp.features.encoder import EncoderSettings
from nnexp.features.sources import Source
from nnexp.models.scikit import Logreg, LogregSettings, Solution
from nnexp.utils.arrays import Array

_ENCODER = "intfloat/e5-small-v2"
_FEATURE_KEYS = "encoder", "max_tokens", "prompt"


class FrozenSettings(LogregSettings):
    encoder: Source = _ENCODER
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
    ignores_seed = True

    def solve(self, rows: csr_matrix, targets: Array, sample_weight: Array) -> Solution:
        """Solved on centred vectors of length 1 or so, so that one C suits every encoder."""
        vectors = rows.toarray()
        centre, spread = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0).sum()) or 1.0
        W, b = super().solve((vectors - centre) / spread, targets, sample_weight)
        return W / spread, b - centre @ W / spread
