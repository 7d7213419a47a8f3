"""What the estimators make of tables, weights and several labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from nnexp import NnexpError, TextClassifier, TextRegressor
from nnexp.models.majority import Majority
from nnexp.models.naive_bayes import Nbsvm
from nnexp.models.scikit import Ridge, Svm
from nnexp.models.sklearn.model import Sklearn
from nnexp.models.toy_data import paired, tagged, topics

TRAIN = topics(60, 3)
X, Y = list(TRAIN.texts), list(TRAIN.labels)
NEWS = {"headline": X, "body": X[::-1], "text": X[::-1], "plan": ["a"] * 60}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_it_reads_the_column_that_it_was_fitted_on(kind):
    frame = kind(NEWS)
    model = TextClassifier(Nbsvm).fit(frame[["headline"]], Y)
    assert model.score(frame, Y) == model.score(X, Y) == 1
    for others in ["body"], ["text"], ["body", "text"]:
        with pytest.raises(ValueError, match="'headline'"):
            model.predict(frame[others])


def test_a_column_found_by_its_usual_name_is_remembered_too():
    frame = pd.DataFrame(NEWS).rename_axis("id")
    model = TextClassifier(Nbsvm).fit(frame[["body", "plan"]].assign(body=X), Y)
    assert model.score(frame.assign(body=X), Y) == 1
    model = TextClassifier(Svm, feature_columns=["plan"]).fit(frame[["headline", "plan"]], Y)
    assert model.score(frame, Y) == 1


@pytest.mark.parametrize("names", [["text", "text_pair"], ["premise", "hypothesis"], [0, 1]])
def test_a_table_of_pairs_keeps_its_second_text(names):
    pairs = paired(120)
    frame = pd.DataFrame([(pair.first, pair.second) for pair in pairs.texts], columns=names)
    model = TextClassifier(Svm).fit(frame, pairs.labels)
    assert model.model_.takes_pairs
    assert model.score(frame[names[::-1]], pairs.labels) > 0.95


def test_nan_among_names_is_no_class():
    with pytest.raises(ValueError, match="item 2 is missing"):
        TextClassifier(Nbsvm).fit(X[:3], ["a", np.nan, "b"])


def test_spellings_of_one_class_are_answered_by_the_commonest():
    model = TextClassifier(Nbsvm).fit(X, [f" {Y[0]}", *Y[1:]])
    assert model.predict(X).tolist() == Y


def test_lists_of_names_are_refused_with_the_fix():
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        TextClassifier(Nbsvm).fit(X[:2], [["a", "b"], ["a"]])


def test_two_labels_have_the_roc_auc_of_their_probabilities():
    examples = tagged(80, 2)
    texts = [text if i % 3 else "w1" for i, text in enumerate(examples.texts)]
    marks = np.array([[name in label for name in ("c0", "c1")] for label in examples.labels], int)
    model, folds = TextClassifier(Svm), KFold(2)
    scores = cross_val_score(model, texts, marks, cv=folds, scoring="roc_auc", error_score="raise")
    probabilities = cross_val_predict(model, texts, marks, cv=folds, method="predict_proba")
    expected = [roc_auc_score(marks[rows], probabilities[rows]) for _, rows in folds.split(texts)]
    assert scores == pytest.approx(expected)
    assert 0.7 < scores.min() < 1


@pytest.mark.parametrize("model", [Majority, Svm, Nbsvm, Sklearn])
@pytest.mark.parametrize("dev_fraction", [0, 0.2])
def test_weights_decide_between_labels_that_disagree(model, dev_fraction):
    texts, labels = [f"w{i // 2} same" for i in range(40)], ["a", "b"] * 20
    for weights, answer in ([9, 1], "a"), ([1, 9], "b"):
        fitted = TextClassifier(model, dev_fraction=dev_fraction).fit(texts, labels, weights * 20)
        assert fitted.model_.labels_for(fitted.model_.scores(["same"])) == [answer]


def test_a_weight_counts_as_that_many_copies():
    numbers, weights = np.arange(60.0), np.arange(60) % 3
    model = TextRegressor(Ridge, features__weighting="binary")
    weighted = model.fit(X, numbers, sample_weight=weights).predict(X)
    repeated = model.fit(np.repeat(X, weights), np.repeat(numbers, weights)).predict(X)
    assert weighted == pytest.approx(repeated, abs=0.1)
    assert weighted != pytest.approx(model.fit(X, numbers, weights > 0).predict(X), abs=0.1)


@pytest.mark.parametrize("weights", [[1, 2], [0] * 60, [-1] * 60, [np.nan] * 60])
def test_impossible_weights(weights):
    with pytest.raises(NnexpError, match="sample_weight needs"):
        TextClassifier(Nbsvm).fit(X, Y, sample_weight=weights)
