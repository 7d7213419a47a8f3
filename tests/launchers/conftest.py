import os
import shutil
import subprocess
from tempfile import TemporaryDirectory

import pytest

from nnexp.tracking.store import Store
from tests.launchers.support import POSTGRES, needs_postgres
from tests.support import free_port


@pytest.fixture
def postgres():
    needs_postgres()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
        control = [POSTGRES / "pg_ctl", "-D", "data", "-l", "log", "-w"]
        subprocess.run(
            [POSTGRES / "initdb", "-A", "trust", "-U", "nnexp", "-E", "UTF8", "data"], **options
        )
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start"], **options)
        yield f"postgresql+psycopg2://nnexp@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "-m", "immediate", "stop"], **options)


@pytest.fixture
def server(postgres, serving, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("server")
    stores = ["--backend-store-uri", postgres, "--artifacts-destination", folder / "artifacts"]
    with serving("server", *stores, port=free_port(), cwd=folder) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        yield Store.open()
