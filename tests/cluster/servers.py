"""The servers of a small lab: Slurm with its accounting, and MLflow on PostgreSQL and S3."""

from pathlib import Path

import boto3

from tests.cluster.hosts import ADDRESSES
from tests.support import ROOT, wait_for

HEAD = ADDRESSES["head"]
BUCKET = "artifacts"
WEED = ROOT / ".venv" / "seaweedfs" / "bin" / "weed"


def start_tracking(head):
    """Start MLflow's server, with its database and its object store."""
    _start_postgres(head)
    _start_s3(head)
    command = f"""
        mlflow server --host {HEAD} --port 5000 --workers 1
        --backend-store-uri postgresql+psycopg2://postgres@127.0.0.1/postgres
        --artifacts-destination s3://{BUCKET}
    """
    head.serve("mlflow", *command.split(), port=5000)


def _start_postgres(head):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_owner = ["runuser", "--user=postgres", "--"]  # it refuses to run as root
    data = "/mnt/postgres"
    head.run("install", "--directory", "--owner=postgres", data)
    head.run(*as_owner, programs / "initdb", "--no-sync", "--auth=trust", data)
    head.serve("postgres", *as_owner, programs / "postgres", "-D", data, "-k", "/tmp", port=5432)


def _start_s3(head):
    head.run("mkdir", "/mnt/s3")
    options = f"""
        -ip={HEAD} -dir=/mnt/s3 -master.telemetry=false -master.volumeSizeLimitMB=100
        -volume.max=50 -s3 -s3.config=/mnt/etc/s3.json
    """
    head.serve("seaweedfs", WEED, "server", *options.split(), port=8333)
    bucket().create()


def bucket():
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    s3 = boto3.resource("s3", endpoint_url=f"http://{HEAD}:8333", region_name="us-east-1", **keys)
    return s3.Bucket(BUCKET)


def start_slurm(head):
    """Start Slurm's controller, and its accounting on MariaDB."""
    _start_munge(head)
    options = ["--no-defaults", "--user=root", "--datadir=/mnt/mariadb"]
    head.run("mariadb-install-db", *options)
    loopback_only = ["--bind-address=127.0.0.1", "--socket=/tmp/mariadb", "--skip-grant-tables"]
    head.serve("mariadb", "mariadbd", *options, *loopback_only, port=3306)
    head.run("chmod", "600", "/mnt/etc/slurmdbd.conf")
    head.serve("slurmdbd", "slurmdbd", "-D", port=6819)
    head.serve("slurmctld", "slurmctld", "-D", port=6817)


def join_slurm(node, head):
    _start_munge(node)
    node.serve("slurmd", "slurmd", "-D", port=6818)
    state = ["sinfo", "--noheader", "--partition=all", f"--nodes={node.name}", "--format=%T"]
    wait_for(lambda: head.run(*state).strip() in ("idle", "allocated"), 120)


def _start_munge(host):
    """Start the daemon that vouches for Slurm's users. All hosts have the same key."""
    host.path("/mnt/etc/munge.key").write_text("a key for hosts that nothing else can reach")
    files = ["--key-file=/mnt/etc/munge.key", "--log-file=/tmp/munge.log", "--seed-file=/tmp/seed"]
    host.run("munged", "--force", *files)
