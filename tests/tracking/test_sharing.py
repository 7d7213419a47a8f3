"""A store in other hands: a colleague's copy, or one that two people use."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from nnexp.lookup import find_run
from nnexp.tracking.connection import with_driver
from tests.lab import Lab
from tests.support import as_labeled, topics

HERE = "hydra/launcher=basic"
READING = """
import os, sys
from nnexp.cli.main import main
from nnexp.tracking.store import Store
from nnexp.tracking.ui import writable

assert not os.access("mlflow.db", os.W_OK)
for words, status in {commands}:
    sys.argv = ["nnexp", *words]
    try:
        assert main() == status, words
    except SystemExit as stop:  # as a Hydra app ends
        assert status, words
        print(stop.code, file=sys.stderr)
with writable(Store.open()) as shown:
    assert shown.client.list_artifacts(shown.latest().id)
"""


@pytest.mark.full
def test_a_read_only_copy_in_a_new_place_can_be_read(here, command, tmp_path_factory):
    # Root may write to anything, unless it gives that power up.
    humbled = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if humbled and not shutil.which("setpriv"):
        pytest.skip("setpriv is not installed.")
    texts = here.write("texts.txt", "c1x0 c1x1\n")
    labeled = here.write("all.labeled", as_labeled(topics(60)))
    data = ["data=files", "data.train=all.labeled"]
    table = command("sweep", "baselines", "model=majority,naive_bayes", "seed=0", *data, HERE)
    copy, page = tmp_path_factory.mktemp("copy"), here.folder / "page.html"
    for name in "mlflow.db", "mlruns":
        shutil.move(here.folder / name, copy)
    subprocess.run(["chmod", "-R", "a-w", copy], check=True)

    reads = [["table"], ["report", "-o", str(page)], ["predict", "best", str(texts)]]
    writes = [["train", "model=majority"], ["runs", "delete", "latest", "--yes"]]
    commands = [(words, int(words in writes)) for words in reads + writes]
    script = [*humbled, sys.executable, "-c", READING.format(commands=commands)]
    ended = subprocess.run(script, cwd=copy, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", copy], check=True)
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.startswith(table.replace("from all.labeled", f"from {labeled}"))
    assert ended.stdout.endswith("\nc1\n")
    assert "naive_bayes" in page.read_text("utf-8")
    assert "The store is read-only" in ended.stderr
    assert "readonly" not in ended.stderr


@pytest.fixture
def be(monkeypatch):
    return lambda user: monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)


def models_in(command):
    return [cell["model"] for cell in json.loads(command("table", "--format", "json"))]


def test_latest_is_ones_own_and_a_shared_experiments_best_names_its_user(store, be, caplog):
    lab, runs = Lab(store), {}
    for user, dev in ("ada", 0.6), ("bo", 0.9):
        be(user)
        runs[user] = lab.add(f"{user}s", 0.5, dev)
    for user, run in runs.items():
        be(user)
        assert find_run(store, "latest").id == run
    assert "not yours" not in caplog.text
    be("ada")
    assert find_run(store, "best").id == runs["bo"]
    assert "by 'bo'" in caplog.text


@pytest.mark.full
def test_each_of_two_users_gets_their_own_last_sweep(here, command, be):
    own = {"ada": "majority", "bo": "naive_bayes"}
    for user, model in own.items():
        be(user)
        command("sweep", "baselines", "seed=0", HERE, f"model={model}")
    for user, model in own.items():
        be(user)
        assert [find_run(here.store, name).model for name in ("latest", "best")] == [model] * 2
        assert models_in(command) == [model]


@pytest.mark.full
def test_a_sweep_that_reuses_anothers_runs_changes_only_ones_own_table(here, command, be, caplog):
    def sweep(user, models):
        be(user)
        command("sweep", "baselines", "seed=0", HERE, f"model={models}")

    sweep("ada", "majority,naive_bayes")
    sweep("ada", "svm")
    sweep("bo", "majority,svm")
    be("ada")
    assert models_in(command) == ["svm"]
    command("train", "model=majority")
    be("bo")
    assert models_in(command) == ["majority", "svm"]
    assert "by 'ada'" not in caplog.text
    find_run(here.store, "latest")
    assert "by 'ada'" in caplog.text


@pytest.mark.full
@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_every_spelling_of_postgresql_takes_the_extras_driver(scheme):
    pytest.importorskip("psycopg2")
    assert with_driver(f"{scheme}://me@127.0.0.1/db") == "postgresql+psycopg2://me@127.0.0.1/db"
