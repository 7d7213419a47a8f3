"""This module holds every use of MLflow's private parts. Read it first when upgrading MLflow."""

import json
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import mlflow.store.db_migrations
import requests
import sqlalchemy
from alembic.script import ScriptDirectory
from mlflow import MlflowClient, MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.db.base_sql_model import Base
from mlflow.store.db.utils import _initialize_tables, _logger
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.rest_utils import http_request
from mlflow.utils.uri import is_local_uri

# It logs a traceback for each database error, which it then raises as well.
_logger.disabled = True

# The UI takes no notice of an experiment's kind. It opens as this browser last chose, and the first
# time with a chat panel over a quarter of the page. It forgets a saved view after Back or a reload,
# and takes what the browser has stored. So each new view is stored there, once.
_SET_UI_DEFAULTS = """<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"'
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true"
for (const [id, view] of Object.entries(VIEWS)) {
  if (view === (localStorage[`nnexp.view.${id}`] ?? "")) continue
  localStorage[`nnexp.view.${id}`] = view
  const state = view ? JSON.parse(view).state : "{}"
  localStorage[`MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`] = state
}
</script>"""


def create_tables(engine: sqlalchemy.Engine) -> None:
    _initialize_tables(engine)


def table_names() -> set[str]:
    return set(Base.metadata.tables)


@cache
def migrations() -> ScriptDirectory:
    return ScriptDirectory(mlflow.store.db_migrations.__path__[0])


def disconnect(client: MlflowClient) -> None:
    client._tracking_client.store.engine.dispose()


def local_folder(uri: str) -> Path | None:
    """Return the folder that an address names, if it is on this machine."""
    if is_local_uri(uri, is_tracking_or_registry_uri=False):
        return Path(local_file_uri_to_path(uri))
    return None


def is_folder(store_uri: str) -> bool:
    """Tell whether a store's address names a folder. The bare word `databricks` does not."""
    return is_local_uri(store_uri)


def artifact_repository(artifact_uri: str, store_uri: str) -> ArtifactRepository:
    return get_artifact_repository(artifact_uri, tracking_uri=store_uri)


def ping(server: str, timeout_seconds: float) -> requests.Response:
    """Send one small request, with the user's credentials and certificates, and no retry."""
    return http_request(
        get_default_host_creds(server),
        "/api/2.0/mlflow/experiments/search",
        "POST",
        json={"max_results": 1},
        max_retries=0,
        timeout=timeout_seconds,
        raise_on_status=False,
    )


def ui_app(views: Callable[[], dict[str, str]]) -> Any:
    """Return the app of `mlflow ui` for MLFLOW_TRACKING_URI, set to open on training runs.

    Whenever the page is loaded, `views` gives each experiment's saved view, by its id.
    """
    from mlflow.server import app, constants, fastapi_app

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = os.environ["MLFLOW_TRACKING_URI"]
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = "./mlruns"
    # This server has no logins. Some requests try to import that plugin all the same, and others
    # fail if they then see it half imported. With None in its place, it is simply absent.
    sys.modules["mlflow.server.auth"] = None  # type: ignore[assignment]
    page = Path(str(app.static_folder), "index.html").read_text(encoding="utf-8")

    def page_with_defaults() -> str:
        script = _SET_UI_DEFAULTS.replace("VIEWS", json.dumps(views()).replace("<", r"\u003c"))
        return page.replace("<head>", f"<head>{script}")

    app.view_functions["serve"] = page_with_defaults
    return fastapi_app.app


def refuse_writes(message: str) -> None:
    """Make each later change to a store, by this process, fail with the message."""

    def check(_connection: object, _cursor: object, statement: str, *_: object) -> None:
        if statement.lstrip().startswith(("INSERT", "UPDATE", "DELETE")):
            raise MlflowException(message, BAD_REQUEST)

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", check)
