"""A user's estimator is treated as scikit-learn would treat it, which is the reference here."""

import re
import sys
import traceback

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import nnexp
from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.models.code import digest_of
from nnexp.models.ensemble import Ensemble
from nnexp.models.folder import load_model, save_model
from nnexp.models.model import NotStorable
from nnexp.models.sklearn.model import Sklearn, SklearnPipeline, estimator_config
from nnexp.models.spec import ModelSpec
from nnexp.models.toy_data import topics
from nnexp.tracking.serving import ServedModel


def frame_of(labels, seed, size=90, words=8):
    """Classes that use the same words, though not as often."""
    rng, vocabulary = np.random.default_rng(seed), ["pp", "qq", "rr", "ss", "tt"]
    places = np.arange(size) % len(labels)
    shares = 0.17 + 0.15 * np.eye(5)
    texts = [" ".join(rng.choice(vocabulary, words, p=shares[place])) for place in places]
    return pd.DataFrame({"body": texts, "kind": [labels[place] for place in places]})


def examples_of(frame):
    return nnexp.Examples(frame.body, frame.kind)


def names_of(labels):
    return list(nnexp.Examples(["any"] * len(labels), labels).labels)


def over_counts(classifier, **options):
    return make_pipeline(CountVectorizer(**options), classifier)


def model_of(estimator):
    return ModelSpec.parse(estimator_config("mine", estimator)).build(0)


def reloaded(model, folder, trust_code=True):
    save_model(model, folder)
    return load_model(folder, trust_code=trust_code)


def strict(label):
    return FixedThresholdClassifier(LogisticRegression(), threshold=0.8, pos_label=label)


def searched(label):
    scorer = metrics.make_scorer(metrics.recall_score, pos_label=label)
    grid = {"class_weight": [None, {label: 9}]}
    return GridSearchCV(LogisticRegression(), grid, scoring=scorer, cv=2)


VOTERS = [("nb", MultinomialNB()), ("lr", LogisticRegression())]
F1_OF_HAM = metrics.make_scorer(metrics.f1_score, pos_label="ham")
CASES = {
    "threshold": (strict(1), [1, 2]),
    "threshold of booleans": (strict(False), [False, True]),
    "threshold of digits that are strings": (strict("1"), ["1", "2"]),
    "threshold of floats": (strict(-1.0), [-1.0, 1.0]),
    "tuned": (
        TunedThresholdClassifierCV(MultinomialNB(), scoring=F1_OF_HAM, cv=2, thresholds=5),
        ["ham", "spam"],
    ),
    "search": (searched(1), [1, 2]),
    "search of strings": (searched("true"), ["false", "true"]),
    "constant": (DummyClassifier(strategy="constant", constant=2), [1, 2, 10]),
    "weights": (LogisticRegression(class_weight={10: 5}), [1, 2, 10]),
    "priors": (MultinomialNB(class_prior=[0.1, 0.2, 0.7]), [9, 10, 11]),
    "neighbours that tie": (KNeighborsClassifier(2), [2, 10, 33]),
    "forest": (RandomForestClassifier(4, random_state=0), ["a", "b", "c"]),
    "margins": (LinearSVC(random_state=0), [2, 10]),
    "wide margins": (Perceptron(eta0=50, random_state=0), ["a", "b"]),
    "pairwise margins": (SVC(decision_function_shape="ovo"), [1, 2, 3, 10]),
    "one against one": (OneVsOneClassifier(MultinomialNB()), [1, 2, 10]),
    "votes": (VotingClassifier(VOTERS), ["007", "1", "2"]),
    "stack": (StackingClassifier(VOTERS, cv=2), [False, True]),
    "calibrated": (CalibratedClassifierCV(MultinomialNB(), method="isotonic", cv=2), [1, 2]),
}


