"""This module writes a run, so that it ends with a true status whatever happens."""

import json
import os
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from mlflow import MlflowException
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from nnexp.data import loading
from nnexp.errors import OUT_OF_MEMORY, NnexpError
from nnexp.evaluation.predictions import Predictions
from nnexp.tracking import pages
from nnexp.tracking.connection import store_errors
from nnexp.tracking.internals import local_folder
from nnexp.tracking.liveness import (
    HEARTBEAT_SECONDS,
    TIME_LIMIT,
    Owner,
    is_in_progress,
    is_out_of_time,
    is_requeueing,
)
from nnexp.tracking.run import (
    RUN_FORMAT,
    Artifact,
    Run,
    Status,
    Tag,
    predictions_file,
    probabilities_file,
    scores_file,
)
from nnexp.tracking.store import Store, current_user
from nnexp.utils.arrays import is_repeated_row

REQUEUED = "The cluster stopped this job, to start it again."
_LONGEST_PARAM, _LONGEST_TAG = 6000, 8000  # MLflow's limits; config.json has a param's whole value
_SECONDS_BETWEEN_WRITES = 2
_COLOURS_TAKEN = "nnexp.colours_taken"  # an experiment's tag


class Stopped(Exception):
    """Raise this in a run to end it as KILLED rather than FAILED."""


