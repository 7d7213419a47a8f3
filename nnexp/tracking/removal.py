"""This module removes runs' files from the disk, since MLflow only hides a deleted run."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import RunTag

from nnexp.tracking.connection import store_errors
from nnexp.tracking.internals import artifact_repository, local_folder
from nnexp.tracking.run import PRUNED, Artifact, Run, Tag
from nnexp.tracking.store import Store, all_pages


@dataclass(frozen=True)
class File:
    """A File is stored content. Seeds that share a fit have hard links to the same one."""

    identity: object
    size: int
    link_count: int = 1


def bytes_freed(files_by_run: Iterable[list[File]]) -> int:
    """Return what removing these files frees. One that keeps a link elsewhere frees nothing."""
    links_removed = Counter(file for files in files_by_run for file in files)
    return sum(file.size for file, count in links_removed.items() if count >= file.link_count)


@store_errors()
def files_of(store: Store, run: Run, subfolder: str = "") -> list[File]:
    """Return the files that this store may remove, of a run or of one `subfolder` of it."""
    if not local_folder(run.artifact_uri):
        return list(_remote_files(store, run, subfolder))
    folder = _removable_folder(store, run)
    if not folder:
        return []
    stats = [path.lstat() for path in (folder / subfolder).rglob("*") if path.is_file()]
    return [File((stat.st_dev, stat.st_ino), stat.st_size, stat.st_nlink) for stat in stats]


def registered_run_ids(store: Store) -> set[str]:
    """Return the ids of the runs whose models are in MLflow's registry, which keeps no copy."""
    return {version.run_id for version in all_pages(store.client.search_model_versions)}


@store_errors()
def delete(store: Store, run: Run) -> None:
    """Delete a run in MLflow, and remove all its files."""
    if not run.deleted:
        store.client.delete_run(run.id)
    _remove(store, run, "")


@store_errors()
def prune(store: Store, run: Run) -> None:
    """Remove a run's model, and keep the rest of the run."""
    # The tag comes first, so that a kill leaves no run that seems to have lost its model.
    if run.finished:
        reason = f"{PRUNED} to free the disk. To train it again, run: nnexp runs restore {run.id}"
        tags = [RunTag(Tag.NO_MODEL.value, reason), RunTag(Tag.LOGGED_MODELS.value, "[]")]
        store.client.log_batch(run.id, tags=tags)
    _remove(store, run, Artifact.MODEL)


@store_errors()
def mark_restored(store: Store, run: Run, tags: Mapping[str, str]) -> None:
    """Record that a pruned run has its model again, along with that model's `tags`."""
    store.client.log_batch(run.id, tags=[RunTag(str(key), value) for key, value in tags.items()])
    store.client.delete_tag(run.id, Tag.NO_MODEL.value)


def _remove(store: Store, run: Run, subfolder: str) -> None:
    if not local_folder(run.artifact_uri):
        artifact_repository(run.artifact_uri, store.uri).delete_artifacts(subfolder)
        return
    folder = _removable_folder(store, run)
    if folder and (folder / subfolder).exists():
        shutil.rmtree(folder / subfolder)


def _removable_folder(store: Store, run: Run) -> Path | None:
    """Return a run's local artifact folder, if it is surely that run's and this store's."""
    folder = local_folder(run.artifact_uri)
    if not folder or folder.parts[-2:] != (run.id, "artifacts") or ".." in folder.parts:
        return None
    # A database that was copied without its artifacts still points at the original's.
    if store.database and not folder.is_relative_to(store.database.parent):
        return None
    return folder


def _remote_files(store: Store, run: Run, subfolder: str) -> Iterator[File]:
    for entry in artifact_repository(run.artifact_uri, store.uri).list_artifacts(subfolder):
        if entry.is_dir:
            yield from _remote_files(store, run, entry.path)
        else:
            yield File((run.id, entry.path), entry.file_size or 0)
