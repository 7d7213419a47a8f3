import pytest
from sklearn import metrics

from nnexp.evaluation.one_label import LabelPredictions


def test_scores_match_scikit_learn_with_labels_on_one_side_only():
    gold, predicted = list("aabbbcdd"), list("abbbeaab")
    said = LabelPredictions(gold, gold, predicted)
    assert said.scores() == {
        "accuracy": metrics.accuracy_score(gold, predicted),
        "macro_f1": pytest.approx(metrics.f1_score(gold, predicted, average="macro")),
    }
    expected = metrics.precision_recall_fscore_support(gold, predicted, zero_division=0)
    ours = [(s.precision, s.recall, s.f1, s.support) for s in said.per_class().values()]
    assert ours == [pytest.approx(row) for row in zip(*expected, strict=True)]
    assert said.confusion.by_gold_label()["b"] == {"b": 2, "e": 1}
