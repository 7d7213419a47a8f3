import random
from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.features.choice import fit_featurizer
from nnexp.features.terms import TermSettings
from nnexp.features.tokens import Tokenizer
from nnexp.models import scikit
from nnexp.models.folder import load_model, save_model
from nnexp.models.majority import Majority
from nnexp.models.naive_bayes import NaiveBayes, Nbsvm
from nnexp.models.online_perceptron import OnlinePerceptron
from nnexp.models.scikit import Logreg, Perceptron, Svm
from tests.support import accuracy, topics

LINEAR = {family.__name__: family for family in (Perceptron, OnlinePerceptron, Svm, Logreg)}
LINEAR |= {"NaiveBayes": NaiveBayes, "Nbsvm": Nbsvm, "saga": partial(Logreg, solver="saga")}
each_linear_model = pytest.mark.parametrize("family", LINEAR.values(), ids=LINEAR)


def tagged(count, seed=0):
    """Each text has `always`, and any of `a` and `b`, which their own words give away."""
    rng = random.Random(seed)
    labels = [tuple(label for label in "ab" if rng.random() < 0.4) for _ in range(count)]
    texts = [f"w{rng.randrange(9)} " + " ".join(f"{y}x {y}y" for y in own) for own in labels]
    return Examples(tuple(texts), tuple(tuple(sorted([*own, "always"])) for own in labels))


def vague(common, rare, seed):
    """Texts whose words only lean towards their class."""
    rng = random.Random(seed)
    labels = rng.sample(["common"] * common + ["rare"] * rare, common + rare)
    words = {"common": range(0, 20), "rare": range(6, 26)}
    texts = [" ".join(f"w{rng.choice(words[label])}" for _ in range(3)) for label in labels]
    return Examples(tuple(texts), tuple(labels))


@pytest.mark.parametrize(("epochs", "right"), [(1, 2568), (10, 2638)])
def test_the_tutorials_exact_perceptron_results(corpus, epochs, right):
    data = corpus("titles_en", dev_fraction=0)
    model = OnlinePerceptron(epochs=epochs)
    model.fit(data.train)
    assert accuracy(model, data.test) == right / 2823


def test_the_perceptron_says_the_later_label_at_zero_and_updates_on_mistakes_alone():
    model = OnlinePerceptron(epochs=1)
    model.fit(Examples(("yes yes", "no both", "both both yes"), ("b", "a", "b")))
    assert dict(zip(model.featurizer.names(), model.W[:, 0], strict=True)) == {
        "UNI:yes": 1,
        "UNI:no": -1,
        "UNI:both": 1,
    }
    assert model.predict(["unseen", "no"]) == ["b", "a"]


def test_with_more_classes_it_adds_to_the_right_one_and_takes_from_the_wrong_one():
    model = OnlinePerceptron(epochs=1)
    model.fit(Examples(("x x", "y", "z"), ("a", "b", "c")))
    assert model.W.tolist() == [[2, 0, -2], [0, 1, -1], [0, 0, 0]]


@pytest.mark.parametrize("classes", [2, 4])
def test_naive_bayes_gives_scikit_learns_probabilities(classes):
    train, test = topics(41, classes), topics(10, classes, seed=1)
    model = NaiveBayes()
    model.fit(train)
    peer = make_pipeline(CountVectorizer(ngram_range=(1, 2), binary=True), MultinomialNB())
    peer.fit(train.texts, train.labels)
    assert model.scores(test.texts) == pytest.approx(peer.predict_proba(test.texts), rel=1e-4)


def test_nbsvm_with_beta_0_weighs_by_the_log_count_ratio_alone():
    model = Nbsvm(beta=0, features={"weighting": "binary"})
    model.fit(Examples(("good good", "good film", "bad film"), ("pos", "pos", "neg")))
    ratio = np.log(np.array([3, 2, 1]) / 6) - np.log(np.array([1, 2, 2]) / 5)
    assert model.W[:, 0] / model.W[0, 0] == pytest.approx(ratio / ratio[0])
    assert model.b == 0


def test_naive_bayes_refuses_negative_features():
    with pytest.raises(NnexpError, match="negative"):
        NaiveBayes(features={"name": "numeric"}).fit(Examples(("1 -1", "0 1"), ("a", "b")))


def test_training_leaves_the_shared_features_untouched():
    train = topics(30)
    _, shared = fit_featurizer(TermSettings(), Tokenizer(), train.inputs)
    before = shared.copy()
    for family in LINEAR.values():
        family(features={}).fit(train)
    assert (shared != before).nnz == 0


def test_stopping_short_of_convergence_is_a_warning(caplog):
    Svm(max_iter=1, C=100).fit(topics(20))
    assert "model.max_iter" in caplog.text


