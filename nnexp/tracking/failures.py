"""A full disk or a lost server is the user's to mend, so it gets a message, not a traceback."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import requests
from mlflow import MlflowException

from nnexp.errors import NnexpError

REFUSALS = {
    401: "The tracking server wants a valid login (401 Unauthorized). Set "
    "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.",
    403: "The tracking server denies permission (403 Forbidden). Check MLFLOW_TRACKING_USERNAME or "
    "MLFLOW_TRACKING_TOKEN, and ask its owner for access to the experiment. A server also says "
    "this when its --allowed-hosts lacks the name in MLFLOW_TRACKING_URI.",
}
READ_ONLY = (
    "The store is read-only. Copy it to a folder that you can write to, or set "
    "MLFLOW_TRACKING_URI to another store."
)
# MLflow words an answer in three ways, and keeps its status in none.
_SIGNS = {
    "UNAUTHENTICATED|error code 401|401 Client Error": REFUSALS[401],
    "PERMISSION_DENIED|error code 403|403 Client Error": REFUSALS[403],
    "readonly database": READ_ONLY,
}
# SQLAlchemy may put this line before the database's own words.
_AUTOFLUSH_ADVICE = re.compile(r"\(raised as a result of Query-invoked autoflush.*?\)\s*")
_FAILURES = MlflowException, requests.RequestException
_ONE_BRIEF_TRY = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "2"}
_NO_ANSWER = "The store does not answer. The next command will close the runs that were open."


@contextmanager
def store_errors() -> Iterator[None]:
    """Around every call to the store. After Ctrl-C a call gets one brief try, and no message."""
    if isinstance(interrupt := sys.exception(), KeyboardInterrupt):
        if _NO_ANSWER not in getattr(interrupt, "__notes__", ()):
            with _environment(_ONE_BRIEF_TRY), suppress(*_FAILURES):
                yield
                return
            interrupt.add_note(_NO_ANSWER)
        raise interrupt
    try:
        yield
    except _FAILURES as error:
        first_line = _AUTOFLUSH_ADVICE.sub("", str(error)).partition("\n")[0]
        cause = without_password(first_line)[:300]
        raise NnexpError(
            _refusal(error)
            or f"The store failed: {cause}. Check its disk or server, then run the command again."
        ) from error


def _refusal(error: Exception) -> str | None:
    """What to do about it, if the store works but will not let this user do that."""
    return next((advice for sign, advice in _SIGNS.items() if re.search(sign, str(error))), None)


def without_password(text: str) -> str:
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", text)


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)
