"""Ray, Slurm and submitit's local mode, logging to an MLflow server on PostgreSQL."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

import nnexp
from nnexp.tracking.recording import REQUEUED
from nnexp.tracking.run import Tag
from nnexp.tracking.store import Store
from tests.support import ROOT, as_labeled, free_port, topics, wait_for

pytestmark = pytest.mark.full

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
IN_NAMESPACE = "NNEXP_TEST_IN_NAMESPACE"
SLURM = "hydra/launcher=submitit_slurm"
SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
KillWait=2
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""
# submitit learns of a dead job from sacct, which would need a MySQL server behind it.
SACCT = """#!/bin/sh
echo 'JobID|State|NodeList'
squeue --noheader --array --states=all --format='%i|%T|%N'
"""
# It prints its address, and when its input ends, the ids of the processes that it has had.
RAY_INSTANCE = """
import select, sys, psutil, ray
ray.init(
    address="local", include_dashboard=False, num_gpus=0, resources={"TPU": 0}, log_to_driver=False
)
print(ray.get_runtime_context().gcs_address, flush=True)
seen = set()
while not select.select([sys.stdin], [], [], 0.5)[0]:
    seen |= {child.pid for child in psutil.Process().children(recursive=True)}
print(*seen)
"""
EAGER_MODEL = """
from own_models import Moody

class Eager(Moody):
    @classmethod
    def uses_gpu(cls, settings):
        return True
"""

needs_slurm = pytest.mark.skipif(
    not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch"])), reason="Slurm is not installed."
)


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


def check_sweep_without_gpus(project, *launcher):
    """A job that would gain from a GPU is neither refused nor left waiting."""
    project.write("eager.py", EAGER_MODEL)
    sweep = project.run("sweep", "moods", "model._target_=eager.Eager", *launcher)
    assert "The cluster offers no GPU" in sweep.stderr
    assert [run.status for run in project.runs()] == ["FINISHED"]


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


def passed_in_isolation(request):
    """Runs the test again where only loopback exists. False when this is that second run."""
    if IN_NAMESPACE in os.environ:
        assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
        return False
    # With 127.0.0.1 alone, the C library tells Slurm that the machine has no IPv4.
    network = "ip link set lo up && ip address add 127.0.0.2/8 dev lo"
    isolated = ["unshare", "--net", "sh", "-c", f'{network} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("No network namespace can be made here.")
    request.getfixturevalue("postgres")  # skips here, if it is missing
    again = [sys.executable, "-m", "pytest", "-q", request.node.nodeid]
    subprocess.run([*isolated, *again], cwd=ROOT, env=os.environ | {IN_NAMESPACE: "1"}, check=True)
    return True


@pytest.fixture
def quiet_ray(tmp_path_factory, monkeypatch):
    """Left to itself Ray calls public addresses."""
    assert IN_NAMESPACE in os.environ
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    return home


def test_ray(request):
    if passed_in_isolation(request):
        return
    moody, server, _ = map(request.getfixturevalue, ["moody", "server", "quiet_ray"])
    check_sweep(
        moody, server, "hydra/launcher=ray_local", "+hydra.launcher.ray.remote.max_retries=0"
    )


def test_ray_without_gpus(request):
    if passed_in_isolation(request):
        return
    moody, _ = map(request.getfixturevalue, ["moody", "quiet_ray"])
    check_sweep_without_gpus(moody, "hydra/launcher=ray_local")


def test_a_ray_instance_that_another_process_began(request):
    if passed_in_isolation(request):
        return
    moody, home = map(request.getfixturevalue, ["moody", "quiet_ray"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", RAY_INSTANCE], cwd=home, **pipes) as instance:
        address = f"hydra.launcher.ray.init.address={instance.stdout.readline().strip()}"
        moody.run("sweep", "moods", "model.mood=good,fine", "hydra/launcher=ray", address)
        assert [run.status for run in moody.runs()] == ["FINISHED"] * 2
        workers = {json.loads(run.tags[Tag.OWNER])["pid"] for run in moody.runs()}
        assert instance.poll() is None
        assert workers <= set(map(int, instance.communicate()[0].split()))


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    """A cluster of one node, which runs two jobs at a time. Returns a view of its queue."""
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, host=host))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1")  # v2 would call on systemd
    (folder / "sacct").write_text(SACCT)
    (folder / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    daemons = [psutil.Popen([name, "-D"], cwd=folder) for name in ("slurmctld", "slurmd")]

    def ask(*command):
        return subprocess.run(
            [*command, "--noheader"], capture_output=True, text=True
        ).stdout.split()

    try:
        wait_for(lambda: ask("sinfo", "--format=%T") == ["idle"])
        yield lambda: sorted(ask("squeue", "--array", "--format=%T"))
        subprocess.run(["scancel", "--me"], check=True)
        wait_for(lambda: not ask("squeue"))
    finally:
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


@needs_slurm
def test_slurm(request):
    """Slurm's daemons listen on every address."""
    if passed_in_isolation(request):
        return
    moody, server, _ = map(request.getfixturevalue, ["moody", "server", "slurm"])
    check_sweep(moody, server, SLURM)


