"""With several labels, the thresholds are tuned for the metric that the user selects by."""

from itertools import compress

import numpy as np
import pytest
from scipy.special import expit

from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.metric import mean_metric
from nnexp.tasks import SEVERAL_LABELS as TASK

CLASSES = ["a", "b", "c"]
RNG = np.random.default_rng(0)
IS_GOLD = RNG.random((300, 3)) < [0.4, 0.2, 0.05]
SCORES = expit(1.5 * IS_GOLD + RNG.normal(size=IS_GOLD.shape) - [1, 1.5, 2])
GOLD = [tuple(compress(CLASSES, row)) for row in IS_GOLD]


def wrong_labels(predictions):
    pairs = zip(predictions.gold, predictions.predicted, strict=True)
    return np.array([len(set(gold) ^ set(predicted)) for gold, predicted in pairs])


@pytest.mark.parametrize(
    "metric",
    [
        *map(metric_named, ["macro_recall", "f1:c", "precision:a", "recall:b"]),
        mean_metric("hamming", "Hamming loss", wrong_labels, higher_is_better=False),
    ],
    ids=lambda metric: metric.name,
)
def test_a_metric_does_better_with_its_own_thresholds_than_with_those_of_macro_f1(metric):
    def score(tuned_for):
        chosen = TASK.choose(SCORES, CLASSES, TASK.fit_thresholds(SCORES, GOLD, CLASSES, tuned_for))
        return metric.signed(metric.value(TASK.predictions([""] * len(GOLD), GOLD, chosen)))

    assert score(metric) > score(metric_named("macro_f1"))


def test_a_metric_of_one_label_leaves_the_other_thresholds_alone():
    own, usual = (
        TASK.fit_thresholds(SCORES, GOLD, CLASSES, metric_named(name))
        for name in ("recall:b", "macro_f1")
    )
    assert [name for name in CLASSES if own[name] != usual[name]] == ["b"]
