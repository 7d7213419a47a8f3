import pytest

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.models.folder import save_model
from nnexp.models.inspection import describe, explain, export_weights
from nnexp.models.toy_data import paired, tagged, topics
from tests.support import configured

NAMES = ["svm", "mlp", "dan", "ensemble"]


def trained(name, make):
    return configured(f"model={name}").fit(make(300, 3), make(60, 3, seed=1))


@pytest.mark.parametrize("name", NAMES)
def test_several_labels_show_their_thresholds(name):
    model = trained(name, tagged)
    assert "classes c0, c1, c2" in describe(model, 3)
    shown = explain(model, "w1 w2 c0x0 c0x1 c2x0 c2x1")
    assert "threshold" in shown
    assert shown.endswith("Answer: c0, c2")
    assert explain(model, "w1 w2 w3 w4").endswith("Answer: (no label)")


@pytest.mark.parametrize("name", NAMES)
def test_a_pair_takes_two_flags(name, command, tmp_path):
    save_model(trained(name, paired), tmp_path / "model")
    shown = command("inspect", "model", "--text", "w1 c0x0 c0x1", "--pair", "w2 c1x0 c1x1")
    assert shown.endswith("Answer: c1\n")
    assert ("SECOND:c1x0" in shown) == (name in ("svm", "mlp"))
    with pytest.raises(NnexpError, match="--pair"):
        command("inspect", "model", "--text", "w1")


def test_an_ensemble_shows_each_members_answer_and_exports_their_features(tmp_path):
    model = trained("ensemble", topics)
    members = explain(model, "c1x0 c1x1").split("\n\n")[0].splitlines()
    assert [row.split()[::2] for row in members[1:]] == [[n, "c1"] for n in ("nbsvm", "svm", "mlp")]
    assert {"mix", "0-W", "0-feature_ids", "2-W0"} <= {
        p.stem for p in export_weights(model, tmp_path)
    }


def test_a_scikit_learn_model_shows_its_estimator(tmp_path):
    model = trained("sklearn", topics)
    assert describe(model, 3).startswith("LogisticRegression(")
    assert explain(model, "c1x0 c1x1").endswith("Answer: c1")
    with pytest.raises(NnexpError, match="no weights"):
        export_weights(model, tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_a_users_text_cannot_steer_a_terminal(name, tmp_path):
    examples = Examples(["\x1b[2J a", "b \u202e"] * 10, ["\x1b[31mred", "plain"] * 10)
    model = configured(f"model={name}").fit(examples, examples)
    files = "".join(path.read_text() for path in export_weights(model, tmp_path))
    for shown in describe(model, 3), explain(model, examples.texts[0]), files:
        assert r"\x1b[31mred" in shown
        assert not {"\x1b", "\u202e"} & set(shown)
