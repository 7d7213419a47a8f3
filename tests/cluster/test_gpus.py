"""Only node2 has a GPU, and the partition `plain` leaves that node out."""

import pytest

from tests.cluster.cluster import DATA, ON_SLURM, host_of

NO_GPU = "The cluster offers no GPU"


def sweep(cluster, experiment, *overrides):
    grid = [*DATA, f"experiment={experiment}", *overrides]
    return cluster.run("sweep", "mine", *grid, *ON_SLURM).stderr


def test_only_the_job_that_gains_from_a_gpu_gets_one(cluster):
    assert NO_GPU not in sweep(cluster, "gpu", "model.wants_gpu=true,false")
    runs = {run.params["model.wants_gpu"]: run for run in cluster.runs("gpu")}
    assert (host_of(runs["true"]), runs["true"].metrics["train/has_gpu"]) == ("node2", 1)
    assert runs["false"].metrics["train/has_gpu"] == 0


def test_a_partition_without_gpus_still_runs_the_job(cluster):
    log = sweep(cluster, "no-gpu", "model.wants_gpu=true", "hydra.launcher.partition=plain")
    assert NO_GPU in log
    [run] = cluster.runs("no-gpu", "FINISHED")
    assert (host_of(run), run.metrics["train/has_gpu"]) == ("node1", 0)


def test_a_job_does_not_wait_for_a_gpu_that_is_out_of_service(cluster):
    cluster.head.run("scontrol", "update", "node=node2", "state=drain", "reason=repair")
    try:
        assert NO_GPU in sweep(cluster, "drained", "model.wants_gpu=true")
    finally:
        cluster.head.run("scontrol", "update", "node=node2", "state=resume")
    assert [host_of(run) for run in cluster.runs("drained", "FINISHED")] == ["node1"]


@pytest.mark.parametrize(
    ("wants_gpu", "setting", "has_gpu"), [(True, "gpus_per_node=0", 0), (False, "gres=gpu:1", 1)]
)
def test_the_users_own_request_wins(cluster, wants_gpu, setting, has_gpu):
    experiment = f"own-{has_gpu}"
    sweep(cluster, experiment, f"model.wants_gpu={wants_gpu}", f"hydra.launcher.{setting}")
    [run] = cluster.runs(experiment, "FINISHED")
    assert run.metrics["train/has_gpu"] == has_gpu
