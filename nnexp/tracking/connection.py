"""This module checks that a store can be reached, and explains the errors of calls to it.

A full disk or a lost server is the user's to mend, so it gets a message and not a traceback.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import requests
import sqlalchemy
from mlflow import MlflowException

from nnexp.errors import NnexpError, require_extra
from nnexp.tracking.internals import ping
from nnexp.utils.startup import environment

READ_ONLY = (
    "The store is read-only. Copy it to a folder that you can write to, or set "
    "MLFLOW_TRACKING_URI to another store."
)
_ADVICE_BY_STATUS = {
    401: "The tracking server wants a valid login (401 Unauthorized). Set "
    "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.",
    403: "The tracking server denies permission (403 Forbidden). Check MLFLOW_TRACKING_USERNAME or "
    "MLFLOW_TRACKING_TOKEN, and ask its owner for access to the experiment. A server also says "
    "this when its --allowed-hosts lacks the name in MLFLOW_TRACKING_URI.",
}
# MLflow has three messages for a refusal, and none keeps the HTTP status.
_ADVICE_BY_PATTERN = {
    "UNAUTHENTICATED|error code 401|401 Client Error": _ADVICE_BY_STATUS[401],
    "PERMISSION_DENIED|error code 403|403 Client Error": _ADVICE_BY_STATUS[403],
    "readonly database": READ_ONLY,
}
# SQLAlchemy may put this line before the database's own words.
_AUTOFLUSH_ADVICE = re.compile(r"\(raised as a result of Query-invoked autoflush.*?\)\s*")
_STORE_ERRORS = MlflowException, requests.RequestException
# MLflow imports these to reach S3, Google Cloud Storage or Azure, and lets their errors through.
_OBJECT_STORE_MODULES = re.compile(r"(boto3|botocore|s3transfer|azure|google(?!\.protobuf))\b")
_ONE_BRIEF_TRY = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "2"}
_NO_ANSWER = "The store does not answer. The next command will close the runs that were open."
_TIMEOUT_SECONDS = 4


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def with_driver(uri: str) -> str:
    """Name psycopg2 in a PostgreSQL address, since the `postgres` extra has that driver.

    SQLAlchemy would otherwise take psycopg 3.
    """
    uri = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", uri)
    if uri.startswith("postgresql+psycopg2:"):
        require_extra("psycopg2", "postgres")
    return uri


def check_reachable(uri: str) -> None:
    """Fail at once if a server or a database does not answer. MLflow would retry for minutes."""
    try:
        if is_server(uri):
            status = ping(uri, _TIMEOUT_SECONDS).status_code
            if status in _ADVICE_BY_STATUS:
                raise NnexpError(_ADVICE_BY_STATUS[status])
        elif uri.startswith(("postgresql", "mysql")):
            engine = sqlalchemy.create_engine(
                uri, connect_args={"connect_timeout": _TIMEOUT_SECONDS}
            )
            engine.connect().close()
            engine.dispose()
    except (MlflowException, sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        raise NnexpError(
            f"The tracking server {_without_password(uri)} cannot be reached ({_cause(error)}). "
            "Start it, correct MLFLOW_TRACKING_URI, or unset that to use mlflow.db in this folder."
        ) from error


def _cause(error: Exception) -> str:
    """Return in a few words why a connection failed."""
    if isinstance(error.__context__, requests.RequestException):
        return "Timeout" if "timed out" in str(error) else type(error.__context__).__name__
    # A database's own words tell a wrong password from a closed port.
    first_line = str(getattr(error, "orig", error)).partition("\n")[0]
    return _without_password(first_line)


@contextmanager
def store_errors() -> Iterator[None]:
    """Turn the errors of calls to the store into an `NnexpError`. Every such call needs this.

    While Ctrl-C is being handled, a call gets one brief try. If that fails, the interrupt goes on
    with a note, and no further call is tried.
    """
    interrupt = sys.exception()
    if isinstance(interrupt, KeyboardInterrupt):
        if _NO_ANSWER in getattr(interrupt, "__notes__", ()):
            raise interrupt
        with environment(_ONE_BRIEF_TRY), suppress(*_STORE_ERRORS):
            yield
            return
        interrupt.add_note(_NO_ANSWER)
        raise interrupt
    try:
        yield
    except _STORE_ERRORS as error:
        raise NnexpError(_explain(error)) from error
    except ModuleNotFoundError as error:
        if not _OBJECT_STORE_MODULES.match(error.name or ""):
            raise
        raise NnexpError(f"The runs' object store needs {error.name}. Install it.") from error
    except Exception as error:
        if not _OBJECT_STORE_MODULES.match(type(error).__module__):
            raise
        raise NnexpError(
            f"The runs' object store failed: {_first_line(error)}. Check its address and "
            "credentials, then run the command again."
        ) from error


def outlasting_outages() -> AbstractContextManager[None]:
    """In this block, a call waits two minutes for a lost server, not half of one.

    That suits a cluster's job, which nobody watches and which would lose its trained model.
    """
    name = "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR"
    return environment({name: os.environ.get(name, "8")})  # retries after 0, 16, 32 and 64 s


def _explain(error: Exception) -> str:
    for pattern, advice in _ADVICE_BY_PATTERN.items():
        if re.search(pattern, str(error)):  # the store works, but will not let this user do that
            return advice
    cause = _first_line(error)
    return f"The store failed: {cause}. Check its disk or server, then run the command again."


def _first_line(error: Exception) -> str:
    line = _AUTOFLUSH_ADVICE.sub("", str(error)).partition("\n")[0]
    return _without_password(line)[:300]


def _without_password(text: str) -> str:
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", text)
