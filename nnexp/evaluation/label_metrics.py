"""These metrics need only predicted labels, not scores. They agree with scikit-learn's."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from nnexp.evaluation.metric import PERCENT, Metric, Scale, mean_metric, ratio
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.utils.arrays import Array

_CELLS_AT_ONCE = 2_000_000  # of an examples × labels array, to bound the memory used


class Counts(NamedTuple):
    """Counts hold numbers of examples. The last axis of each array has an entry for each label."""

    gold: Array  # that truly have the label
    predicted: Array  # that were predicted to have it
    hits: Array  # both: the true positives


Formula = Callable[[Counts], Array]


def precision(counts: Counts) -> Array:
    return ratio(counts.hits, counts.predicted)


def recall(counts: Counts) -> Array:
    return ratio(counts.hits, counts.gold)


def f1(counts: Counts) -> Array:
    return ratio(2 * counts.hits, counts.gold + counts.predicted)


def micro_f1(counts: Counts) -> Array:
    return f1(Counts(*(count.sum(axis=-1) for count in counts)))


def macro_f1(counts: Counts) -> Array:
    return _weighted_mean(f1(counts), counts.gold + counts.predicted > 0)


def macro_recall(counts: Counts) -> Array:
    return _weighted_mean(recall(counts), counts.gold + counts.predicted > 0)


def weighted_f1(counts: Counts) -> Array:
    return _weighted_mean(f1(counts), counts.gold)


def mcc(counts: Counts) -> Array:
    size = counts.gold.sum(axis=-1)
    unanswered = size - counts.predicted.sum(axis=-1)  # examples predicted as no class
    covariance = counts.hits.sum(axis=-1) * size - (counts.gold * counts.predicted).sum(axis=-1)
    gold_variance = size**2 - (counts.gold**2).sum(axis=-1)
    predicted_variance = size**2 - (counts.predicted**2).sum(axis=-1) - unanswered**2
    return ratio(covariance, np.sqrt(gold_variance * predicted_variance))


def _weighted_mean(values: Array, weights: Array) -> Array:
    return ratio((values * weights).sum(axis=-1), weights.sum(axis=-1))


def _count_metric(
    name: str, title: str, formula: Formula, label: str | None = None, scale: Scale = PERCENT
) -> Metric:
    """Make a metric that is a `formula` of every label's counts, or of those of one `label`."""

    def score(labels: list[str], counts: Iterable[Array]) -> Array:
        columns = slice(None) if label is None else [other == label for other in labels]
        return formula(Counts(*(count[..., columns] for count in counts)))

    def value(predictions: ClassPredictions) -> float:
        return float(score(predictions.labels, predictions.totals))

    def leave_one_out(predictions: ClassPredictions) -> Array:
        # Examples with the same gold and predicted labels give the same score when left out,
        # so it is computed for only one representative of each such outcome.
        representatives, outcome_of = predictions.outcomes
        batches = 1 + len(representatives) * len(predictions.labels) // _CELLS_AT_ONCE
        scores = []
        for batch in np.array_split(representatives, batches):
            counts_left = [
                total - matrix[batch].toarray()
                for total, matrix in zip(predictions.totals, predictions.indicators, strict=True)
            ]
            scores.append(score(predictions.labels, counts_left))
        return np.concatenate(scores)[outcome_of]

    return Metric(name, title, value, leave_one_out, scale, label=label)


def _one_label_metric(kind: str, title: str, formula: Formula, label: str) -> Metric:
    def label_score(counts: Counts) -> Array:
        return formula(counts).sum(axis=-1)  # over one column, or none if the label never occurs

    return _count_metric(f"{kind}:{label}", f"{title} of {label}", label_score, label)


def _scope_metric(kind: str, title: str, formula: Callable[[Array], Array], label: str) -> Metric:
    """Make a metric of the examples in scope, and of those out of it, whose gold is `label`."""

    def sides(predictions: ClassPredictions) -> Array:
        is_out = np.array([label in predictions.names_in(gold) for gold in predictions.gold])
        is_right = predictions.is_right
        return np.array([is_right & ~is_out, ~is_out, is_right & is_out, is_out], float)

    return mean_metric(f"{kind}:{label}", title, sides, formula, label=label)


def _in_scope_accuracy(shares: Array) -> Array:
    right_in, all_in, _, _ = shares
    return ratio(right_in, all_in)


def _open_set_score(shares: Array) -> Array:
    """Return the mean of in-scope accuracy and out-of-scope recall, or whichever has examples."""
    right, examples = shares[::2].T, shares[1::2].T
    return _weighted_mean(ratio(right, examples), examples > 0)


ACCURACY = mean_metric("accuracy", "accuracy", lambda predictions: predictions.is_right)
EXACT_MATCH = mean_metric("exact_match", "exact match", lambda predictions: predictions.is_right)
MACRO_F1 = _count_metric("macro_f1", "macro-F1", macro_f1)
MICRO_F1 = _count_metric("micro_f1", "micro-F1", micro_f1)
WEIGHTED_F1 = _count_metric("weighted_f1", "weighted F1", weighted_f1)
MACRO_RECALL = _count_metric("macro_recall", "macro recall", macro_recall)
MCC = _count_metric("mcc", "MCC", mcc, scale=Scale(unit=100, decimals=1, bounds=(-1, 1)))

# Each factory takes a label, and returns a metric such as `f1:LABEL`.
OF_ONE_LABEL = {
    "f1": partial(_one_label_metric, "f1", "F1", f1),
    "precision": partial(_one_label_metric, "precision", "precision", precision),
    "recall": partial(_one_label_metric, "recall", "recall", recall),
    "in_scope": partial(_scope_metric, "in_scope", "in-scope accuracy", _in_scope_accuracy),
    "open_set": partial(_scope_metric, "open_set", "open-set score", _open_set_score),
}
