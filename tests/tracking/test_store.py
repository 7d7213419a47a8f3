import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import sqlalchemy
from mlflow import MlflowException

from nnexp.data.loading import Dataset
from nnexp.errors import NnexpError
from nnexp.lookup import find_run
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tasks import ONE_LABEL
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking import local
from nnexp.tracking.connection import store_errors
from nnexp.tracking.liveness import Owner
from nnexp.tracking.recording import close_dead_runs, record
from nnexp.tracking.run import Tag
from nnexp.tracking.store import Store
from tests.lab import Lab
from tests.support import free_port, topics, wait_for

ANSWERS = LabelPredictions(("text",), ("a",), ("b",), (0.5,))


def log_run(store):
    with record(
        store, store.ensure_experiment("e"), "run", {Tag.SETTING: "s"}, {"seed": "0"}
    ) as run:
        run.write_predictions("test", ANSWERS)


def test_a_store_in_an_awkward_folder_is_created_there_despite_a_broken_draft(
    tmp_path, monkeypatch
):
    folder = tmp_path / "what? 100%20 数据 #1"
    folder.mkdir()
    (folder / "mlflow.db.draft").write_text("left by a kill")
    monkeypatch.chdir(folder)
    store = Store.open(create=True)
    log_run(store)
    assert list(tmp_path.iterdir()) == [folder]
    assert store.predictions(store.latest(), "test") == ANSWERS


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_artifacts_follow_a_moved_or_copied_folder(tmp_path, empty_database, transfer):
    old, new = tmp_path / "old", tmp_path / "new place"
    old.mkdir()
    log_run(Store.open(local.uri_of(shutil.copy(empty_database, old / "mlflow.db"))))
    transfer(old, new)
    store = Store.open(local.uri_of(new / "mlflow.db"))
    log_run(store)
    assert len(list(new.glob("mlruns/*/*/artifacts/test-predictions.json"))) == 2
    for run in store.runs(["e"]):
        assert run.artifact_uri.startswith(new.as_uri())
        assert store.client.list_artifacts(run.id)
        assert store.predictions(run, "test") == ANSWERS


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ("DROP TABLE inputs", "mlflow db upgrade"),
        ("UPDATE alembic_version SET version_num = '451aebb31d03'", "mlflow db upgrade"),
        ("UPDATE alembic_version SET version_num = 'future'", "pip install --upgrade mlflow"),
    ],
)
def test_a_store_of_another_mlflow_is_left_untouched(store, change, advice):
    database = local.database_of(store.uri)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(change)
    before = database.read_bytes()
    with pytest.raises(NnexpError, match=advice):
        Store.open(store.uri)
    assert database.read_bytes() == before


def test_a_file_that_is_no_database(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database at all")
    with pytest.raises(NnexpError, match="cannot be used"):
        Store.open(local.uri_of(tmp_path / "mlflow.db"))


def test_reading_creates_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NnexpError, match="There is no store"):
        Store.open()
    assert not list(tmp_path.iterdir())


def test_the_file_store_is_refused_with_the_alternative(tmp_path):
    with pytest.raises(NnexpError, match="sqlite:///"):
        Store.open(str(tmp_path))


def test_a_closed_port_is_reported_without_the_password():
    with pytest.raises(NnexpError, match=r"me:\*\*\*@127.* cannot be reached"):
        Store.open(f"http://me:secret@127.0.0.1:{free_port()}")


