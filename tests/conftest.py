import inspect
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing, contextmanager, suppress

import psutil
import pytest
import sqlalchemy
import yaml
from sqlalchemy.orm import Session

import nnexp.tracking  # noqa: F401  (turns MLflow's telemetry off before any test imports it)
from nnexp.cli.main import run_command
from nnexp.data.corpora import corpus_is_cached
from nnexp.errors import NnexpError
from nnexp.tracking import local
from nnexp.tracking.store import Store
from tests.lab import Lab
from tests.support import ROOT, Project, data_settings, load_dataset, wait_for

# Tests change directory, and must never log to the developer's own store.
if "NNEXP_DATA_DIR" in os.environ:
    os.environ["NNEXP_DATA_DIR"] = os.path.abspath(os.environ["NNEXP_DATA_DIR"])  # noqa: PTH100
os.environ.pop("MLFLOW_TRACKING_URI", None)

# Started in the background, pytest would pass an ignored Ctrl-C on to the commands it interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus():
    def load(name, **values):
        settings = data_settings(name, **values)
        if not corpus_is_cached(settings):
            pytest.skip(f"The corpus {name} is not cached: see NNEXP_DATA_DIR in docs/own-data.md")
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
    imported = set(sys.modules)
    yield Project(tmp_path)
    # The next project may have modules of the same names.
    for name in sys.modules.keys() - imported:
        file = inspect.getattr_static(sys.modules[name], "__file__", None)
        if str(file).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def here(project, monkeypatch):
    """The project as this process's working directory."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return project


@pytest.fixture
def command(here, monkeypatch, capsys):
    """Runs a command in this process, which saves its start-up, and returns what it printed."""
    monkeypatch.setattr(sys, "argv", sys.argv.copy())
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")

    def run(*arguments, status=0):
        capsys.readouterr()
        try:
            assert (run_command(list(map(str, arguments))) or 0) == status
        except SystemExit as stop:
            raise NnexpError(stop.code) from stop
        return capsys.readouterr().out

    return run


@pytest.fixture
def after_each_write(command, here, tmp_path_factory):
    """Runs a command, and returns copies of the project taken after each write to its database."""

    def run(*arguments):
        copies = {}

        def copy_if_changed(_session):
            with closing(sqlite3.connect(here.folder / "mlflow.db")) as database:
                content = database.serialize()
            if content not in copies:
                copies[content] = tmp_path_factory.mktemp("moment")
                shutil.copytree(here.folder, copies[content], dirs_exist_ok=True)

        sqlalchemy.event.listen(Session, "after_commit", copy_if_changed)
        try:
            command(*arguments)
        finally:
            sqlalchemy.event.remove(Session, "after_commit", copy_if_changed)
        return list(copies.values())

    return run


@pytest.fixture
def moody(project):
    """A project with a model of its own: `model=moody`, which waits until `gate` exists."""
    shutil.copy(ROOT / "tests" / "sweeping" / "own_models.py", project.folder)
    config = {"name": "moody", "_target_": "own_models.Moody", "mood": "good"}
    project.write(
        "conf/model/moody.yaml", yaml.safe_dump(config | {"gate": str(project.folder / "gate")})
    )
    project.write("sweeps/moods.yaml", "grids: [{model: moody}]")
    return project


@pytest.fixture(scope="session")
def new_lab(tmp_path_factory):
    database = tmp_path_factory.mktemp("labs") / "mlflow.db"
    store = Store.open(f"sqlite:///{database}", create=True)
    return lambda: Lab(store)


@pytest.fixture
def lab(new_lab):
    return new_lab()


def is_up(address):
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address),
    ):
        return True
    return False


@pytest.fixture(scope="session")
def serving():
    """Runs one of MLflow's servers until the block ends."""

    @contextmanager
    def serve(*arguments, port, python=sys.executable, **options):
        path = f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
        settings = {"PATH": path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        place = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
        server = psutil.Popen(
            [python, "-m", "mlflow", *map(str, arguments), *place],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            **options,
        )
        try:
            address = f"http://127.0.0.1:{port}"
            wait_for(lambda: server.poll() is not None or is_up(f"{address}/health"), 180)
            assert server.poll() is None
            yield address
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    process.kill()
            server.wait()

    return serve


@pytest.fixture
def pip_in_new_environment(tmp_path, monkeypatch):
    """Installs into an empty virtual environment, and returns its folder of programs."""
    # Compiling modules as they are imported is far quicker than compiling all that pip installs.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    programs = tmp_path / "environment" / "bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)

    def install(*arguments):
        subprocess.run([programs / "pip", "install", "-q", "--no-compile", *arguments], check=True)
        return programs

    return install
