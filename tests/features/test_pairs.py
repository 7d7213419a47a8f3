import random

import numpy as np
import pytest

from nnexp.data.examples import Examples, Inputs, Pair
from nnexp.errors import NnexpError
from nnexp.features.choice import fit_featurizer
from nnexp.features.terms import TermSettings
from nnexp.features.tokens import Tokenizer
from nnexp.models.folder import load_model, save_model
from nnexp.models.naive_bayes import NaiveBayes
from nnexp.models.scikit import Svm
from tests.support import accuracy


def names(text, **values):
    return set(fit_featurizer(TermSettings(**values), Tokenizer(), Inputs([text]))[0].names())


def echoes(count, seed):
    """Whether the second text repeats a word of the first, which neither shows alone."""
    rng, pairs = random.Random(seed), []
    for i in range(count):
        words = [f"w{n}" for n in rng.sample(range(50), 4)]
        pairs.append(Pair(" ".join(words[:3]), words[0] if i % 2 else words[3]))
    return Examples(tuple(pairs), ("new", "echo") * (count // 2))


def test_comparing_names_each_side_the_swaps_and_the_overlap():
    found = names(Pair("a dog runs fast", "a cat"))
    assert {name for name in found if "trigrams" not in name} == {
        *("BOTH:a", "FIRST:dog", "FIRST:runs", "FIRST:fast", "SECOND:cat"),
        *("SWAP:dog cat", "SWAP:runs cat", "SWAP:fast cat"),
        *("OVERLAP:20% of first words", "OVERLAP:50% of second words", "OVERLAP:20% of all words"),
    }


@pytest.mark.parametrize(
    ("pair", "words"), [("first", ["a"]), ("second", ["b"]), ("joined", ["a", "|||", "b"])]
)
def test_the_other_ways_see_plain_words(pair, words):
    assert names(Pair("a", "b"), pair=pair) == {f"UNI:{word}" for word in words}


def test_a_pair_is_not_taken_for_the_text_that_it_equals():
    assert names(Pair("x", "y")) != names("x ||| y")


def test_long_texts_give_few_swaps():
    first, second = (" ".join(f"{letter}{i}" for i in range(1000)) for letter in "ab")
    assert sum(name.startswith("SWAP:") for name in names(Pair(first, second))) == 144


def test_one_text_of_a_pair_needs_pairs():
    with pytest.raises(NnexpError, match=r"data\.pair_column"):
        names("a", pair="second")


@pytest.mark.parametrize("family", [Svm, NaiveBayes])
def test_only_comparing_learns_what_neither_text_shows_and_it_is_saved(family, tmp_path):
    train, test = echoes(200, 0), echoes(100, 1) + Examples((Pair("", ""),), ("new",))
    assert accuracy(family(features={"pair": "joined"}).fit(train), test) < 0.75
    model = family(features={"characters": [2, 3], "weighting": "tfidf"}).fit(train)
    assert accuracy(model, test) > 0.95
    save_model(model, tmp_path)
    assert np.array_equal(load_model(tmp_path).scores(test.texts), model.scores(test.texts))
