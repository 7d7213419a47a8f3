"""The metrics that need every class's score. Each equals scikit-learn's of that name."""

import numpy as np

from nnexp.arrays import Array
from nnexp.evaluation.metric import Scale, mean_metric
from nnexp.evaluation.predictions import Classified

_LEAST = np.finfo(float).eps


def _log_losses(said: Classified) -> Array:
    return -np.log(np.clip(said.chances_of_gold(), _LEAST, 1 - _LEAST)).mean(axis=1)


LOG_LOSS = mean_metric(
    "log_loss",
    "log loss",
    _log_losses,
    scale=Scale(is_logarithmic=True),
    higher_is_better=False,
    needs_scores=True,
)
