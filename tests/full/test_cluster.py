"""Ray and submitit, logging to an MLflow server on PostgreSQL that also serves the artifacts."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from nnexp.tracking.store import Store
from tests.support import ROOT, as_labeled, free_port, topics, wait_for

pytestmark = pytest.mark.full

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
IN_NAMESPACE = "NNEXP_TEST_IN_NAMESPACE"


@pytest.fixture
def postgres():
    if not POSTGRES:
        pytest.skip("Debian's postgresql package is not installed.")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
        control = [POSTGRES / "pg_ctl", "-D", "data", "-l", "log", "-w"]
        subprocess.run(
            [POSTGRES / "initdb", "-A", "trust", "-U", "nnexp", "-E", "UTF8", "data"], **options
        )
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start"], **options)
        yield f"postgresql+psycopg2://nnexp@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "-m", "immediate", "stop"], **options)


@pytest.fixture
def server(postgres, serving, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("server")
    stores = ["--backend-store-uri", postgres, "--artifacts-destination", folder / "artifacts"]
    with serving("server", *stores, port=free_port(), cwd=folder) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        yield Store.open()


def check_sweep(project, server, *launcher):
    """A user's own model and data file, a job that raises, one that dies, and a resumption."""
    project.write("all.labeled", as_labeled(topics(60)))
    project.write(
        "sweeps/mixed.yaml",
        "grids: [{model: svm}, {model: moody, model.mood: [good, raises, dies]}]",
    )
    sweep = ["sweep", "mixed", "data=files", "data.train=all.labeled"]
    assert "2 jobs failed" in project.run(*sweep, *launcher, status=1).stderr
    runs = server.runs(["mixed"])
    last = {run.params.get("model.mood", "svm"): run.status for run in reversed(runs)}
    assert last == {"svm": "FINISHED", "good": "FINISHED", "raises": "FAILED", "dies": "FAILED"}
    assert all(run.status != "RUNNING" for run in runs)
    assert all(run.artifact_uri.startswith("mlflow-artifacts:") for run in runs)
    assert "4 jobs: 2 done" in project.run(*sweep, "--dry-run").stdout
    assert project.run("reproduce", "best").stdout.startswith("Reproduced")
    assert project.run("predict", "best", stdin="c1x0 c1x1").stdout == "c1\n"
    assert len(json.loads(project.run("table", "--format", "json").stdout)) == 2


def test_submitit(moody, server):
    check_sweep(moody, server, "hydra/launcher=submitit_local")


def test_sigterm_ends_submitits_local_workers(moody):
    sweep = moody.start("sweep", "moods", "model.mood=waits", "hydra/launcher=submitit_local")
    wait_for(lambda: moody.runs("RUNNING"))
    workers = psutil.Process(sweep.pid).children(recursive=True)
    sweep.send_signal(signal.SIGTERM)
    sweep.communicate(timeout=60)
    assert [run.status for run in moody.runs()] == ["KILLED"]
    assert not psutil.wait_procs(workers, timeout=10)[1]


def test_ray(request, tmp_path_factory):
    """Left to itself Ray calls public addresses, so this runs again where only loopback exists."""
    if IN_NAMESPACE not in os.environ:
        isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
            pytest.skip("No network namespace can be made here.")
        request.getfixturevalue("postgres")  # skips here, if it is missing
        again = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_ray"]
        assert (
            subprocess.run(
                [*isolated, *again], cwd=ROOT, env=os.environ | {IN_NAMESPACE: "1"}
            ).returncode
            == 0
        )
        return

    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    moody, server, monkeypatch = map(request.getfixturevalue, ["moody", "server", "monkeypatch"])
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    check_sweep(
        moody, server, "hydra/launcher=ray_local", "+hydra.launcher.ray.remote.max_retries=0"
    )
