"""The MLflow store. No other package imports MLflow, so these defaults always come first."""

import os

for _name, _value in {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own seven retries take four minutes to give up on a server that has gone.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
}.items():
    os.environ.setdefault(_name, _value)