@needs_slurm
def test_a_slurm_that_knows_no_gpus(request):
    if passed_in_isolation(request):
        return
    moody, _ = map(request.getfixturevalue, ["moody", "slurm"])
    check_sweep_without_gpus(moody, SLURM)


@needs_slurm
def test_a_job_that_dies_on_slurm_does_not_double_those_in_the_queue(request):
    if passed_in_isolation(request):
        return
    moody, queue = map(request.getfixturevalue, ["moody", "slurm"])
    in_turn = [SLURM, "hydra.launcher.array_parallelism=1"]
    moody.run("sweep", "moods", "model.mood=dies,good,fine,well,calm", *in_turn, status=1)
    wait_for(lambda: not queue())
    finished = sorted(run.params["model.mood"] for run in moody.runs("FINISHED"))
    assert finished == ["calm", "fine", "good", "well"]


@needs_slurm
def test_an_interrupt_cancels_the_sweeps_own_slurm_jobs(request):
    if passed_in_isolation(request):
        return
    moody, queue = map(request.getfixturevalue, ["moody", "slurm"])
    waiting = ["sweep", "moods", "model.mood=waits", SLURM]
    other = moody.start(*waiting, "seed=9")
    wait_for(lambda: moody.runs("RUNNING"))
    sweep = moody.start(*waiting, "seed=0,1,2")
    wait_for(lambda: len(moody.runs("RUNNING")) == 2)
    assert queue() == ["PENDING", "PENDING", "RUNNING", "RUNNING"]

    sweep.send_signal(signal.SIGINT)
    sweep.communicate(timeout=60)
    assert (sweep.returncode, queue()) == (130, ["RUNNING"])
    moody.write("gate", "")
    other.communicate(timeout=60)
    assert {run.seed: run.status for run in moody.runs()} == {0: "KILLED", 9: "FINISHED"}


@needs_slurm
def test_a_preempted_job_is_no_failure_and_its_second_try_counts(request):
    if passed_in_isolation(request):
        return
    moody, queue = map(request.getfixturevalue, ["moody", "slurm"])
    sweep = moody.start("sweep", "moods", "model.mood=waits", SLURM)
    wait_for(lambda: moody.runs("RUNNING"))
    [job] = subprocess.check_output(["squeue", "--noheader", "--format=%i"], text=True).split()
    subprocess.run(["scancel", "--signal=USR2", job], check=True)  # how submitit asks to be warned
    wait_for(lambda: queue() == ["PENDING"])
    moody.write("gate", "")
    # Slurm would hold it for two minutes.
    subprocess.run(["scontrol", "update", f"job={job}", "StartTime=now"], check=True)
    table, log = sweep.communicate(timeout=300)
    assert (sweep.returncode, "moody" in table) == (0, True), log
    ends = [(run.status, run.tags.get(Tag.REASON)) for run in moody.runs()]
    assert ends == [("FINISHED", None), ("KILLED", REQUEUED)]
