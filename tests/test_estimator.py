import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from sklearn.utils import estimator_checks

from nnexp import NnexpError, TextClassifier, TextRegressor
from nnexp.models.naive_bayes import Nbsvm
from nnexp.models.toy_data import as_pairs, paired, rated, tagged, topics
from tests.support import data_settings, load_dataset

pytestmark = pytest.mark.full

TRAIN = topics(120, 3)
X, Y = list(TRAIN.texts), list(TRAIN.labels)
NUMBERS = np.array(rated(120, 3).labels, float)


class Spelling(TextClassifier):
    """Reads a row of numbers as words, since scikit-learn's checks bring no texts."""

    def fit(self, X, y):
        return super().fit(spelt(X), y)

    def predict(self, X):
        return super().predict(spelt(X))

    def predict_proba(self, X):
        return super().predict_proba(spelt(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.no_validation = True, True
        return tags


def spelt(rows):
    rows = np.asarray(rows, float)
    return [" ".join(f"{i}:{np.round(2 * x)}" for i, x in enumerate(row)) for row in rows]


def test_it_passes_scikit_learns_checks_of_any_estimator():
    estimator = TextClassifier("nbsvm", C=0.3)
    assert is_classifier(estimator)
    for name in [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
    ]:
        getattr(estimator_checks, name)("TextClassifier", estimator)
    estimator_checks.check_parameters_default_constructible("TextClassifier", TextClassifier())


def test_it_passes_those_that_train_once_their_numbers_are_spelt_as_words():
    """But for those of sparse matrices, which cannot hold texts."""
    results = estimator_checks.check_estimator(Spelling("logreg"), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not {name for name in failed if not name.startswith("check_estimator_sparse")}, failed
    assert sum(r["status"] == "passed" for r in results) > 30


@pytest.mark.parametrize("name", ["nbsvm", "majority", "mlp", "dan", "ensemble", "sklearn"])
def test_any_model_trains_and_pickles(name):
    model = TextClassifier(name).fit(X, Y)
    assert name == "majority" or model.score(X, Y) > 0.9
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X)
    )


def test_it_is_the_model_that_the_name_or_class_and_the_settings_give():
    plain = Nbsvm(C=0.3, features={"name": "binary_ngrams", "weighting": "binary"}).fit(TRAIN)
    for model in "nbsvm", Nbsvm:
        wrapped = TextClassifier(model, C=0.3, features__ngrams=1).fit(X, Y)
        assert wrapped.model_.settings == plain.settings
        assert np.array_equal(wrapped.predict_proba(X), plain.predict_proba(X))


def test_a_model_file_of_ones_own_is_read_anew_once_it_changes(here):
    for C in 1, 2:
        here.write(
            "conf/model/own.yaml", f"{{name: own, _target_: nnexp.models.scikit.Svm, C: {C}}}"
        )
        assert C == TextClassifier("own").fit(X, Y).model_.settings.C


@pytest.mark.parametrize(
    "classes",
    [[2, 10, -1], [1.0, 2.0, 3.0], [True, False, True], ["b ", "B", "nan"], ["10", "2", "é"]],
)
@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical])
def test_labels_come_back_as_they_were_given(classes, kind):
    y = [classes[int(label[1])] for label in Y]
    model = TextClassifier().fit(pd.Series(X, index=range(len(X), 0, -1)), kind(y))
    assert model.classes_.tolist() == sorted(set(classes))
    assert (
        model.predict(X).tolist() == y == model.classes_[model.predict_proba(X).argmax(1)].tolist()
    )
    assert type(model.predict(X).tolist()[0]) is type(y[0])


def test_it_works_in_scikit_learns_tools():
    model = TextClassifier("svm", C=0.3)
    assert clone(model).get_params() == model.get_params()
    assert "C=0.3" in repr(model)
    assert "0.3" in model._repr_html_()
    assert cross_val_score(model, X, Y, cv=3, scoring="roc_auc_ovr").min() > 0.95
    assert CalibratedClassifierCV(model, cv=2).fit(X, Y).score(X, Y) == 1
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), model)
    assert pipeline.set_params(textclassifier__lowercase=True).fit(X, Y).score(X, Y) == 1
    grid = {"C": np.array([1.0]), "features": ["tfidf"], "features__min_count": np.array([1, 15])}
    search = GridSearchCV(TextClassifier("svm"), grid, cv=2, error_score="raise").fit(X, Y)
    best = search.best_estimator_
    assert (best.C, best.model_.settings.features.weighting) == (1, "tfidf")
    assert np.diff(search.cv_results_["mean_test_score"]) < -0.3


def test_the_seed_is_random_state():
    scores = [TextClassifier("mlp", random_state=s).fit(X, Y).predict_proba(X) for s in (1, 1, 2)]
    assert np.array_equal(scores[0], scores[1])
    assert not np.array_equal(scores[0], scores[2])


