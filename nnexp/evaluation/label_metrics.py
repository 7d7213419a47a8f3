"""The metrics that need only the predicted labels. Each equals scikit-learn's of that name."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnexp.evaluation.metric import Metric, Scale, mean_metric, ratio
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.utils.arrays import Array

_CELLS_AT_ONCE = 2_000_000


class Counts(NamedTuple):
    """How often each label is gold, is predicted, and is both. The last axis is the labels'."""

    gold: Array
    predicted: Array
    hits: Array


def precision(counts: Counts) -> Array:
    return ratio(counts.hits, counts.predicted)


def recall(counts: Counts) -> Array:
    return ratio(counts.hits, counts.gold)


def f1(counts: Counts) -> Array:
    return ratio(2 * counts.hits, counts.gold + counts.predicted)


def micro_f1(counts: Counts) -> Array:
    return f1(Counts(*(count.sum(axis=-1) for count in counts)))


def macro_f1(counts: Counts) -> Array:
    return _mean(f1(counts), counts.gold + counts.predicted > 0)


def macro_recall(counts: Counts) -> Array:
    return _mean(recall(counts), counts.gold + counts.predicted > 0)


def weighted_f1(counts: Counts) -> Array:
    return _mean(f1(counts), counts.gold)


def mcc(counts: Counts) -> Array:
    gold, predicted, hits = counts
    size = gold.sum(axis=-1)
    covariance = hits.sum(axis=-1) * size - (gold * predicted).sum(axis=-1)
    unanswered = size - predicted.sum(axis=-1)
    of_answers = size**2 - (predicted**2).sum(axis=-1) - unanswered**2
    return ratio(covariance, np.sqrt((size**2 - (gold**2).sum(axis=-1)) * of_answers))


def _mean(values: Array, weights: Array) -> Array:
    return ratio((values * weights).sum(axis=-1), weights.sum(axis=-1))


def count_metric(
    name: str, title: str, formula: Callable[[Counts], Array], of: str | None = None, **facts: Any
) -> Metric:
    """A formula over every label's counts, or over those of the one label `of`."""

    def over_labels(said: ClassPredictions, counts: Iterable[Array]) -> Array:
        wanted = slice(None) if of is None else [label == of for label in said.labels]
        return formula(Counts(*(count[..., wanted] for count in counts)))

    def value(said: ClassPredictions) -> float:
        return float(over_labels(said, said.totals))

    def leave_one_out(said: ClassPredictions) -> Array:
        rows, alike = said.outcomes
        values = []
        for part in np.array_split(rows, 1 + len(rows) * len(said.labels) // _CELLS_AT_ONCE):
            own = zip(said.totals, said.indicators, strict=True)
            values.append(
                over_labels(said, (all_ - indicators[part].toarray() for all_, indicators in own))
            )
        return np.concatenate(values)[alike]

    return Metric(name, title, value, leave_one_out, label=of, **facts)


ACCURACY = mean_metric("accuracy", "accuracy", lambda said: said.is_right)
EXACT_MATCH = mean_metric("exact_match", "exact match", lambda said: said.is_right)
MACRO_F1 = count_metric("macro_f1", "macro-F1", macro_f1)
MICRO_F1 = count_metric("micro_f1", "micro-F1", micro_f1)
WEIGHTED_F1 = count_metric("weighted_f1", "weighted F1", weighted_f1)
MACRO_RECALL = count_metric("macro_recall", "macro recall", macro_recall)
MCC = count_metric("mcc", "MCC", mcc, scale=Scale(unit=100, decimals=1, bounds=(-1, 1)))


def _of_one_label(kind: str, title: str, formula: Callable[[Counts], Array], label: str) -> Metric:
    return count_metric(
        f"{kind}:{label}", f"{title} of {label}", lambda c: formula(c).sum(axis=-1), of=label
    )


OF_ONE_LABEL = {
    "f1": partial(_of_one_label, "f1", "F1", f1),
    "precision": partial(_of_one_label, "precision", "precision", precision),
    "recall": partial(_of_one_label, "recall", "recall", recall),
}
