"""Every metric equals scikit-learn's, and its influence equals leaving each example out."""

import math
from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from nnexp.evaluation.catalogue import metric_named, metric_names
from nnexp.evaluation.predictions import NO_ANSWER
from nnexp.tasks import ONE_LABEL, REGRESSION, SEVERAL_LABELS
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tasks.several_labels import LabelSetPredictions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CASES = 12
F1 = partial(metrics.f1_score, zero_division=0)
RECALL = partial(metrics.recall_score, zero_division=0)
OF_LABELS = {
    "accuracy": metrics.accuracy_score,
    "exact_match": metrics.accuracy_score,
    "macro_f1": partial(F1, average="macro"),
    "micro_f1": partial(F1, average="micro"),
    "weighted_f1": partial(F1, average="weighted"),
    "macro_recall": partial(RECALL, average="macro"),
    "mcc": metrics.matthews_corrcoef,
}
OF_ONE = {
    "f1": F1,
    "precision": partial(metrics.precision_score, zero_division=0),
    "recall": RECALL,
}
OF_SCORES = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
EACH_CLASS = [f"{kind}:a" for kind in OF_ONE | OF_SCORES]
PAIRS = [
    (task.name, name)
    for task in (ONE_LABEL, SEVERAL_LABELS)
    for name in [*(metric.name for metric in task.metrics), *EACH_CLASS]
    if name != "qwk"
]


def drawn(task, seed):
    """Small, skewed and full of ties. Each class is gold for some example and not for another."""
    random = np.random.default_rng(seed)
    classes = list("abcde"[: random.integers(2, 6)])
    size, width = random.integers(len(classes) + 2, 25), len(classes)
    texts, counts = ["text"] * size, random.integers(1, 5, (size, width)).astype(float)
    if task == "classification":
        gold = [*classes, *random.choice(classes, size - width, p=random.dirichlet([1] * width))]
        predicted = random.choice([*classes, "never gold"][: width + seed % 2], size).tolist()
        scores = counts / counts.sum(axis=1, keepdims=True)
        return LabelPredictions(texts, gold, predicted, classes=classes, probabilities=scores)
    indicators = random.random((2, size, width)) < 0.3
    indicators[0, :width] = np.eye(width)
    gold, predicted = ([tuple(np.compress(row, classes)) for row in side] for side in indicators)
    return LabelSetPredictions(texts, gold, predicted, classes=classes, probabilities=counts / 5)


def reference(name, predictions):
    gold, predicted = (
        np.array(
            [[c in predictions.names_in(label) for c in predictions.classes] for label in side]
        )
        for side in (predictions.gold, predictions.predicted)
    )
    kind, is_single = name.partition(":")[0], isinstance(predictions, LabelPredictions)
    if kind in OF_ONE:
        return OF_ONE[kind](gold[:, 0], predicted[:, 0])
    if kind in OF_SCORES:
        column = (
            0 if ":" in name else 1 if is_single and len(predictions.classes) == 2 else slice(None)
        )
        return OF_SCORES[kind](gold[:, column], predictions.probabilities[:, column])
    if name == "log_loss" and is_single:
        return metrics.log_loss(predictions.gold, predictions.probabilities)
    if name == "log_loss":
        return metrics.log_loss(gold.ravel(), predictions.probabilities.ravel())
    return OF_LABELS[name](
        *((predictions.gold, predictions.predicted) if is_single else (gold, predicted))
    )


def test_no_metric_is_left_unchecked():
    """Those of numbers, and those of texts that fit no class, have modules of their own."""
    checked = {name.replace(":a", ":LABEL") for _, name in PAIRS}
    assert checked == {*metric_names()} - {
        "in_scope:LABEL",
        "open_set:LABEL",
        "perplexity",
        "qwk",
        *(m.name for m in REGRESSION.metrics),
    }


@pytest.mark.parametrize(("task", "name"), PAIRS)
def test_it_equals_scikit_learns(task, name):
    for predictions in (drawn(task, seed) for seed in range(CASES)):
        assert metric_named(name).value(predictions) == pytest.approx(
            reference(name, predictions), abs=1e-12
        )


@pytest.mark.parametrize(("task", "name"), PAIRS)
def test_its_jackknife_is_the_score_without_each_example(task, name):
    metric = metric_named(name)
    for predictions in (drawn(task, seed) for seed in range(3)):
        for i, quick in enumerate(metric.leave_one_out(predictions)):
            slow = metric.value(predictions.take([k for k in range(len(predictions)) if k != i]))
            assert quick == pytest.approx(slow) or (math.isnan(slow) and quick in (0, 1))


def test_scores_of_each_class_with_labels_on_one_side_only():
    gold, predicted = list("aabbbcdd"), list("abbbeaab")
    predictions = LabelPredictions(gold, gold, predicted)
    expected = metrics.precision_recall_fscore_support(gold, predicted, zero_division=0)
    ours = [(s.precision, s.recall, s.f1, s.support) for s in predictions.per_class().values()]
    assert ours == [pytest.approx(row) for row in zip(*expected, strict=True)]
    assert predictions.confusion.by_gold_label()["b"] == {"b": 2, "e": 1}


def test_no_answer_is_wrong_without_being_a_class():
    gold, predicted = list("aabbbc"), ["a", NO_ANSWER, "b", NO_ANSWER, "a", "c"]
    predictions = LabelPredictions(gold, gold, predicted)
    assert predictions.scores()["accuracy"] == 0.5
    macro = metrics.f1_score(gold, predicted, labels=list("abc"), average="macro")
    assert predictions.scores()["macro_f1"] == pytest.approx(macro)
    mcc = metrics.matthews_corrcoef(gold, predicted)
    assert metric_named("mcc").value(predictions) == pytest.approx(mcc)
