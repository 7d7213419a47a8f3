"""`nnexp runs`: listing, comparing, deleting, pruning and restoring."""

import json
import re
import shutil
import tarfile

import pytest

import nnexp
from nnexp.errors import NnexpError
from nnexp.tracking.recording import record
from nnexp.tracking.run import Tag
from tests.lab import Lab
from tests.support import ROOT, as_labeled, topics

pytestmark = pytest.mark.full

HERE = "hydra/launcher=basic"
SWEEP = ["sweep", "grid", HERE]


@pytest.fixture
def swept(here, command):
    """Three settings of two seeds, which share their files. The first setting is the worst."""
    here.write("sweeps/grid.yaml", "every: {model: svm, model.C: [1e-6, 0.1, 1], seed: [0, 1]}")
    command(*SWEEP)
    return here


@pytest.fixture
def as_json(command):
    return lambda *words: json.loads(command(*words, "--format", "json"))


def bytes_in(folder):
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values())


def with_models(as_json):
    return {run["id"] for run in as_json("runs") if run["has_model"]}


def test_runs_are_listed_newest_first_whatever_became_of_them(store, command, as_json):
    assert (command("runs"), as_json("runs")) == ("No runs.\n", [])
    lab, other = Lab(store), Lab(store)
    first = lab.add("svm\x1b[2J", 0.8, 0.7)
    with pytest.raises(NnexpError):
        lab.add("mlp", 0.9, error=NnexpError("It diverged."))
    store.client.delete_run(lab.add("dan", 0.6))
    other.add("logreg", 0.6)

    failed, finished = as_json("runs", lab.name)
    assert (failed["model"], failed["status"], failed["test"]) == ("mlp", "FAILED", None)
    assert (finished["id"], finished["dev"], finished["test"]) == (first, 0.7, 0.8)
    assert len(as_json("runs")) == 3
    assert re.search(rf"\n{first[:8]} .* FINISHED +70.0 +80.0 +svm\\x1b\[2J\n", command("runs"))
    assert "It diverged." in command("runs", "show", failed["id"])


def test_diff_names_only_what_differs(store, command, as_json):
    lab = Lab(store)
    ids = [
        lab.add("svm", s, params={"model.C": c, "model.tol": "1"})
        for s, c in [(0.8, "1"), (0.9, "3")]
    ]
    found = as_json("runs", "diff", *ids)
    assert found["config"] == {"model.C": ["1", "3"]}
    assert found["test predictions"] == {"different": 20, "total": 200}
    assert re.search(r"model.C +1 +3\n", command("runs", "diff", ids[0][:8], "latest"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["delete", "--yes"], "runs delete RUN"),
        (["diff", "latest"], "runs diff RUN RUN"),
        (["nothing"], "no experiment 'nothing'"),
        (["delete", "latest", "zzz", "--yes"], "No training run"),
        (["delete", "", "--yes"], "No training run"),
        (["restore", "latest"], "not a finished run whose model was pruned"),
    ],
)
def test_a_mistaken_command_changes_nothing(store, command, as_json, words, message):
    Lab(store).add("svm", 0.8)
    with pytest.raises(NnexpError, match=message):
        command("runs", *words)
    assert len(as_json("runs")) == 1


def test_pruning_frees_what_it_says_and_changes_no_table(swept, command, as_json):
    tables = [as_json("table"), as_json("table", "grid"), as_json("table", "--rows", "model.C")]
    before, shown = bytes_in(swept.folder / "mlruns"), set(tables[0][0]["run_ids"])
    assert "would prune 4 models" in command("runs", "prune")
    assert (bytes_in(swept.folder / "mlruns"), len(with_models(as_json))) == (before, 6)

    done = as_json("runs", "prune", "--yes")
    assert done["bytes"] == before - bytes_in(swept.folder / "mlruns") > 0
    assert with_models(as_json) == shown
    assert tables == [
        as_json("table"),
        as_json("table", "grid"),
        as_json("table", "--rows", "model.C"),
    ]
    assert "6 done, 0 to do" in command(*SWEEP, "--dry-run")
    assert nnexp.load("best").predict(["good"])
    assert command("runs", "prune", "--yes") == "There is nothing to prune.\n"


