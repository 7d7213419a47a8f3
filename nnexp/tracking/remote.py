"""A tracking server or a database elsewhere: its address, and whether it answers."""

import re

import requests
import sqlalchemy
from mlflow import MlflowException

from nnexp.errors import NnexpError, require_extra
from nnexp.tracking.failures import REFUSALS, without_password
from nnexp.tracking.internals import knock

_TIMEOUT_SECONDS = 4


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def with_driver(uri: str) -> str:
    """Left unsaid, SQLAlchemy takes psycopg 3, while the `postgres` extra has psycopg2."""
    uri = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", uri)
    if uri.startswith("postgresql+psycopg2:"):
        require_extra("psycopg2", "postgres")
    return uri


def check_reachable(uri: str) -> None:
    """MLflow itself would retry for minutes."""
    try:
        if is_server(uri):
            if refusal := REFUSALS.get(knock(uri, _TIMEOUT_SECONDS).status_code):
                raise NnexpError(refusal)
        elif uri.startswith(("postgresql", "mysql")):
            engine = sqlalchemy.create_engine(
                uri, connect_args={"connect_timeout": _TIMEOUT_SECONDS}
            )
            engine.connect().close()
            engine.dispose()
    except (MlflowException, sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        raise NnexpError(
            f"The tracking server {without_password(uri)} cannot be reached ({_cause(error)}). "
            "Start it, correct MLFLOW_TRACKING_URI, or unset that to use mlflow.db in this folder."
        ) from error


def _cause(error: Exception) -> str:
    """A database's own words tell a wrong password from a closed port."""
    if isinstance(error.__context__, requests.RequestException):
        return "Timeout" if "timed out" in str(error) else type(error.__context__).__name__
    return without_password(str(getattr(error, "orig", error)).partition("\n")[0])
