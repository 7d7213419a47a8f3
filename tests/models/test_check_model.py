"""`check_model` passes the model in the docs, and names what is wrong with broken ones."""

import re

import numpy as np
import pytest

import nnexp
from nnexp.errors import NnexpError
from nnexp.models.naive_bayes import NaiveBayes
from nnexp.models.ngram_lm import NgramLm
from tests.support import ROOT

PAGE, DOCS = (ROOT / "docs" / "python.md").read_text(), {}
exec(re.search(r"# length_model.py\n(.*?)```", PAGE, re.S)[1], DOCS)
Length = DOCS["Length"]


class Unseeded(Length):
    def learn(self, train, supervision):
        self.means = 20 + 10 * np.random.random(len(self.classes))


class Seeded(Length):
    ignores_seed = True

    def learn(self, train, supervision):
        self.means = 20 + 10 * self.rng.random(len(self.classes))


class Forgetful(Length):
    def restore(self, state, weights):
        super().restore(state, {"means": weights["means"].round()})


class Hoarding(Length):
    lengths = targets = ()

    def learn(self, train, supervision):
        self.lengths += tuple(map(len, train.texts))
        self.targets += tuple(train.targets)
        self.means = np.bincount(self.targets, self.lengths) / np.bincount(self.targets)


class Unnormalized(Length):
    def scores(self, texts):
        return super().scores(texts) / 2


class FailsOnEmpty(Length):
    def scores(self, texts):
        assert all(text.split()[0] for text in texts)
        return super().scores(texts)


class Sociable(Length):
    def scores(self, texts):
        return np.roll(super().scores(texts), 1, axis=0)


class ReadsLetters(Length):
    def predict(self, texts):
        return super().predict(list(texts))


class Contrary(Length):
    def predict_proba(self, texts):
        return super().predict_proba(texts)[:, ::-1]


class Boastful(Length):
    tasks = "classification", "multi_label"


class Unweighted(NaiveBayes):
    def learn(self, train, supervision):
        ones = np.ones(len(train.texts))
        super().learn(nnexp.TrainingSet(train.texts, train.targets, ones), supervision)


class Leaky(NgramLm):
    def log_probabilities(self, windows):
        return super().log_probabilities(windows) + 0.1


class Unfinished(nnexp.Classifier):
    schema = nnexp.ClassifierSettings


def test_the_model_in_the_docs_passes_as_a_class_or_an_instance():
    nnexp.check_model(Length, sharpness=0.5)
    nnexp.check_model(model := Length(sharpness=2))
    assert not hasattr(model, "means")


@pytest.mark.parametrize(
    ("family", "rule"),
    [
        (Unseeded, "seed"),
        (Seeded, "ignores seed"),
        (Forgetful, "saving"),
        (Hoarding, "refit"),
        (Unnormalized, "proper scores"),
        (FailsOnEmpty, "proper scores: IndexError"),
        (Sociable, "proper scores: a text's scores must not depend"),
        (ReadsLetters, "input kinds"),
        (Contrary, "calibration"),
        (Boastful, "several labels"),
        (Unweighted, "class weight"),
        (Leaky, "distribution"),
        (Unfinished, "training: .* learn"),
    ],
)
def test_a_broken_rule_is_named(family, rule):
    with pytest.raises(NnexpError, match=rf"(?s){family.__name__} breaks .*\n- {rule}"):
        nnexp.check_model(family)


def test_every_broken_rule_is_listed_and_no_other():
    class Both(Seeded, Contrary):
        ignores_seed = True

    with pytest.raises(NnexpError) as caught:
        nnexp.check_model(Both)
    assert re.findall("- (.*?):", str(caught.value)) == ["ignores seed", "calibration"]


def test_what_is_no_model_or_no_setting_is_refused():
    with pytest.raises(NnexpError, match=r"subclass nnexp\.Classifier"):
        nnexp.check_model("svm")
    with pytest.raises(NnexpError, match=r"Did you mean model\.sharpness"):
        nnexp.check_model(Length, sharpnes=1)
