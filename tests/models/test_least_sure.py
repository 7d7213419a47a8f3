"""The texts to label next are unsure, varied and new."""

import pytest

from nnexp import Examples
from nnexp.models.least_sure import least_sure
from nnexp.models.naive_bayes import NaiveBayes


@pytest.fixture(scope="module")
def model():
    return NaiveBayes().fit(Examples(["good", "bad"] * 3, ["up", "down"] * 3))


def chosen(model, texts, count, labelled=()):
    return [one.text for one in least_sure(model, Examples(texts), count, labelled)]


def test_the_least_sure_come_first(model):
    assert chosen(model, ["good", "neither", "bad", "good bad"], 2) == ["neither", "good bad"]


def test_blanks_copies_and_labelled_texts_are_left_out(model):
    texts = ["", "Seen  before", "new", "NEW", "good"]
    assert chosen(model, texts, 5, labelled=["seen before"]) == ["new", "good"]


def test_near_copies_wait_until_nothing_else_is_left(model):
    texts = [*(f"your order number {i} has been sent" for i in range(50)), "good grief"]
    assert chosen(model, texts, 3) == [texts[0], "good grief", texts[1]]


def test_with_several_labels_the_nearest_decision_counts():
    texts = ["red", "blue", "red blue", "plain"] * 3
    model = NaiveBayes().fit(Examples(texts, [["r"], ["b"], ["b", "r"], []] * 3))
    assert chosen(model, ["red red red blue blue blue", "unheard"], 1) == ["unheard"]
