import json
import subprocess
import sys

import pytest

from nnexp.tracking.run import Tag
from tests.launchers.support import check_sweep, check_sweep_without_gpus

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


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Left to itself Ray calls public addresses."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    return home


def test_ray(moody, server):
    check_sweep(
        moody, server, "hydra/launcher=ray_local", "+hydra.launcher.ray.remote.max_retries=0"
    )


def test_ray_without_gpus(moody):
    check_sweep_without_gpus(moody, "hydra/launcher=ray_local")


def test_a_ray_instance_that_another_process_began(moody, home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", RAY_INSTANCE], cwd=home, **pipes) as instance:
        address = f"hydra.launcher.ray.init.address={instance.stdout.readline().strip()}"
        moody.run("sweep", "moods", "model.mood=good,fine", "hydra/launcher=ray", address)
        assert [run.status for run in moody.runs()] == ["FINISHED"] * 2
        workers = {json.loads(run.tags[Tag.OWNER])["pid"] for run in moody.runs()}
        assert instance.poll() is None
        assert workers <= set(map(int, instance.communicate()[0].split()))
