import json
import random
from copy import deepcopy

import mlflow
import numpy as np
import pytest

import nnexp
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.ensemble import Ensemble
from nnexp.models.folder import load_model, save_model
from nnexp.models.majority import Majority
from nnexp.models.scikit import Logreg, Svm
from nnexp.models.spec import ModelSpec
from nnexp.models.toy_data import paired, rated, skewed, tagged, topics
from nnexp.runs.fitting import fit
from nnexp.shipping.compaction import compacted
from tests import tiny_encoders
from tests.support import as_labeled, configured, customers

CHARACTERS = "model/features=words_chars"


def noisy(count, seed):
    """Three classes, told by 60 words that often mislead, among very many rare ones."""
    rng = random.Random(seed)
    labels = rng.choices("abc", k=count)
    texts = []
    for label in labels:
        hints = [rng.choice([label, label, *"abc"]) + str(rng.randrange(20)) for _ in range(5)]
        texts.append(" ".join(hints + [f"r{rng.randrange(20_000)}" for _ in range(3)]))
    return Examples(texts, labels)


def saved_and_loaded(model, folder):
    save_model(model, folder)
    return load_model(folder)


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def assert_alike(compact, whole, examples, tolerance):
    ours, theirs = (model.final_scores(examples.inputs) for model in (compact, whole))
    assert theirs.std(axis=0).min() > tolerance  # or a constant would pass
    assert np.abs(ours - theirs).max() < tolerance


@pytest.mark.parametrize(
    ("data", "overrides"),
    [
        (topics, ["model=nbsvm"]),
        (topics, ["model=mlp", "model.engine=numpy", "model.epochs=2"]),
        (topics, ["model=torch_mlp", "model.loss=squared", "model.activation=sigmoid"]),
        (tagged, ["model=logreg", CHARACTERS]),
        (tagged, ["model=mlp", "model.engine=numpy", "model.epochs=3", "model.layers=2"]),
        (tagged, ["model=dan", "model.bigrams=true", "model.pooling=sum"]),
        (rated, ["model=ridge", "data=sick_relatedness"]),
        (rated, ["model=torch_mlp", "model.activation=clamp"]),
        (paired, ["model=svm", CHARACTERS]),
        (paired, ["model=svm", CHARACTERS, "model.features.pair=similarity"]),
        (paired, ["model=svm", "model.features.pair=second"]),
        (paired, ["model=dan"]),
        (customers, ["model=logreg"]),
    ],
)
@pytest.mark.parametrize("has_dev", [False, True])
def test_a_compact_model_answers_as_the_whole_one(data, overrides, has_dev, tmp_path):
    whole, dev = configured(*overrides), data(60, seed=1)
    whole.fit(data(100), dev)
    compact, _ = compacted(whole, whole.grade_dev(dev) if has_dev else None)
    loaded, test = saved_and_loaded(compact, tmp_path), data(30, seed=2)
    assert (loaded.final_scores(test.inputs) == compact.final_scores(test.inputs)).all()
    assert_alike(loaded, whole, test, 0.5 if data is rated else 0.08)
    assert loaded.calibration.thresholds == whole.calibration.thresholds
    assert not loaded.requirements()


def test_pruning_drops_terms_and_keeps_the_score(tmp_path):
    whole, dev, test = configured("model=logreg", "model.C=0.1"), noisy(300, 1), noisy(1000, 2)
    before = deepcopy(whole.fit(noisy(1500, 0), dev).state())
    compact, compact_dev = compacted(whole, whole.grade_dev(dev))
    save_model(whole, tmp_path / "whole")
    loaded = saved_and_loaded(compact, tmp_path / "compact")
    assert size_of(tmp_path / "compact") < size_of(tmp_path / "whole") / 10
    assert len(loaded.members[0].featurizer.names()) < len(whole.featurizer.names()) / 2
    assert loaded.grade(test).scores() == pytest.approx(whole.grade(test).scores(), abs=0.01)
    assert compact_dev.probabilities == pytest.approx(loaded.predict_proba(dev.texts), abs=1e-5)
    assert whole.state() == before


def test_a_refitted_model_is_not_flattered_by_the_dev_that_it_learnt_from():
    whole, train = configured("model=logreg", "model.C=100"), noisy(300, 0)
    dev = noisy(200, 1) + Examples(["new"], ["only in dev"])
    honest = fit(whole, train, dev, refit_on=train + dev)["dev"]
    compact, compact_dev = compacted(whole, honest)
    assert compact.grade(dev).scores()["accuracy"] > honest.scores()["accuracy"] + 0.15
    assert compact_dev.scores() == pytest.approx(honest.scores(), abs=0.03)


def test_members_that_add_nothing_are_dropped():
    members = [ModelSpec.of(model) for model in (Majority(), Logreg(), Logreg())]
    whole, dev = Ensemble(members=members), noisy(200, 1)
    whole.fit(noisy(400, 0), dev)
    compact, _ = compacted(whole, whole.grade_dev(dev))
    assert [member.name for member in compact.settings.members] == ["Logreg"]
    assert_alike(compact, whole, noisy(50, 2), 0.1)


@pytest.mark.parametrize("data", [topics, tagged, rated])
def test_a_model_that_ignores_the_text_stays_as_it_is(data):
    whole, dev = Majority(), data(61, seed=1)
    compact, _ = compacted(whole.fit(data(31), dev), whole.grade_dev(dev))
    assert compact.final_scores(["a"]) == pytest.approx(whole.final_scores(["a"]), abs=1e-5)


