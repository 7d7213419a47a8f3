"""Serving MLflow's UI on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

from nnexp.errors import NnexpError
from nnexp.tracking import local
from nnexp.tracking.remote import is_server
from nnexp.tracking.store import Store
from nnexp.utils.bundled import PACKAGE

_HOST = "127.0.0.1"


@contextmanager
def writable(store: Store) -> Iterator[Store]:
    """The UI needs a saved view and true paths, so a read-only store is shown through a copy."""
    if not store.database or local.is_writable(store.database):
        yield store
        return
    with local.writable_copy(store.database) as uri:
        yield Store(uri)


@contextmanager
def serve(store: Store, port: int) -> Iterator[tuple[str, Callable[[], int | None]]]:
    """Yields the address once it answers, and a function that waits for the server to end."""
    if is_server(store.uri):  # which is its own UI, and asks for its own login
        yield re.sub("//[^/]*@", "//", store.uri).rstrip("/"), lambda: 0
        return
    _require_free(port)
    app = ["--factory", "nnexp.tracking.internals:ui_app", "--lifespan", "off"]
    options = ["--host", _HOST, "--port", str(port), "--log-level", "warning"]
    settings = {
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",  # of what MLflow's own libraries deprecate
    }
    server = subprocess.Popen(
        # Both -P and --app-dir keep the user's folder from shadowing a library.
        [sys.executable, "-P", "-m", "uvicorn", *app, *options, "--app-dir", str(PACKAGE.parent)],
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
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(timeout=10)
        server.kill()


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