@pytest.mark.parametrize("case", CASES)
def test_it_answers_and_scores_as_in_scikit_learn(case):
    classifier, labels = CASES[case]
    train, dev, test = (frame_of(labels, seed) for seed in range(3))
    pipeline = over_counts(classifier)
    model = model_of(pipeline).fit(examples_of(train), examples_of(dev))
    assert not hasattr(pipeline[0], "vocabulary_")
    reference = clone(pipeline).fit(train.body, train.kind.to_numpy())
    assert model.estimator.classes_.tolist() == reference.classes_.tolist()
    assert ServedModel(model).predict(list(test.body)) == names_of(reference.predict(test.body))

    scorers = {"accuracy": "accuracy", "macro_f1": "f1_macro"}
    if hasattr(reference, "predict_proba"):
        scorers |= {"roc_auc": "roc_auc_ovr", "log_loss": "neg_log_loss"}
    elif len(labels) == 2:
        scorers |= {"roc_auc": "roc_auc"}
    for frame, grade in (dev, model.grade_dev), (test, model.grade):
        graded = grade(examples_of(frame))
        assert (
            graded.predicted == model.predict(frame.body) == names_of(reference.predict(frame.body))
        )
        for ours, theirs in scorers.items():
            expected = abs(metrics.get_scorer(theirs)(reference, frame.body, frame.kind))
            assert metric_named(ours).value(graded) == pytest.approx(expected, abs=1e-9), ours


@pytest.mark.full
@pytest.mark.parametrize("case", CASES)
def test_it_answers_the_same_once_stored(case, tmp_path):
    classifier, labels = CASES[case]
    train, dev, test = (examples_of(frame_of(labels, seed)) for seed in range(3))
    model = model_of(over_counts(classifier)).fit(train, dev)
    loaded = reloaded(model, tmp_path)
    assert loaded.predict(test.texts) == model.predict(test.texts)
    assert np.array_equal(loaded.predict_proba(test.texts), model.predict_proba(test.texts))


def test_probabilities_near_one_do_not_tie():
    train, test = frame_of([0, 1], 0, words=400), frame_of([0, 1], 1, words=200)
    test["kind"] = np.random.default_rng(0).permutation(test.kind)
    model = model_of(over_counts(MultinomialNB())).fit(examples_of(train))
    expected = metrics.get_scorer("roc_auc")(model.estimator, test.body, test.kind)
    assert metric_named("roc_auc").value(model.grade(examples_of(test))) == pytest.approx(expected)


@pytest.mark.full
def test_a_thresholds_answers_hold_in_the_store_the_command_the_server_and_an_ensemble(
    here, command
):
    train, dev, test = (frame_of([1, 2], seed, words=20) for seed in range(3))
    pipeline = over_counts(strict(1))
    reference = clone(pipeline).fit(train.body, train.kind)
    expected = names_of(reference.predict(test.body))
    assert expected != names_of(reference[-1].estimator_.predict(reference[0].transform(test.body)))
    here.write(
        "sweeps/own.yaml",
        "every: {seed: 0, refit: false}\ngrids: [{model: [naive_bayes, ensemble]}]",
    )
    nnexp.sweep(
        "own", train=train, dev=dev, test=test, label="kind", models={"mine": pipeline}, jobs=1
    )
    runs = {run.model: run for run in here.runs("FINISHED")}

    stored = here.store.predictions(runs["mine"], "test", with_scores=True)
    assert list(stored.predicted) == expected
    assert np.array_equal(stored.probabilities, reference.predict_proba(test.body))
    test.to_csv("new.csv", index=False)
    assert command("predict", runs["mine"].id, "new.csv", "--trust-code").split() == expected
    ensemble = nnexp.load(runs["ensemble"].id, trust_code=True)
    [member] = (member for member in ensemble.members if isinstance(member, SklearnPipeline))
    assert ServedModel(member).predict(list(test.body)) == expected
    mixed = here.store.predictions(runs["ensemble"], "test", with_scores=True)
    assert np.array_equal(ensemble.predict_proba(test.body).astype("float32"), mixed.probabilities)


