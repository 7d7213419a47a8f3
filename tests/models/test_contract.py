"""What every file in conf/model/ must do: keep the contract, and learn."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import nnexp
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.folder import load_model, save_model
from nnexp.models.toy_data import paired, skewed, tagged, topics
from nnexp.utils import bundled
from tests.support import ROOT, accuracy, configured

# The slow tests hold these to the contract.
NEED_AN_ENCODER = {"frozen", "transformer", "few_shot", "zero_shot"}
MODELS = sorted({file.stem for file in (bundled.CONF / "model").glob("*.yaml")} - NEED_AN_ENCODER)
LANGUAGE_MODELS = [name for name in MODELS if name.endswith("_lm")]
LEARNERS = [name for name in MODELS if name not in [*LANGUAGE_MODELS, "majority", "ridge"]]
TASKS = {"ridge": "regression", **dict.fromkeys(LANGUAGE_MODELS, "language_model")}
STORED = ROOT / "tests" / "stored" / "models-1"
TRAIN, DEV, TEST = (topics(count, 3, seed) for seed, count in enumerate([300, 60, 60]))


@cache
def default(name):
    return configured(f"model={name}", f"data.task={TASKS.get(name, 'classification')}")


def untrained(name, **changes):
    return type(default(name))(**dict(default(name).settings) | changes)


@cache
def trained(name):
    return untrained(name).fit(TRAIN, DEV)


@pytest.mark.parametrize("name", MODELS)
def test_it_keeps_the_contract(name):
    nnexp.check_model(default(name))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "ensemble"])
def test_the_config_file_and_the_class_have_the_same_defaults(name):
    assert default(name).settings == type(default(name))().settings


@pytest.mark.parametrize("name", ["perceptron", "mlp", "torch_mlp", "dan", "ffnn_lm"])
def test_another_seed_gives_another_model(name):
    assert untrained(name, seed=1).fit(TRAIN, DEV).grade(TEST) != trained(name).grade(TEST)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "ridge"])
def test_it_saves_as_json_and_safetensors_and_loads_with_no_trust(name, tmp_path):
    model = trained(name)
    save_model(model, tmp_path)
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".safetensors"}
    assert load_model(tmp_path).grade(TEST).scores() == pytest.approx(model.grade(TEST).scores())


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir() if path.is_dir()))
def test_a_model_saved_in_format_1_still_gives_its_answers(name):
    expected = json.loads((STORED / "expected.json").read_text())
    graded = load_model(STORED / name).grade(Examples(*expected["examples"]))
    numbers = graded.log_probability if name in LANGUAGE_MODELS else graded.confidence
    assert numbers == pytest.approx(expected[name]["numbers"], abs=1e-4)
    assert getattr(graded, "predicted", None) == expected[name]["labels"]


@pytest.mark.parametrize(("make", "classes"), [(topics, 2), (topics, 5), (paired, 3)])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_classifier_learns(name, make, classes):
    model = untrained(name).fit(make(600, classes), make(50, classes, seed=1))
    assert accuracy(model, make(100, classes, seed=2)) >= 0.95


@pytest.mark.parametrize("name", ["mlp", "dan"])
def test_a_net_learns_many_sparse_labels_with_its_defaults(name):
    model = untrained(name).fit(tagged(1500, 28), tagged(200, 28, seed=1))
    assert model.grade(tagged(300, 28, seed=2)).scores()["macro_f1"] > 0.9


@pytest.mark.parametrize("name", ["mlp", "torch_mlp", "dan"])
def test_balanced_weights_give_a_net_what_repeating_the_rare_rows_gives(name):
    models = [
        untrained(name, class_weight=weight).fit(skewed(360, 40, 0, n), skewed(90, 10, 2, n))
        for weight, n in [(None, 1), ("balanced", 1), (None, 9)]
    ]
    plain, weighed, repeated = (accuracy(model, skewed(0, 300, seed=1)) for model in models)
    assert plain + 0.3 < weighed == pytest.approx(repeated, abs=0.15)


@pytest.mark.parametrize("kind", [list, pd.Series, np.array])
def test_examples_are_made_from_any_sequence(kind):
    model = untrained("svm").fit(nnexp.Examples(kind(TRAIN.texts), kind(TRAIN.labels)))
    assert accuracy(model, TEST) == 1


@pytest.mark.parametrize(
    ("name", "method"), [("mlp", "outputs"), ("torch_mlp", "outputs"), ("svm", "features")]
)
def test_every_other_method_gives_one_answer_per_text(name, method):
    answer = getattr(trained(name), method)
    assert answer(pd.DataFrame({"id": ["a", "b", "c"], "text": TEST.texts[:3]})).shape[0] == 3
    assert answer(iter(TEST.texts[:3])).shape[0] == 3
    assert answer([]).shape[0] == 0
    with pytest.raises(NnexpError, match="list of texts"):
        answer("apple pear")


@pytest.mark.parametrize("name", ["svm", "ngram_lm"])
def test_what_takes_examples_refuses_bare_texts(name):
    for given in list(TEST.texts), "apple pear", Examples([]):
        for method in untrained(name).fit, trained(name).grade:
            with pytest.raises(NnexpError, match=r"Give nnexp\.Examples"):
                method(given)


def test_an_untrained_classifier_says_so():
    with pytest.raises(NnexpError, match="call fit first"):
        untrained("svm").predict(["a text"])


@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_a_language_model_beats_a_uniform_one(name):
    model = trained(name)
    graded = model.grade(TEST)
    assert graded.tokens == [7] * len(TEST)
    assert graded.scores()["perplexity"] < len(model.vocabulary)
    assert set(model.generate(np.random.default_rng(0)).split()) <= set(model.vocabulary.terms)
