"""Where the examples of a group are alike, only intervals and tests over groups can be trusted.

`pytest -s` prints the rates.
"""

import math
from dataclasses import replace

import numpy as np
import pytest

from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.uncertainty import ALPHA, Fold, interval, paired_p_value
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tasks.regression import NumberPredictions

pytestmark = pytest.mark.full

TRIALS = 1000
# Chance accounts for two points, and the third is for approximations that few groups strain.
SLACK = 0.03
CORRELATION = 0.3
CLASSES = np.array(list("abcd"))


def group_sizes(random, count, mean, are_equal):
    """Unequal sizes are log-normal: a tenth of the groups hold about 40% of the examples."""
    if are_equal:
        return np.full(count, mean)
    return np.ceil(mean * random.lognormal(-0.5, 1, count)).astype(int)


def equal_models(name, random, sizes):
    """Return two models' predictions. Groups differ in their labels, and in each model's errors."""
    group = np.repeat(np.arange(len(sizes)), sizes)

    def normal():
        of_group, of_example = random.normal(size=len(sizes))[group], random.normal(size=len(group))
        return math.sqrt(CORRELATION) * of_group + math.sqrt(1 - CORRELATION) * of_example

    texts, metadata = ["text"] * len(group), {"group": [f"g{number}" for number in group.tolist()]}
    signal, shared = normal(), normal()
    errors = [(shared + normal()) / math.sqrt(2) for _ in range(2)]
    if name not in ("accuracy", "macro_f1"):
        return [NumberPredictions(texts, signal + e, signal, metadata=metadata) for e in errors]
    gold = np.digitize(signal, [0, 0.67, 1.28])  # 50%, 25%, 15% and 10%
    models = []
    for error in errors:
        wrong = (gold + random.integers(1, 4, len(gold))) % 4
        predicted = np.where(error < 0.84, gold, wrong)  # 80% are right
        labels = CLASSES[gold].tolist(), CLASSES[predicted].tolist()
        models.append(LabelPredictions(texts, *labels, metadata=metadata))
    return models


@pytest.mark.parametrize("name", ["accuracy", "macro_f1", "rmse", "pearson"])
@pytest.mark.parametrize("are_equal", [True, False], ids=["equal", "unequal"])
@pytest.mark.parametrize(("count", "mean_size"), [(100, 20), (10, 50)], ids=["many", "few"])
def test_groups_keep_the_promise_that_rows_break(request, count, mean_size, are_equal, name):
    metric, random = metric_named(name), np.random.default_rng(0)
    truth = metric.value(equal_models(name, random, np.ones(400_000, int))[0])
    covers, differs = {"groups": [], "rows": []}, {"groups": [], "rows": []}
    for _ in range(TRIALS):
        models = equal_models(name, random, group_sizes(random, count, mean_size, are_equal))
        by_group = [Fold.of(metric, {0: metric.value(model)}, [model]) for model in models]
        by_row = [replace(fold, groups=None) for fold in by_group]
        for unit, (first, second) in {"groups": by_group, "rows": by_row}.items():
            low, high = interval([first], metric)
            covers[unit].append(low <= truth <= high)
            differs[unit].append(paired_p_value([first], [second]) < ALPHA)
    coverage = {unit: np.mean(trials) for unit, trials in covers.items()}
    false_alarms = {unit: np.mean(trials) for unit, trials in differs.items()}
    rates = [f"{unit} {coverage[unit]:.1%} / {false_alarms[unit]:.1%}" for unit in coverage]
    print(f"\n{request.node.callspec.id}: {', '.join(rates)}")

    assert 1 - ALPHA - SLACK <= coverage["groups"] <= 0.99
    assert false_alarms["groups"] <= ALPHA + SLACK
    assert coverage["rows"] < 0.85
    assert false_alarms["rows"] > 2 * ALPHA
