"""Writing a run, so that it ends with a true status whatever happens."""

import json
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from mlflow import MlflowException
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from nnexp.errors import NnexpError
from nnexp.evaluation.predictions import Classified, Predictions
from nnexp.tracking.liveness import HEARTBEAT_SECONDS, Owner, is_alive
from nnexp.tracking.run import (
    RUN_FORMAT,
    Run,
    Status,
    Tag,
    predictions_file,
    probabilities_file,
    scores_file,
)
from nnexp.tracking.store import Store, store_errors

_MAX_TEXT = 6000  # MLflow's limit for a param; the whole value is in config.json


class Stopped(Exception):
    """Raised in a run to end it as KILLED rather than FAILED."""


class Recorder:
    """An open run. Files written to `folder` become its artifacts when it finishes."""

    def __init__(self, store: Store, run_id: str, folder: Path) -> None:
        self.run_id = run_id
        self.folder = folder
        self._client = store.client

    def log_params(self, params: Mapping[str, str]) -> None:
        batch = [Param(key, value[:_MAX_TEXT]) for key, value in params.items()]
        # MLflow splits a long batch, and readers take the seed to mean that all of it is stored.
        batch.sort(key=lambda param: param.key == "seed")
        self._client.log_batch(self.run_id, params=batch)

    def log_data(self, name: str, fingerprint: str) -> None:
        dataset = Dataset(name, fingerprint, "code", json.dumps({"tags": {"nnexp.data": name}}))
        use = InputTag("mlflow.data.context", "training")
        try:
            self._client.log_inputs(self.run_id, [DatasetInput(dataset, [use])])
        except MlflowException:
            # Runs race to add a new data set to the experiment. The loser now finds it there.
            self._client.log_inputs(self.run_id, [DatasetInput(dataset, [use])])

    def log_metrics(self, by_step: Mapping[int, Mapping[str, float]]) -> None:
        now = int(time.time() * 1000)
        points = (
            Metric(key, value, now, step)
            for step, metrics in by_step.items()
            for key, value in metrics.items()
        )
        while batch := list(islice(points, 1000)):
            self._client.log_batch(self.run_id, metrics=batch)

    def write_json(self, name: str, value: Any) -> None:
        self.write_text(name, json.dumps(value, ensure_ascii=False, indent=2))

    def write_text(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8")

    def write_predictions(self, split: str, said: Predictions) -> None:
        columns = said.columns()
        if isinstance(said, Classified):
            columns["correct"] = said.is_right.tolist()
            if said.probabilities is not None:
                content = {split: np.ascontiguousarray(said.probabilities)}
                data = safetensors.numpy.save(content, {"classes": json.dumps(said.classes)})
                (self.folder / probabilities_file(split)).write_bytes(data)
        table = {"columns": list(columns), "data": list(zip(*columns.values(), strict=True))}
        self.write_text(predictions_file(split), json.dumps(table, ensure_ascii=False))
        self.write_json(scores_file(split), said.scores() | said.breakdown())

    def upload(self) -> None:
        self._client.log_artifacts(self.run_id, str(self.folder))
        tags = {}
        if names := sorted(file.name for file in self.folder.glob(predictions_file("*"))):
            # This tag makes the UI show the files as tables.
            tables = [{"path": name, "type": "table"} for name in names]
            tags["mlflow.loggedArtifacts"] = json.dumps(tables)
        if any(self.folder.glob(probabilities_file("*"))):
            tags[Tag.CLASS_SCORES.value] = "true"
        self._client.log_batch(self.run_id, tags=[RunTag(*tag) for tag in tags.items()])


@contextmanager
def record(
    store: Store,
    experiment_id: str,
    name: str,
    tags: Mapping[Tag, str],
    params: Mapping[str, str] | None = None,
    *,
    reopen: str | None = None,
) -> Iterator[Recorder]:
    """A run that is FINISHED only once its artifacts are stored, else FAILED or KILLED.

    `reopen` is the id of an earlier run to go on with.
    """
    client = store.client
    own = {
        Tag.FORMAT: str(RUN_FORMAT),
        Tag.OWNER: Owner.this_process().to_tag(),
        Tag.HEARTBEAT: str(int(time.time())),
    }
    stored = {str(key): value[:_MAX_TEXT] for key, value in {**tags, **own}.items()}
    with store_errors():
        if run_id := reopen:
            client.log_batch(run_id, tags=[RunTag(key, value) for key, value in stored.items()])
            client.update_run(run_id, Status.RUNNING)
        else:
            run_id = client.create_run(experiment_id, tags=stored, run_name=name[:250]).info.run_id
    try:
        with store_errors():
            with _heartbeat(store, run_id), TemporaryDirectory(prefix="nnexp-") as folder:
                recorder = Recorder(store, run_id, Path(folder))
                recorder.log_params(params or {})
                yield recorder
                recorder.upload()
            client.set_terminated(run_id, Status.FINISHED)
    except BaseException as error:
        killed = isinstance(error, KeyboardInterrupt | Stopped)
        # On a full disk this fails too; the next command then finds the run dead.
        with suppress(NnexpError):
            end_run(store, run_id, Status.KILLED if killed else Status.FAILED, reason_for(error))
        raise


def reason_for(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, NnexpError | Stopped):
        return str(error)
    return f"{type(error).__name__}: {error}"


@store_errors()
def end_run(store: Store, run_id: str, status: Status, reason: str) -> None:
    store.client.set_tag(run_id, Tag.REASON.value, reason[:_MAX_TEXT])
    store.client.set_terminated(run_id, status)


@store_errors()
def mark_reused(store: Store, runs: Iterable[Run]) -> None:
    """One run of each model, code and data set stands for the rest."""
    for run in {(run.model, run.code, run.fingerprint): run for run in runs}.values():
        store.client.set_tag(run.id, Tag.REUSED.value, str(int(time.time() * 1000)))


def close_dead_runs(store: Store, experiments: Sequence[str]) -> None:
    """End the RUNNING runs whose process is gone, and leave the live ones alone."""
    running = f"attributes.status = 'RUNNING' AND tags.`{Tag.OWNER}` LIKE '%'"
    for run in list(store.search(experiments, running)):
        # A run may finish, and its process exit, after the search saw it.
        if not (run.deleted or is_alive(run)) and _is_running(store, run.id):
            end_run(store, run.id, Status.KILLED, "Its process died before the run ended.")


def _is_running(store: Store, run_id: str) -> bool:
    return store.client.get_run(run_id).info.status == Status.RUNNING


@contextmanager
def _heartbeat(store: Store, run_id: str) -> Iterator[None]:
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