@each_linear_model
def test_several_labels_with_one_that_all_examples_have_and_one_that_a_single_has(family, tmp_path):
    train, test = tagged(200) + Examples(("odd",), (("always", "once"),)), tagged(50, seed=2)
    model = family().fit(train, tagged(100, seed=1))
    assert model.classes == ["a", "always", "b", "once"]
    assert model.predict(test.texts) == list(test.labels)
    save_model(model, tmp_path)
    assert model.W.dtype == np.float32
    assert np.array_equal(load_model(tmp_path).scores(test.texts), model.scores(test.texts))


def test_majority_gives_each_of_several_labels_its_share():
    model = Majority().fit(Examples(("x",) * 4, (("a", "b"), ("a",), ("a",), ())))
    assert model.scores(["y"]).tolist() == [[0.75, 0.25]]
    assert model.predict(["y"]) == [("a",)]


@each_linear_model
@pytest.mark.full
def test_balanced_weights_give_about_what_repeating_the_rare_rows_gives(family):
    def rare_found(train):
        rows = [i for i, y in enumerate(train.labels) for _ in range(9 if y == "rare" else 1)]
        repeated = train.take(random.Random(0).sample(rows, len(rows)))
        trials = (None, train), ("balanced", train), (None, repeated)
        models = (family(class_weight=weight).fit(examples) for weight, examples in trials)
        return [model.predict(vague(0, 500, seed=1).texts).count("rare") / 500 for model in models]

    # A perceptron's last weights swing widely from one training set to the next.
    plain, balanced, wanted = np.mean([rare_found(vague(900, 100, s)) for s in range(0, 16, 2)], 0)
    assert balanced == pytest.approx(wanted, abs=0.15)
    assert abs(balanced - wanted) < abs(plain - wanted) / 2


@pytest.mark.parametrize("name", ["Svm", "Logreg", "saga", "NaiveBayes", "Nbsvm"])
def test_a_model_that_says_it_ignores_the_seed_does(name):
    first, second = (LINEAR[name](seed).fit(vague(40, 20, seed=0)) for seed in (1, 2))
    assert vars(type(first))["ignores_seed"]
    assert np.array_equal(first.W, second.W)


def test_logistic_regression_too_large_for_lbfgs_is_solved_by_saga(monkeypatch):
    train, texts = topics(200, 5), topics(20, 5, seed=1).texts
    small = Logreg().fit(train)
    monkeypatch.setattr(scikit, "_MOST_LBFGS_WEIGHTS", small.W.size - 1)
    large = Logreg().fit(train)
    assert np.array_equal(large.W, Logreg(solver="saga").fit(train).W)
    assert large.scores(texts) == pytest.approx(small.scores(texts), abs=0.15)


def test_an_svm_on_many_examples_converges_in_few_passes(monkeypatch, caplog):
    train = vague(500, 500, seed=0)
    exact = Nbsvm().fit(train)
    monkeypatch.setattr(scikit, "_MOST_EXAMPLES_SOLVED_EXACTLY", 999)
    quick = Nbsvm(max_iter=100).fit(train)
    assert "converged" not in caplog.text
    assert not np.array_equal(quick.W, exact.W)
    assert accuracy(quick, train) == pytest.approx(accuracy(exact, train), abs=0.01)


def test_solve_takes_its_weights_under_their_released_name():
    rows, targets = csr_matrix(np.eye(2)), np.array([0, 1])
    old, _ = Svm().solve(rows, targets, importance=np.array([1.0, 3.0]))
    new, _ = Svm().solve(rows, targets, sample_weight=np.array([1.0, 3.0]))
    assert old.tolist() == new.tolist()


@pytest.mark.parametrize("family", [Svm, Nbsvm])
@pytest.mark.parametrize("train", [topics(60, 5), tagged(60)], ids=["one label", "several"])
def test_svms_solved_side_by_side_are_those_solved_one_by_one(family, train, monkeypatch):
    one_by_one = family(tol=2e-4, class_weight="balanced").fit(train)
    monkeypatch.setattr(scikit, "_FEWEST_SIDE_BY_SIDE", 2)
    monkeypatch.setattr(scikit, "_MOST_SIDE_BY_SIDE", 2)
    together = family(tol=2e-4, class_weight="balanced").fit(train)
    assert not np.array_equal(together.W, one_by_one.W)
    assert together.scores(train.texts) == pytest.approx(one_by_one.scores(train.texts), abs=1e-3)


def test_nbsvm_on_many_examples_stops_after_ten_passes_unless_given_a_tolerance(monkeypatch):
    monkeypatch.setattr(scikit, "_MOST_EXAMPLES_SOLVED_EXACTLY", 99)
    train = vague(500, 500, seed=0)
    W = Nbsvm(C=10).fit(train).W
    assert np.array_equal(W, Nbsvm(C=10, tol=0.5, max_iter=10).fit(train).W)
    assert not np.array_equal(W, Nbsvm(C=10, tol=0.5).fit(train).W)
