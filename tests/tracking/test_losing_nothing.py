"""What one command stores, no other command loses: not by a kill, and not by another user."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow.entities import ViewType

from nnexp.errors import NnexpError
from nnexp.tracking.store import Store
from tests.lab import Lab
from tests.support import Project, as_labeled, topics

DATA = ["data=files", "data.train=all.labeled"]
KILLED_AT_A_DELETION = """
import os, signal, sys
from nnexp.cli.main import main
from nnexp.tracking import removal

removal.delete = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.fixture
def answers(command, here):
    """The data, and files of answers that are all right and all wrong."""
    here.write("all.labeled", as_labeled(topics(40)))
    command("splits", *DATA, "-o", "out")
    gold = [json.loads(line)["label"] for line in Path("out/test.jsonl").read_text().splitlines()]
    here.write("right.txt", "\n".join(gold))
    here.write("wrong.txt", "\n".join("c0" if label == "c1" else "c1" for label in gold))


def row(command):
    [cell] = json.loads(command("table", "--format", "json"))
    return cell["n"], cell["mean"]


def listed_by_mlflow(project):
    store = project.store
    return store.client.search_runs([store.experiments()["nnexp"]], "", ViewType.ACTIVE_ONLY)


def test_add_leaves_another_users_row_alone(command, answers, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ada")
    command("add", "ours", "right.txt", *DATA)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "bo")
    with pytest.raises(NnexpError, match="belongs to 'ada'"):
        command("add", "ours", "wrong.txt", *DATA)
    assert row(command) == (1, 1)


@pytest.mark.full
def test_after_any_write_of_add_the_row_is_all_old_or_all_new(
    command, here, answers, after_each_write, monkeypatch
):
    command("add", "ours", *["right.txt"] * 3, *DATA)
    folders = after_each_write("add", "ours", *["wrong.txt"] * 2, *DATA)
    rows = []
    for folder in folders:
        monkeypatch.chdir(folder)
        rows.append(row(command))
    commit = rows.index((2, 0))
    assert rows == [(3, 1)] * commit + [(2, 0)] * (len(rows) - commit)

    for folder in folders[commit - 1 : commit + 1]:
        monkeypatch.chdir(folder)
        command("add", "ours", "right.txt", *DATA)
        assert row(command) == (1, 1)
        assert len(listed_by_mlflow(Project(folder))) == 1


@pytest.mark.full
def test_sigkill_before_the_old_row_is_deleted_leaves_the_new_one_whole(command, here, answers):
    command("add", "ours", *["right.txt"] * 3, *DATA)
    words = ["add", "ours", "wrong.txt", "wrong.txt", *DATA]
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_DELETION, *words])
    assert killed.returncode == -signal.SIGKILL
    assert (row(command), len(listed_by_mlflow(here))) == ((2, 0), 5)
    command("runs", "delete", "nnexp", "--yes")
    assert not listed_by_mlflow(here)


@pytest.mark.parametrize("named_by", ["run", "runs:", "address", "path", "a deleted version"])
def test_a_registered_model_is_neither_deleted_nor_pruned(store, command, named_by):
    lab, client = Lab(store), store.client
    lab.add("svm", 0.9, 0.9, params={"model.C": "1"})
    run = store.run(lab.add("svm", 0.6, 0.6, params={"model.C": "2"}))
    with store.artifact(run, "") as folder:
        model = folder / "model"
    model.mkdir()
    (model / "weights.safetensors").write_text("weights")
    assert "would prune 1 model" in command("runs", "prune")

    sources = {"run": "elsewhere", "runs:": f"runs:/{run.id}/model", "path": str(model)}
    client.create_registered_model("spam")
    run_id = run.id if named_by == "run" else None
    client.create_model_version("spam", sources.get(named_by, model.as_uri()), run_id)
    if named_by == "a deleted version":
        client.create_model_version("spam", "models:/spam/1")
        client.delete_model_version("spam", "1")
    assert "nothing to prune" in command("runs", "prune", "--yes")
    for word in run.id, lab.name:
        with pytest.raises(NnexpError, match=r"holds version \d of 'spam'"):
            command("runs", "delete", word, "--yes")
    assert (model / "weights.safetensors").exists()
    assert all(run.finished for run in store.runs([lab.name]))


def test_a_copied_stores_registered_models_are_the_copys(store, tmp_path, tmp_path_factory):
    run = store.run(Lab(store).add("svm", 0.8))
    (tmp_path / "shipped").mkdir()
    (tmp_path / "left behind").mkdir()
    with store.artifact(run, "") as folder:
        sources = [folder.as_uri(), str(folder), (tmp_path / "shipped").as_uri()]
    unmoved = [(tmp_path / "left behind").as_uri(), f"runs:/{run.id}/model", "s3://b/mlruns/1"]
    store.client.create_registered_model("spam")
    for source in sources + unmoved:
        store.client.create_model_version("spam", source)

    copy = tmp_path_factory.mktemp("copy") / "a copy"
    shutil.copytree(tmp_path, copy, ignore=lambda *_: ["left behind"])
    client = Store.open(f"sqlite:///{copy}/mlflow.db").client
    files = (copy / folder.relative_to(tmp_path)).as_uri()
    for number, expected in enumerate([files, files, (copy / "shipped").as_uri(), *unmoved], 1):
        assert client.get_model_version("spam", number).source == expected
        assert client.get_model_version_download_uri("spam", number) == expected


@pytest.mark.full
def test_other_training_data_is_not_restored_even_if_the_answers_agree(here, command):
    for name, seed in ("first", 0), ("other", 1), ("test", 2):
        here.write(f"{name}.labeled", as_labeled(topics(80, seed=seed)))
    data = ["data=files", "data.train=first.labeled", "data.test=test.labeled"]
    for c in 1, 2:
        command("train", "model=svm", f"model.C={c}", *data)
    [run] = json.loads(command("runs", "prune", "--yes", "--format", "json"))["runs"]
    assert "identical" in command("reproduce", run, "data.train=other.labeled")
    with pytest.raises(NnexpError, match="not the data that run"):
        command("runs", "restore", run, "data.train=other.labeled")
    assert not here.store.run(run).has_model