class RefusesLabels(LogisticRegression):
    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(set(y)))):
            raise ValueError("Invalid classes inferred from unique values of `y`.")
        return super().fit(X, y)


class AnswersIndices(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("labels", [[1, 2, 3], ["a", "b", "c"]])
@pytest.mark.parametrize("classifier", [RefusesLabels(), AnswersIndices()])
def test_one_that_needs_indices_gets_them(classifier, labels, caplog):
    train = frame_of(labels, 0)
    model = model_of(over_counts(classifier)).fit(examples_of(train))
    reference = over_counts(LogisticRegression()).fit(train.body, train.kind)
    assert model.predict(train.body) == names_of(reference.predict(train.body))
    assert "learnt the labels' indices" in caplog.text


@pytest.mark.parametrize("classifier", [strict(0), LogisticRegression(class_weight={0: 5})])
def test_a_setting_that_names_no_label_is_not_taken_for_an_index(classifier):
    with pytest.raises(NnexpError, match=r"(?s)cannot be trained.*labels such as \[1, 2\]"):
        model_of(over_counts(classifier)).fit(examples_of(frame_of([1, 2], 0)))


def test_a_model_of_format_2_learnt_indices_and_lifts_its_answers():
    train = frame_of([0, 1], 0)
    model, old = (
        model_of(over_counts(strict(1))).fit(examples_of(train)),
        model_of(over_counts(strict(1))),
    )
    state = model.state() | {"classes": ["1", "2"]}
    del state["labels"]
    old.restore(state, model.weights())
    old.restore(old.state(), old.weights())  # as an export does
    expected = names_of(model.estimator.predict(train.body) + 1)
    assert old.predict(train.body) == old.labels_for(old.scores(train.body)) == expected


def tickets(seed):
    frame, rng = frame_of([1, 2], seed, size=60), np.random.default_rng(seed)
    frame["reply"] = frame_of([1, 2], seed + 9, size=60).body
    frame["plan"] = rng.choice(["free", "paid"], 60)
    frame["age"] = np.where(rng.random(60) < 0.1, np.nan, rng.normal(frame.kind))
    frame["is_new"] = rng.random(60) < 0.5
    return frame


def over_columns(last):
    columns = make_column_transformer(
        (CountVectorizer(), "body"),
        (CountVectorizer(), "reply"),
        (OneHotEncoder(), ["plan"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age"]),
        ("passthrough", ["is_new"]),
    )
    return make_pipeline(columns, last)


@pytest.mark.full
def test_a_column_transformer_gets_the_users_frame(here):
    train, dev, test = map(tickets, range(3))
    search = GridSearchCV(
        over_columns(LogisticRegression()), {"logisticregression__C": [0.1, 1]}, cv=2
    )
    here.write("sweeps/own.yaml", "every: {seed: 0, refit: false}\ngrids: [{model: majority}]")
    nnexp.sweep(
        "own", "data.feature_columns=[plan,age,is_new]", train=train, dev=dev, test=test,
        text="body", pair="reply", label="kind", models={"mine": search}, jobs=1,
    )  # fmt: skip
    [run] = (run for run in here.runs("FINISHED") if run.model == "mine")
    model = nnexp.load(run.id, trust_code=True)
    expected = clone(search).fit(train, train.kind).predict_proba(test)
    assert model.predict_proba(test) == pytest.approx(expected)
    with pytest.raises(NnexpError, match=r"cannot predict.*unknown categories \['gold'\]"):
        model.predict(test.assign(plan="gold"))


def test_a_member_of_an_ensemble_gets_the_users_frame_for_numbers_too():
    train = tickets(0)
    features = {name: train[name] for name in ("plan", "age", "is_new")}
    pairs = zip(train.body, train.reply, strict=True)
    examples = nnexp.Examples(pairs, train.kind, features=features, task="regression")
    ensemble = Ensemble(members=[estimator_config("mine", over_columns(Ridge()))])
    ensemble.text_columns = {"text_column": "body", "pair_column": "reply"}
    [member] = ensemble.fit(examples, examples).members
    assert member.predict(train) == pytest.approx(
        over_columns(Ridge()).fit(train, train.kind).predict(train)
    )


def test_a_missing_column_is_answered_with_those_that_there_are():
    with pytest.raises(NnexpError, match=r"given the columns \['text'\]"):
        model_of(over_columns(LinearSVC())).fit(topics(30))


def test_no_error_prints_every_text():
    class Quoting(LinearSVC):
        def fit(self, X, y):
            raise ValueError(f"Expected 2D array, got {X}")

    with pytest.raises(NnexpError, match="given a list of texts") as caught:
        model_of(make_pipeline(Quoting())).fit(topics(300))
    assert "".join(traceback.format_exception(caught.value)).count("c0x") < 50


@pytest.mark.parametrize(
    ("estimator", "trust_code"),
    [
        (nnexp.TextClassifier("svm", C=2), False),
        (GridSearchCV(nnexp.TextClassifier("svm"), {"C": [1]}, cv=2), True),
        (over_counts(LinearSVC(), tokenizer=str.split, preprocessor=str.upper), True),
    ],
)
def test_nnexps_own_estimator_and_a_strings_methods_are_stored(estimator, trust_code, tmp_path):
    train = frame_of([1, 2, 10], 0)
    model = model_of(estimator).fit(examples_of(train))
    loaded = reloaded(model, tmp_path, trust_code)
    assert np.array_equal(loaded.scores(train.body), model.scores(train.body))
    assert loaded.predict(train.body) == names_of(model.estimator.predict(train.body))


def test_a_method_that_cannot_be_stored_gets_a_fix():
    model = model_of(over_counts(LinearSVC(), tokenizer=re.compile(r"\w+").findall)).fit(topics(30))
    with pytest.raises(NotStorable, match="inside a function at the top level of a module"):
        model.weights()


def test_an_estimator_that_draws_from_the_global_generator_keeps_the_contract():
    nnexp.check_model(Sklearn(estimator=SVR()))
    search = GridSearchCV(MultinomialNB(), {"alpha": [1]}, cv=KFold(2, shuffle=True))
    train = examples_of(frame_of([1, 2], 0))
    scores = [
        Sklearn(seed, estimator=search).fit(train).estimator.best_score_ for seed in (0, 0, 1)
    ]
    assert scores[0] == scores[1] != scores[2]


CELL = """
import numpy as np

import nnexp

SHARE = 0.25


class Fixed(nnexp.Classifier):
    schema = nnexp.ClassifierSettings

    def learn(self, train, supervision):
        self.count = len(train.texts)

    def scores(self, texts):
        return np.array([[SHARE, 1 - SHARE] for _ in texts])

    def weights(self):
        return {}


def clean(text):
    return text.lower()
"""


def test_a_global_named_like_an_attribute_is_no_part_of_a_notebooks_code(monkeypatch, tmp_path):
    scope = {"__name__": "__main__", "count": 1, "lower": 1}
    exec(CELL, scope)
    for name in "Fixed", "clean":
        monkeypatch.setattr(sys.modules["__main__"], name, scope[name], raising=False)
    identity = digest_of(scope["Fixed"], by_syntax=True)
    save_model(scope["Fixed"]().fit(topics(9)), tmp_path / "class")
    pipeline = over_counts(LinearSVC(), preprocessor=scope["clean"])
    save_model(model_of(pipeline).fit(topics(9)), tmp_path / "function")

    scope.update(count=2, lower=2)
    assert digest_of(scope["Fixed"], by_syntax=True) == identity
    for name in "class", "function":
        assert load_model(tmp_path / name, trust_code=True).predict(["c1x0 c1x1"]) == ["c1"]
    scope["SHARE"] = 0.75
    assert digest_of(scope["Fixed"], by_syntax=True) != identity
    with pytest.raises(NnexpError, match="another definition"):
        load_model(tmp_path / "class", trust_code=True)
