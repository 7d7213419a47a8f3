"""Resuming, identity and the second stage, with jobs run in this process."""

import json
import time
from types import SimpleNamespace

import pytest

from nnexp.errors import NnexpError
from nnexp.features.terms import Terms
from nnexp.tracking.run import Tag
from tests.support import as_labeled, topics

HERE = "hydra/launcher=basic"
FILES = ["data=files", "model=svm", "seed=0,1", HERE]


def test_only_what_has_no_finished_run_is_trained(command, here):
    command("sweep", "baselines", "model=svm", "seed=0", HERE)
    preview = command("sweep", "baselines", "--dry-run", "model=svm", "seed=0,1").splitlines()
    assert preview == ["done   svm seed=0", "to do  svm seed=1", "2 jobs: 1 done, 1 to do"]
    command("sweep", "baselines", "model=svm", "seed=0,1", HERE)
    assert len(here.runs()) == 2
    here.store.client.delete_run(here.runs()[0].id)
    command("sweep", "baselines", "model=svm", "seed=0,1", HERE)
    assert len(here.runs()) == 3
    command("sweep", "baselines", "model=svm", "--force", "seed=0,1", HERE)
    assert len(here.runs()) == 5
    assert json.loads(command("table", "--format", "json"))[0]["n"] == 2


@pytest.mark.full
def test_a_sweep_with_nothing_to_train_is_still_the_last_one_run(command):
    command("sweep", "baselines", "model=svm", "seed=0", HERE)
    command("train", "model=majority")
    command("sweep", "baselines", "model=svm", "seed=0", HERE)
    assert [cell["model"] for cell in json.loads(command("table", "--format", "json"))] == ["svm"]
    assert command("inspect", "best").startswith("Svm")


@pytest.mark.full
def test_after_an_edit_is_undone_the_table_shows_the_first_code_again(command, here, monkeypatch):
    for code in "first", "edited", "first":
        monkeypatch.setattr("nnexp.runs.spec.Code.hash", code)
        command("sweep", "baselines", "model=majority", "seed=0", HERE)
    [cell] = json.loads(command("table", "--format", "json"))
    assert [run.code for run in here.runs() if run.id in cell["run_ids"]] == ["first"]


def test_a_dry_run_writes_nothing(command, here):
    (here.folder / "mlflow.db").unlink()
    assert "18 jobs: 0 done" in command("sweep", "baselines", "--dry-run")
    assert not list(here.folder.iterdir())


@pytest.mark.full
def test_identity_follows_content_and_settings_but_not_paths(command, here):
    def to_do(*overrides):
        return command("sweep", "baselines", "--dry-run", *FILES, *overrides).count("to do  ")

    rows = as_labeled(topics(60))
    here.write("a.labeled", rows)
    command("sweep", "baselines", *FILES, "data.train=a.labeled")
    here.write("elsewhere/b.labeled", rows)
    here.write("edited.labeled", rows.replace("w1 ", "w2 ", 1))
    assert to_do("data.train=elsewhere/b.labeled") == 0
    assert to_do("data.train=edited.labeled") == 2
    for change in ["model.C=2", "data.split_seed=1", "refit=true", "experiment=other"]:
        assert to_do("data.train=a.labeled", change) == 2


def test_a_file_of_vectors_counts_by_its_content(command, here):
    def to_do(name):
        return "1 to do" in command(
            "sweep", "baselines", "--dry-run", *dan, f"model.embeddings={name}"
        )

    dan = ["model=dan", "model.epochs=1", "seed=0", HERE]
    here.write("a.txt", "the 1 2\n")
    here.write("moved.txt", "the 1 2\n")
    here.write("edited.txt", "the 1 3\n")
    command("sweep", "baselines", *dan, "model.embeddings=a.txt")
    assert [to_do("moved.txt"), to_do("edited.txt")] == [False, True]
    (here.folder / "a.txt").unlink()
    assert command("reproduce", "latest", "model.embeddings=moved.txt").startswith("Reproduced")


