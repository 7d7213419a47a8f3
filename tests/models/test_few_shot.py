"""What few_shot and zero_shot make of labels, with an encoder that sums a vector for each word."""

import zlib

import numpy as np
import pytest

import nnexp
from nnexp.data.examples import Examples
from nnexp.features import encoder
from nnexp.models.few_shot import FewShot, ZeroShot
from tests import tiny_encoders
from tests.support import accuracy, configured

WORDS = ["apple", "boat", "cloud", "drum"]


def about(count, seed, names=WORDS):
    """Texts in which one word tells the class, among six that do not."""
    rng = np.random.default_rng(seed)
    noise = (" ".join(f"w{i}" for i in rng.integers(200, size=6)) for _ in range(4 * count))
    texts = [f"{word} {rest}" for word, rest in zip(WORDS * count, noise, strict=True)]
    return Examples(texts, list(names) * count)


@pytest.fixture
def settings(monkeypatch, tmp_path):
    def vector(word):
        return np.random.default_rng(zlib.crc32(word.strip(".:").encode())).normal(size=64)

    def encode(self, texts):
        sums = [sum(map(vector, text.split())).astype(np.float32) for text in texts]
        return encoder.csr_matrix(np.array(sums))

    monkeypatch.setattr(encoder.Encoder, "fit", encode)
    monkeypatch.setattr(encoder.Encoder, "transform", encode)
    return {"encoders": [str(tmp_path)]}


def few_shot_scores(names, shots, settings):
    return FewShot(**settings).fit(about(shots, 0, names)).scores(about(25, 1).texts)


def test_names_help_where_examples_are_fewest(settings):
    named, numbered = (
        accuracy(FewShot(**settings).fit(about(1, 0, names)), about(25, 1, names))
        for names in (WORDS, "0123")
    )
    assert named > numbered + 0.2


def test_misleading_names_are_ignored_as_numbers_are(settings):
    misled = few_shot_scores(WORDS[::-1], 5, settings)
    assert misled[:, ::-1] == pytest.approx(few_shot_scores("0123", 5, settings), abs=1e-5)


def test_zero_shot_reads_descriptions_and_no_training_text(settings):
    def trained(train):
        model = ZeroShot(**settings)
        model.label_descriptions = dict(zip("0123", WORDS, strict=True))
        return model.fit(train)

    test = about(25, 1, "0123")
    model, misled = trained(about(1, 0, "0123")), trained(about(9, 2, "3210"))
    assert accuracy(model, test) > 0.8
    assert np.array_equal(model.scores(test.texts), misled.scores(test.texts))


def test_zero_shot_prefers_no_class_if_the_labels_say_nothing(settings, caplog):
    model = ZeroShot(**settings).fit(about(2, 0, "4567"))
    assert model.scores(["apple"]) == pytest.approx(0.25)
    assert "data.label_descriptions" in caplog.text


@pytest.mark.parametrize("name", ["few_shot", "zero_shot"])
def test_the_config_file_and_the_class_have_the_same_defaults(name):
    model = configured(f"model={name}")
    assert model.settings == type(model)().settings


@pytest.mark.full
@pytest.mark.parametrize("model_class", [FewShot, ZeroShot])
def test_it_keeps_the_contract_with_real_encoders(model_class, tmp_path, monkeypatch):
    monkeypatch.setenv("NNEXP_CACHE_DIR", str(tmp_path))
    encoders = [tiny_encoders.bert(tmp_path / str(i), i, initializer_range=0.2) for i in (0, 1)]
    nnexp.check_model(model_class, encoders=encoders)
