"""Ray, Slurm and submitit's local mode, logging to an MLflow server on PostgreSQL."""

import json
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

import nnexp
from tests.launchers.support import check_sweep, needs_postgres
from tests.support import ROOT, free_port, wait_for

pytestmark = pytest.mark.full


def pass_in_isolation(file):
    """Run the tests of a file where only loopback exists."""
    needs_postgres()
    # With 127.0.0.1 alone, the C library tells Slurm that the machine has no IPv4.
    network = "ip link set lo up && ip address add 127.0.0.2/8 dev lo"
    isolated = ["unshare", "--net", "sh", "-c", f'{network} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("No network namespace can be made here.")
    tests = [sys.executable, "-m", "pytest", "-q", f"tests/launchers/isolated/{file}"]
    subprocess.run([*isolated, *tests], cwd=ROOT, check=True)


def test_ray():
    pass_in_isolation("test_ray.py")


def test_slurm():
    if not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch"])):
        pytest.skip("Slurm is not installed.")
    pass_in_isolation("test_slurm.py")


def test_submitit(moody, server):
    check_sweep(moody, server, "hydra/launcher=submitit_local")


def test_postgresql_is_a_store_however_its_address_is_spelt(postgres, command, monkeypatch):
    for seed, scheme in enumerate(["postgresql", "postgresql+psycopg2", "postgres"]):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}:{postgres.partition(':')[2]}")
        command("train", "model=majority", f"seed={seed}")
    assert json.loads(command("table", "--format", "json"))[0]["n"] == 3
    assert json.loads(command("runs", "delete", "latest", "--yes", "--format", "json"))["bytes"]


def test_a_servers_models_are_pruned_restored_and_deleted(server, command):
    def stored(run):
        return {file.path for file in server.client.list_artifacts(run)}

    command("sweep", "baselines", "model=svm", "model.C=1e-6,1", "seed=0", "hydra/launcher=basic")
    table = command("table", "baselines")
    [run] = json.loads(command("runs", "prune", "--yes", "--format", "json"))["runs"]
    assert "model" not in stored(run)
    assert command("table", "baselines") == table
    command("runs", "restore", run)
    assert nnexp.load(run).classes
    command("runs", "delete", run, "--yes")
    assert not stored(run)


def test_an_interrupt_is_prompt_while_the_server_is_down(moody, serving, monkeypatch):
    stores = ["--backend-store-uri", moody.store.uri, "--artifacts-destination", "artifacts"]
    with serving("server", *stores, port=free_port(), cwd=moody.folder) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        commands = [
            moody.start(*words, "model=moody", "model.mood=waits", f"seed={seed}")
            for seed, words in enumerate([["train"], ["sweep", "moods"]])
        ]
        wait_for(lambda: len(moody.runs("RUNNING")) == 2, 120)
    for command in commands:
        command.send_signal(signal.SIGINT)
        log = command.communicate(timeout=25)[1]  # one call's retries alone would take longer
        assert (command.returncode, "Traceback" in log) == (130, False), log
        assert log.splitlines()[-1].startswith("Interrupted. The store does not answer.")


def test_sigterm_ends_submitits_local_workers(moody):
    sweep = moody.start("sweep", "moods", "model.mood=waits", "hydra/launcher=submitit_local")
    wait_for(lambda: moody.runs("RUNNING"))
    workers = psutil.Process(sweep.pid).children(recursive=True)
    sweep.send_signal(signal.SIGTERM)
    sweep.communicate(timeout=60)
    assert [run.status for run in moody.runs()] == ["KILLED"]
    assert not psutil.wait_procs(workers, timeout=10)[1]
