"""The features and the model that `strong` adds for numbers."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import paired_cosine_distances

from nnexp.data.examples import Examples, Inputs, Pair
from nnexp.features.choice import fit_featurizer
from nnexp.features.terms import TermSettings
from nnexp.features.tokens import Tokenizer
from nnexp.models.folder import load_model, save_model
from nnexp.models.scikit import Ridge
from nnexp.tasks import REGRESSION

SIMILARITY = {"pair": "similarity", "characters": (2, 3)}
PAIRS = [Pair("a dog runs", "a cat runs"), Pair("a a dog", "a dog"), Pair("dog", "")]


def fitted(pairs):
    return fit_featurizer(TermSettings(**SIMILARITY), Tokenizer(), Inputs(pairs))


def test_similarity_has_each_pairs_cosine():
    featurizer, rows = fitted(PAIRS)
    assert len(featurizer.names()) == rows.shape[1]
    cosines = rows[:, featurizer.names().index("COSINE:words")].toarray().ravel()
    # The columns are a, dog, runs and cat.
    first, second = [[1, 1, 1, 0], [2, 1, 0, 0]], [[1, 0, 1, 1], [1, 1, 0, 0]]
    expected = [*(1 - paired_cosine_distances(first, second)), 0]
    assert cosines == pytest.approx(3 * np.array(expected))


def test_similarity_ignores_the_order_of_a_pair():
    featurizer, rows = fitted(PAIRS)
    swapped = featurizer.transform([Pair(pair.second, pair.first) for pair in PAIRS])
    assert swapped.toarray() == pytest.approx(rows.toarray())


def overlaps(count, seed):
    """Pairs of four words each, labelled with how many they share."""
    rng, pairs = np.random.default_rng(seed), []
    shared = rng.integers(0, 5, count)
    for n in shared:
        words = [f"w{i}" for i in rng.choice(100, 8, replace=False)]
        pairs.append(Pair(" ".join(words[:4]), " ".join(words[4 - n : 8 - n])))
    return Examples(pairs, shared.tolist())


def test_ridge_learns_how_much_two_texts_share_and_keeps_it_when_stored(tmp_path):
    test = overlaps(100, seed=1)
    model = Ridge(features={"pair": "similarity"}).fit(overlaps(300, seed=0))
    predicted = model.predict(test.texts)
    assert np.corrcoef(predicted, np.array(test.labels, float))[0, 1] > 0.95
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path / "model").predict(test.texts) == predicted


def test_scaled_terms_help_where_few_words_matter():
    def reviews(count, seed):
        rng = np.random.default_rng(seed)
        stars = rng.integers(0, 5, count)
        texts = [f"stars{n} " + " ".join(map(str, rng.integers(0, 30, 20))) for n in stars]
        return Examples(texts, stars.tolist())

    def error(**settings):
        model = Ridge(features={"ngrams": 1}, alpha=30, **settings).fit(reviews(300, seed=0))
        test = reviews(100, seed=1)
        return np.abs(model.predict(test.texts) - np.array(test.labels, float)).mean()

    assert error(scale_terms=True) < error() / 2


@pytest.mark.parametrize(
    ("number", "text"), [(1 / 3, "0.3333333"), (2e-9, "2e-09"), (1700000164.4321, "1700000164.432")]
)
def test_a_printed_number_keeps_the_digits_that_matter(number, text):
    assert REGRESSION.label_text(number, str) == text


@pytest.mark.full
def test_errors_in_different_units_have_no_average(command, here):
    for name, unit in ("metres", 1), ("millimetres", 1000):
        here.write(
            f"{name}.labeled", "".join(f"{i % 7 * unit}\tw{i % 7} x{i}\n" for i in range(60))
        )
        command(
            "train",
            "model=ridge",
            "data=files",
            f"data.train={name}.labeled",
            "data.task=regression",
        )
    assert "No average" in command("table", "nnexp", "--average")
    assert "No average" not in command("table", "nnexp", "--average", "--metric", "pearson")
