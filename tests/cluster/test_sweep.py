"""A sweep on two hosts, and the commands that then use its runs on the head."""

import json

import pytest

from nnexp.tracking.store import Store
from tests.cluster.cluster import DATA, ON_SLURM, PROJECT, host_of
from tests.cluster.hosts import HOME
from tests.cluster.servers import BUCKET, bucket

STORE_ON_HEAD = "MLFLOW_TRACKING_URI=sqlite:///alone.db"
STRONG = ["sweep", "strong", *DATA, "model=nbsvm,svm,logreg,mlp,dan,mine,ensemble", "seed=0,1"]


@pytest.fixture(scope="module")
def strong(running_cluster):
    """What the sweep printed. It has every classifier of `strong`, and the user's own."""
    return running_cluster.run(*STRONG, *ON_SLURM)


def table(cluster, **options):
    rows = json.loads(cluster.run("table", "strong", "--format", "json", **options).stdout)
    differs_each_time = ("run_ids", "seconds", "texts_per_second")
    return [
        {key: value for key, value in row.items() if key not in differs_each_time} for row in rows
    ]


def log_losses(store):
    return {run.key: run.metrics["dev/log_loss"] for run in store.runs(["strong"])}


def files_of(run):
    """Return the names of a run's files, as the object store itself lists them."""
    keys = [file.key for file in bucket().objects.all() if run.id in file.key]
    return {key.partition("/artifacts/")[2] for key in keys}


def test_the_hosts_share_no_folder_but_one_and_have_no_route_out(cluster):
    folders = [HOME, "/tmp", "/mnt/shared"]
    cluster.head.run("touch", *(f"{folder}/from-head" for folder in folders))
    for node in cluster.nodes:
        found = node.run("find", *folders, "-maxdepth", 1, "-name", "from-head")
        assert found.split() == ["/mnt/shared/from-head"]
        assert "No such file" in node.run("ls", PROJECT, check=False)
    for host in cluster.hosts.values():
        [route] = host.run("ip", "route").splitlines()
        assert route.startswith("10.77.0.0/24 dev eth0")


def test_both_hosts_train_and_the_files_go_to_s3(cluster, strong):
    runs = cluster.runs("strong")
    assert {run.status for run in runs} == {"FINISHED"}
    assert {host_of(run) for run in runs} == {"node1", "node2"}
    assert {"node1", "node2"} <= set(cluster.accounts("NodeList"))
    assert all("model/weights.safetensors" in files_of(run) for run in runs)


def test_the_table_is_that_of_one_machine(cluster, strong):
    cluster.run(*STRONG, "--jobs", 1, before=[STORE_ON_HEAD])
    rows = table(cluster)
    assert rows == table(cluster, before=[STORE_ON_HEAD])
    assert {"mine", "ensemble", "dan"} < {row["model"] for row in rows}
    assert len({row["mean"] for row in rows}) > 1
    # Accuracies can agree by chance, but these cannot.
    alone = Store.open(f"sqlite:///{cluster.project / 'alone.db'}")
    assert log_losses(cluster.store) == log_losses(alone)


def test_the_head_writes_a_report(cluster, strong):
    cluster.run("report", "strong", "-o", "report.html")
    page = (cluster.project / "report.html").read_text()
    assert "mine" in page
    assert "c1x0" in page  # a word of the mistakes that the nodes stored


def test_the_head_exports_models_that_work_on_another_host(cluster, strong):
    last_runs = {run.model: run for run in cluster.runs("strong")}
    (cluster.shared / "new.txt").write_text("c1x0 c1x1\nc2x0 c2x3\n")
    for model in "mine", "ensemble":
        folder = f"/mnt/shared/{model}"
        cluster.run("export", last_runs[model].id, "-o", folder, "--trust-code")
        predict = ["nnexp", "predict", folder, "/mnt/shared/new.txt", "--trust-code"]
        assert cluster.nodes[0].run(*predict).split() == ["c1", "c2"]


def check_pruning(cluster, experiment):
    before = {run.id: files_of(run) for run in cluster.runs(experiment)}
    printed = cluster.run("runs", "prune", experiment, "--yes", "--format", "json").stdout
    pruned = json.loads(printed)["runs"]
    assert 0 < len(pruned) < len(before)
    for run in cluster.runs(experiment):
        model_files = {name for name in before[run.id] if name.startswith("model/")}
        assert model_files
        assert before[run.id] - files_of(run) == (model_files if run.id in pruned else set())


def test_the_head_prunes_models_from_s3(cluster, strong):
    before = table(cluster)
    check_pruning(cluster, "strong")
    assert table(cluster) == before
    assert "0 to train" in cluster.run(*STRONG, *ON_SLURM).stderr


def test_hosts_can_write_to_s3_without_the_server(cluster):
    cluster.store.client.create_experiment("direct", f"s3://{BUCKET}/direct")
    grid = ["model=svm", "model.C=0.001,1", "seed=0", "experiment=direct"]
    cluster.run("sweep", "baselines", *DATA, *grid, *ON_SLURM)
    assert all(run.artifact_uri.startswith("s3://") for run in cluster.runs("direct"))
    check_pruning(cluster, "direct")


def test_a_folder_that_the_nodes_lack_is_named_as_the_cause(cluster):
    sweep = ["sweep", "mine", *DATA, "experiment=unshared", "hydra/launcher=submitit_slurm"]
    assert "hydra.sweep.dir" in cluster.run(*sweep, status=1).stderr


def test_a_store_that_the_nodes_lack_is_named_as_the_cause(cluster):
    log = cluster.run("sweep", "mine", *DATA, *ON_SLURM, before=[STORE_ON_HEAD], status=1).stderr
    assert f"Its worker cannot see {PROJECT}/alone.db" in log