class Recorder:
    """A Recorder is an open run. What is in its `folder` and `tags` at the end is stored."""

    def __init__(self, store: Store, run_id: str, folder: Path) -> None:
        self.run_id = run_id
        self.folder = folder
        self.opened = int(time.time() * 1000)
        self.tags: dict[str, str] = {}
        self._client = store.client
        self._points: list[Metric] = []
        self._points_written, self._last_write = 0, time.monotonic()

    def log_params(self, params: Mapping[str, str]) -> None:
        batch = [Param(key, value[:_LONGEST_PARAM]) for key, value in params.items()]
        # MLflow splits a long batch, and readers take the seed to mean that all of it is stored.
        batch.sort(key=lambda param: param.key == "seed")
        self._client.log_batch(self.run_id, params=batch)

    def log_data(self, data: loading.Dataset) -> None:
        source, profile = {"tags": {"nnexp.data": data.name}}, pages.profile(data)
        dataset = Dataset(
            data.name, data.fingerprint, "code", json.dumps(source), profile=json.dumps(profile)
        )
        use = InputTag("mlflow.data.context", "training")
        try:
            self._client.log_inputs(self.run_id, [DatasetInput(dataset, [use])])
        except MlflowException:
            # Runs race to add a new data set to the experiment. The loser now finds it there.
            self._client.log_inputs(self.run_id, [DatasetInput(dataset, [use])])

    def log_metrics(self, by_step: Mapping[int, Mapping[str, float]]) -> None:
        """Log metrics in batches, since a write can take longer than an epoch."""
        now = int(time.time() * 1000)
        for step, metrics in by_step.items():
            self._points += [Metric(key, value, now, step) for key, value in metrics.items()]
        if time.monotonic() - self._last_write > _SECONDS_BETWEEN_WRITES:
            self.flush()

    @store_errors()
    def flush(self) -> None:
        tags = [RunTag(str(key), value[:_LONGEST_TAG]) for key, value in self.tags.items()]
        self._client.log_batch(self.run_id, self._points[self._points_written :], tags=tags)
        self._points_written, self._last_write = len(self._points), time.monotonic()

    @contextmanager
    def files_at_hand(self) -> Iterator[None]:
        """Keep an ended run's files in `folder`. If they were uploaded, they are fetched again."""
        if self.folder.exists():
            yield
            return
        with TemporaryDirectory(prefix="nnexp-") as scratch:
            with store_errors():
                self.folder = Path(self._client.download_artifacts(self.run_id, "", scratch))
            yield

    def copy_results(self, other: "Recorder") -> None:
        """Copy another run's results. They share the disk where they can, all but the config."""

        def link_or_copy(source: str, target: str) -> None:
            with suppress(OSError):
                if Path(source) != other.folder / Artifact.CONFIG:
                    os.link(source, target)
                    return
            shutil.copyfile(source, target)

        shutil.copytree(other.folder, self.folder, copy_function=link_or_copy, dirs_exist_ok=True)
        self.tags |= other.tags
        self._points += other._points

    def write_json(self, name: str, value: Any) -> None:
        self.write_text(name, json.dumps(value, ensure_ascii=False, indent=2))

    def write_text(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8")

    def write_predictions(self, split: str, predictions: Predictions) -> None:
        self._write_table(predictions_file(split), predictions)
        self.write_json(scores_file(split), predictions.scores() | predictions.breakdown())
        if predictions.probabilities is not None:
            rows = predictions.probabilities
            content = {split: np.ascontiguousarray(rows[:1] if is_repeated_row(rows) else rows)}
            data = safetensors.numpy.save(content, {"classes": json.dumps(predictions.classes)})
            (self.folder / probabilities_file(split)).write_bytes(data)
            self.tags[Tag.CLASS_SCORES] = "true"
        if split != "test":
            return
        positions = predictions.mistakes()
        if positions is not None:
            mistakes = predictions.take(positions)
            self._write_table(Artifact.MISTAKES, mistakes)
            self.write_text(Artifact.WORST_MISTAKES, pages.mistakes_page(mistakes))
        if predictions.labels:
            self.write_text(Artifact.CONFUSION, pages.confusion_page(predictions))

    def _write_table(self, name: str, predictions: Predictions) -> None:
        columns = predictions.columns()
        table = {"columns": list(columns), "data": list(zip(*columns.values(), strict=True))}
        self.write_text(name, json.dumps(table, ensure_ascii=False, separators=(",", ":")))
        tables = json.loads(self.tags.get(Tag.LOGGED_TABLES, "[]"))
        self.tags[Tag.LOGGED_TABLES] = json.dumps([*tables, {"path": name, "type": "table"}])


@contextmanager
def record(
    store: Store,
    experiment_id: str,
    name: str,
    tags: Mapping[Tag, str],
    params: Mapping[str, str] | None = None,
    *,
    data: Iterable[loading.Dataset] = (),
    reopen: Run | None = None,
) -> Iterator[Recorder]:
    """Open a run that is FINISHED only once its artifacts are stored, else FAILED or KILLED.

    With `reopen`, go on with that run in place of a new one.
    """
    client = store.client
    standard = {
        Tag.FORMAT: str(RUN_FORMAT),
        Tag.USER: current_user(),
        Tag.OWNER: Owner.this_process().to_tag(),
        Tag.HEARTBEAT: str(int(time.time())),
    }
    stored = {str(key): value[:_LONGEST_TAG] for key, value in {**tags, **standard}.items()}
    with store_errors():
        if reopen:
            run_id, uri = reopen.id, reopen.artifact_uri
            client.log_batch(run_id, tags=[RunTag(key, value) for key, value in stored.items()])
            client.update_run(run_id, Status.RUNNING)
        else:
            info = client.create_run(experiment_id, tags=stored, run_name=name[:250]).info
            run_id, uri = info.run_id, info.artifact_uri
    try:
        with store_errors():
            with _heartbeat(store, run_id), artifact_folder(store, run_id, uri) as folder:
                recorder = Recorder(store, run_id, folder)
                recorder.log_params(params or {})
                for dataset in data:
                    recorder.log_data(dataset)
                try:
                    yield recorder
                finally:
                    recorder.flush()
            client.set_terminated(run_id, Status.FINISHED)
    except BaseException as error:
        killed = isinstance(error, KeyboardInterrupt | Stopped) or is_requeueing(error)
        # On a full disk this fails too; the next command then finds the run dead.
        with suppress(NnexpError):
            end_run(store, run_id, Status.KILLED if killed else Status.FAILED, reason_for(error))
        raise


@contextmanager
def artifact_folder(store: Store, run_id: str, uri: str) -> Iterator[Path]:
    """Give the run's folder where it is local, else one that is uploaded when the block ends."""
    if folder := local_folder(uri):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield folder
        except BaseException:
            # The model may be what filled the disk.
            shutil.rmtree(folder / Artifact.MODEL, ignore_errors=True)
            raise
        return
    with TemporaryDirectory(prefix="nnexp-") as scratch:
        yield Path(scratch)
        with store_errors():
            store.client.log_artifacts(run_id, scratch)


def reason_for(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if is_requeueing(error):
        return REQUEUED
    if is_out_of_time(error):
        return TIME_LIMIT
    if isinstance(error, NnexpError | Stopped):
        return str(error)
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {error}"


@store_errors()
def end_run(store: Store, run_id: str, status: Status, reason: str) -> None:
    store.client.set_tag(run_id, Tag.REASON.value, reason[:_LONGEST_TAG])
    store.client.set_terminated(run_id, status)


@store_errors()
def mark_reused(store: Store, runs: Iterable[Run]) -> None:
    """Record that a sweep has reused these runs. One of each kind stands for the rest."""
    one_of_each = {(run.model, run.code, run.fingerprint, run.metric): run for run in runs}
    for run in one_of_each.values():
        store.client.set_tag(run.id, Tag.REUSED.value, str(int(time.time() * 1000)))


@store_errors()
def take_colours(store: Store, experiment_id: str, count: int) -> list[str]:
    """Return colours for `count` new runs, going on from those that the experiment has given."""
    experiment = store.client.get_experiment(experiment_id)
    start = int(experiment.tags.get(_COLOURS_TAKEN) or len(store.runs([experiment.name])))
    store.client.set_experiment_tag(experiment_id, _COLOURS_TAKEN, str(start + count))
    return [pages.colour(number) for number in range(start, start + count)]


def close_dead_runs(store: Store, experiments: Sequence[str]) -> None:
    """End the RUNNING runs whose process is gone, and leave the live ones alone."""
    running = f"attributes.status = 'RUNNING' AND tags.`{Tag.OWNER}` LIKE '%'"
    for run in list(store.search(experiments, running)):
        # A run may finish, and its process exit, after the search saw it.
        if not (run.deleted or is_in_progress(run)) and _is_running(store, run.id):
            end_run(store, run.id, Status.KILLED, "Its process died before the run ended.")


@store_errors()
def _is_running(store: Store, run_id: str) -> bool:
    return store.client.get_run(run_id).info.status == Status.RUNNING


@contextmanager
def _heartbeat(store: Store, run_id: str) -> Iterator[None]:
    """Keep a tag's time fresh, so that other machines can tell that the run is alive."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(MlflowException):
                store.client.set_tag(run_id, Tag.HEARTBEAT.value, str(int(time.time())))

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
