import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.features.columns import ColumnFeatures
from nnexp.models.folder import load_model, save_model
from nnexp.models.naive_bayes import NaiveBayes
from nnexp.models.pytorch.mlp import TorchMlp
from nnexp.models.scikit import Logreg, Ridge
from tests.support import accuracy, customers, topics

TFIDF = {"name": "tfidf", "weighting": "tfidf"}


def stored(train):
    """The encoders of a column called x, as a saved model gets them back."""
    state = ColumnFeatures.fit({"x": list(map(str, train))}).state()
    return ColumnFeatures.restored(json.loads(json.dumps(state, allow_nan=False)))


def encoded(train, cells):
    features = stored(train)
    no_text = csr_matrix((len(cells), 0), dtype=np.float32)
    rows = features.beside(no_text, {"x": list(map(str, cells))})
    assert (rows.dtype, rows.shape[1]) == (np.float32, len(features.names()))
    return rows.toarray()


def test_stored_categories_give_scikit_learns_features():
    train, new = ["pro", "free", "7", "数", "pro"], ["free", "unseen", "7", "数", ""]
    reference = OneHotEncoder(handle_unknown="ignore").fit(np.c_[train])
    assert np.array_equal(encoded(train, new), reference.transform(np.c_[new]).toarray())


def test_stored_numbers_give_scikit_learns_features():
    rng = np.random.default_rng(0)
    train = np.c_[rng.lognormal(0, 3, 200)]
    new = np.c_[[*rng.lognormal(0, 3, 50), np.nan, -1e30, 1e30]]
    imputer = SimpleImputer(strategy="median").fit(train)
    ranks = QuantileTransformer(n_quantiles=11).fit(train)
    splines = SplineTransformer(degree=1, knots=ranks.quantiles_).fit(train)
    filled = imputer.transform(new).clip(train.min(), train.max())
    reference = np.hstack([ranks.transform(filled), splines.transform(filled), np.isnan(new)])
    assert encoded(train[:, 0], new[:, 0]) == pytest.approx(reference, abs=1e-6)


def test_a_number_outside_trains_range_counts_as_its_nearest_end():
    train = [1e-30, 2e-30, 3e-30]
    assert np.array_equal(encoded(train, [-1e30, 1e30]), encoded(train, [1e-30, 3e-30]))


def test_each_of_a_few_numbers_has_a_feature_however_rare():
    splines = encoded([1] * 500 + [2] + [9] * 500, [1, 2, 9])[:, 1:-1]
    assert np.array_equal(splines, np.eye(3))


@pytest.mark.parametrize(
    ("train", "names"),
    [
        (["", "", ""], ["x=(blank)"]),
        (["5", "5", "n/a"], ["x", "x near 5", "x=(blank)"]),
        (["1,5", "2", "NA"], ["x", "x near 1.5", "x near 2", "x=(blank)"]),
        (["007", "12"], ["x=007", "x=12"]),
        (["1", "2", "many"], ["x=1", "x=2", "x=many"]),
        (["TRUE", "True", "false", ""], ["x=(blank)", "x=false", "x=true"]),
    ],
)
def test_trains_cells_decide_what_a_column_is(train, names):
    assert stored(train).names() == [f"COLUMN:{name}" for name in names]
    rows = encoded(train, [*train, "", "-40", "1e9"])
    assert 0 <= rows.min() <= rows.max() <= 1


def test_a_word_among_numbers_is_refused_with_the_fix():
    with pytest.raises(NnexpError, match=r"'x' has 'forty', but .* numbers .* blank cell"):
        encoded([30, 50], ["41", "forty"])


@pytest.mark.parametrize(
    "model",
    [Logreg(), Logreg(features=TFIDF), NaiveBayes(), TorchMlp(batch_size=16, epochs=5)],
    ids=["counts", "tfidf", "naive_bayes", "torch_mlp"],
)
def test_columns_that_decide_the_label_are_learnt_and_saved(model, tmp_path):
    save_model(model.fit(customers(400)), tmp_path)
    loaded, test = load_model(tmp_path), customers(100, seed=1)
    assert accuracy(loaded, test) > 0.88
    assert np.array_equal(loaded.scores(test), model.scores(test))

    odd = pd.DataFrame({"text": "w1", "plan": ["new", None, "pro"], "spent": [-1e30, None, 1e30]})
    loaded.task.check_scores(loaded.scores(odd))
    assert loaded.state() == model.state()


def test_the_same_texts_with_other_columns_get_other_answers():
    model = Logreg().fit(customers(200))
    for plan, label in ("pro", "stays"), ("free", "leaves"):
        assert model.predict([{"text": "w1", "plan": plan, "spent": 0.01}]) == [label]


def _linear(rng):
    age = rng.uniform(18, 80, 400)
    return age, 3 * age


def _heavy_tailed(rng):
    amount = rng.lognormal(0, 4, 400)
    return amount, np.log(amount)


def _mostly_zero(rng):
    count = np.floor(rng.pareto(0.6, 400) + 1) * (rng.random(400) < 0.3)
    return count, np.sign(count)


@pytest.mark.parametrize("make", [_linear, _heavy_tailed, _mostly_zero])
def test_a_number_of_any_distribution_is_learnt(make):
    numbers, labels = make(np.random.default_rng(0))
    data = Examples(topics(400).texts, labels, features={"x": numbers})
    model = Ridge().fit(data.take(range(300)))
    assert model.grade(data.take(range(300, 400))).scores()["r2"] > 0.9


def test_each_of_thousands_of_categories_is_learnt():
    shops = np.arange(3000)
    data = Examples(["w1"] * 3000, shops % 2, features={"shop": [f"s{i}" for i in shops]})
    assert accuracy(Logreg().fit(data), data) == 1
