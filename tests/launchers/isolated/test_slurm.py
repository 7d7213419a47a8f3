import os
import signal
import socket
import subprocess

import psutil
import pytest

from nnexp.tracking.recording import REQUEUED
from nnexp.tracking.run import Tag
from tests.launchers.support import check_sweep, check_sweep_without_gpus
from tests.support import wait_for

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


def ask(*command):
    return subprocess.run([*command, "--noheader"], capture_output=True, text=True).stdout.split()


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """A cluster of one node, which runs two jobs at a time."""
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, host=host))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1")  # v2 would call on systemd
    (folder / "sacct").write_text(SACCT)
    (folder / "sacct").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        daemons = [psutil.Popen([name, "-D"], cwd=folder) for name in ("slurmctld", "slurmd")]
        yield
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


@pytest.fixture
def queue(slurm):
    """A view of the cluster's queue, which is emptied after the test."""
    wait_for(lambda: ask("sinfo", "--format=%T") == ["idle"])
    yield lambda: sorted(ask("squeue", "--array", "--format=%T"))
    subprocess.run(["scancel", "--me"], check=True)
    wait_for(lambda: not ask("squeue"))


def test_slurm(moody, server, queue):
    check_sweep(moody, server, SLURM)


def test_a_slurm_that_knows_no_gpus(moody, queue):
    check_sweep_without_gpus(moody, SLURM)


def test_a_job_that_dies_on_slurm_does_not_double_those_in_the_queue(moody, queue):
    in_turn = [SLURM, "hydra.launcher.array_parallelism=1"]
    moody.run("sweep", "moods", "model.mood=dies,good,fine,well,calm", *in_turn, status=1)
    wait_for(lambda: not queue())
    finished = sorted(run.params["model.mood"] for run in moody.runs("FINISHED"))
    assert finished == ["calm", "fine", "good", "well"]


def test_an_interrupt_cancels_the_sweeps_own_slurm_jobs(moody, queue):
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


def test_a_preempted_job_is_no_failure_and_its_second_try_counts(moody, queue):
    sweep = moody.start("sweep", "moods", "model.mood=waits", SLURM)
    wait_for(lambda: moody.runs("RUNNING"))
    [job] = ask("squeue", "--format=%i")
    subprocess.run(["scancel", "--signal=USR2", job], check=True)  # how submitit asks to be warned
    wait_for(lambda: queue() == ["PENDING"])
    moody.write("gate", "")
    # Slurm would hold it for two minutes.
    subprocess.run(["scontrol", "update", f"job={job}", "StartTime=now"], check=True)
    table, log = sweep.communicate(timeout=300)
    assert (sweep.returncode, "moody" in table) == (0, True), log
    ends = [(run.status, run.tags.get(Tag.REASON)) for run in moody.runs()]
    assert ends == [("FINISHED", None), ("KILLED", REQUEUED)]
