"""Logistic regression on a frozen encoder, named by the same key as a fine-tuned one."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, PositiveInt, model_validator
from scipy.sparse import csr_matrix

from nnexp.arrays import Array
from nnexp.features.encoder import DEFAULT_ENCODER, EncoderSettings
from nnexp.features.sources import Source
from nnexp.models.scikit import Logreg, LogregSettings, Solution

_FEATURE_KEYS = "encoder", "max_tokens", "prompt"


class FrozenSettings(LogregSettings):
    encoder: Source = DEFAULT_ENCODER
    max_tokens: PositiveInt | None = None
    prompt: str | None = None
    features: EncoderSettings = Field(EncoderSettings(), exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _derive_features(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        features = {key: values[key] for key in _FEATURE_KEYS if key in values}
        return {**values, "features": features}


class Frozen(Logreg):
    schema = FrozenSettings
    ignores_seed = True

    def solve(self, rows: csr_matrix, targets: Array, importance: Array) -> Solution:
        """These rows have no zeros, and are several times quicker to multiply as an array."""
        return super().solve(rows.toarray(), targets, importance)
