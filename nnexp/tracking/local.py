"""A local store is a SQLite file. It is created whole or not at all, and it is free to move."""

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
_MODEL_LOCATIONS = (
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)


def uri_of(database: Path) -> str:
    return "sqlite:///" + quote(database.resolve().as_posix(), safe="/:")


def database_of(uri: str) -> Path | None:
    """Return the file that a store's address names, if the store is a SQLite one."""
    if not uri.startswith("sqlite:///"):
        return None
    return Path(sqlalchemy.make_url(uri).database or "")


def new_artifact_location(database: Path) -> str:
    """Return a new experiment's folder, beside the database and not in the working directory."""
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
    """Create the database from a draft: MLflow's migrations survive neither a rival nor a kill."""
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
    """Write a database with MLflow's tables. That takes seconds, so a copy is cached."""
    cached = cache_home() / f"empty-mlflow-{mlflow.__version__}.db"
    if cached.is_file():
        shutil.copyfile(cached, database)
        return
    engine = sqlalchemy.create_engine(uri_of(database))
    sqlalchemy.event.listen(engine, "connect", _skip_journal)
    internals.create_tables(engine)
    engine.dispose()
    with suppress(OSError):  # there may be no writable home
        cached.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cached.parent) as scratch:
            Path(shutil.copy(database, scratch)).replace(cached)


def _skip_journal(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")


def _check_schema(connection: sqlite3.Connection, database: Path) -> None:
    """Refuse a store of another MLflow version, which MLflow might migrate with no backup."""
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    revision = None
    if "alembic_version" in tables:
        row = connection.execute("SELECT version_num FROM alembic_version").fetchone()
        revision = row[0] if row else None
    migrations = internals.migrations()
    if revision == migrations.get_current_head() and tables >= internals.table_names():
        return
    known_revisions = {script.revision for script in migrations.walk_revisions()}
    if revision is not None and revision not in known_revisions:
        raise NnexpError(
            f"The store {database} was written by a newer MLflow than {mlflow.__version__}. "
            "Run: pip install --upgrade mlflow"
        )
    raise NnexpError(
        f"The store {database} is from an older MLflow than {mlflow.__version__}, or was left "
        "half made. Copy it as a backup, then run: "
        f"mlflow db upgrade {shell_quote(uri_of(database))}"
    )


def current_location(artifact_uri: str, database: Path | None) -> str:
    """Return where artifacts are now. MLflow records absolute paths, and a store may have moved.

    They are beside the database if their experiment's folder is, and otherwise where they were.
    """
    _, separator, relative_path = artifact_uri.rpartition(f"/{ARTIFACT_FOLDER}/")
    if not database or not separator:
        return artifact_uri
    beside_database = f"{_artifact_root(database)}/{relative_path}"
    if beside_database == artifact_uri:
        return artifact_uri
    experiment_folder = database.parent / ARTIFACT_FOLDER / relative_path.partition("/")[0]
    return beside_database if experiment_folder.is_dir() else artifact_uri


@contextmanager
def writable_copy(database: Path) -> Iterator[str]:
    """Yield the address of a temporary copy, whose artifacts are the original's."""
    with TemporaryDirectory() as scratch:
        copy = Path(shutil.copyfile(database, Path(scratch, database.name)))
        with closing(sqlite3.connect(copy)) as connection, connection:
            _follow_move(connection, database)
        yield uri_of(copy)


def is_writable(database: Path) -> bool:
    """Return whether both the file and its folder, which gets SQLite's journal, are writable."""
    return os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)


def _follow_move(connection: sqlite3.Connection, database: Path) -> None:
    """Rewrite a moved store's paths, so that MLflow finds old artifacts and places new ones."""
    experiments = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
    for experiment, old in experiments.fetchall():
        new = current_location(old, database)
        if new != old:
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
            if old_home := internals.local_folder(old.rpartition(f"/{ARTIFACT_FOLDER}/")[0]):
                _move_models(connection, old_home, database.parent)


def _move_models(connection: sqlite3.Connection, old_home: Path, new_home: Path) -> None:
    """Point MLflow's model registry at the files that came along with the store."""
    for table, column in _MODEL_LOCATIONS:
        for (old,) in connection.execute(f"SELECT DISTINCT {column} FROM {table}").fetchall():
            folder = internals.local_folder(old or "")
            if not folder or not folder.is_relative_to(old_home):
                continue
            new = new_home / folder.relative_to(old_home)
            if new.exists():
                update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                connection.execute(update, (new.as_uri(), old))
