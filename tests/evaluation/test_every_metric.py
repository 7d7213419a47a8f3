"""Each metric's interval and paired test, simulated. `pytest -s` prints the rates."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from nnexp.data.examples import Examples
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.uncertainty import ALPHA, Fold, interval, paired_p_value
from nnexp.tasks import TASKS
from nnexp.tasks.one_label import softmax
from tests.evaluation.test_metrics import EACH_CLASS

pytestmark = pytest.mark.full

TRIALS, EXAMPLES = 1000, 400
SLACK = 3 * math.sqrt(ALPHA * (1 - ALPHA) / TRIALS)
WORLDS = {
    "two classes": ("classification", [0.2, 0.8]),
    "four classes": ("classification", [0.1, 0.6, 0.25, 0.05]),
    "several labels": ("multi_label", [0.1, 0.4, 0.25, 0.05]),
}
CASES = [
    (world, name)
    for world, (task, _) in WORLDS.items()
    for name in [*(metric.name for metric in TASKS[task].metrics), *EACH_CLASS]
    if name != "qwk"  # which is simulated with the other metrics of numbers
]


def equal_models(world, random, size):
    """Two that share half of their noise, as models of the same texts do."""
    task, shares = TASKS[WORLDS[world][0]], np.array(WORLDS[world][1])
    classes, is_single = list("abcd"[: len(shares)]), task.name == "classification"
    if is_single:
        gold = random.choice(classes, size, p=shares).tolist()
    else:
        gold = task.choose(1.0 * (random.random((size, len(shares))) < shares), classes, {})
    examples, indicators = Examples(("text",) * size, tuple(gold)), task.gold_scores(gold, classes)
    shared, *own = random.normal(0, 0.7, (3, *indicators.shape))
    for noise in own:
        logits = 2 * (2 * indicators + shared + noise) + np.log(shares)
        scores = softmax(logits) if is_single else expit(logits - 1.5)
        yield task.graded(examples, classes, scores, task.choose(scores, classes, {}))


@cache
def trials(world):
    """A huge sample, which stands for the truth, and the samples that are tested."""
    random = np.random.default_rng(0)
    everything = next(equal_models(world, random, 400_000))
    return everything, [list(equal_models(world, random, EXAMPLES)) for _ in range(TRIALS)]


@pytest.mark.parametrize(("world", "name"), CASES)
def test_intervals_cover_and_equal_models_are_seldom_called_different(world, name):
    metric, (everything, samples) = metric_named(name), trials(world)
    truth, covers, differs = metric.value(everything), [], []
    for pair in samples:
        first, second = (
            [Fold.of(metric, {0: metric.value(predictions)}, [predictions])] for predictions in pair
        )
        low, high = interval(first, metric)
        covers.append(low <= truth <= high)
        differs.append(paired_p_value(first, second) < ALPHA)
    print(f"\n{world}, {name}: covers {np.mean(covers):.1%}, differs {np.mean(differs):.1%}")
    assert 1 - ALPHA - SLACK <= np.mean(covers) <= 0.99
    assert np.mean(differs) <= ALPHA + SLACK
