"""MLflow's UI on loopback, with the settings that start it fastest."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

import psutil

from nnexp.errors import NnexpError
from nnexp.tracking.remote import without_password
from nnexp.tracking.store import Store

_HOST = "127.0.0.1"


def runs_page(store: Store, experiment: str | None) -> str:
    """By default of the experiment last run, even if its first run is still training."""
    newest = store.search(list(store.experiments()), "", page_size=1)
    experiment = experiment or next((run.experiment for run in newest), "Default")
    # Without workflowType the UI opens in its view for generative AI, which shows no runs.
    number = store.experiment_ids([experiment])[experiment]
    return f"/#/experiments/{number}/runs?workflowType=machine_learning"


@contextmanager
def serve(store: Store, port: int) -> Iterator[tuple[str, Callable[[], int | None]]]:
    """Yields the address once it answers, and a function that waits for the server to end."""
    if store.uri.startswith(("http://", "https://")):  # a tracking server is its own UI
        yield without_password(store.uri).rstrip("/"), lambda: 0
        return
    _require_free(port)
    command = [sys.executable, "-m", "mlflow", "ui", "--host", _HOST, "--port", str(port)]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    server = psutil.Popen(
        [*command, "--workers", "1", "--uvicorn-opts", "--log-level warning"],
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
    )
    try:
        while not _answers(port):
            if server.poll() is not None:
                raise NnexpError("MLflow's UI did not start. Its own message is above.")
            time.sleep(0.2)
        yield f"http://{_HOST}:{port}", server.wait
    finally:
        with suppress(psutil.NoSuchProcess):
            processes = [server, *server.children(recursive=True)]
            for process in processes:
                process.terminate()
            psutil.wait_procs(processes, timeout=10)


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise NnexpError(f"Cannot use port {port} ({error}). Choose one with --port.") from error


def _answers(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
