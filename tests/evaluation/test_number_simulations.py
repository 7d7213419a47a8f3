"""The intervals and paired tests of the metrics of numbers, simulated.

`pytest -s` prints the rates.
"""

import math
from functools import cache

import numpy as np
import pytest

from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.uncertainty import ALPHA, Fold, interval, paired_p_value
from nnexp.tasks import REGRESSION
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tasks.regression import NumberPredictions

pytestmark = pytest.mark.full

TRIALS = 1000
SLACK = 3 * math.sqrt(ALPHA * (1 - ALPHA) / TRIALS)

# Each has a mean of 0 and a variance of 1.
ERRORS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "skewed": lambda random, shape: random.exponential(size=shape) - 1,
    "heavy tails": lambda random, shape: random.standard_t(5, shape) / math.sqrt(5 / 3),
    "wild": lambda random, shape: random.standard_t(3, shape) / math.sqrt(3),
}
NAMES = [*(metric.name for metric in REGRESSION.metrics), "qwk"]
OF_SQUARED_ERRORS = "rmse", "r2", "pearson"


def equal_models(errors, random, size):
    """Return two models that share most of their error, each as numbers and as five classes."""
    signal = random.normal(size=size)
    shared, *noises = ERRORS[errors](random, (3, size))
    gold, texts = signal + 0.6 * shared, ["text"] * size
    models = []
    for noise in noises:
        predicted = signal + 0.3 * noise
        stars = [np.digitize(side, [-2, -1, 0, 0.5]).astype(str) for side in (gold, predicted)]
        as_classes = LabelPredictions(texts, *(side.tolist() for side in stars))
        models.append((NumberPredictions(texts, gold, predicted), as_classes))
    return models


@cache
def trials(errors, size):
    """Return a huge sample, which stands for the truth, and the samples that are tested."""
    random = np.random.default_rng(0)
    everything = equal_models(errors, random, 400_000)[0]
    return everything, [equal_models(errors, random, size) for _ in range(TRIALS)]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", [400, 40])
@pytest.mark.parametrize("errors", ERRORS)
def test_intervals_cover_and_equal_models_are_seldom_called_different(errors, size, name):
    metric, (everything, samples) = metric_named(name), trials(errors, size)
    form = 1 if name == "qwk" else 0
    if name in OF_SQUARED_ERRORS:
        # Their truth depends on the variances alone, which a normal sample gives most closely.
        everything = trials("normal", size)[0]
    truth, covers, differs = metric.value(everything[form]), [], []
    for models in samples:
        graded = [model[form] for model in models]
        first, second = ([Fold.of(metric, {0: metric.value(one)}, [one])] for one in graded)
        low, high = interval(first, metric)
        covers.append(low <= truth <= high)
        differs.append(paired_p_value(first, second) < ALPHA)
    coverage, false_alarms = np.mean(covers), np.mean(differs)
    print(f"\n{errors}, {size}, {name}: covers {coverage:.1%}, differs {false_alarms:.1%}")
    # Wild errors' squares have no variance: most samples lack the few that make much of the truth.
    is_beyond_reach = errors == "wild" and name in OF_SQUARED_ERRORS
    assert (0.85 if is_beyond_reach else 1 - ALPHA - SLACK) <= coverage <= 0.99
    assert false_alarms <= ALPHA + SLACK
