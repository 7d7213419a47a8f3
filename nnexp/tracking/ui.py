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
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import urlencode

from nnexp.errors import NnexpError
from nnexp.tracking import internals, local, pages
from nnexp.tracking.connection import READ_ONLY, is_server, store_errors
from nnexp.tracking.run import Run, Tag
from nnexp.tracking.store import Store, all_pages
from nnexp.utils.bundled import PACKAGE
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import printable

log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_VIEW_KEY = "nnexp"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW_KEY}"
_READ_ONLY_VARIABLE = "_NNEXP_UI_READ_ONLY"
_MAX_PARAM_COLUMNS = 15
_PIXELS_PER_LETTER = 7


@contextmanager
def writable(store: Store) -> Iterator[Store]:
    """Yield the store, or a copy if it is read-only: the UI needs a saved view and true paths."""
    if not store.database or local.is_writable(store.database):
        yield store
        return
    log.warning("The store is read-only, so the UI will refuse changes.")
    with local.writable_copy(store.database) as uri:
        yield Store(uri)


@contextmanager
def serve(
    store: Store, port: int, *, read_only: bool = False
) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yield the UI's address once it answers, and a function that waits for the server to end."""
    if is_server(store.uri):  # which is its own UI, and asks for its own login
        address_without_login = re.sub("//[^/]*@", "//", store.uri).rstrip("/")
        yield address_without_login, lambda: None
        return
    _require_free(port)
    app = ["--factory", f"{__name__}:create_app", "--lifespan", "off"]
    options = ["--host", _HOST, "--port", str(port), "--log-level", "warning"]
    # Both -P and --app-dir keep the user's folder from shadowing a library.
    uvicorn = [sys.executable, "-P", "-m", "uvicorn", "--app-dir", str(PACKAGE.parent)]
    variables = {
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        _READ_ONLY_VARIABLE: "true" if read_only else "",
    }
    # The server prints tracebacks even for requests that the page expects to fail. The page reports
    # the other failures itself, so this output matters only if the server dies.
    with TemporaryFile("w+", errors="replace") as output:
        server = subprocess.Popen(
            [*uvicorn, *app, *options],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )

        def wait() -> None:
            status = server.wait()
            output.seek(0)
            last_line = output.read().strip().rpartition("\n")[2]
            raise NnexpError(f"MLflow's UI stopped with status {status}. {last_line}".strip())

        try:
            while not _is_healthy(port):
                if server.poll() is not None:
                    wait()
                time.sleep(0.2)
            yield f"http://{_HOST}:{port}", wait
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(timeout=10)
            server.kill()


def create_app() -> Any:
    """Return the app that `serve` runs, in a process of its own."""
    store = Store(os.environ["MLFLOW_TRACKING_URI"])
    app = internals.ui_app(lambda: current_views(store))
    if os.environ[_READ_ONLY_VARIABLE]:
        internals.refuse_writes(READ_ONLY)
    return app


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
    page = _runs_page(experiment_id)
    runs = listed_runs(store, experiment)
    if not runs:
        return page
    if _data_filter(runs):
        message = "The list shows the runs on %s. Choose other data under Datasets."
        log.info(message, printable(_last_used(runs).data))
    try:
        save_view(store, experiment_id, runs)
    except NnexpError as error:
        log.warning("The choice of columns could not be saved. %s", error)
        # An address can give the order, but not the columns.
        order = _best_on_dev_first(runs)
        order["orderByAsc"] = json.dumps(order["orderByAsc"])
        return f"{page}&{urlencode(order)}"
    # Only nnexp's own server can hand the view to the browser.
    return saved_view_page(experiment_id) if is_server(store.uri) else page


def saved_view_page(experiment_id: str) -> str:
    """Return the page, within the UI, that lists the runs in the saved view."""
    return f"{_runs_page(experiment_id)}&viewStateShareKey={_VIEW_KEY}"


def _runs_page(experiment_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{pages.TRAINING_VIEW}"


def current_views(store: Store) -> dict[str, str]:
    """Return each experiment's view by its id, or "" if it has no runs. A stale one is remade."""
    views = {}
    for experiment in all_pages(store.client.search_experiments):
        view = experiment.tags.get(_VIEW_TAG, "")
        made = json.loads(view)["createdAt"] if "datasetsFilter" in view else 0  # else it is older
        since = f"attributes.start_time > {made} AND tags.`{Tag.SETTING}` LIKE '%'"
        with suppress(NnexpError):  # the page must open whatever one experiment holds
            is_stale = any(store.search([experiment.name], since, page_size=1))
            if is_stale and (runs := listed_runs(store, experiment.name)):
                view = _view(runs)
                save_view(store, experiment.experiment_id, runs)
        views[experiment.experiment_id] = view
    return views


@store_errors()
def save_view(store: Store, experiment_id: str, runs: Sequence[Run]) -> None:
    """Save a view of these runs, which should be all that the experiment lists."""
    store.client.set_experiment_tag(experiment_id, _VIEW_TAG, _view(runs))


def _view(runs: Sequence[Run]) -> str:
    """Return a view that shows the runs' scores and the params that vary, best on dev first."""
    longest_name = max(len(run.name) for run in runs)
    widths = {"attributes.`Run Name`": min(longest_name, 70) + 4}  # in letters
    widths[f"tags.`{Tag.RECOMMENDED}`"] = len(Tag.RECOMMENDED)
    for metric in dict.fromkeys(run.metric for run in runs):
        for key in metric.key("dev"), metric.key("test"):
            widths[f"metrics.`{key}`"] = len(key) + 3
    widths |= {f"params.`{key}`": len(key) for key in _params_to_show(runs)}
    columns = list(widths)
    state = _best_on_dev_first(runs) | {
        "datasetsFilter": _data_filter(runs),
        "selectedColumns": columns[1:],  # the name is always shown
        "columnOrder": columns,
        "columnWidths": {name: 40 + _PIXELS_PER_LETTER * width for name, width in widths.items()},
    }
    view = {"name": "Best on dev", "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    return json.dumps(view)


def _data_filter(runs: Sequence[Run]) -> list[dict[str, str]]:
    """Return the data sets that have the last run's test examples, or none if all of them do."""
    last = _last_used(runs)
    datasets = {(run.data, run.fingerprint) for run in runs if run.shares_test_with(last)}
    # The UI puts the names in a query without escaping them.
    breaks_query = any(re.search(r"['\\]", name) for name, _ in datasets)
    if breaks_query or all(run.shares_test_with(last) for run in runs):
        return []
    return [{"name": name, "digest": id_, "context": "training"} for name, id_ in sorted(datasets)]


@store_errors()
def describe_experiment(store: Store, experiment_id: str, text: str) -> None:
    """Put `text` in the experiment's description, above whatever the user wrote there."""
    earlier = store.client.get_experiment(experiment_id).tags.get(Tag.DESCRIPTION, "")
    description = pages.description([text], earlier)
    store.client.set_experiment_tag(experiment_id, Tag.DESCRIPTION.value, description)


def _best_on_dev_first(runs: Sequence[Run]) -> dict[str, object]:
    """Return the UI's settings for that order. Unlike the order of time, it collapses no rows."""
    metric = _last_used(runs).metric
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


def listed_runs(store: Store, experiment: str) -> list[Run]:
    """Return the training runs that the UI lists."""
    return [run for run in store.runs([experiment]) if not run.deleted]


def _last_used(runs: Sequence[Run]) -> Run:
    return max(runs, key=lambda run: run.used)
