import numpy as np
import pytest
from scipy.stats import binomtest

from nnexp.errors import NnexpError
from nnexp.shipping.precision import checked_goals, fit_threshold
from nnexp.tasks import ONE_LABEL
from nnexp.tasks.one_label import LabelPredictions


def dev_of(is_spam, chances):
    gold = ["spam" if spam else "ham" for spam in is_spam]
    table = np.column_stack([1 - np.array(chances), chances]).astype(np.float32)
    return LabelPredictions(gold, gold, gold, classes=["ham", "spam"], probabilities=table)


def sample(size, seed):
    """Each chance is true, and even from 0 to 1, so the precision from t up is (1 + t) / 2."""
    rng = np.random.default_rng(seed)
    chances = rng.random(size)
    return dev_of(rng.random(size) < chances, chances)


def test_a_promise_is_kept_and_costs_little_recall():
    found = [fit_threshold(sample(2000, seed), "spam", 0.85) for seed in range(200)]
    assert not any(threshold.warning for threshold in found)
    true_precisions = np.array([(1 + threshold.probability) / 2 for threshold in found])
    assert (true_precisions >= 0.85).mean() >= 0.9
    assert true_precisions.mean() < 0.89


def test_a_small_dev_split_promises_nothing_and_says_what_would():
    found = fit_threshold(dev_of([1] * 10 + [0] * 30, [0.9] * 10 + [0.1] * 30), "spam", 0.95)
    assert (found.probability, found.chosen, found.right) == (pytest.approx(0.5), 10, 10)
    assert found.least_precision == pytest.approx(binomtest(10, 10).proportion_ci().low)
    assert "as low as 69.2%" in found.warning
    assert "at least 72 right" in found.warning
    for size, is_promised in (71, False), (72, True):
        clean = dev_of([1] * size + [0], [0.9] * size + [0.1])
        assert (fit_threshold(clean, "spam", 0.95).warning is None) == is_promised


def test_a_higher_goal_never_lowers_the_threshold():
    for seed in range(20):
        dev = sample(300, seed)
        cuts = [fit_threshold(dev, "spam", goal).probability for goal in np.arange(0.4, 0.9, 0.02)]
        assert cuts == sorted(cuts)


def test_equal_scores_are_never_parted_and_what_cannot_be_reached_is_refused():
    dev = dev_of([1, 1, 0, 0], [0.9, 0.9, 0.9, 0.1])
    assert fit_threshold(dev, "spam", 0.6).chosen == 3
    with pytest.raises(NnexpError, match=r"The most is 66\.7%"):
        fit_threshold(dev, "spam", 0.7)
    with pytest.raises(NnexpError, match="Dev has no 'spam'"):
        fit_threshold(dev_of([0, 0], [0.9, 0.1]), "spam", 0.7)


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        ({"spma": 0.9}, "Did you mean spam"),
        ({"spam": 95}, "such as 0.95"),
        ({"spam": float("nan")}, "such as 0.95"),
        ({"spam": 0.9, 1: 0.9}, "Leave one class"),
    ],
)
def test_goals_that_make_no_sense(goals, message):
    with pytest.raises(NnexpError, match=message):
        checked_goals(goals, ONE_LABEL, ["1", "spam"])
