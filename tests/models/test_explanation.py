"""An explanation names the words that move a model's answer."""

import random

import numpy as np
import pandas as pd
import pytest

from nnexp import Examples, TextClassifier, TextRegressor
from nnexp.models.explanation import MOST_WORDS, pieces_of
from nnexp.models.frozen import Frozen
from nnexp.models.majority import Majority
from nnexp.models.naive_bayes import NaiveBayes
from nnexp.models.scikit import Svm

CUES = {
    "billing": ["refund", "invoice"],
    "login": ["password", "locked"],
    "post": ["parcel", "late"],
}
FILLERS = "please my the today again about help with our team".split()  # noqa: SIM905
CHARACTERS = {"characters": (2, 4), "weighting": "tfidf"}


def tickets(size=90, seed=0):
    generator = random.Random(seed)
    labels = [list(CUES)[i % 3] for i in range(size)]
    texts = []
    for label in labels:
        words = [generator.choice(CUES[label]), *generator.sample(FILLERS, 6)]
        texts.append(" ".join(generator.sample(words, len(words))))
    return texts, labels


def weights_of(model, text):
    return dict(model.explain([text])[0]["words"])


@pytest.fixture(scope="module")
def svm():
    return Svm(features=CHARACTERS, lowercase=True).fit(Examples(*tickets()))


def test_whole_words_speak_for_and_against_though_the_model_reads_characters(svm):
    [explanation] = svm.explain(["Refund the invoice, please: refund! Password"])
    words = dict(explanation["words"])
    assert explanation["label"] == "billing"
    assert words.keys() == {"Refund", "the", "invoice", "please", "Password"}
    assert words["Refund"] > 0 > words["Password"]
    assert list(words.values()) == sorted(words.values(), key=abs, reverse=True)


def test_a_weight_is_the_fall_in_the_log_odds(svm):
    whole, without = svm.predict_proba(["my parcel today", "my today"])[:, 2]
    fall = np.log(whole / (1 - whole)) - np.log(without / (1 - without))
    assert weights_of(svm, "my parcel today")["parcel"] == pytest.approx(fall, rel=1e-3)


@pytest.mark.parametrize("name", ["naive_bayes", pytest.param("ensemble", marks=pytest.mark.full)])
def test_removing_the_top_words_moves_the_answer_more_than_removing_random_ones(name):
    estimator = TextClassifier(name).fit(*tickets(300))
    texts, _ = tickets(30, seed=1)
    generator = random.Random(0)

    def probability_without(choose):
        left = []
        for text, explanation in zip(texts, estimator.explain(texts), strict=True):
            gone = choose(text, explanation)
            left.append(" ".join(word for word in text.split() if word not in gone))
        answers = estimator.predict_proba(texts).argmax(axis=1)
        return estimator.predict_proba(left)[range(len(texts)), answers].mean()

    top = probability_without(lambda _, one: [word for word, _ in one["words"][:2]])
    chance = probability_without(lambda text, _: generator.sample(text.split(), 2))
    assert top < chance - 0.15


def test_scripts_without_spaces_have_words_too():
    assert pieces_of("ฉันต้องการเงิน ok") == ["ฉัน", "ต้องการ", "เงิน", " ", "ok"]
    texts = ["今天需要退款", "请尽快退款", "今天需要密码", "请尽快发密码"]
    model = Svm(features={"characters": (1, 2)}).fit(Examples(texts, ["a", "a", "b", "b"]))
    assert next(iter(weights_of(model, "😀我们今天申请退款"))) == "退款"


def test_texts_and_models_with_nothing_to_say_give_no_words(svm):
    assert svm.explain([]) == []
    assert [one["words"] for one in svm.explain(["", "?!"])] == [[], []]
    assert weights_of(Majority().fit(Examples(*tickets())), "refund " * 200) == {}


class Counting(Majority):
    """It answers by one word among the first `reads` characters, and counts what it is given."""

    reads, characters = None, 0

    def scores(self, texts):
        self.characters += sum(map(len, texts))
        return [[0.1, 0.9] if "needle" in text[: self.reads] else [0.6, 0.4] for text in texts]


@pytest.mark.parametrize(("place", "reads"), [(70, 1000), (19_000, None)])
def test_a_long_text_costs_a_bounded_amount_and_its_word_is_found(place, reads):
    model = Counting().fit(Examples(["a", "b"], ["a", "b"]))
    model.reads = reads
    words = [f"word{i}" for i in range(20_000)]
    words[place] = "needle"
    assert list(weights_of(model, " ".join(words))) == ["needle"]
    assert model.characters < 10 * len(" ".join(words))


def test_a_model_that_a_long_text_leaves_certain_still_names_its_words():
    model = NaiveBayes().fit(Examples(*tickets()))
    words = weights_of(model, "refund invoice today " * 300)
    assert min(words["refund"], words["invoice"]) > abs(words.get("today", 0))
    assert len(words) <= MOST_WORDS


def test_with_several_labels_words_speak_for_those_chosen_or_for_none():
    texts = ["red x", "blue x", "red blue x", "plain x"] * 5
    model = NaiveBayes().fit(Examples(texts, [["r"], ["b"], ["b", "r"], []] * 5))
    both, neither = model.explain(["red blue x", "plain x"])
    assert both["label"] == ("b", "r")
    assert min(dict(both["words"])["red"], dict(both["words"])["blue"]) > 0
    assert (neither["label"], neither["words"][0][0]) == ((), "plain")
    assert neither["words"][0][1] > 0


def test_a_regressors_weights_are_in_its_unit_and_its_columns_stay_as_they_are():
    table = pd.DataFrame({"text": ["good x", "bad x", "x"] * 20, "plan": ["p", "q"] * 30})
    numbers = np.array([100, -100, 0] * 20) + 1000 * (table.plan == "q")
    estimator = TextRegressor(feature_columns=["plan"], alpha=0.01).fit(table, numbers)
    good, bad = estimator.explain(table[:2])
    assert good["words"][0] == ("good", pytest.approx(100, abs=10))
    assert bad["words"][0] == ("bad", pytest.approx(-100, abs=10))
    assert bad["label"] == pytest.approx(900, abs=10)


def test_either_text_of_a_pair_has_its_say_and_labels_keep_their_type():
    texts, labels = tickets()
    pairs = [("hello there", text) for text in texts]
    estimator = TextClassifier("svm").fit(pairs, [list(CUES).index(label) for label in labels])
    [explanation] = estimator.explain([("hello there", "my parcel")])
    assert (explanation["label"], explanation["words"][0][0]) == (2, "parcel")


@pytest.mark.full
def test_an_encoder_keeps_none_of_the_shortened_texts_on_disk(tmp_path, monkeypatch):
    from nnexp.models.toy_data import topics
    from tests import tiny_encoders

    monkeypatch.setenv("NNEXP_CACHE_DIR", str(tmp_path / "cache"))
    train = topics(30, 3)
    (tmp_path / "encoder").mkdir()
    model = Frozen(encoder=tiny_encoders.bert(tmp_path / "encoder")).fit(train)
    [cache] = (tmp_path / "cache" / "encodings").glob("*.db")
    before = cache.read_bytes()
    assert all(one["words"] for one in model.explain(train.texts[:5]))
    assert cache.read_bytes() == before
