"""Whatever goes wrong, a sweep ends and says why, and a rerun trains only what is missing."""

import time

from nnexp.tracking.run import Tag
from tests.cluster.cluster import DATA, ON_SLURM, finish, host_of


def sweep(experiment, seeds="0,1"):
    grid = [*DATA, f"seed={seeds}", f"experiment={experiment}"]
    return ["sweep", "mine", *grid, *ON_SLURM]


def ends(cluster, experiment):
    """Return each run's seed and status. One seed's runs are in the order of their starts."""
    runs = sorted(cluster.runs(experiment), key=lambda run: run.seed)
    return [(run.seed, run.status) for run in runs]


def check_rerun(cluster, experiment, missing_seeds):
    before = {run.id for run in cluster.runs(experiment)}
    log = cluster.run(*sweep(experiment)).stderr
    assert f"{len(missing_seeds)} to train, {2 - len(missing_seeds)} already done" in log
    new = [run for run in cluster.runs(experiment) if run.id not in before]
    assert [(run.seed, run.status) for run in new] == [(seed, "FINISHED") for seed in missing_seeds]


def test_the_job_of_a_dead_host_moves_to_the_other(cluster):
    cluster.hold(1)
    process = cluster.start(*sweep("moved"))
    host = cluster.wait_until_training("moved", seed=1)
    host.kill()
    cluster.hold()

    log = finish(process).stderr
    assert f"Its host, {host.name}, failed." in log
    assert ends(cluster, "moved") == [(0, "FINISHED"), (1, "KILLED"), (1, "FINISHED")]
    first, second = (run for run in cluster.runs("moved") if run.seed == 1)
    assert host_of(first) != host_of(second)
    check_rerun(cluster, "moved", missing_seeds=[])


def test_the_job_of_a_dead_host_fails_where_slurm_may_not_requeue_it(cluster):
    cluster.hold(1)
    no_requeue = "+hydra.launcher.additional_parameters.no-requeue=true"
    process = cluster.start(*sweep("lost"), no_requeue)
    host = cluster.wait_until_training("lost", seed=1)
    host.kill()
    cluster.hold()

    output = finish(process, status=1)
    assert f"1 job failed:\n  mine seed=1: Its host, {host.name}, failed." in output.stderr
    assert "mine" in output.stdout
    assert ends(cluster, "lost") == [(0, "FINISHED"), (1, "FAILED")]
    check_rerun(cluster, "lost", missing_seeds=[1])


def test_a_job_outlasts_a_minute_without_the_tracking_server(cluster):
    cluster.hold(1)
    process = cluster.start(*sweep("cut"))
    host = cluster.wait_until_training("cut", seed=1)
    host.cut_off_from_tracking()
    cluster.hold()
    time.sleep(60)
    assert (1, "RUNNING") in ends(cluster, "cut")
    host.reconnect()

    finish(process)
    assert ends(cluster, "cut") == [(0, "FINISHED"), (1, "FINISHED")]
    check_rerun(cluster, "cut", missing_seeds=[])


def test_a_job_that_gives_up_on_the_tracking_server_says_so(cluster):
    cluster.hold(1)
    process = cluster.start(*sweep("gone"), before=["MLFLOW_HTTP_REQUEST_MAX_RETRIES=1"])
    host = cluster.wait_until_training("gone", seed=1)
    host.cut_off_from_tracking()
    cluster.hold()

    assert "1 job failed:\n  mine seed=1: The store failed" in finish(process, status=1).stderr
    assert ends(cluster, "gone") == [(0, "FINISHED"), (1, "FAILED")]
    [failed] = cluster.runs("gone", "FAILED")
    assert failed.tags[Tag.REASON].startswith("The store failed")
    host.reconnect()
    check_rerun(cluster, "gone", missing_seeds=[1])


def test_jobs_that_pass_the_time_limit_fail_once_and_name_the_setting(cluster):
    cluster.run(*sweep("slow", seeds="0"))
    cluster.hold(1)
    both_kinds = "model.is_deaf=false,true"  # one ends at Slurm's warning, and one is killed
    limited = [*sweep("slow", seeds="1"), both_kinds, "hydra.launcher.timeout_min=2"]

    log = cluster.run(*limited, status=1).stderr
    assert log.count("It reached Slurm's time limit. Raise hydra.launcher.timeout_min.") == 2
    assert ends(cluster, "slow") == [(0, "FINISHED"), (1, "FAILED"), (1, "FAILED")]
    assert all("time limit" in run.tags[Tag.REASON] for run in cluster.runs("slow", "FAILED"))
    assert "TIMEOUT" in cluster.accounts("State")
    cluster.hold()
    check_rerun(cluster, "slow", missing_seeds=[1])
