import time
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from nnexp.data.examples import Inputs
from nnexp.errors import NnexpError
from nnexp.features.choice import featurize, fit_featurizer
from nnexp.features.featurizer import Numeric
from nnexp.features.terms import Terms, TermSettings
from nnexp.features.tokens import Tokenizer
from nnexp.utils.stopwatch import timed
from tests.support import topics


def by_name(featurizer, text):
    row, names = featurizer.transform([text]), featurizer.names()
    return {names[i]: value for i, value in zip(row.indices, row.data.tolist(), strict=True)}


def fitted(texts, **values):
    featurizer = Terms(TermSettings(**values), Tokenizer())
    featurizer.fit(texts)
    return featurizer


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("whitespace", "Don't  stop,\u00a0now\t!", ["Don't", "stop,", "now", "!"]),
        ("words", "Don't stop, (now)!", ["Don't", "stop", ",", "(", "now", ")", "!"]),
        ("words", "我用iPhone。", ["我", "用", "iPhone", "。"]),
        ("words", "हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("words", "ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("characters", "a b👍🏽", ["a", "b", "👍🏽"]),
        ("whitespace", unicodedata.normalize("NFD", "café"), ["café"]),
    ],
)
def test_tokenizers(name, text, tokens):
    assert Tokenizer(name)(text) == tokens


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(), st.sampled_from(["words", "characters"]))
def test_tokens_hold_every_character_but_white_space(text, name):
    assert "".join(Tokenizer(name)(text)) == "".join(Tokenizer()(text))


def test_counts_keep_case_and_ignore_unseen_tokens():
    featurizer = fitted(["A a , ,"])
    assert by_name(featurizer, "a , new , ,") == {"UNI:a": 1, "UNI:,": 3}


def test_ngrams_binary_weights_and_a_minimum_count():
    featurizer = fitted(["a b a b c", "a b"], ngrams=2, weighting="binary", min_count=2)
    assert by_name(featurizer, "a b a b c") == {"UNI:a": 1, "UNI:b": 1, "BI:a b": 1}


def test_words_and_characters_match_scikit_learn():
    train, text = topics(30).texts, "w1 w1 c0x1 unseen w12x"
    expected = {}
    for options in {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 3)}:
        peer = TfidfVectorizer(sublinear_tf=True, **options).fit(train)
        row = peer.transform([text])
        for term, value in zip(peer.get_feature_names_out()[row.indices], row.data, strict=True):
            kind = "CHAR" if "analyzer" in options else ["UNI", "BI"][" " in term]
            expected[f"{kind}:{term}"] = value
    featurizer = fitted(train, ngrams=2, characters=(2, 3), weighting="tfidf")
    assert by_name(featurizer, text) == pytest.approx(expected, abs=1e-6)


def test_training_rows_equal_those_of_a_restored_featurizer():
    values, texts = TermSettings(characters=(1, 3), weighting="tfidf", min_count=2), topics(9).texts
    first, second = Terms(values, Tokenizer()), Terms(values, Tokenizer())
    rows = first.fit([*texts, ""])
    second.restore(first.state())
    assert np.allclose(rows.toarray(), second.transform([*texts, ""]).toarray())


def test_a_split_is_featurized_once():
    first, second = (
        fit_featurizer(TermSettings(), Tokenizer(), topics(9).inputs) for _ in range(2)
    )
    assert first[1] is second[1]
    assert featurize(first[0], topics(3).texts) is featurize(first[0], topics(3).texts)


def test_features_count_once_in_each_job_whichever_job_computed_them(monkeypatch):
    clock, train, dev = [0], topics(9, seed=11).texts, topics(3, seed=12).texts

    def tokenize(text):
        clock[0] += 1
        return text.split()

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(Tokenizer, "__call__", staticmethod(tokenize))
    for _job in range(2):
        with timed() as watch:
            featurizer, _ = fit_featurizer(TermSettings(), Tokenizer(), Inputs(train))
            for _epoch in range(5):
                featurize(featurizer, dev)
        assert watch.seconds == clock[0] == 9 + 3


@pytest.mark.parametrize("text", ["1", "1 x", "1 nan"])
def test_numeric_features_name_a_text_that_is_not_a_row(text):
    with pytest.raises(NnexpError, match=f"2 numbers .* not '{text}'"):
        Numeric().fit(["1 0", text])
