import math

import numpy as np
import pytest
from scipy import stats

from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.evaluation.uncertainty import Fold, holm, interval, paired_p_value
from nnexp.tasks.language_model import SentencePredictions
from nnexp.tasks.one_label import LabelPredictions


def labelled(gold, predicted):
    return LabelPredictions(list(gold), list(gold), list(predicted), [1.0] * len(gold))


def fold(right, seeds=1):
    run = labelled("a" * len(right), ["ba"[is_right] for is_right in right])
    return Fold.of(ACCURACY, dict.fromkeys(range(seeds), np.mean(right)), [run] * seeds)


@pytest.mark.parametrize(
    ("metric", "predictions"),
    [
        ("accuracy", labelled("aabbc", "abbbc")),
        # c is gold once, d predicted once, e right once: each vanishes with its example.
        ("macro_f1", labelled("aaaabbbce", "aabdbbaae")),
        ("perplexity", SentencePredictions("xyz", [-9.0, -20.0, -4.0], [3, 5, 2])),
    ],
)
def test_influence_is_the_jackknife(metric, predictions):
    def score_without(i):
        rest = predictions.take([k for k in range(len(predictions)) if k != i])
        return math.log(rest.scores()[metric]) if metric == "perplexity" else rest.scores()[metric]

    without = np.array([score_without(i) for i in range(len(predictions.text))])
    expected = (len(without) - 1) * (without.mean() - without)
    assert metric_named(metric).influence(predictions) == pytest.approx(expected)


def test_a_deterministic_model_gets_wilsons_interval_however_many_seeds():
    right = [True] * 2638 + [False] * 185
    wilson = stats.binomtest(2638, 2823).proportion_ci(method="wilson")
    for seeds in 1, 5:
        assert interval([fold(right, seeds)], ACCURACY) == pytest.approx(wilson, abs=1e-5)


def test_deterministic_models_get_mcnemars_test():
    first = [True] * 60 + [False] * 40 + [True] * 2900
    second = [False] * 60 + [True] * 40 + [True] * 2900
    mcnemar = stats.chi2.sf((60 - 40) ** 2 / 100, 1)
    assert paired_p_value([fold(first, 3)], [fold(second, 3)]) == pytest.approx(mcnemar, rel=0.01)


def test_identical_predictions_do_not_differ():
    assert paired_p_value([fold([True, False], 3)], [fold([True, False], 3)]) == 1


@pytest.mark.parametrize("examples", [1, 4])
def test_a_few_examples_prove_little(examples):
    low, high = interval([fold([True] * examples)], ACCURACY)
    assert low < 0.5
    assert high == pytest.approx(1)
    assert paired_p_value([fold([True] * examples)], [fold([False] * examples)]) > 0.05


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03], family=3) == pytest.approx([0.06, 0.03, 0.06])
    assert holm([0.01, 0.5], family=6) == pytest.approx([0.06, 1])
