"""A head and two compute nodes, as a user who has logged in to the head sees them."""

import json
import shutil
import subprocess
import time
from pathlib import Path

from nnexp.tracking.run import Tag
from nnexp.tracking.store import Store
from tests.cluster import servers
from tests.cluster.hosts import ADDRESSES, HOME, SHARED, Host
from tests.support import wait_for

PROJECT = HOME / "project"
DATA = ["data=files", "data.train=tickets.csv"]
ON_SLURM = ["hydra/launcher=submitit_slurm", f"hydra.sweep.dir={SHARED}"]


class Cluster:
    def __init__(self, folder):
        self.shared = folder / "shared"
        self.shared.mkdir()
        self.hosts = {name: Host(name, folder / name, self.shared) for name in ADDRESSES}
        self.head, *self.nodes = self.hosts.values()
        self.project = self.head.path(PROJECT)
        shutil.copytree(Path(__file__).with_name("project"), self.project)

    def start_servers(self):
        servers.start_slurm(self.head)
        for node in self.nodes:
            servers.join_slurm(node, self.head)
        servers.start_tracking(self.head)
        self.store = Store.open(f"http://{servers.HEAD}:5000")

    def reboot(self, node):
        node.boot()
        servers.join_slurm(node, self.head)

    def start(self, *arguments, before=()):
        """Start nnexp in the user's folder. `before` holds settings such as NAME=VALUE."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return self.head.start(*before, "nnexp", *arguments, folder=PROJECT, **pipes)

    def run(self, *arguments, status=0, **options):
        return finish(self.start(*arguments, **options), status)

    def hold(self, *seeds):
        """Keep the user's model from ending its training with these seeds, and free the others."""
        for file in self.shared.glob("hold-*"):
            file.unlink()
        for seed in seeds:
            (self.shared / f"hold-{seed}").touch()

    def runs(self, experiment, status=None):
        """Return an experiment's training runs, oldest first."""
        if experiment not in self.store.experiments():
            return []
        runs = reversed(self.store.runs([experiment]))
        return [run for run in runs if status in (None, run.status)]

    def wait_until_training(self, experiment, seed):
        """Return the host on which this seed has begun to train."""

        def training():
            time.sleep(2)  # or the server would do nothing but answer this
            return [run for run in self.runs(experiment, "RUNNING") if run.seed == seed]

        [run] = wait_for(training, 300)
        return self.hosts[host_of(run)]

    def accounts(self, field):
        """Return a field from Slurm's accounting, for every try of every job so far."""
        options = ["--allocations", "--duplicates", "--noheader", "--parsable2"]
        return self.head.run("sacct", *options, "--starttime=now-1days", f"-o{field}").splitlines()


def finish(process, status=0):
    """Wait for a command. Whatever has happened, it must not show a traceback."""
    stdout, stderr = process.communicate(timeout=1200)
    print(stderr, stdout)
    assert process.returncode == status
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def host_of(run):
    return json.loads(run.tags[Tag.OWNER])["host"].partition("/")[0]
