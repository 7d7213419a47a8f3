"""A SQLite store on this machine: created whole or not at all, and free to move."""

import shutil
import sqlite3
import uuid
from contextlib import closing, suppress
from pathlib import Path
from shlex import quote as shell_quote
from tempfile import TemporaryDirectory
from urllib.parse import quote

import mlflow.store.db_migrations
import sqlalchemy
from alembic.script import ScriptDirectory
from filelock import FileLock
from mlflow.store.db.base_sql_model import Base
from mlflow.store.db.utils import _initialize_tables

from nnexp.bundled import cache_home
from nnexp.errors import NnexpError

ARTIFACT_FOLDER = "mlruns"


def uri_of(database: Path) -> str:
    return "sqlite:///" + quote(database.resolve().as_posix(), safe="/:")


def database_of(uri: str) -> Path | None:
    if not uri.startswith("sqlite:///"):
        return None
    return Path(sqlalchemy.make_url(uri).database or "")


def new_artifact_location(database: Path) -> str:
    """Beside the database. MLflow would put it under whichever directory the command ran in."""
    return f"{_artifact_root(database)}/{uuid.uuid4().hex[:12]}"


def _artifact_root(database: Path) -> str:
    return (database.parent / ARTIFACT_FOLDER).as_uri()


def prepare(database: Path) -> None:
    """Make the store safe for MLflow to open, whoever else is opening it."""
    try:
        if _is_missing(database):
            _create(database)
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            _check_schema(connection, database)
            _follow_move(connection, database)
    except (sqlite3.Error, sqlalchemy.exc.SQLAlchemyError) as error:
        raise NnexpError(
            f"The store {database} cannot be used: {error}. Check the disk, restore the file from "
            "a backup, or set MLFLOW_TRACKING_URI to another store."
        ) from error


def _is_missing(database: Path) -> bool:
    return not database.exists() or database.stat().st_size == 0


def _create(database: Path) -> None:
    """MLflow's migrations survive neither a rival nor a kill, so run them on a draft."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if not _is_missing(database):
            return
        draft = database.with_name(f"{database.name}.draft")
        draft.unlink(missing_ok=True)
        _make_empty(draft)
        # A first client adds the default experiment, which two would race to do.
        mlflow.MlflowClient(uri_of(draft))._tracking_client.store.engine.dispose()
        draft.replace(database)  # Windows allows this only once it is closed


def _make_empty(database: Path) -> None:
    """The migrations take seconds, so what they make is kept for the next new store."""
    kept = cache_home() / f"empty-mlflow-{mlflow.__version__}.db"
    if kept.is_file():
        shutil.copyfile(kept, database)
        return
    engine = sqlalchemy.create_engine(uri_of(database))
    sqlalchemy.event.listen(engine, "connect", _skip_journal)
    _initialize_tables(engine)
    engine.dispose()
    with suppress(OSError):  # there may be no writable home
        kept.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=kept.parent) as scratch:
            Path(shutil.copy(database, scratch)).replace(kept)


def _skip_journal(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")


def _check_schema(connection: sqlite3.Connection, database: Path) -> None:
    """MLflow would migrate a store that lacks a table without asking, and with no backup."""
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    row = (
        "alembic_version" in tables
        and connection.execute("SELECT version_num FROM alembic_version").fetchone()
    )
    scripts = ScriptDirectory(mlflow.store.db_migrations.__path__[0])
    if row and row[0] == scripts.get_current_head() and tables >= Base.metadata.tables.keys():
        return
    if row and row[0] not in {script.revision for script in scripts.walk_revisions()}:
        raise NnexpError(
            f"The store {database} was written by a newer MLflow than {mlflow.__version__}. "
            "Run: pip install --upgrade mlflow"
        )
    raise NnexpError(
        f"The store {database} is from an older MLflow than {mlflow.__version__}, or was left "
        "half made. Copy it as a backup, then run: "
        f"mlflow db upgrade {shell_quote(uri_of(database))}"
    )


def _follow_move(connection: sqlite3.Connection, database: Path) -> None:
    """MLflow records absolute paths. Update those of the artifacts that moved with the store."""
    root = _artifact_root(database)
    experiments = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
    for experiment, old in experiments.fetchall():
        _, found, folder = old.rpartition(f"/{ARTIFACT_FOLDER}/")
        new = f"{root}/{folder}"
        if found and old != new and (database.parent / ARTIFACT_FOLDER / folder).is_dir():
            move = {"experiment": experiment, "old": old, "new": new}
            connection.execute(
                "UPDATE experiments SET artifact_location = :new WHERE experiment_id = :experiment",
                move,
            )
            connection.execute(
                "UPDATE runs SET artifact_uri = replace(artifact_uri, :old, :new) "
                "WHERE experiment_id = :experiment",
                move,
            )
