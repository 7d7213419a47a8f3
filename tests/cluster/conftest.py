import random
from contextlib import ExitStack

import pytest

from tests.cluster.cluster import Cluster
from tests.cluster.hosts import make_bridge
from tests.support import topics, wait_for


def tickets():
    """Return a small CSV file. A quarter of its labels are drawn by lot, so that models differ."""
    examples, rng = topics(200, classes=3), random.Random(0)
    lines = ["text,label"]
    for text, label in zip(examples.texts, examples.labels, strict=True):
        lines.append(f"{text},{rng.choice(examples.labels) if rng.random() < 0.25 else label}")
    return "\n".join(lines)


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    """The servers' logs stay in pytest's temporary folder, under cluster0/HOST."""
    make_bridge()
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    (cluster.project / "tickets.csv").write_text(tickets())
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "*")
        for host in cluster.hosts.values():
            host.boot()
            stack.callback(host.kill)
        cluster.start_servers()
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    """The cluster, which is made whole and idle again after the test."""
    yield running_cluster
    running_cluster.hold()
    for node in running_cluster.nodes:
        if not node.is_up:
            running_cluster.reboot(node)
        node.reconnect()
    running_cluster.head.run("scancel", "--me")
    wait_for(lambda: not running_cluster.head.run("squeue", "--noheader"))
