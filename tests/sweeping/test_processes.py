"""Sweeps through real processes: parallel, failing, interrupted and killed."""

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from textwrap import dedent

import psutil
import pytest

from nnexp.config.request import Request
from nnexp.runs.spec import as_jobs
from nnexp.sweeping.execution import open_destination
from nnexp.sweeping.job_queue import JobQueue
from nnexp.sweeping.workers import LocalWorkers
from nnexp.tracking.run import Tag
from tests.support import Project, free_port, wait_for

pytestmark = pytest.mark.full

WAITING = ["sweep", "moods", "model.mood=good,waits", "seed=0,1", "--jobs", "2"]


@pytest.fixture
def waiting(moody):
    """A sweep with two jobs finished and two in training, and its workers."""
    sweep = moody.start(*WAITING, start_new_session=True)
    wait_for(lambda: len(moody.runs("FINISHED")) == len(moody.runs("RUNNING")) == 2)
    workers = psutil.Process(sweep.pid).children(recursive=True)
    yield sweep, workers
    moody.write("gate", "")
    sweep.communicate(timeout=60)


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_for(lambda: all(map(has_ended, processes)), seconds=30)


def test_the_demo_gives_the_same_predictions_serial_and_parallel(here, command):
    table = here.run("sweep", "baselines", "seed=0,1", "--jobs", "2").stdout
    assert all(name in table for name in ["majority", "perceptron", "svm", "logreg", "mlp", "dan"])
    command("sweep", "baselines", "seed=0,1", "hydra/launcher=basic", "experiment=serial")
    store = here.store
    parallel, serial = (
        {run.key: store.predictions(run, "test") for run in store.runs([experiment])}
        for experiment in ("baselines", "serial")
    )
    assert len(parallel) == 12
    assert parallel == serial
    assert {path.name for path in here.folder.iterdir()} == {"mlflow.db", "mlruns"}


@pytest.mark.parametrize("jobs", [1, 2])
def test_jobs_that_raise_or_die_fail_alone(moody, jobs):
    moods = "model.mood=good,raises,dies,fine,well"
    ended = moody.run("sweep", "moods", moods, "--jobs", jobs, status=1)
    assert "moody" in ended.stdout
    assert "2 jobs failed" in ended.stderr
    assert "mood=raises seed=0: RuntimeError: no luck" in ended.stderr
    assert "mood=dies seed=0: Its worker died" in ended.stderr
    last = {run.params["model.mood"]: run for run in reversed(moody.runs())}
    assert {mood for mood, run in last.items() if run.status == "FAILED"} == {"raises", "dies"}
    assert {mood for mood, run in last.items() if run.finished} == {"good", "fine", "well"}
    assert "memory" in last["dies"].tags[Tag.REASON]
    assert not moody.runs("RUNNING")


def test_a_worker_that_dies_before_its_params_are_stored_fails_alone(moody):
    # The module is imported in each worker, where it sets the moment of death.
    dies_early = """
        from nnexp.tracking.recording import Recorder

        def log_params(self, params, log=Recorder.log_params):
            if params.get("model.mood") == "doomed":
                os.kill(os.getpid(), signal.SIGKILL)
            log(self, params)

        Recorder.log_params = log_params
    """
    moody.write("own_models.py", (moody.folder / "own_models.py").read_text() + dedent(dies_early))
    ended = moody.run("sweep", "moods", "model.mood=doomed,good", "--jobs", 1, status=1)
    assert "1 job failed" in ended.stderr
    assert "mood=doomed seed=0: Its worker died" in ended.stderr
    assert [run.params["model.mood"] for run in moody.runs("FINISHED")] == ["good"]
    assert all(run.status != "RUNNING" for run in moody.store.search(["moods"], ""))


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupt_marks_running_jobs_killed_and_leaves_no_worker(moody, waiting, send, number):
    sweep, workers = waiting
    send(sweep.pid, number)
    _, stderr = sweep.communicate(timeout=60)
    assert sweep.returncode == 130
    assert "Traceback" not in stderr
    assert have_ended(workers)
    assert sorted(run.status for run in moody.runs()) == ["FINISHED"] * 2 + ["KILLED"] * 2
    assert moody.store.groups(["moods"])[0].status == "KILLED"


def test_after_sigkill_the_same_command_completes_the_sweep(moody, waiting):
    sweep, workers = waiting
    moody.run("train", "experiment=moods", "model=majority")
    assert len(moody.runs("RUNNING")) == 2, "another command's live runs are left alone"

    sweep.kill()
    assert have_ended(workers)
    moody.write("gate", "")
    assert "2 to train, 2 already done" in moody.run(*WAITING).stderr
    assert {run.status for run in moody.store.search(["moods"], "")} == {"FINISHED", "KILLED"}
    assert len(moody.runs("FINISHED")) == 5


def test_a_kill_while_the_store_is_being_made_does_no_harm(tmp_path):
    project, draft = Project(tmp_path), tmp_path / "mlflow.db.draft"
    first = project.start("train", "model=majority")
    wait_for(lambda: draft.exists() and draft.stat().st_size)
    first.kill()
    first.communicate()
    project.run("train", "model=majority")
    assert len(project.runs("FINISHED")) == 1


