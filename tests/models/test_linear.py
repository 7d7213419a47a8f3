import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.features.choice import fit_featurizer
from nnexp.features.terms import TermSettings
from nnexp.features.tokens import Tokenizer
from nnexp.models.naive_bayes import NaiveBayes, Nbsvm
from nnexp.models.online_perceptron import OnlinePerceptron
from nnexp.models.scikit import Logreg, Svm
from tests.support import accuracy, topics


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
    assert model.scores(test.texts) == pytest.approx(peer.predict_proba(test.texts))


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
    _, shared = fit_featurizer(TermSettings(), Tokenizer(), train.texts)
    before = shared.copy()
    for family in Logreg, Svm, Nbsvm, OnlinePerceptron:
        family(features={}).fit(train)
    assert (shared != before).nnz == 0


def test_stopping_short_of_convergence_is_a_warning(caplog):
    Svm(max_iter=1, C=100).fit(topics(20))
    assert "model.max_iter" in caplog.text
