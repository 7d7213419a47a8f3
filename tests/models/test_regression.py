"""Every regressor learns numbers of any scale, and keeps them through saving."""

import re

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVR
from sklearn.tree import DecisionTreeRegressor

import nnexp
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models import scikit
from nnexp.models.ensemble import Ensemble
from nnexp.models.folder import load_model, save_model
from nnexp.models.inspection import describe, explain
from nnexp.models.majority import Majority
from nnexp.models.mlp import Mlp
from nnexp.models.sklearn.model import Sklearn, SklearnPipeline
from nnexp.models.toy_data import as_pairs, rated, topics
from tests.support import ROOT, configured

PAGE, DOCS = (ROOT / "docs" / "python.md").read_text(), {}
exec(re.search(r"# line_model.py\n(.*?)```", PAGE, re.S)[1], DOCS)
Line = DOCS["Line"]

SVM_AND_MLP = [{"name": "svm", "_target_": scikit.Svm}, {"name": "mlp", "_target_": Mlp}]
STANDARDIZED_SVR = TransformedTargetRegressor(LinearSVR(), transformer=StandardScaler())
LEARNERS = {
    "ridge": scikit.Ridge,
    "svm": scikit.Svm,
    "mlp": Mlp,
    "ensemble": lambda: Ensemble(members=SVM_AND_MLP),
    "sklearn": lambda: Sklearn(estimator=STANDARDIZED_SVR),
}
SCALES = [(1e-4, 0), (1000, 250_000), (0.01, 1e6)]


def regressor(keys):
    return configured("data.task=regression", *f"model={keys}".split())


def splits(scale=1, shift=0):
    """Return train, dev and test, with labels from about `shift` to `shift + 20 * scale`."""
    parts = [rated(count, 3, seed) for seed, count in enumerate([150, 30, 30])]
    return [part.with_labels([float(y) * scale + shift for y in part.labels]) for part in parts]


def r2(model, examples):
    return model.grade(examples).scores()["r2"]


def assert_ignores_scale(model, at_least):
    train, dev, test = splits()
    usual = r2(model.fit(train, dev), test)
    assert usual > at_least
    for scale, shift in SCALES:
        train, dev, test = splits(scale, shift)
        assert r2(model.fit(train, dev), test) == pytest.approx(usual, abs=0.002)


def assert_survives_saving(model, texts, folder):
    save_model(model, folder)
    assert load_model(folder).predict(texts) == model.predict(texts)


@pytest.mark.parametrize("name", LEARNERS)
def test_it_learns_labels_of_any_scale_and_pairs(name, tmp_path):
    model = LEARNERS[name]()
    assert_ignores_scale(model, at_least=0.8)
    train, dev, test = (as_pairs(part, seed) for seed, part in enumerate(splits(1000, 250_000)))
    assert r2(model.fit(train, dev), test) > 0.5
    assert_survives_saving(model, test.texts, tmp_path)


@pytest.mark.full
def test_a_frozen_encoder_learns_labels_of_any_scale(tmp_path):
    from tests.tiny_encoders import bert

    model = regressor(f"frozen model.encoder={bert(tmp_path / 'bert', initializer_range=0.2)}")
    assert_ignores_scale(model, at_least=0.3)
    assert_survives_saving(model, splits()[2].texts, tmp_path / "model")
    nnexp.check_model(model)


def test_majority_answers_the_mean():
    model = Majority().fit(Examples(["a", "b", "c"], [1, 2, 6], task="regression"))
    assert model.predict(["d"]) == [3.0]
    with pytest.raises(NnexpError, match="Use predict"):
        model.predict_proba(["d"])


def test_only_train_need_name_the_task():
    train, dev, test = splits()
    assert r2(LEARNERS["ensemble"]().fit(train, Examples(dev.texts, dev.labels)), test) > 0.8


@pytest.mark.parametrize(
    "estimator",
    [
        PoissonRegressor(alpha=0.001),
        DecisionTreeRegressor(criterion="poisson"),
        TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp),
    ],
)
def test_an_estimator_that_needs_positive_labels_gets_them(estimator):
    train, _, test = splits(shift=20)
    assert r2(Sklearn(estimator=estimator).fit(train), test) > 0.7


def test_a_regressor_gets_the_labels_as_they_are():
    train, _, test = splits(scale=10, shift=100)
    model = Sklearn(estimator=SVR(epsilon=2)).fit(train)
    theirs = SVR(epsilon=2).fit(model.features(train.texts), train.labels)
    assert model.predict(test.texts) == pytest.approx(theirs.predict(model.features(test.texts)))


def test_a_pipeline_gives_what_it_gives_in_scikit_learn():
    train, _, test = splits()
    pipeline = make_pipeline(TfidfVectorizer(), SVR(epsilon=2))
    ours = SklearnPipeline(estimator=pipeline).fit(train).predict(test.texts)
    assert ours == pytest.approx(pipeline.fit(train.texts, train.labels).predict(test.texts))


def test_an_estimator_of_the_other_kind_is_named():
    with pytest.raises(NnexpError, match=r"estimator=\S+LogisticRegression is a classifier, but"):
        regressor("sklearn")
    with pytest.raises(NnexpError, match=r"estimator=sklearn\.svm\.SVR is a regressor, but"):
        configured("model=sklearn", "model.estimator=sklearn.svm.SVR")
    with pytest.raises(NnexpError, match="LogisticRegression is not a regressor"):
        Sklearn().fit(rated(30))
    with pytest.raises(NnexpError, match="'c0', which is no number"):
        Sklearn(estimator=SVR()).fit(topics(30))


def test_the_regressor_in_the_docs_keeps_the_contract():
    nnexp.check_model(Line)
    model = Line().fit(Examples(["a", "bb", "cccc"], [0.5, 1, 2]))
    assert model.predict(["ddd"]) == pytest.approx([1.5])


class Forgetful(Line):
    def restore(self, state, weights):
        super().restore(state, {"line": weights["line"] + 1})


class Undefined(Line):
    def scores(self, texts):
        return [len(text) or np.nan for text in texts]


class TwoColumns(Line):
    def scores(self, texts):
        return np.ones((len(texts), 2))


@pytest.mark.parametrize(
    ("family", "rule"),
    [(Forgetful, "saving"), (Undefined, "proper scores"), (TwoColumns, "a number for each text")],
)
def test_a_regressors_broken_rule_is_named(family, rule):
    with pytest.raises(NnexpError, match=rule):
        nnexp.check_model(family)


def test_inspect_shows_weights_in_the_labels_unit():
    model = scikit.Ridge().fit(splits(scale=1e-9)[0])
    raises, lowers, bias = describe(model, 1).split("\n\n")[1:]
    assert re.fullmatch(r"raises the number +weight\nUNI:c2x\d +\d\.\d+e-0\d", raises)
    assert re.fullmatch(r"lowers the number +weight\nUNI:c0x\d +-\d\.\d+e-0\d", lowers)
    assert float(bias.split()[1]) == pytest.approx(1e-8, rel=0.2)
    total, answer = re.search(r"sum +(\S+)\s+Answer: (\S+)$", explain(model, "c2x0")).groups()
    assert float(total) == pytest.approx(float(answer), rel=1e-5)
