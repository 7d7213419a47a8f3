"""This module serves MLflow's UI on loopback, and sets how that UI lists an experiment's runs."""

import json
import logging
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode

from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.tracking import local, pages
from nnexp.tracking.connection import is_server, store_errors
from nnexp.tracking.run import Run, Tag
from nnexp.tracking.store import Store
from nnexp.utils.bundled import PACKAGE
from nnexp.utils.grouping import group_by

log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_VIEW_KEY = "nnexp"
_MAX_PARAM_COLUMNS = 15
_PIXELS_PER_LETTER = 7


@contextmanager
def writable(store: Store) -> Iterator[Store]:
    """Yield the store, or a copy if it is read-only: the UI needs a saved view and true paths."""
    if not store.database or local.is_writable(store.database):
        yield store
        return
    with local.writable_copy(store.database) as uri:
        yield Store(uri)


@contextmanager
def serve(store: Store, port: int) -> Iterator[tuple[str, Callable[[], int | None]]]:
    """Yield the UI's address once it answers, and a function that waits for the server to end."""
    if is_server(store.uri):  # which is its own UI, and asks for its own login
        address_without_login = re.sub("//[^/]*@", "//", store.uri).rstrip("/")
        yield address_without_login, lambda: 0
        return
    _require_free(port)
    app = ["--factory", "nnexp.tracking.internals:ui_app", "--lifespan", "off"]
    options = ["--host", _HOST, "--port", str(port), "--log-level", "warning"]
    variables = {
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",  # of what MLflow's own libraries deprecate
    }
    server = subprocess.Popen(
        # Both -P and --app-dir keep the user's folder from shadowing a library.
        [sys.executable, "-P", "-m", "uvicorn", *app, *options, "--app-dir", str(PACKAGE.parent)],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
    )
    try:
        while not _is_healthy(port):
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


def _is_healthy(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def first_page(store: Store, experiment: str | None) -> str:
    """Save a view of an experiment's runs, and return the page that shows it.

    By default the experiment is the user's last, even if its first run is still training.
    """
    experiment = experiment or store.last_experiment()
    experiment_id = store.experiment_ids([experiment])[experiment]
    runs = [run for run in store.runs([experiment]) if not run.deleted]
    if not runs:
        return runs_page(experiment_id, query="")
    try:
        save_view(store, experiment_id, runs)
    except NnexpError as error:
        log.warning("The choice of columns could not be saved. %s", error)
        # An address can give the order, but not the columns.
        order = _best_on_dev_first(runs)
        order["orderByAsc"] = json.dumps(order["orderByAsc"])
        return runs_page(experiment_id, urlencode(order))
    return runs_page(experiment_id)


def runs_page(experiment_id: str, query: str = f"viewStateShareKey={_VIEW_KEY}") -> str:
    """Return the page, within the UI, that lists the runs. By default it has the saved view."""
    page = f"#/experiments/{experiment_id}/runs?{pages.TRAINING_VIEW}"
    return f"{page}&{query}" if query else page


@store_errors()
def save_view(store: Store, experiment_id: str, runs: Sequence[Run]) -> None:
    """Save a view that shows the runs' scores and the params that vary, best on dev first."""
    metric = _newest_metric(runs)
    longest_name = max(len(run.name) for run in runs)
    widths = {"attributes.`Run Name`": min(longest_name, 70) + 4}  # in letters
    widths |= {f"metrics.`{key}`": len(key) + 3 for key in (metric.key("dev"), metric.key("test"))}
    widths |= {f"params.`{key}`": len(key) for key in _params_to_show(runs)}
    columns = list(widths)
    state = _best_on_dev_first(runs) | {
        "selectedColumns": columns[1:],  # the name is always shown
        "columnOrder": columns,
        "columnWidths": {name: 40 + _PIXELS_PER_LETTER * width for name, width in widths.items()},
    }
    view = {"name": "Best on dev", "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    store.client.set_experiment_tag(
        experiment_id, f"mlflow.sharedViewState.{_VIEW_KEY}", json.dumps(view)
    )


@store_errors()
def describe_experiment(store: Store, experiment_id: str, text: str) -> None:
    """Put `text` in the experiment's description, above whatever the user wrote there."""
    earlier = store.client.get_experiment(experiment_id).tags.get(Tag.DESCRIPTION, "")
    description = pages.description([text], earlier)
    store.client.set_experiment_tag(experiment_id, Tag.DESCRIPTION.value, description)


def _best_on_dev_first(runs: Sequence[Run]) -> dict[str, object]:
    """Return the UI's settings for that order. Unlike the order of time, it collapses no rows."""
    metric = _newest_metric(runs)
    key = f"metrics.`{metric.key('dev')}`"
    return {"orderByKey": key, "orderByAsc": not metric.higher_is_better}


def _params_to_show(runs: Sequence[Run]) -> list[str]:
    """Return the data's and model's names if they vary, then the params that vary within those."""
    varying = set()
    for group in group_by(runs, lambda run: (run.model, run.data)).values():
        for key, value in group[0].params.items():
            if key != "model.members" and any(run.params.get(key, value) != value for run in group):
                varying.add(key)
    names = [key for key in ("data.name", "model.name") if len({r.params[key] for r in runs}) > 1]
    return [*names, *sorted(varying)][:_MAX_PARAM_COLUMNS]


def _newest_metric(runs: Sequence[Run]) -> Metric:
    return max(runs, key=lambda run: run.started).metric
