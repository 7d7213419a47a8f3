import os
import shutil

import pytest
import yaml

import nnexp.tracking  # noqa: F401  (turns MLflow's telemetry off before any test imports it)
from nnexp import bundled
from nnexp.data.loading import corpus_is_cached, load_dataset
from nnexp.data.settings import DataSettings
from nnexp.tracking import local
from nnexp.tracking.store import Store
from tests.support import Project

# Tests change directory, and must never log to the developer's own store.
if "NNEXP_DATA_DIR" in os.environ:
    os.environ["NNEXP_DATA_DIR"] = os.path.abspath(os.environ["NNEXP_DATA_DIR"])  # noqa: PTH100
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(scope="session")
def corpus():
    def load(name, **values):
        written = yaml.safe_load((bundled.CONF / "data" / f"{name}.yaml").read_text())
        settings = DataSettings(**written | values)
        if not corpus_is_cached(settings):
            pytest.skip(f"The corpus {name} is not cached: see NNEXP_DATA_DIR in docs/data.md")
        return load_dataset(settings)

    return load


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    database = tmp_path_factory.mktemp("empty") / "mlflow.db"
    local.prepare(database)
    return database


@pytest.fixture
def store(tmp_path, empty_database):
    return Store.open(local.uri_of(shutil.copy(empty_database, tmp_path / "mlflow.db")))


@pytest.fixture
def project(tmp_path, store):
    return Project(tmp_path)
