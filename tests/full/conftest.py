import os
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support import wait_for


def answers(address):
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address),
    ):
        return True
    return False


@pytest.fixture(scope="session")
def serving():
    """Runs one of MLflow's servers until the block ends."""

    @contextmanager
    def serve(*arguments, port, python=sys.executable, **options):
        path = f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
        settings = {"PATH": path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        place = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
        server = psutil.Popen(
            [python, "-m", "mlflow", *map(str, arguments), *place],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            **options,
        )
        try:
            address = f"http://127.0.0.1:{port}"
            wait_for(lambda: server.poll() is not None or answers(f"{address}/health"), 180)
            assert server.poll() is None
            yield address
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    process.kill()
            server.wait()

    return serve


@pytest.fixture
def pip_in_new_environment(tmp_path, monkeypatch):
    """Installs into an empty virtual environment, and returns its folder of programs."""
    # Compiling modules as they are imported is far quicker than compiling all that pip installs.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    programs = tmp_path / "environment" / "bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)

    def install(*arguments):
        subprocess.run([programs / "pip", "install", "-q", "--no-compile", *arguments], check=True)
        return programs

    return install
