import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.label_metrics import ACCURACY
from nnexp.evaluation.metric import Scale, mean_metric
from nnexp.evaluation.uncertainty import (
    Fold,
    holm,
    interval,
    paired_p_value,
    pooled,
    score_with_interval,
)
from nnexp.tasks.language_model import SentencePredictions
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tasks.regression import NumberPredictions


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


def grouped(right, groups):
    run = labelled("a" * len(right), ["a" if is_right else "b" for is_right in right])
    return replace(run, metadata={"group": list(groups)})


def grouped_fold(right, groups):
    return Fold.of(ACCURACY, {0: np.mean(right)}, [grouped(right, groups)])


def test_a_groups_error_is_the_change_in_a_mean_without_it():
    right, groups = np.array([1, 1, 0, 1, 0, 0, 1, 1]), np.array(list("aaabbcdd"))
    without = np.array([right[groups != name].mean() for name in "abcd"])
    expected = (right.mean() - without) * math.sqrt(3 / 4)
    assert grouped_fold(right, groups).unit_errors == pytest.approx(expected)


def test_examples_with_a_blank_group_stand_alone():
    right = [True] * 30 + [False] * 10
    alone = interval([fold(right)], ACCURACY)
    assert interval([grouped_fold(right, [""] * 40)], ACCURACY) == pytest.approx(alone, abs=0.003)


def test_unequal_groups_count_as_fewer():
    equal = Fold({0: 0.5}, np.zeros(40), np.arange(40) // 4)
    unequal = replace(equal, groups=np.minimum(np.arange(40), 9))
    assert len(equal.unit_errors) == len(unequal.unit_errors) == 10
    assert interval([unequal], ACCURACY)[0] < interval([equal], ACCURACY)[0]


def test_copies_in_a_group_add_no_evidence():
    right = [True] * 150 + [False] * 50
    copies = grouped_fold(np.repeat(right, 10), np.repeat(np.arange(200), 10).astype(str))
    alone = interval([fold(right)], ACCURACY)
    assert interval([copies], ACCURACY) == pytest.approx(alone, abs=1e-3)
    assert interval([pooled([copies])], ACCURACY) == pytest.approx(alone, abs=1e-3)


def test_a_gap_in_each_of_a_few_groups_is_found():
    groups = np.repeat(list("abcde"), 100)
    worse, better = (np.tile(np.arange(100), 5) < right for right in (60, 80))
    assert paired_p_value([grouped_fold(worse, groups)], [grouped_fold(better, groups)]) < 0.001


def test_one_group_proves_nothing_however_well_the_seeds_agree():
    run = grouped([True] * 80 + [False] * 20, "a" * 100)
    one = Fold.of(ACCURACY, {0: 0.799, 1: 0.8, 2: 0.801}, [run])
    low, high = interval([one], ACCURACY)
    assert high - low > 0.9
    assert paired_p_value([one], [grouped_fold([False] * 100, "a" * 100)]) == 1


@pytest.mark.parametrize(("groups", "tolerance"), [(1, 0), (20, 0.03), (600, 0.15)])
def test_a_users_metric_allows_for_groups(tmp_path, monkeypatch, groups, tolerance):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "metrics.py").write_text("def bias(gold, answers): return sum(answers) / len(gold)")
    random = np.random.default_rng(0)
    group_of = np.repeat(np.arange(groups), random.integers(2, 6, groups))
    errors = random.normal(size=groups)[group_of].tolist()
    metadata = {"group": [f"g{number}" for number in group_of]}
    run = NumberPredictions(["text"] * len(errors), errors, errors, metadata=metadata)

    exact = mean_metric("bias", "bias", lambda run: np.array(run.predicted), scale=Scale())
    _, low, high = score_with_interval(metric_named("metrics.bias"), run)
    _, exact_low, exact_high = score_with_interval(exact, run)
    assert high - low == pytest.approx(exact_high - exact_low, rel=tolerance)