def test_pairs_and_several_labels():
    pairs = paired(200)
    rows = [(pair.first, pair.second) for pair in pairs.texts]
    for given in rows, np.array(rows), pd.DataFrame(rows, columns=["text", "pair"]):
        assert TextClassifier("svm").fit(given, pairs.labels).score(given, pairs.labels) > 0.95
    several = tagged(200, 3)
    marks = MultiLabelBinarizer(classes=["c0", "never", "c1", "c2"]).fit_transform(several.labels)
    model = TextClassifier("logreg").fit(several.texts, marks)
    assert np.array_equal(model.predict(several.texts), marks)


@pytest.mark.parametrize(
    ("model", "texts", "labels", "message"),
    [
        (TextClassifier("nbsvn"), X, Y, "nbsvm"),
        (TextClassifier("ngram_lm"), X, Y, "language model"),
        (TextClassifier(Nbsvm()), X, Y, "or its class"),
        (TextClassifier(betta=1), X, Y, r"Did you mean model\.beta"),
        (TextClassifier(dev_fraction=2), X, Y, "dev_fraction"),
        (TextClassifier(), "one text", Y, "list of texts"),
        (TextClassifier(), X[1:], Y, "119 texts but 120 labels"),
        (TextClassifier(), X, [7] * len(X), r"only \[7\]"),
        (TextClassifier("ridge"), X, Y, "is a regressor, but data=y"),
        (TextClassifier(feature_columns=["plan"]), X, Y, "must be a DataFrame"),
        (TextClassifier(feature_columns="plan"), X, Y, "list of names"),
        (TextClassifier(feature_columns=["plan"]), pd.DataFrame({"text": X}), Y, "'plan'"),
        (TextRegressor("nbsvm"), X, NUMBERS, "Try model=ridge"),
        (TextRegressor(Nbsvm), X, NUMBERS, "not a regressor"),
        (TextRegressor(), X, Y, "item 1 has 'c0', which is no number"),
        (TextRegressor(), X, [*NUMBERS[1:], np.nan], "item 120 is missing"),
    ],
)
def test_a_mistake_is_both_an_nnexp_error_and_a_value_error(model, texts, labels, message):
    with pytest.raises(NnexpError, match=message) as caught:
        model.fit(texts, labels)
    assert isinstance(caught.value, ValueError)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_it_logs_nothing_and_imports_no_mlflow(tmp_path):
    script = (
        "import sys, nnexp; nnexp.TextClassifier().fit(['a', 'b'], [0, 1]); "
        "assert not {'mlflow', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["ridge", "svm", "mlp", "ensemble"])
def test_any_regressor_trains_pickles_and_scores_r2(name):
    model = TextRegressor(name).fit(X, NUMBERS)
    predicted = pickle.loads(pickle.dumps(model)).predict(X)
    assert model.score(X, NUMBERS) == r2_score(NUMBERS, predicted) > 0.8


def test_the_regressor_works_in_scikit_learns_tools():
    model = TextRegressor("ridge", alpha=0.3)
    assert is_regressor(model)
    assert clone(model).get_params() == model.get_params()
    assert cross_val_score(model, X, NUMBERS, cv=3).min() > 0.8
    search = GridSearchCV(model, {"alpha": [1e4, 0.1]}, cv=2, error_score="raise").fit(X, NUMBERS)
    assert search.best_params_ == {"alpha": 0.1}
    pairs = [(pair.first, pair.second) for pair in as_pairs(TRAIN).texts]
    assert model.fit(pairs, NUMBERS).score(pairs, NUMBERS) > 0.8


def test_feature_columns_are_read_from_a_dataframe():
    frame = pd.DataFrame({"text": "the same", "plan": Y, "age": NUMBERS})
    classifier = TextClassifier("svm", feature_columns=["plan"])
    assert cross_val_score(classifier, frame, Y, cv=2).min() == 1
    grid = {"feature_columns": [None, ["age"]]}
    search = GridSearchCV(TextRegressor(), grid, cv=2, error_score="raise").fit(frame, NUMBERS)
    assert search.best_score_ > 0.9
    with pytest.raises(ValueError, match="no feature column 'age'"):
        search.predict(frame[["text", "plan"]])


def test_dev_is_the_split_that_a_run_would_cut(monkeypatch):
    seen = {}
    monkeypatch.setattr("nnexp.estimator.fit", lambda _, train, dev, **__: seen.update(dev=dev))
    TextRegressor(dev_fraction=0.2).fit(X, NUMBERS)
    settings = data_settings(
        "files", train="train", test="test", task="regression", dev_fraction=0.2
    )
    given = {"train": rated(120, 3), "test": rated(30, 3, seed=1)}
    assert seen["dev"].texts == load_dataset(settings, given).dev.texts
