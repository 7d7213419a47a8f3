"""This module removes runs' files from the disk, since MLflow only hides a deleted run."""

import re
import shutil
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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


@store_errors()
def registered_versions(store: Store) -> dict[str, str]:
    """Name, by a run's id, a version in MLflow's registry that needs it. That keeps no copy."""
    versions = {}
    for version in all_pages(store.client.search_model_versions):
        source = version.source or ""
        if source.startswith("models:"):  # it was made from another version, which may be gone
            source = store.client.get_model_version_download_uri(version.name, version.version)
        # A version need not name its run, but the path of a run's files does.
        for run_id in version.run_id, *re.findall("[0-9a-f]{32}", source):
            versions[run_id] = f"version {version.version} of {version.name!r}"
    return versions


@store_errors()
def delete(store: Store, run: Run) -> None:
    """Delete a run in MLflow, and remove all its files."""
    if run.hidden or not run.deleted:
        store.client.delete_run(run.id)
    _remove(store, run, "")


@contextmanager
def replacing(store: Store, experiment_id: str, old: Sequence[Run]) -> Iterator[dict[Tag, str]]:
    """Yield tags for new runs, which take the place of `old` all at once as the block ends.

    MLflow has no transactions. So the new runs are hidden until a single write, a tag on the
    experiment, shows them and hides the old ones. A kill at any moment leaves one set whole.
    """
    client, replacement = store.client, f"nnexp.replacement.{uuid.uuid4().hex}"
    yield {Tag.SHOWN_BY: replacement}
    with store_errors():
        for run in old:
            client.set_tag(run.id, Tag.HIDDEN_BY.value, replacement)
        client.set_experiment_tag(experiment_id, replacement, "committed")
        for run in old:
            delete(store, run)
        where = f"tags.`{Tag.SHOWN_BY}` = '{replacement}'"
        new = all_pages(client.search_runs, experiment_ids=[experiment_id], filter_string=where)
        for new_run in list(new):
            client.delete_tag(new_run.info.run_id, Tag.SHOWN_BY.value)
        client.delete_experiment_tag(experiment_id, replacement)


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
