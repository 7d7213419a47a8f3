"""The metrics of numbers equal SciPy's or scikit-learn's, with every example and without each."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.number_metrics import PEARSON, QWK, R2, RMSE, SPEARMAN
from nnexp.evaluation.predictions import NO_ANSWER
from nnexp.evaluation.uncertainty import score_with_interval
from nnexp.tasks import REGRESSION
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tasks.regression import NumberPredictions

REFERENCES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "pearson": lambda gold, predicted: stats.pearsonr(gold, predicted).statistic,
    "spearman": lambda gold, predicted: stats.spearmanr(gold, predicted).statistic,
}


def numbers(gold, predicted):
    return NumberPredictions(["text"] * len(gold), list(gold), list(predicted))


def classes(gold, predicted):
    return LabelPredictions(["text"] * len(gold), [*map(str, gold)], [*map(str, predicted)])


def drawn(kind, size=12):
    random = np.random.default_rng(0)
    gold, errors = random.normal(size=(2, size))
    predicted = gold + errors
    return {
        "plain": (gold, predicted),
        "ties": (gold.round(), predicted.round()),
        "reversed": (gold, -predicted),
        "tiny": (gold * 1e-9, predicted * 1e-9),
        "far from zero": (gold + 1e9, predicted + 1e9),
        "one far out": (np.append(gold[1:], 1e3), np.append(predicted[1:], 0)),
    }[kind]


KINDS = "plain", "ties", "reversed", "tiny", "far from zero", "one far out"


def without_each(reference, gold, predicted):
    return [reference(np.delete(gold, i), np.delete(predicted, i)) for i in range(len(gold))]


def kappa(gold, predicted, labels=None):
    return metrics.cohen_kappa_score(gold, predicted, labels=labels, weights="quadratic")


def test_no_metric_is_left_unchecked():
    assert {metric.name for metric in REGRESSION.metrics} == set(REFERENCES)


@pytest.mark.parametrize("name", REFERENCES)
def test_it_equals_the_reference(name):
    for gold, predicted in map(drawn, KINDS):
        value = metric_named(name).value(numbers(gold, predicted))
        assert value == pytest.approx(REFERENCES[name](gold, predicted), rel=1e-9, abs=0)


@pytest.mark.parametrize("name", ["rmse", "mae", "r2", "pearson"])
def test_its_jackknife_is_the_reference_without_each_example(name):
    for gold, predicted in map(drawn, KINDS):
        quick = metric_named(name).leave_one_out(numbers(gold, predicted))
        slow = without_each(REFERENCES[name], gold, predicted)
        assert quick == pytest.approx(slow, rel=1e-6, abs=0)


@pytest.mark.parametrize("kind", ["plain", "ties", "reversed"])
def test_spearmans_influence_is_nearly_the_jackknifes(kind):
    gold, predicted = drawn(kind, 100)
    quick = SPEARMAN.leave_one_out(numbers(gold, predicted))
    slow = np.array(without_each(REFERENCES["spearman"], gold, predicted))
    assert quick - quick.mean() == pytest.approx(slow - slow.mean(), abs=0.1 * slow.std())
    assert quick.std() == pytest.approx(slow.std(), rel=0.02)


@pytest.mark.parametrize("name", REFERENCES)
def test_constant_predictions_have_errors_and_no_correlation(name):
    gold, constant = drawn("plain")[0], [0.1] * 12
    metric, predictions = metric_named(name), numbers(gold, constant)
    if metric in (PEARSON, SPEARMAN):
        assert score_with_interval(metric, predictions) == (0, 0, 0)
    else:
        assert metric.value(predictions) == pytest.approx(REFERENCES[name](gold, constant))


@pytest.mark.parametrize("metric", [PEARSON, SPEARMAN])
def test_without_the_one_prediction_that_differs_there_is_no_correlation(metric):
    predictions = numbers([1.0, 2.0, 3.0, 4.0, 5.0], [0.1, 0.1, 0.1, 0.1, 0.7])
    assert metric.leave_one_out(predictions)[-1] == 0


@pytest.mark.parametrize("predicted", [[0.1, 0.1, 0.1, 0.1], [0.1, 0.1, 0.1, 0.2]])
def test_r2_of_constant_gold_is_scikit_learns(predicted):
    gold = [0.1] * 4
    assert R2.value(numbers(gold, predicted)) == metrics.r2_score(gold, predicted)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("size", [1, 2, 3, 12])
@pytest.mark.parametrize("error", [0, 1])
def test_an_interval_is_finite_and_holds_the_score(name, size, error):
    gold, predicted = drawn("plain", size)
    predictions = numbers(gold, gold + error * (predicted - gold))
    value, low, high = score_with_interval(metric_named(name), predictions)
    assert -math.inf < low - 1e-9 <= value <= high + 1e-9 < math.inf


@pytest.mark.parametrize(
    ("gold", "predicted"),
    [
        pytest.param([1, 2, 3, 3, 2, 1, 3], [1, 3, 3, 2, 2, 2, 3], id="plain"),
        pytest.param([1, 2, 10, 10, 2, -1, -1], [2, 2, 10, 2, 10, -1, 1], id="gaps"),
        pytest.param([1, 2, 4, 5, 5, 1, 2], [1, 4, 4, 5, 2, 2, 2], id="absent from both"),
        pytest.param([1, 2, 4, 4, 2, 1, 2], [1, 3, 4, 2, 2, 2, 2], id="never gold"),
        pytest.param([1, 2, 3, 3, 2, 1, 3], [2, 2, 2, 2, 2, 2, 2], id="constant"),
    ],
)
def test_qwk_and_its_jackknife_equal_scikit_learns(gold, predicted):
    predictions, labels = classes(gold, predicted), sorted({*gold, *predicted})
    assert QWK.value(predictions) == pytest.approx(kappa(gold, predicted))
    # A class keeps its rank when its only example is left out.
    slow = without_each(lambda *sides: kappa(*sides, labels), gold, predicted)
    assert QWK.leave_one_out(predictions) == pytest.approx(slow)


def test_in_qwk_no_answer_is_the_furthest_class():
    gold = [1, 2, 3, 1, 3]
    value = QWK.value(classes(gold, [1, 2, 3, NO_ANSWER, NO_ANSWER]))
    assert value == pytest.approx(kappa(gold, [1, 2, 3, 3, 1]))


def test_qwk_reads_a_typeset_minus():
    value = QWK.value(classes(["−1", 0, 1, 1], [0, "−1", 1, 0]))
    assert value == pytest.approx(kappa([-1, 0, 1, 1], [0, -1, 1, 0]))


def test_qwk_refuses_classes_that_are_words():
    with pytest.raises(NnexpError, match=r"not 'high' and 'low'.*data\.relabel"):
        QWK.check(["high", "low"])


@pytest.mark.parametrize(
    ("metric", "score", "like", "text"),
    [
        (RMSE, 0.00041234, None, "0.000412"),
        (RMSE, 0.61234, None, "0.612"),
        (RMSE, 12.3456, None, "12.35"),
        (RMSE, 2_500_123.4, None, "2500123"),
        (RMSE, 12.3456, 250_000, "12"),
        (RMSE, 0.0000123, 0.0004, "0.000012"),
        (R2, -0.00001, None, "0.000"),
        (R2, -1e300, None, "-1.0e+300"),
    ],
)
def test_a_score_has_the_digits_that_matter(metric, score, like, text):
    assert metric.text(score, like) == text
