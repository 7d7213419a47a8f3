import math
from collections import Counter

import numpy as np
import pytest

from nnexp.data.examples import Examples
from nnexp.models.ngram_lm import NgramLm


def test_a_bigram_model_worked_by_hand():
    model = NgramLm(order=2)
    model.fit(Examples(("a b", "a b", "b a")))
    # Too few n-grams to estimate discounts, so they are 0.5, 1 and 1.5. Each of a, b and the end
    # follows two distinct words: (2 - 1) / 6, and half of the mass is spread over 4 words.
    unigram = 1 / 6 + 0.5 / 4
    # Each history saw one word twice and another once, and keeps 1.5 of its 3 for the unigrams.
    likely, unlikely = (2 - 1) / 3 + 0.5 * unigram, (1 - 0.5) / 3 + 0.5 * unigram
    graded = model.grade(Examples(("a b", "b a")))
    assert graded.log_probability == pytest.approx([3 * math.log(likely), 3 * math.log(unlikely)])


def test_words_seen_once_teach_it_the_unknown_word():
    model = NgramLm()
    model.fit(Examples(("a a rare", "a a scarce")))
    assert model.vocabulary.terms[1:] == ["<unk>", "a"]
    assert len(set(model.grade(Examples(("a a rare", "a a novel"))).log_probability)) == 1


def test_samples_follow_the_model():
    model = NgramLm(order=3)
    model.fit(Examples(("a b",) * 150 + ("c d",) * 50))
    rng = np.random.default_rng(0)
    drawn = Counter(model.generate(rng) for _ in range(400))
    assert drawn["a b"] == pytest.approx(300, abs=30)
    assert drawn["c d"] == pytest.approx(100, abs=30)


@pytest.mark.full
def test_the_published_perplexity_on_the_penn_treebank(corpus):
    data = corpus("ptb")
    model = NgramLm()
    model.fit(data.train)
    graded = model.grade(data.test)
    assert (len(model.vocabulary), sum(graded.tokens)) == (10_000, 82_430)
    assert graded.scores()["perplexity"] == pytest.approx(141.2, abs=0.5)
