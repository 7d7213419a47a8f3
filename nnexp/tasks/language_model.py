"""This is the task of giving each sentence a probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nnexp.data.examples import Label
from nnexp.data.settings import DataSettings
from nnexp.data.splits import Strata
from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.evaluation.score_metrics import PERPLEXITY
from nnexp.tasks.task import Task


@dataclass(frozen=True)
class SentencePredictions(Predictions):
    """These give each sentence's natural-log probability and its tokens, end mark included."""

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
    has_labels = False
    predictions = SentencePredictions
    usual_model = "ngram_lm"
    usage = "nnexp generate {run}"

    def check_settings(self, settings: DataSettings) -> None:
        if settings.pair_column or settings.feature_columns:
            raise NnexpError("A language model takes neither pairs of texts nor feature columns.")
        super().check_settings(settings)

    def strata(self, labels: Sequence[Label], size: int) -> Strata:
        return Strata([("",)] * size)

    def metric(self, wanted: Metric | str | None) -> Metric:
        """Return perplexity, whichever metric a sweep wants for its classifiers."""
        if isinstance(wanted, str):
            metric_named(wanted)  # which refuses a mistyped name
        return PERPLEXITY
