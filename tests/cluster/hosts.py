"""Hosts made of Linux namespaces, on a bridge that has no route out."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support import ROOT, wait_for

ADDRESSES = {"head": "10.77.0.1", "node1": "10.77.0.11", "node2": "10.77.0.12"}
HOME = Path("/mnt/home")
SHARED = Path("/mnt/shared")

_HERE = Path(__file__).parent
_NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid"]
_ENVIRONMENT = {
    "HOME": str(HOME),
    "LANG": "C.UTF-8",
    "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
    "PYTHONPATH": str(ROOT),
    "NUMBA_CACHE_DIR": str(HOME / ".cache" / "numba"),
    "OMP_NUM_THREADS": "1",
    "SLURM_CONF": "/mnt/etc/slurm.conf",
    "MLFLOW_TRACKING_URI": f"http://{ADDRESSES['head']}:5000",
    "MLFLOW_S3_ENDPOINT_URL": f"http://{ADDRESSES['head']}:8333",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    # Without these, boto would ask a cloud's metadata address for credentials.
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
}
_REFUSE_TRACKING = """
table inet outage {
    chain output {
        type filter hook output priority 0
        tcp dport 5000 reject with tcp reset
    }
}
"""


def make_bridge():
    """Make the hosts' network. This process joins it, so that tests can read the store."""
    links = [name for name, link in psutil.net_if_stats().items() if link.isup]
    assert not links, "These tests need an empty network namespace. Run: make test-cluster"
    _ip("link add name lab type bridge")
    _ip("address add 10.77.0.254/24 dev lab")
    _ip("link set lab up")


def _ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


class Host:
    """A Host has its own name, address, processes, home and temporary folder.

    Its files lie in `disk`. Of the other hosts' files it sees only `shared`.
    """

    def __init__(self, name, disk, shared):
        self.name, self.disk, self._shared = name, disk, shared
        shutil.copytree(_HERE / "etc", disk / "mnt" / "etc")
        self.path(HOME).mkdir()

    def path(self, path_on_host):
        """Return where this process finds one of the host's files."""
        return self.disk / Path(path_on_host).relative_to("/")

    def boot(self):
        """Start the host. It lives while its input is open, so it cannot outlive this process."""
        boot = ["bash", _HERE / "boot.sh", self.name, self.disk, self._shared, ROOT]
        self._machine = psutil.Popen(
            ["unshare", *_NAMESPACES, "--fork", "--mount-proc", *boot],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._machine.stdout.readline() == b"booted\n"
        [self._init] = self._machine.children()
        _ip(f"link add name {self.name} type veth peer name eth0 netns {self._init.pid}")
        _ip(f"link set {self.name} master lab up")
        self.run("ip", "address", "add", f"{ADDRESSES[self.name]}/24", "dev", "eth0")
        self.run("ip", "link", "set", "eth0", "up")
        self.run("ip", "link", "set", "lo", "up")

    @property
    def is_up(self):
        return self._machine.poll() is None

    def kill(self):
        """Cut the power: the host leaves the network, and the kernel kills all its processes."""
        if self.is_up:
            subprocess.run(["ip", "link", "delete", self.name])
            self._machine.communicate()

    def cut_off_from_tracking(self):
        self.run("nft", _REFUSE_TRACKING)

    def reconnect(self):
        self.run("nft", "flush ruleset")

    def start(self, *command, folder="/", **options):
        """Start a command on the host. The options are those of `subprocess.Popen`."""
        enter = ["nsenter", f"--target={self._init.pid}", *_NAMESPACES, "env", f"--chdir={folder}"]
        return subprocess.Popen(
            [*enter, *map(str, command)],
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            text=True,
            **options,
        )

    def run(self, *command, check=True):
        """Run a command on the host, and return its output."""
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = process.communicate()
        assert not (check and process.returncode), output
        return output

    def serve(self, name, *command, port):
        """Start a server, and wait until it listens. It logs to NAME.log on the host's disk."""
        log = self.disk / f"{name}.log"
        with log.open("a") as file:
            server = self.start(*command, stdout=file, stderr=file)

        def is_listening():
            assert server.poll() is None, log.read_text()
            return self.run("ss", "--no-header", "--listening", "--tcp", f"sport = {port}")

        wait_for(is_listening, 300)
