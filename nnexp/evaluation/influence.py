"""How much each example moves a score: the jackknife, in closed form.

The variance of these values, over their number, is the variance that the score owes to the sample.
"""

import numpy as np
from numpy.typing import NDArray

from nnexp.evaluation.predictions import LabelPredictions, Predictions, SentencePredictions

Values = NDArray[np.float64]


def influence(predictions: Predictions, metric: str) -> Values:
    """A value per example, summing to zero. For perplexity they are those of its logarithm."""
    size = len(predictions.text)
    if size == 1:
        return np.zeros(1)
    if isinstance(predictions, SentencePredictions):
        without = _loss_without_each(predictions)
    elif metric == "macro_f1":
        without = _macro_f1_without_each(predictions)
    else:
        without = _accuracy_without_each(predictions)
    return (size - 1) * (without.mean() - without)


def _accuracy_without_each(predictions: LabelPredictions) -> Values:
    right = np.array(predictions.gold, object) == np.array(predictions.predicted, object)
    return (right.sum() - right) / (len(right) - 1)


def _loss_without_each(predictions: SentencePredictions) -> Values:
    loss, tokens = -np.array(predictions.log_probability), np.array(predictions.tokens)
    return (loss.sum() - loss) / (tokens.sum() - tokens)


def _macro_f1_without_each(predictions: LabelPredictions) -> Values:
    labels, codes = np.unique([predictions.gold, predictions.predicted], return_inverse=True)
    gold, predicted = codes.reshape(2, -1)
    right = gold == predicted
    hits = np.bincount(gold[right], minlength=len(labels))
    mentions = np.bincount(codes.ravel())
    f1 = 2 * hits / mentions

    # An example counts for its gold label and, where it is wrong, for the predicted one.
    total, classes = np.full(len(gold), f1.sum()), np.full(len(gold), len(labels))
    for label, counts in (gold, True), (predicted, ~right):
        mentions_left = mentions[label] - 1 - right
        f1_left = 2 * (hits[label] - right) / np.maximum(mentions_left, 1)
        total += counts * (f1_left - f1[label])
        classes -= counts & (mentions_left == 0)
    return total / classes
