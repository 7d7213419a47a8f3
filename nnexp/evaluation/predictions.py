"""What a model said about each example of a split. The fields are a stored table's columns."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from nnexp.evaluation.metrics import Confusion


@dataclass(frozen=True)
class LabelPredictions:
    """A classifier's answers. `confidence` is its score for the predicted label, from 0 to 1."""

    text: Sequence[str]
    gold: Sequence[str]
    predicted: Sequence[str]
    confidence: Sequence[float]

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(self.gold, self.predicted)

    @property
    def answers(self) -> Sequence[str]:
        return self.predicted

    def scores(self) -> dict[str, float]:
        return {"accuracy": self.confusion.accuracy, "macro_f1": self.confusion.macro_f1}

    def breakdown(self) -> dict[str, Any]:
        per_class = {label: asdict(s) for label, s in self.confusion.per_class().items()}
        return {"per_class": per_class, "confusion": self.confusion.by_gold_label()}


@dataclass(frozen=True)
class SentencePredictions:
    """A language model's natural-log probability of each sentence, end mark included."""

    text: Sequence[str]
    log_probability: Sequence[float]
    tokens: Sequence[int]

    @property
    def answers(self) -> Sequence[float]:
        return self.log_probability

    @property
    def loss(self) -> float:
        return -math.fsum(self.log_probability) / sum(self.tokens)

    def scores(self) -> dict[str, float]:
        # Past 700 the power overflows; the model is hopeless long before.
        return {"perplexity": math.exp(min(self.loss, 700))}

    def breakdown(self) -> dict[str, Any]:
        return {}


Predictions = LabelPredictions | SentencePredictions
