"""How a sweep's processes end: by Ctrl-C, by SIGTERM, or when the work is done."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

import nnexp
from nnexp.sweeping import supervisors
from nnexp.sweeping.process import WorkerProcess
from nnexp.tracking.recording import Recorder
from tests.support import topics, wait_for

SLEEP = [sys.executable, "-c", "import sys; sys.stdin.read()"]
HERE = "hydra/launcher=basic"
# Another thread that frees a semaphore is slow to say so, as it may be on a busy machine.
SLOW_TO_FREE = """
import threading, time
from joblib.externals.loky.backend import resource_tracker
from nnexp.sweeping import process

def unregister(*arguments, real=resource_tracker.unregister):
    if threading.current_thread().daemon:
        time.sleep(0.2)
    real(*arguments)

def close(self, real=type(process.multiprocessing.Pipe()[0]).close):
    if threading.current_thread().name == "QueueFeederThread":
        time.sleep(0.1)
    real(self)

resource_tracker.unregister = unregister
process.multiprocessing.connection.Connection.close = close
with process.WorkerProcess():
    time.sleep(0.1)
time.sleep(0.15)
"""


def interrupt(*_):
    raise KeyboardInterrupt


def test_ctrl_c_with_the_basic_launcher_spares_the_callers_children(here, monkeypatch):
    monkeypatch.setattr("nnexp.runs.runner.fit_and_grade", interrupt)
    with subprocess.Popen(SLEEP, stdin=subprocess.PIPE) as child:
        with pytest.raises(KeyboardInterrupt):
            nnexp.sweep("baselines", "model=majority", HERE, train=topics(40))
        assert psutil.Process(child.pid).status() != psutil.STATUS_ZOMBIE
    assert [run.status for run in here.runs()] == ["KILLED"]


def test_a_launchers_workers_are_ended_even_those_of_an_earlier_launch_but_no_others():
    with psutil.Popen(SLEEP, stdin=subprocess.PIPE) as callers:
        first = supervisors.ChildSupervisor(None)
        with psutil.Popen(SLEEP, stdin=subprocess.PIPE) as earlier:
            first.close()
            second = supervisors.ChildSupervisor(None)
            with psutil.Popen(SLEEP, stdin=subprocess.PIPE) as later:
                second.stop()
                assert [p.is_running() for p in (callers, earlier, later)] == [True, False, False]


def test_the_fit_that_seeds_share_is_stored_before_its_copies(here, monkeypatch):
    monkeypatch.setattr(Recorder, "copy_results", interrupt)
    with pytest.raises(KeyboardInterrupt):
        nnexp.sweep("baselines", "model=majority", HERE, train=topics(40))
    assert [(run.seed, run.status) for run in here.runs()] == [(1, "KILLED"), (0, "FINISHED")]
    assert nnexp.load("best").seed == 0


@pytest.mark.full
def test_sigterm_among_the_copies_of_a_fit_leaves_its_first_seed_best(here):
    sweep = here.start("sweep", "baselines", "model=majority", "seed=range(200)")
    wait_for(lambda: len(here.runs("FINISHED")) > 2)
    sweep.send_signal(signal.SIGTERM)
    sweep.communicate(timeout=60)
    assert sweep.returncode == 130
    assert not here.runs("RUNNING")
    assert nnexp.load("best").seed == 0


@pytest.mark.full
def test_a_worker_caps_the_threads_of_macos_too():
    with WorkerProcess() as worker:
        worker.call(os.getenv, "VECLIB_MAXIMUM_THREADS")
        assert worker.future.result() == "1"


@pytest.mark.full
def test_no_semaphore_is_reported_as_leaked_at_exit():
    ended = subprocess.run([sys.executable, "-c", SLOW_TO_FREE], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