def test_a_pruned_model_comes_back_by_the_command_that_its_error_gives(swept, command, as_json):
    run = as_json("runs", "prune")["runs"][0]
    scores = nnexp.load(run).predict_proba(["a good film"])
    command("runs", "prune", "--yes")
    with pytest.raises(NnexpError, match="Pruned") as refusal:
        nnexp.load(run)
    command(*str(refusal.value).partition("run: nnexp ")[2].split())
    assert nnexp.load(run).predict_proba(["a good film"]) == pytest.approx(scores)
    assert (len(as_json("runs")), len(with_models(as_json))) == (6, 3)


def test_a_model_of_other_data_is_not_restored(here, command, as_json):
    here.write("all.labeled", as_labeled(topics(60)))
    for c in 1, 2:
        command("train", "model=svm", f"model.C={c}", "data=files", "data.train=all.labeled")
    [run] = as_json("runs", "prune", "--yes")["runs"]
    (here.folder / "all.labeled").rename(here.folder / "moved.labeled")
    here.write("all.labeled", as_labeled(topics(60, seed=1)))
    with pytest.raises(NnexpError, match="stays pruned"):
        command("runs", "restore", run)
    assert run not in with_models(as_json)
    command("runs", "restore", run, "data.train=moved.labeled")
    assert run in with_models(as_json)


def test_pruning_spares_what_is_in_use(swept, command, as_json, monkeypatch, caplog):
    """By an earlier sweep's table, by MLflow's registry, or by another user."""
    command(*SWEEP, "model.C=1e-6")
    worst = as_json("table")[0]["run_ids"]
    command(*SWEEP)
    unshown = as_json("runs", "prune")["runs"]
    assert len(unshown) == 2
    assert not {*unshown} & {*worst}
    swept.store.client.create_registered_model("spam")
    swept.store.client.create_model_version("spam", f"runs:/{unshown[0]}/model", unshown[0])
    assert as_json("runs", "prune")["runs"] == unshown[1:]
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "someone else")
    assert as_json("runs", "prune")["runs"] == []
    command("runs", "delete", unshown[1])
    assert "Other users made 1 run" in caplog.text


def test_deleting_frees_shared_files_only_with_their_last_run(swept, command, as_json):
    first, second = (run["id"] for run in as_json("runs")[:2])
    assert "would delete 1 run" in command("runs", "delete", first)
    freed = []
    for run in first, second:
        before = bytes_in(swept.folder / "mlruns")
        assert nnexp.load(run).classes
        freed.append(as_json("runs", "delete", run, "--yes")["bytes"])
        assert freed[-1] == before - bytes_in(swept.folder / "mlruns")
    assert freed[0] < freed[1]
    assert "4 done, 2 to do" in command(*SWEEP, "--dry-run")

    swept.store.client.delete_run(as_json("runs")[0]["id"])  # as MLflow's UI does
    command("runs", "delete", "grid", "--yes")
    assert (bytes_in(swept.folder / "mlruns"), as_json("runs")) == (0, [])
    assert "svm" in command(*SWEEP, "model.C=1")


def test_a_running_run_is_not_deleted(store, command):
    tags, params = {Tag.SETTING: "s"}, {"seed": "0"}
    with (
        record(store, store.ensure_experiment("e"), "busy", tags, params) as run,
        pytest.raises(NnexpError, match="still running"),
    ):
        command("runs", "delete", run.run_id, "--yes")


def test_a_copy_of_the_database_cannot_delete_the_originals_files(
    store, command, tmp_path_factory, monkeypatch
):
    Lab(store).add("svm", 0.8)
    monkeypatch.chdir(tmp_path_factory.mktemp("copy"))
    shutil.copy(store.database, ".")
    assert "freeing 0.0 kB" in command("runs", "delete", "latest", "--yes")
    assert len(store.predictions(store.latest(), "test")) == 200


def test_a_store_of_format_1_is_pruned_and_keeps_its_tables(here, command, as_json):
    with tarfile.open(ROOT / "tests" / "stored" / "runs-1" / "store.tar.xz") as archive:
        archive.extractall(here.folder, filter="data")
    experiments = {run["experiment"] for run in as_json("runs")}
    tables = [as_json("table", name) for name in experiments]
    pruned = as_json("runs", "prune", "--yes")["runs"]
    assert pruned
    assert tables == [as_json("table", name) for name in experiments]
    assert {id for table in tables for cell in table for id in cell["run_ids"]} <= with_models(
        as_json
    )
    assert "Pruned" in command("runs", "show", pruned[0])