def test_a_server_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr("nnexp.tracking.connection._TIMEOUT_SECONDS", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(NnexpError, match="Timeout"),
    ):
        Store.open(f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_a_deleted_experiment_says_how_to_go_on(store):
    store.client.delete_experiment(store.ensure_experiment("gone"))
    with pytest.raises(NnexpError, match="mlflow experiments restore"):
        store.ensure_experiment("gone")


def test_only_runs_whose_process_is_dead_are_closed(store):
    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    me, now = Owner.this_process(), time.time()
    owners = {
        "alive here": (me, 0),
        "dead here": (Owner(me.host, gone.pid, me.started), now),
        "dead, its id reused": (Owner(me.host, me.pid, me.started - 100), now),
        "alive elsewhere": (Owner("far", 1, 0), now),
        "dead elsewhere": (Owner("far", 1, 0), now - 3600),
    }
    experiment = store.ensure_experiment("e")
    for name, (owner, beat) in owners.items():
        tags = {"nnexp.owner": owner.to_tag(), "nnexp.heartbeat": str(beat)}
        store.client.create_run(experiment, tags=tags, run_name=name)
    store.client.create_run(experiment, run_name="alive, and not ours")
    close_dead_runs(store, ["e"])
    for run in store.search(["e"], ""):
        assert run.status == ("RUNNING" if run.name.startswith("alive") else "KILLED"), run.name


def test_a_long_run_keeps_its_heartbeat_fresh(store, monkeypatch):
    monkeypatch.setattr("nnexp.tracking.recording.HEARTBEAT_SECONDS", 0.05)
    with record(store, store.ensure_experiment("e"), "run", {}) as run:
        store.client.set_tag(run.run_id, "nnexp.heartbeat", "0")
        assert wait_for(lambda: next(store.search(["e"], "")).tags[Tag.HEARTBEAT] != "0")


def test_runs_that_race_to_add_a_data_set_all_succeed(store):
    experiment, together = store.ensure_experiment("e"), threading.Barrier(4)

    def log(data):
        with record(store, experiment, "run", {}) as run:
            together.wait(timeout=60)
            run.log_data(Dataset(data, ONE_LABEL, topics(4), None, topics(4), "fingerprint"))
        return len(store.client.get_run(run.run_id).inputs.dataset_inputs)

    with ThreadPoolExecutor(4) as pool:
        for data in "abcde":
            assert list(pool.map(log, [data] * 4)) == [1] * 4


def test_finding_runs(store):
    Lab(store).add("svm", 0.5, dev=0.99)
    (lab := Lab(store)).add("svm", 0.5, dev=0.95, data="other")
    best, deleted, latest = (lab.add(f"m{dev}", 1 - dev, dev) for dev in (0.8, 0.9, 0.6))
    store.client.delete_run(deleted)
    assert [find_run(store, name).id for name in ("best", "latest", best[:8])] == [
        best,
        latest,
        best,
    ]
    with pytest.raises(NnexpError, match="is deleted"):
        find_run(store, deleted)
    with pytest.raises(NnexpError, match="No training run"):
        find_run(store, "' OR '1")


def test_a_run_stored_in_format_1_is_read_whole(store):
    tags = {"format": "1", "setting": "s", "code": "c", "data": "d", "metric": "accuracy"}
    client = store.client
    tags = {f"nnexp.{key}": value for key, value in tags.items()}
    run = client.create_run(store.ensure_experiment("e"), tags=tags).info.run_id
    for key, value in {
        "model.name": "svm",
        "data.name": "d",
        "seed": 3,
        "data.fold": "null",
    }.items():
        client.log_param(run, key, value)
    for key, value in {"dev/accuracy": 1, "test/accuracy": 0.5, "epoch/lr": 0.1}.items():
        client.log_metric(run, key, value)
    columns, rows = (
        ["text", "gold", "predicted", "confidence"],
        [["x", "a", "a", 1], ["y", "b", "a", 1]],
    )
    client.log_text(run, json.dumps({"columns": columns, "data": rows}), "test-predictions.json")
    client.set_terminated(run)

    [cell] = read_table(store, ["e"], TableShape()).records()
    assert (cell["model"], cell["mean"], cell["run_ids"]) == ("svm", 0.5, [run])
    assert store.latest().key == ("s", 3, None)
    assert store.curve(store.latest(), "lr") == [0.1]
    assert store.predictions(store.latest(), "test").scores()["accuracy"] == 0.5

    client.set_tag(run, "nnexp.format", "99")
    with pytest.raises(NnexpError, match="newer nnexp"):
        store.runs(["e"])


def test_a_new_store_is_closed_before_it_is_renamed(tmp_path, monkeypatch):
    """Windows renames no open file."""
    rename, still_open = Path.replace, []

    def watched(source, target):
        still_open.append([file for file in psutil.Process().open_files() if "draft" in file.path])
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    local.prepare(tmp_path / "mlflow.db")
    assert still_open and not any(still_open)


def test_a_failure_is_told_in_the_databases_own_words():
    error = sqlalchemy.exc.OperationalError("INSERT", (), OSError("database or disk is full"))
    error.add_detail("raised as a result of Query-invoked autoflush; consider using a block")
    with pytest.raises(NnexpError, match=r"failed: \(.*disk is full\. Check"), store_errors():
        raise MlflowException(error)
