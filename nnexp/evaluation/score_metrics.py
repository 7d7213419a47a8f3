"""These metrics need probabilities. Those of classes equal scikit-learn's of the same name."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnexp.evaluation.metric import LOGARITHM, Metric, Scale, mean_metric
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.utils.arrays import Array

_LEAST = np.finfo(float).eps


def _log_losses(said: ClassPredictions) -> Array:
    return -np.log(np.clip(said.gold_probabilities(), _LEAST, 1 - _LEAST)).mean(axis=1)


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


class Ranking(NamedTuple):
    """Examples by one class's score, highest first. Equal scores share a level."""

    level: Array  # each example's
    is_gold: Array
    hits: Array  # by level, the examples that are of the class
    misses: Array

    @classmethod
    def of(cls, is_gold: Array, scores: Array) -> "Ranking":
        level = np.unique(-scores, return_inverse=True)[1]
        return cls(level, is_gold, np.bincount(level, is_gold), np.bincount(level, ~is_gold))


Formula = Callable[[Ranking], tuple[float, Array]]
"""Gives a class's score, and that score without each example."""


def roc_auc(ranking: Ranking) -> tuple[float, Array]:
    """The share of pairs, one example of the class and one not, that are in the right order."""
    level, is_gold, hits, misses = ranking
    gold, others = hits.sum(), misses.sum()
    others_below = others - misses.cumsum() + misses / 2
    gold_above = hits.cumsum() - hits / 2
    right = hits @ others_below
    own = np.where(is_gold, others_below[level], gold_above[level])
    pairs_left = np.where(is_gold, (gold - 1) * others, gold * (others - 1))
    return right / (gold * others), (right - own) / np.maximum(pairs_left, 1)


def average_precision(ranking: Ranking) -> tuple[float, Array]:
    """The mean, over the examples of the class, of the precision at each one's own score."""
    level, is_gold, hits, misses = ranking
    gold, found, chosen = hits.sum(), hits.cumsum(), (hits + misses).cumsum()
    terms, fewer = hits * found / chosen, np.maximum(chosen - 1, 1)
    above = terms.cumsum() - terms
    without_other = (above + _onward(hits * found / fewer)) / gold
    lowered = (found - 1) / fewer
    without_gold = (above + _onward(hits * lowered) - lowered) / max(gold - 1, 1)
    return terms.sum() / gold, np.where(is_gold, without_gold[level], without_other[level])


def _onward(values: Array) -> Array:
    return values[::-1].cumsum()[::-1]


def ranking_metric(name: str, title: str, formula: Formula, of: str | None = None) -> Metric:
    """A mean over the classes that some examples have and some lack, or that of the class `of`."""

    def rankings(said: ClassPredictions) -> Iterator[Ranking]:
        is_gold, scores = said.scored()
        wanted = said.ranked_classes if of is None else [of]
        for i, label in enumerate(said.classes):
            if label in wanted and 0 < is_gold[:, i].sum() < len(said):
                yield Ranking.of(is_gold[:, i], scores[:, i])

    def value(said: ClassPredictions) -> float:
        values = [formula(ranking)[0] for ranking in rankings(said)]
        return float(np.mean(values)) if values else math.nan

    def leave_one_out(said: ClassPredictions) -> Array:
        total, classes = np.zeros(len(said)), np.zeros(len(said))
        for ranking in rankings(said):
            remains = np.where(ranking.is_gold, ranking.hits.sum(), ranking.misses.sum()) > 1
            total += formula(ranking)[1] * remains
            classes += remains
        # A score that rests on one example could be anything: take the end that is further.
        return np.where(classes > 0, total / np.maximum(classes, 1), value(said) < 0.5)

    return Metric(
        name, title, value, leave_one_out, needs_scores=True, has_heavy_tails=True, label=of
    )


_RANKING: dict[str, tuple[str, Formula]] = {
    "roc_auc": ("ROC AUC", roc_auc),
    "average_precision": ("average precision", average_precision),
}
ROC_AUC, AVERAGE_PRECISION = (ranking_metric(kind, *facts) for kind, facts in _RANKING.items())


def _of_one_label(kind: str, label: str) -> Metric:
    title, formula = _RANKING[kind]
    return ranking_metric(f"{kind}:{label}", f"{title} of {label}", formula, of=label)


OF_ONE_LABEL = {kind: partial(_of_one_label, kind) for kind in _RANKING}
