"""The task of giving each sentence a probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnexp.evaluation.metric import Metric, Scale
from nnexp.evaluation.predictions import Predictions
from nnexp.evaluation.task import Task
from nnexp.utils.arrays import Array

_SCALE = Scale(decimals=1, is_logarithmic=True)


def _perplexity_without_each(said: "SentencePredictions") -> Array:
    loss, tokens = -np.array(said.log_probability), np.array(said.tokens)
    return np.exp(np.minimum((loss.sum() - loss) / (tokens.sum() - tokens), 700))


PERPLEXITY = Metric(
    "perplexity",
    "perplexity",
    lambda said: _SCALE.inverse_link(said.loss),
    _perplexity_without_each,
    _SCALE,
    higher_is_better=False,
)


@dataclass(frozen=True)
class SentencePredictions(Predictions):
    """A language model's natural-log probability of each sentence, end mark included."""

    metrics = (PERPLEXITY,)

    log_probability: Sequence[float]
    tokens: Sequence[int]

    @property
    def answers(self) -> Sequence[float]:
        return self.log_probability

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.loss)

    @property
    def loss(self) -> float:
        return -math.fsum(self.log_probability) / sum(self.tokens)


class LanguageModelling(Task):
    name = "language_model"
    description = "a language model"
    predictions = SentencePredictions
