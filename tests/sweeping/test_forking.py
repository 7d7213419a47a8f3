"""Workers that are copies of one fork server."""

import os
import sys

import psutil
import pytest

from nnexp.data.diagnostics import diagnose
from nnexp.errors import NnexpError
from nnexp.sweeping.process import WorkerProcess, fork_server
from nnexp.sweeping.sweep import diagnose_in
from tests.support import data_settings, load_dataset, topics, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks its workers.")


def answer(worker, expression):
    worker.call(eval, expression, {})
    return worker.future.result()


def servers(process):
    return [child for child in process.children() if "forkserver" in " ".join(child.cmdline())]


def test_the_server_ends_with_its_block_even_amid_its_imports():
    with fork_server() as fork:
        [server] = wait_for(lambda: servers(psutil.Process()))
    assert fork
    assert not server.is_running()


def test_macos_gets_no_server(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with fork_server() as fork:
        assert not fork
        assert not servers(psutil.Process())


@pytest.mark.full
def test_forked_workers_share_the_imports_and_nothing_else(here, monkeypatch):
    here.write("statistics.py", "raise SystemExit('The working folder was searched.')")
    sys.path[:] = filter(None, sys.path)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    with fork_server(), WorkerProcess("forkserver") as one, WorkerProcess("forkserver") as other:
        modules = answer(one, "set(__import__('sys').modules)")
        assert "sklearn.linear_model" in modules
        assert "torch" not in modules
        pools = answer(one, "__import__('threadpoolctl').threadpool_info()")
        assert {pool["num_threads"] for pool in pools} == {1}
        assert "PYTHONPATH" not in answer(one, "set(__import__('os').environ)")
        draw = "__import__('numpy').random.random()"
        assert answer(one, draw) != answer(other, draw)
    assert os.environ["OMP_NUM_THREADS"] == "8"


@pytest.mark.full
def test_a_sweep_outlives_its_server(moody):
    sweep = moody.start("sweep", "moods", "model.mood=waits", "seed=0,1", "--jobs", "2")
    wait_for(lambda: len(moody.runs("RUNNING")) == 2)
    [server] = servers(psutil.Process(sweep.pid))
    workers = server.children()
    server.kill()
    wait_for(lambda: len(moody.runs("KILLED")) == 2)
    moody.write("gate", "")
    _, stderr = sweep.communicate(timeout=120)
    assert sweep.returncode == 0, stderr
    assert len(moody.runs("FINISHED")) == len(workers) == 2
    assert not psutil.wait_procs(workers, timeout=30)[1]


@pytest.mark.full
def test_a_temporary_folder_too_deep_for_a_socket_does_no_harm(project):
    deep = project.folder / ("deep" * 30)
    deep.mkdir()
    project.run("sweep", "baselines", "model=majority", env={"TMPDIR": str(deep)})
    assert len(project.runs("FINISHED")) == 3


def test_a_helper_diagnoses_as_this_process_would():
    dataset = load_dataset(data_settings("files"), {"train": topics(60)})
    with WorkerProcess("fork") as helper:
        assert diagnose_in(helper, dataset) == diagnose(dataset)
        helper.call(os._exit, 1)
        with pytest.raises(NnexpError, match="memory"):
            diagnose_in(helper, dataset)
