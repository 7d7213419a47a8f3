"""Cross-validation scores each training example by a model that did not learn from it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nnexp.data.examples import Examples
from nnexp.data.splits import Cluster, in_file_order, shuffled_clusters
from nnexp.models.predictor import Predictor
from nnexp.tasks.task import LabelTask
from nnexp.utils.arrays import Array


def out_of_fold_scores(
    build: Callable[[], Predictor[Any]], examples: Examples, task: LabelTask, folds: int, seed: int
) -> Array:
    """Return each example's uncalibrated scores, from a model that did not see it.

    Equal texts stay in one fold, as do the rows of a group. An example without which its class
    would be unknown is never held out. It gets the scores of a model that ignores the text.

    Args:
        build: A function that returns an untrained model.
        examples: The examples to learn from, and to score.
        task: The examples' task. The columns of the result are its classes, in their order.
        folds: The most models to train.
        seed: The seed that deals the examples to the folds.
    """
    gold_scores = task.gold_scores(examples.labels, task.classes(examples.labels))
    scores = np.tile(gold_scores.mean(axis=0), (len(examples), 1))
    for held_out in _folds(examples, task, folds, seed):
        rest = sorted(set(range(len(examples))).difference(held_out))
        if held_out and rest:
            model = build().fit(examples.take(rest))
            scores[held_out] = model.scores(examples.take(held_out).inputs)
    return scores


def _folds(examples: Examples, task: LabelTask, folds: int, seed: int) -> Iterator[list[int]]:
    """Yield the positions of each fold's examples. The rest always have every class."""
    counts = task.class_counts(examples.labels)
    # A fold that took from only some of the classes would leave a model biased against just those.
    folds = min(folds, max(counts.values(), default=folds))
    clusters = shuffled_clusters(examples.texts, examples.groups, seed)
    fold_of = task.strata(examples.labels, len(examples)).deal_folds(clusters, folds)
    for fold in range(folds):
        left = counts.copy()
        held_out: list[Cluster] = []
        for cluster, its_fold in zip(clusters, fold_of, strict=True):
            if its_fold != fold:
                continue
            taken = task.class_counts(examples.labels[i] for i in cluster)
            if all(count < left[name] for name, count in taken.items()):
                held_out.append(cluster)
                left.subtract(taken)
        yield in_file_order(held_out)
