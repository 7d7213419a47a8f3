"""What every file in conf/model/ must do."""

import json

import numpy as np
import pytest
import torch

from nnexp import bundled
from nnexp.data.examples import Examples
from nnexp.models.folder import load_model, save_model
from tests.support import ROOT, accuracy, configured, topics

NEED_AN_ENCODER = {"frozen", "transformer"}  # tests/full holds them to the contract
MODELS = sorted({file.stem for file in (bundled.CONF / "model").glob("*.yaml")} - NEED_AN_ENCODER)
LANGUAGE_MODELS = [name for name in MODELS if name.endswith("_lm")]
CLASSIFIERS = [name for name in MODELS if name not in LANGUAGE_MODELS]
TRAIN, DEV, TEST = (topics(count, 3, seed) for seed, count in enumerate([300, 60, 60]))


def untrained(name, *overrides):
    return configured(f"model={name}", *["data=wiki_en"] * (name in LANGUAGE_MODELS), *overrides)


def trained(name, *overrides):
    model = untrained(name, *overrides)
    model.fit(TRAIN, DEV)
    return model


@pytest.mark.parametrize("name", [name for name in MODELS if name != "ensemble"])
def test_the_config_file_and_the_class_have_the_same_defaults(name):
    model = untrained(name)
    assert model.settings == type(model)().settings


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_fixes_the_result_and_leaves_global_generators_alone(name):
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()[1]
    first, second = trained(name, "seed=7"), trained(name, "seed=7")
    assert first.grade(TEST) == second.grade(TEST)
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert np.array_equal(np.random.get_state()[1], numpy_state)


@pytest.mark.parametrize("name", ["perceptron", "mlp", "torch_mlp", "dan", "ffnn_lm"])
def test_another_seed_gives_another_model(name):
    assert trained(name, "seed=0").grade(TEST) != trained(name, "seed=1").grade(TEST)


@pytest.mark.parametrize("name", MODELS)
def test_it_saves_as_json_and_safetensors_and_loads_whole(name, tmp_path):
    model = (
        trained(name, "model.device=cpu")
        if "device" in dict(untrained(name).settings)
        else trained(name)
    )
    save_model(model, tmp_path)
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".safetensors"}
    assert load_model(tmp_path).grade(TEST) == model.grade(TEST)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_saved_in_format_1_still_gives_its_answers(name):
    stored = ROOT / "tests" / "stored" / "models-1"
    expected = json.loads((stored / "expected.json").read_text())
    graded = load_model(stored / name).grade(Examples(*map(tuple, expected["examples"])))
    numbers = graded.log_probability if name in LANGUAGE_MODELS else graded.confidence
    assert numbers == pytest.approx(expected[name]["numbers"], abs=1e-4)
    assert getattr(graded, "predicted", None) == expected[name]["labels"]


@pytest.mark.parametrize("name", MODELS)
def test_refitting_repeats_the_kept_epochs(name):
    model = trained(name)
    before, rates = model.grade(TEST), [epoch.lr for epoch in model.kept_epochs]
    model.refit(TRAIN)
    assert [epoch.lr for epoch in model.kept_epochs] == rates
    assert model.grade(TEST) == before


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name != "majority"])
def test_a_classifier_learns(name, classes):
    model = untrained(name)
    model.fit(topics(600, classes), topics(50, classes, seed=1))
    assert accuracy(model, topics(100, classes, seed=2)) >= 0.95


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_empty_and_unknown_texts_get_proper_scores(name):
    model = trained(name)
    for texts in [[""], ["never seen", "", "c1x0 c1x1 " * 5000]]:
        scores = model.scores(texts)
        assert scores.shape == (len(texts), 3)
        assert scores.min() >= 0
        assert scores.sum(axis=1) == pytest.approx(1)
    assert model.predict([]) == []


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_label_that_training_never_showed_counts_as_wrong(name):
    model = untrained(name)
    model.fit(TRAIN, DEV + Examples(("w1",), ("dog",)))
    assert model.classes == ["c0", "c1", "c2"]
    assert accuracy(model, Examples(TEST.texts, ("dog",) * len(TEST))) == 0


@pytest.mark.parametrize(
    "name",
    [
        n
        for n in CLASSIFIERS
        if n not in ("majority", "ensemble", "perceptron", "online_perceptron")
    ],
)
def test_balanced_weights_favour_the_rare_class(name):
    skewed = Examples(("a",) * 80 + ("b",) * 100 + ("b",) * 20, ("big",) * 180 + ("rare",) * 20)
    answers = []
    for weight in ["null", "balanced"]:
        model = untrained(name, f"model.class_weight={weight}")
        model.fit(skewed)
        answers += model.predict(["b"])
    assert answers == ["big", "rare"]


@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_a_language_model_gives_a_distribution_and_beats_a_uniform_one(name):
    model = trained(name)
    for history in [[0, 0, 0, 0], [0, 0, 2, 3], [5, 1, 1, 4]]:
        assert model.next_word(np.array(history)).sum() == pytest.approx(1)
    graded = model.grade(TEST)
    assert graded.tokens == [7] * len(TEST)
    assert graded.scores()["perplexity"] < len(model.vocabulary)
    assert set(model.generate(np.random.default_rng(0)).split()) <= set(model.vocabulary.terms)
