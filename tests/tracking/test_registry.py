"""A real tracking server, whose files are not on the client's disk."""

import mlflow
import pytest

import nnexp
from nnexp.tracking.store import Store
from tests.support import free_port, topics
from tests.test_manual import blocks, shell

pytestmark = pytest.mark.full


def test_a_server_gets_every_seed_of_a_fit_and_registers_an_export_as_the_manual_says(
    here, command, serving, monkeypatch
):
    backend = "--backend-store-uri", here.store.uri, "--artifacts-destination", "served"
    here.store.client.create_experiment("baselines", "mlflow-artifacts:/1")
    with serving("server", *backend, port=free_port()) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        nnexp.sweep(
            "baselines", "model=naive_bayes", "seed=0,1", "hydra/launcher=basic", train=topics(40)
        )
        store = Store.open()
        runs = store.runs(["baselines"])
        assert [nnexp.load(run.id).seed for run in runs] == [1, 0]

        command("export", "best", "-o", "shipped")
        [recipe] = blocks("shipping.md", "python")
        shell(f"python {here.write('page.py', recipe)}", here.folder)
        assert mlflow.pyfunc.load_model("models:/tickets/1").predict(["c1x0 c1x1"]) == ["c1"]
        assert store.last_experiment() == "baselines"
        assert "nothing to prune" in command("runs", "prune")