@pytest.mark.full
def test_runs_are_grouped_under_one_run_that_holds_the_table(command, here):
    for _ in range(2):
        command("sweep", "baselines", "model=majority,svm", HERE)
    [group] = here.store.groups(["baselines"])
    assert group.finished
    assert "model.name" not in group.params
    assert {run.tags[Tag.PARENT] for run in here.runs()} == {group.id}
    with here.store.artifact(group, "table.md") as table:
        assert "| svm" in table.read_text(encoding="utf-8")


def test_a_diverging_job_fails_alone(command, here, capsys):
    wild = ["model=mlp", "model.activation=relu", "model.loss=log", "model.lr=1e30,0.01"]
    with pytest.raises(NnexpError, match=r"1 job failed:\n  mlp lr=1e\+30 seed=0: .*diverged"):
        command("sweep", "baselines", *wild, "seed=0", HERE)
    assert "1 failed" in capsys.readouterr().out
    assert [run.status for run in here.runs()] == ["FINISHED", "FAILED"]
    assert "epoch 1" in here.runs()[1].tags[Tag.REASON]


@pytest.mark.full
def test_the_ensemble_takes_each_folds_best_on_dev_and_resumes(command, here):
    here.write("all.labeled", as_labeled(topics(90, 3)))
    here.write(
        "sweeps/staged.yaml",
        """
        every: {data: files, data.train: all.labeled, data.folds: 2, data.dev_fraction: 0.3}
        grids:
          - {model: ensemble, model.leave_out: [[svm]]}
          - {model: [majority, naive_bayes, svm]}
          - {model: mlp, model.lr: [1e-9, 0.3]}
        """,
    )
    command("sweep", "staged", HERE)
    ensembles = [run for run in here.runs("FINISHED") if run.model == "ensemble"]
    assert sorted(run.fold for run in ensembles) == [0, 1]
    for run in ensembles:
        members = here.store.read_json(run, "config.json")["model"]["members"]
        assert {m["name"]: m.get("lr") for m in members} == {"naive_bayes": None, "mlp": 0.3}
    assert "12 jobs: 12 done" in command("sweep", "staged", "--dry-run")
    assert command("reproduce", ensembles[0].id).startswith("Reproduced")


@pytest.mark.full
def test_the_xor_study(command):
    command("sweep", "xor", "seed=0", HERE)
    cells = json.loads(command("table", "--format", "json"))
    score = {(cell["model"], cell["data"]): cell["mean"] for cell in cells}
    for data in "xor", "xor01":
        assert score["logreg", data] <= 0.75
        assert score["numpy_tanh", data] == score["torch_tanh", data] == 1
    assert score["relu_given_start", "xor01"] == 0.5


@pytest.mark.full
def test_nbsvm_reproduces_the_published_figure(command, corpus):
    corpus("mr", fold=0)
    command("sweep", "nbsvm_paper", "model=nbsvm", HERE)
    [cell] = json.loads(command("table", "--format", "json"))
    assert cell["n"] == 10
    assert cell["mean"] == pytest.approx(0.794, abs=0.01)


def test_seconds_include_the_features_whichever_job_came_first(command, here, monkeypatch):
    clock = [0.0]

    def fit(self, texts, fit=Terms.fit):
        clock[0] += 100
        return fit(self, texts)

    monkeypatch.setattr(Terms, "fit", fit)
    now = SimpleNamespace(perf_counter=lambda: clock[0] + time.perf_counter() / 1000)
    monkeypatch.setattr("nnexp.utils.stopwatch.time", now)
    here.write("all.labeled", as_labeled(topics(60, seed=99)))
    command("sweep", "baselines", *FILES, "data.train=all.labeled", "model.name=a,b")
    assert clock == [100]
    assert {round(run.metrics["train/seconds"]) for run in here.runs()} == {100}
