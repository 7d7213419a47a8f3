import json

import pytest

import nnexp
from nnexp.errors import NnexpError
from nnexp.models.code import digest_of
from nnexp.models.folder import load_model, save_model
from nnexp.models.mlp import Mlp
from tests.support import topics


@pytest.fixture
def folder(tmp_path):
    model = Mlp(epochs=1)
    model.fit(topics(10))
    save_model(model, tmp_path)
    return tmp_path


def edit_manifest(folder, change):
    manifest = json.loads((folder / "model.json").read_text())
    change(manifest)
    (folder / "model.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", ["model.json", "state.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + b"\x07"])
def test_a_damaged_file_is_named_as_such(folder, name, damage):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(NnexpError, match="is damaged"):
        load_model(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    edit_manifest(folder, lambda manifest: manifest.update(format_version=99))
    with pytest.raises(NnexpError, match="Upgrade nnexp"):
        load_model(folder)


@pytest.mark.parametrize("nested", [False, True])
def test_code_that_the_folder_names_is_not_imported_unasked(folder, monkeypatch, nested):
    (folder / "planted.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(folder)
    model = {"name": "x", "_target_": "planted.Model"}
    if nested:
        model = {"name": "x", "_target_": "nnexp.models.ensemble.Ensemble", "members": [model]}
    edit_manifest(folder, lambda manifest: manifest.update(model=model))
    with pytest.raises(NnexpError, match="--trust-code"):
        load_model(folder)
    assert not (folder / "planted.py.ran").exists()


@pytest.mark.parametrize(("key", "value"), [("lowercase", True), ("features", {"ngrams": 2})])
def test_edited_settings_are_damage(folder, key, value):
    edit_manifest(folder, lambda manifest: manifest["model"].update({key: value}))
    with pytest.raises(NnexpError, match=r"is damaged.*settings"):
        load_model(folder)


def test_the_public_names_hash_as_in_the_models_that_notebooks_have_stored():
    names = "Classifier ClassifierSettings Examples NnexpError Supervision TrainingSet"
    assert digest_of([getattr(nnexp, name) for name in names.split()]) == "c42a55fb9a638b41"
