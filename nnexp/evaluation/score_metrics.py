"""These metrics need probabilities. Those for classifiers agree with scikit-learn's."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nnexp.evaluation.metric import LOGARITHM, Metric, Scale, mean_metric
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.utils.arrays import Array

_EPSILON = np.finfo(float).eps


def _log_losses(predictions: ClassPredictions) -> Array:
    return -np.log(np.clip(predictions.gold_probabilities(), _EPSILON, 1 - _EPSILON)).mean(axis=1)


LOG_LOSS = mean_metric(
    "log_loss",
    "log loss",
    _log_losses,
    scale=Scale(link=LOGARITHM),
    higher_is_better=False,
    needs_scores=True,
    has_heavy_tails=True,
)


def _sentence_terms(predictions: Any) -> Array:
    return np.array([np.negative(predictions.log_probability), predictions.tokens])


def _perplexity(means: Array) -> Array:
    loss, tokens = means
    return np.exp(np.minimum(loss / tokens, 700))


PERPLEXITY = mean_metric(
    "perplexity",
    "perplexity",
    _sentence_terms,
    _perplexity,
    scale=Scale(decimals=1, link=LOGARITHM),
    higher_is_better=False,
)


class Ranking:
    """A Ranking sorts examples into levels by one class's score, highest first. Ties share one.

    The positives are the examples of the class, and the negatives are the others.
    """

    def __init__(self, is_positive: Array, scores: Array) -> None:
        self.is_positive = is_positive
        self.level = np.unique(-scores, return_inverse=True)[1]  # of each example
        self.positives = np.bincount(self.level, is_positive)  # at each level
        self.negatives = np.bincount(self.level, ~is_positive)

    def by_example(self, of_positive: Array, of_negative: Array) -> Array:
        """Give each example the value that its level has for examples of its kind."""
        return np.where(self.is_positive, of_positive[self.level], of_negative[self.level])


# A formula gives a class's score, and that score without each example.
Formula = Callable[[Ranking], tuple[float, Array]]


def _roc_auc(ranking: Ranking) -> tuple[float, Array]:
    """Find the share of pairs, a positive and a negative, that are in the right order."""
    positives, negatives = ranking.positives.sum(), ranking.negatives.sum()
    negatives_below = negatives - ranking.negatives.cumsum() + ranking.negatives / 2
    positives_above = ranking.positives.cumsum() - ranking.positives / 2
    right = ranking.positives @ negatives_below
    right_left = right - ranking.by_example(negatives_below, positives_above)
    pairs = positives * negatives
    pairs_left = pairs - np.where(ranking.is_positive, negatives, positives)
    return right / pairs, right_left / np.maximum(pairs_left, 1)


def _average_precision(ranking: Ranking) -> tuple[float, Array]:
    """Find the mean, over the positives, of the precision with the threshold at each one."""
    positives, total = ranking.positives, ranking.positives.sum()
    hits, chosen = positives.cumsum(), (positives + ranking.negatives).cumsum()
    terms = positives * hits / chosen
    # Leaving an example out changes the precision only at its own level and below.
    terms_above = terms.cumsum() - terms
    one_fewer = np.maximum(chosen - 1, 1)
    without_negative = (terms_above + _sums_to_end(positives * hits / one_fewer)) / total
    lowered = (hits - 1) / one_fewer
    terms_left = terms_above + _sums_to_end(positives * lowered) - lowered
    return terms.sum() / total, ranking.by_example(terms_left / max(total - 1, 1), without_negative)


def _sums_to_end(values: Array) -> Array:
    return values[::-1].cumsum()[::-1]


def _ranking_metric(name: str, title: str, formula: Formula, label: str | None = None) -> Metric:
    """Make the metric of one `label`, or the mean over the classes with positives and negatives."""
    if label is not None:
        name, title = f"{name}:{label}", f"{title} of {label}"

    def rankings(predictions: ClassPredictions) -> Iterator[Ranking]:
        is_gold, scores = predictions.scored()
        wanted = predictions.ranked_classes if label is None else [label]
        for column, class_name in enumerate(predictions.classes):
            if class_name in wanted and 0 < is_gold[:, column].sum() < len(predictions):
                yield Ranking(is_gold[:, column], scores[:, column])

    def value(predictions: ClassPredictions) -> float:
        scores = [score for score, _ in map(formula, rankings(predictions))]
        return float(np.mean(scores)) if scores else math.nan

    def leave_one_out(predictions: ClassPredictions) -> Array:
        total, classes = np.zeros(len(predictions)), np.zeros(len(predictions))
        for ranking in rankings(predictions):
            _, scores = formula(ranking)
            # Without its only positive or its only negative, a class has no score.
            positives, negatives = ranking.positives.sum(), ranking.negatives.sum()
            has_score = np.where(ranking.is_positive, positives, negatives) > 1
            total[has_score] += scores[has_score]
            classes[has_score] += 1
        # A score that rests on one example could be anything, so take the further of 0 and 1.
        further_end = 1.0 if value(predictions) < 0.5 else 0.0
        return np.where(classes > 0, total / np.maximum(classes, 1), further_end)

    return Metric(
        name, title, value, leave_one_out, needs_scores=True, has_heavy_tails=True, label=label
    )


# Each factory takes a label, and returns a metric such as `roc_auc:LABEL`.
OF_ONE_LABEL = {
    "roc_auc": partial(_ranking_metric, "roc_auc", "ROC AUC", _roc_auc),
    "average_precision": partial(
        _ranking_metric, "average_precision", "average precision", _average_precision
    ),
}
ROC_AUC = OF_ONE_LABEL["roc_auc"](None)
AVERAGE_PRECISION = OF_ONE_LABEL["average_precision"](None)
