"""Freeing the disk. Deleting a run in MLflow only hides it."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import RunTag

from nnexp.tracking.failures import store_errors
from nnexp.tracking.internals import artifact_repository, local_folder
from nnexp.tracking.run import PRUNED, Artifact, Run, Tag
from nnexp.tracking.store import Store, all_pages


@dataclass(frozen=True)
class File:
    """Seeds that share a fit have one file under several names."""

    identity: object
    size: int
    names: int = 1


def freed_by(removed: Iterable[list[File]]) -> int:
    """In bytes. A file that keeps a name elsewhere frees nothing."""
    counts = Counter(file for files in removed for file in files)
    return sum(file.size for file, count in counts.items() if count >= file.names)


@store_errors()
def files_of(store: Store, run: Run, part: str = "") -> list[File]:
    """Those of a run's artifacts, or of one `part` of them, that this store may remove."""
    if not local_folder(run.artifact_uri):
        return list(_listed(store, run, part))
    folder = _own_folder(store, run)
    found = (
        (path.lstat() for path in (folder / part).rglob("*") if path.is_file()) if folder else ()
    )
    return [File((file.st_dev, file.st_ino), file.st_size, file.st_nlink) for file in found]


def registered(store: Store) -> set[str]:
    """The ids of the runs whose models are in MLflow's registry, which keeps no copy."""
    return {version.run_id for version in all_pages(store.client.search_model_versions)}


@store_errors()
def delete(store: Store, run: Run) -> None:
    if not run.deleted:
        store.client.delete_run(run.id)
    _remove(store, run, "")


@store_errors()
def prune(store: Store, run: Run) -> None:
    """The tag comes first, so that a kill leaves no run that seems to have lost its model."""
    if run.finished:
        reason = f"{PRUNED} to free the disk. To train it again, run: nnexp runs restore {run.id}"
        tags = [RunTag(Tag.NO_MODEL.value, reason), RunTag(Tag.LOGGED_MODELS.value, "[]")]
        store.client.log_batch(run.id, tags=tags)
    _remove(store, run, Artifact.MODEL)


@store_errors()
def unprune(store: Store, run: Run, tags: Mapping[str, str]) -> None:
    store.client.log_batch(run.id, tags=[RunTag(str(key), value) for key, value in tags.items()])
    store.client.delete_tag(run.id, Tag.NO_MODEL.value)


def _remove(store: Store, run: Run, part: str) -> None:
    if not local_folder(run.artifact_uri):
        artifact_repository(run.artifact_uri, store.uri).delete_artifacts(part)
    elif (folder := _own_folder(store, run)) and (folder / part).exists():
        shutil.rmtree(folder / part)


def _own_folder(store: Store, run: Run) -> Path | None:
    """A database that was copied without its artifacts still points at the original's."""
    folder = local_folder(run.artifact_uri)
    if not folder or folder.parts[-2:] != (run.id, "artifacts") or ".." in folder.parts:
        return None
    return folder if not store.database or folder.is_relative_to(store.database.parent) else None


def _listed(store: Store, run: Run, part: str) -> Iterator[File]:
    for found in artifact_repository(run.artifact_uri, store.uri).list_artifacts(part):
        if found.is_dir:
            yield from _listed(store, run, found.path)
        else:
            yield File((run.id, found.path), found.file_size or 0)