@pytest.mark.parametrize("in_train", [0, 10])
def test_a_compact_model_still_answers_the_unknown_label(in_train):
    def with_others(examples, count):
        return examples + Examples([f"odd{i} w{i}" for i in range(count)], ["other"] * count)

    whole, dev = Logreg(), with_others(topics(60, 3, seed=1), 15)
    whole.unknown_label = "other"
    whole.fit(with_others(topics(90, 3), in_train), dev)
    compact, _ = compacted(whole, whole.grade_dev(dev))
    texts = ["strange w3", "c1x0 c1x1 w3"]
    assert compact.predict(texts) == whole.predict(texts) == ["other", "c1"]


class Mine(Svm):
    pass


def test_a_model_of_unknown_workings_is_refused():
    for model in Mine(), configured("model=sklearn"):
        with pytest.raises(NnexpError, match=r"has no compact form.*leave out --compact"):
            compacted(model.fit(topics(20)), None)


def test_the_card_has_the_compact_models_own_score(here, command):
    here.write("all.labeled", as_labeled(noisy(600, 0)))
    whole = nnexp.train("model=logreg", "data.dev_fraction=0.3", "refit=true", train="all.labeled")
    (here.folder / "all.labeled").unlink()
    said = command("export", "latest", "-o", "out", "--compact")
    test, compact = here.store.predictions(here.runs()[0], "test"), nnexp.load("out")
    record = json.loads((here.folder / "out" / "export.json").read_text())
    graded = compact.grade(Examples(test.text, test.gold))
    assert {name: score["value"] for name, score in record["scores"].items()} == graded.scores()
    assert f"whole model has a test accuracy of {100 * whole.scores['test/accuracy']:.1f}" in said
    assert "weights.safetensors" in record["files"]
    assert "codes0" in compact.members[0].weights()


@pytest.mark.full
@pytest.mark.parametrize("all_data", [False, True])
def test_a_threshold_holds_for_a_compact_model_wherever_it_is_used(all_data, here, command):
    here.write("all.labeled", as_labeled(skewed(700, 300)))
    whole = nnexp.train("model=naive_bayes", "data.dev_fraction=0.3", train="all.labeled")
    nnexp.export("latest", "out", compact=True, all_data=all_data, precision={"rare": 0.7})
    texts = list(skewed(50, 50, seed=1).texts)
    answers = nnexp.load("out").predict(texts)
    assert answers != whole.model.predict(texts)
    assert answers == mlflow.pyfunc.load_model("out").predict(texts)
    assert answers == command("predict", "out", here.write("new", "\n".join(texts))).split()


@pytest.mark.full
@pytest.mark.parametrize(
    ("family", "data", "overrides"),
    [
        ("bert", paired, ["model=frozen"]),
        ("static", topics, ["model=frozen"]),
        ("with_recipe", rated, ["model=frozen", "model.prompt='query: '"]),
        ("bert", topics, ["model=few_shot"]),
        ("gpt2", tagged, ["model=frozen"]),
        ("bert", paired, ["model=transformer", "model.epochs=12", "model.lr=0.003"]),
        ("t5", rated, ["model=transformer", "model.epochs=12", "model.lr=0.003"]),
    ],
)
def test_a_compact_encoder_is_whole_and_answers_alike(family, data, overrides, tmp_path):
    encoder = getattr(tiny_encoders, family)(tmp_path / "encoder")
    key = f"encoders=[{encoder}]" if "model=few_shot" in overrides else f"encoder={encoder}"
    whole = configured(*overrides, f"model.{key}").fit(data(100))
    save_model(compacted(whole, None)[0], tmp_path / "out")
    test = data(20, seed=2).texts
    odd = [("", "w1 " * 500), ("w2 " * 500, "")] if data is paired else ["", "w1 " * 500]
    expected = whole.final_scores([*test, *odd])

    (tmp_path / "encoder").rename(tmp_path / "gone")
    loaded = load_model(tmp_path / "out")
    scores = loaded.final_scores([*test, *odd])
    # Ridge magnifies the rounding of a random dense layer: up to 0.4. Unrelated scores give 1.1.
    tolerance = 0.5 if family == "with_recipe" else 0.2
    assert np.abs(scores - expected).mean() < tolerance * expected.std(axis=0).mean()
    assert loaded.final_scores(test[:1]) == pytest.approx(scores[:1], abs=1e-5)
    assert loaded.requirements() == {"onnxruntime", "tokenizers"}


def test_a_refitted_compact_models_goals_go_by_dev_as_it_was_unseen(here):
    data = {"train": noisy(300, 0), "dev": noisy(300, 1), "test": noisy(200, 2)}
    nnexp.train("model=naive_bayes", "refit=true", **data)
    goals = {"accuracy": 0.8, "precision": {"a": 0.75}}
    whole = nnexp.export("latest", "whole", **goals)
    compact = nnexp.export("latest", "compact", compact=True, **goals)
    ours, theirs = compact.thresholds["a"], whole.thresholds["a"]
    assert (ours.chosen, ours.right) == (theirs.chosen, theirs.right)
    assert all(
        one.is_carried_over and one.right < one.chosen for one in compact.thresholds.values()
    )
    answers = nnexp.load("compact").predict(data["test"].texts)
    answered = 1 - answers.count("unsure") / len(answers)
    assert 0 < answered < 1
    assert compact.scores["answered"].value == pytest.approx(answered)
