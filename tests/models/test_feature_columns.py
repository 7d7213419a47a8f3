"""Models that take features also read `data.feature_columns`, and the others get plain strings."""

import random
from functools import partial

import numpy as np
import pandas as pd
import pytest

import nnexp
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.ensemble import Ensemble
from nnexp.models.folder import load_model, save_model
from nnexp.models.inspection import describe
from nnexp.models.mlp import Mlp
from nnexp.models.naive_bayes import NaiveBayes, Nbsvm
from nnexp.models.scikit import Ridge, Svm
from nnexp.models.sklearn.model import Sklearn
from nnexp.models.toy_data import topics
from tests.support import configured


def customers(count, seed, task="classification"):
    """Return examples whose label follows from two columns, and not from the text."""
    rng = random.Random(seed)
    plans = rng.choices(["free", "paid"], k=count)
    ages = rng.choices([20, 30, 60, 70, None], k=count)
    spending = [100 * (plan == "paid") + (age or 45) for plan, age in zip(plans, ages, strict=True)]
    labels = spending if task == "regression" else [amount > 100 for amount in spending]
    features = {"plan": plans, "age": ["" if age is None else age for age in ages]}
    return Examples(topics(count, seed=seed).texts, labels, features=features, task=task)


def assert_reads_the_columns(model, task, folder):
    test = customers(40, 2, task)
    model.fit(customers(200, 0, task), customers(40, 1, task))
    assert model.grade(test).scores()["r2" if task == "regression" else "accuracy"] > 0.9

    save_model(model, folder)
    loaded = load_model(folder, trust_code=True)
    assert loaded.grade(test).predicted == model.grade(test).predicted
    unseen = pd.DataFrame({"age": [np.nan, 500], "text": ["w1", "w2"], "plan": ["gold", None]})
    assert np.isfinite(loaded.scores(unseen)).all()
    with pytest.raises(NnexpError, match="'plan'"):
        loaded.predict(["w1"])
    with pytest.raises(NnexpError, match="age"):
        loaded.predict(unseen[["text", "plan"]])


@pytest.mark.parametrize(
    ("family", "task"),
    [
        *((family, "classification") for family in [Nbsvm, NaiveBayes, Svm, Mlp, Sklearn]),
        *((family, "regression") for family in [Ridge, Svm, Mlp]),
        (partial(Sklearn, estimator="sklearn.linear_model.Ridge"), "regression"),
    ],
)
def test_a_model_learns_from_the_columns(family, task, tmp_path):
    assert_reads_the_columns(family(), task, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_frozen_encoder_learns_from_the_columns(task, tmp_path):
    from tests.tiny_encoders import bert

    model = configured("model=frozen", f"model.encoder={bert(tmp_path / 'bert')}")
    assert_reads_the_columns(model, task, tmp_path / "model")


class OnlyStrings(nnexp.Classifier):
    schema = nnexp.ClassifierSettings
    tasks = "classification", "regression"

    def learn(self, train, supervision):
        assert isinstance(train.texts, tuple)
        assert set(map(type, train.texts)) == {str}

    def scores(self, texts):
        assert set(map(type, texts)) == {str}
        return np.full((len(texts), len(self.classes) or 1), 0.5)

    def weights(self):
        return {}


def test_a_model_of_strings_gets_strings_and_needs_no_columns():
    model = OnlyStrings().fit(customers(20, 0), customers(20, 1))
    assert not model.feature_columns
    assert len(model.predict(["w1"])) == 1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_an_ensemble_reads_the_columns_that_any_member_does(task, tmp_path):
    members = [
        {"name": "strings", "_target_": OnlyStrings},
        {"name": "svm", "_target_": "nnexp.models.scikit.Svm"},
    ]
    assert_reads_the_columns(Ensemble(members=members), task, tmp_path)
    text_only = Ensemble(members=members[:1]).fit(customers(20, 0, task), customers(20, 1, task))
    assert len(text_only.predict(["w1"])) == 1


def test_inspect_names_the_columns_features():
    assert "COLUMN:plan=paid" in describe(Svm().fit(customers(60, 0)), 1)


def test_one_text_of_a_pair_is_read_without_the_columns():
    train = customers(50, 0)
    pairs = Examples([(text, text) for text in train.texts], train.labels, features=train.features)
    assert Svm().fit(pairs).feature_columns == ["plan", "age"]
    assert Svm(features={"pair": "second"}).fit(pairs).feature_columns == []


def test_an_estimator_takes_the_only_other_column_for_the_text():
    frame = pd.DataFrame({"review_en": ["good", "bad"] * 5, "plan": ["free"] * 10})
    model = nnexp.TextRegressor(feature_columns=["plan"]).fit(frame, [5, 1] * 5)
    good, bad = model.predict(frame[:2])
    assert good > 4 > 2 > bad
