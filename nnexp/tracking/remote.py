"""A quick check that a tracking server or database answers. MLflow would retry for minutes."""

import re

import requests
import sqlalchemy

from nnexp.errors import NnexpError

_TIMEOUT_SECONDS = 4


def check_reachable(uri: str) -> None:
    try:
        if uri.startswith(("http://", "https://")):
            # Any answer will do: credentials and certificates are MLflow's to check.
            requests.get(f"{uri.rstrip('/')}/health", timeout=_TIMEOUT_SECONDS)
        elif uri.startswith(("postgresql", "mysql")):
            engine = sqlalchemy.create_engine(
                uri, connect_args={"connect_timeout": _TIMEOUT_SECONDS}
            )
            engine.connect().close()
            engine.dispose()
    except requests.exceptions.SSLError:
        return
    except (requests.RequestException, sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        cause = error if isinstance(error, ImportError) else type(error).__name__
        raise NnexpError(
            f"The tracking server {without_password(uri)} cannot be reached ({cause}). Start it, "
            "correct MLFLOW_TRACKING_URI, or unset that to use mlflow.db in this folder."
        ) from error


def without_password(uri: str) -> str:
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", uri)
