"""Turning scores into probabilities, and several models' scores into one, by log loss on dev."""

from dataclasses import dataclass, field

import numpy as np

from nnexp.evaluation.task import LabelTask, Thresholds
from nnexp.utils.arrays import Array

_WEIGHT_BOUNDS = (1e-3, 1e3)


@dataclass(frozen=True)
class Calibration:
    """Probabilities are the scores of `sharpness · logits + shift`, which keeps their order."""

    sharpness: float = 1.0
    shift: float = 0.0
    thresholds: Thresholds = field(default_factory=dict)

    @classmethod
    def fit(cls, task: LabelTask, scores: Array, indicators: Array) -> "Calibration":
        (sharpness,), shift = fit_weights(task, task.to_logits(scores)[..., None], indicators)
        return cls(float(sharpness), shift)

    def probabilities(self, task: LabelTask, scores: Array) -> Array:
        if (self.sharpness, self.shift) == (1, 0):
            return scores
        return task.to_scores(self.sharpness * task.to_logits(scores) + self.shift)


def fit_weights(
    task: LabelTask,
    logits: Array,
    indicators: Array,
    *,
    sample_weight: Array | float = 1.0,
    pull_to_equal: float = 0.0,
) -> tuple[Array, float]:
    """For logits of examples × classes × models, the weights and shift with the least log loss."""
    from scipy.optimize import minimize

    models = logits.shape[2]
    wanted = task.smoothed(indicators)
    # Under a softmax, an example of no known class has no right answer to learn from.
    share = np.where(wanted.any(axis=1), sample_weight, 0) / len(indicators)
    pull = pull_to_equal / len(indicators)

    def loss(values: Array) -> tuple[float, Array]:
        weights = values[:-1]
        unequal = weights - weights.mean()
        scores = task.to_scores(logits @ weights + values[-1])
        miss = (scores - wanted) * share[:, None]
        slope = miss.ravel() @ logits.reshape(-1, models) + 2 * pull * unequal
        total = share @ task.log_losses(scores, wanted) + pull * unequal @ unequal
        return total, np.append(slope, miss.sum())

    start, bounds = [*[1 / models] * models, 0], [*[_WEIGHT_BOUNDS] * models, (None, None)]
    found = minimize(loss, start, jac=True, bounds=bounds, tol=1e-7).x
    return found[:-1], round(float(found[-1]), 9)