def test_eight_commands_at_once_on_a_store_that_does_not_exist(tmp_path):
    project = Project(tmp_path)
    commands = [project.start("train", "model=majority", f"seed={seed}") for seed in range(8)]
    errors = [command.communicate(timeout=300)[1] for command in commands]
    assert [command.returncode for command in commands] == [0] * 8, errors
    assert sorted(run.seed for run in project.runs("FINISHED")) == list(range(8))


def test_a_run_whose_artifacts_cannot_be_written_is_not_finished(project):
    def limit_files_to_3_megabytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    large = ["train", "model=mlp", "model.hidden_size=2048", "model.epochs=1"]
    assert "too large" in project.refused(*large, preexec_fn=limit_files_to_3_megabytes)
    [run] = project.runs()
    assert (run.status, "too large" in run.tags[Tag.REASON]) == ("FAILED", True)


def test_an_unreachable_server_stops_the_sweep_before_training(project):
    address = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{free_port()}"}
    message = project.refused("sweep", "baselines", "model=svm", env=address)
    assert "cannot be reached" in message
    assert "to train" not in message


def test_editing_a_users_model_changes_its_identity_and_trust_is_asked_for(moody):
    module = moody.folder / "own_models.py"
    module.write_text("import own_helper\n" + module.read_text())
    moody.write("own_helper.py", "LIMIT = 1")
    moody.run("train", "model=moody", "experiment=moods")
    assert "1 done" in moody.run("sweep", "moods", "--dry-run").stdout
    moody.write("own_helper.py", "LIMIT = 22")
    assert "0 done" in moody.run("sweep", "moods", "--dry-run").stdout
    assert "--trust-code" in moody.refused("reproduce", "latest")
    assert "Changed: code" in moody.run("reproduce", "latest", "--trust-code").stdout
    module.write_text("raise SystemExit('predict must use the logged source')")
    answer = moody.run("predict", "latest", "--trust-code", "--scores", "jsonl", stdin="x\n").stdout
    assert json.loads(answer)["scores"] == {"-1": 0.5, "1": 0.5}


def test_two_identical_sweeps_at_once_train_each_job_once(moody, waiting):
    twin = moody.start(*WAITING)
    assert "2 to train, 2 already done" in twin.stderr.readline()
    wait_for(lambda: len(psutil.Process(twin.pid).children()) >= 2)
    moody.write("gate", "")
    assert "moody" in twin.communicate(timeout=120)[0]
    assert [run.status for run in moody.runs()] == ["FINISHED"] * 4


def test_an_interrupt_while_the_workers_start_is_quiet(project):
    sweep = project.start("sweep", "baselines", start_new_session=True)
    workers = wait_for(lambda: psutil.Process(sweep.pid).children()[2:])  # after loky's trackers
    os.killpg(sweep.pid, signal.SIGINT)
    assert sweep.communicate(timeout=60)[1] == "Interrupted.\n"
    # Interrupted inside `exec`, Python ends by the signal. A shell shows 130 for both.
    assert sweep.returncode in (130, -signal.SIGINT)
    assert have_ended(workers)


def test_a_job_that_overruns_the_time_limit_is_stopped(moody, here):
    specs = Request.of_sweep("moods", ["model.mood=good,waits"], None).specs()
    queue = JobQueue(as_jobs(specs))

    def run_out_of_time(ended, _note):
        if ended and moody.runs("RUNNING"):
            queue.deadline = 0

    with LocalWorkers(1) as workers:
        workers.run(queue, open_destination("moods", {}, force=False), run_out_of_time)
    assert (queue.left_out, queue.failures) == (specs[1:], [])
    assert [run.status for run in moody.runs()] == ["KILLED", "FINISHED"]


def test_a_gpu_gets_one_job_at_a_time_while_other_jobs_go_on(moody, here):
    specs = Request.of_sweep("moods", ["model.mood=waits,good", "seed=0,1"], None).specs()
    specs = [replace(spec, uses_gpu="waits" in spec.name) for spec in specs]
    seen = []

    def look(ended, _note):
        if ended == 2 and not seen and (running := moody.runs("RUNNING")):
            seen.extend(running)
            moody.write("gate", "")

    with LocalWorkers(2, gpus=["7"]) as workers:
        workers.run(JobQueue(as_jobs(specs)), open_destination("moods", {}, force=False), look)
    assert len(seen) == 1
    devices = {(run.params["model.mood"], run.metrics["train/gpu"]) for run in moody.runs()}
    assert devices == {("waits", 7), ("good", -1)}


def test_a_terminal_gets_one_progress_bar_and_standard_output_only_the_table(project):
    screen, terminal = os.openpty()
    sweep = [sys.executable, "-m", "nnexp", "sweep", "baselines", "model=majority"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        sweep, cwd=project.folder, env=environment, stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.stdout.read().startswith(b"Test accuracy")
    os.close(screen)
    assert b"3/3" in shown
