"""A SQLite store on this machine: created whole or not at all, and free to move."""

import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from shlex import quote as shell_quote
from tempfile import TemporaryDirectory
from urllib.parse import quote

import mlflow
import sqlalchemy
from filelock import FileLock

from nnexp.errors import NnexpError
from nnexp.tracking import internals
from nnexp.utils.bundled import cache_home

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
            if is_writable(database):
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
        internals.disconnect(mlflow.MlflowClient(uri_of(draft)))
        draft.replace(database)  # Windows allows this only once it is closed


def _make_empty(database: Path) -> None:
    """The migrations take seconds, so what they make is kept for the next new store."""
    kept = cache_home() / f"empty-mlflow-{mlflow.__version__}.db"
    if kept.is_file():
        shutil.copyfile(kept, database)
        return
    engine = sqlalchemy.create_engine(uri_of(database))
    sqlalchemy.event.listen(engine, "connect", _skip_journal)
    internals.create_tables(engine)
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
    scripts = internals.migrations()
    if row and row[0] == scripts.get_current_head() and tables >= internals.table_names():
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


def moved(artifact_uri: str, database: Path | None) -> str:
    """MLflow records absolute paths. This is the one beside the database, if it is there."""
    _, found, inside = artifact_uri.rpartition(f"/{ARTIFACT_FOLDER}/")
    if not (database and found):
        return artifact_uri
    new, experiment = f"{_artifact_root(database)}/{inside}", inside.partition("/")[0]
    is_there = new == artifact_uri or (database.parent / ARTIFACT_FOLDER / experiment).is_dir()
    return new if is_there else artifact_uri


@contextmanager
def writable_copy(database: Path) -> Iterator[str]:
    """The address of a passing copy, whose artifacts are the original's."""
    with TemporaryDirectory() as scratch:
        copy = Path(shutil.copyfile(database, Path(scratch, database.name)))
        with closing(sqlite3.connect(copy)) as connection, connection:
            _follow_move(connection, database)
        yield uri_of(copy)


def is_writable(database: Path) -> bool:
    """SQLite writes a journal beside the file."""
    return os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)


def _follow_move(connection: sqlite3.Connection, database: Path) -> None:
    """So that MLflow itself finds the artifacts, and puts new ones in the new place."""
    experiments = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
    for experiment, old in experiments.fetchall():
        if (new := moved(old, database)) != old:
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
