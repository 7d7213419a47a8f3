"""A Store opens MLflow's database or server, and reads the runs that are in it."""

import getpass
import json
import logging
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import mlflow.entities
import safetensors
from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import ViewType

from nnexp.data.examples import Pair
from nnexp.errors import NnexpError, suggest
from nnexp.evaluation.predictions import Predictions
from nnexp.models.folder import MODEL_FILES
from nnexp.tracking import local
from nnexp.tracking.connection import READ_ONLY, check_reachable, store_errors, with_driver
from nnexp.tracking.internals import artifact_repository, is_folder, local_folder
from nnexp.tracking.run import (
    RUN_FORMAT,
    Artifact,
    Run,
    Status,
    Tag,
    predictions_file,
    probabilities_file,
)
from nnexp.utils.arrays import repeat_row

log = logging.getLogger(__name__)


class MissingStore(NnexpError):
    pass


class MissingRun(NnexpError):
    pass


class Store:
    def __init__(self, uri: str) -> None:
        """Connect to a store that `Store.open` has prepared, here or in another process."""
        self.uri = uri
        self.client = MlflowClient(uri)
        self.database = local.database_of(uri)

    @classmethod
    def open(cls, uri: str | None = None, *, create: bool = False) -> "Store":
        """Open the store at `uri`, else at MLFLOW_TRACKING_URI, else mlflow.db in this folder."""
        uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or local.uri_of(Path("mlflow.db"))
        if database := local.database_of(uri):
            database = database.resolve()
            if not create and not database.exists():
                raise MissingStore(
                    f"There is no store at {database}. Train something first, go to the folder "
                    "that holds mlflow.db, or set MLFLOW_TRACKING_URI."
                )
            local.prepare(database)
            if create and not local.is_writable(database):
                raise NnexpError(READ_ONLY)
            uri = local.uri_of(database)
        elif is_folder(uri):
            raise NnexpError(
                f"MLFLOW_TRACKING_URI names a folder ({uri}), which MLflow no longer takes as a "
                "store. Use sqlite:///PATH/mlflow.db or a server's address."
            )
        else:
            uri = with_driver(uri)
            check_reachable(uri)
        try:
            return cls(uri)
        except MlflowException as error:
            raise NnexpError(f"MLFLOW_TRACKING_URI cannot be used: {error.message}") from error

    @store_errors()
    def ensure_experiment(self, name: str) -> str:
        """Return the id of the experiment, which is made if it is new."""
        experiment = self.client.get_experiment_by_name(name)
        if not experiment:
            location = local.new_artifact_location(self.database) if self.database else None
            kind = {"mlflow.experimentKind": "custom_model_development"}
            try:
                return self.client.create_experiment(name, location, kind)
            except MlflowException:
                # Another command may have made it in the meantime.
                experiment = self.client.get_experiment_by_name(name)
                if not experiment:
                    raise
        if experiment.lifecycle_stage != "active":
            raise NnexpError(
                f"The experiment {name!r} was deleted, and MLflow keeps its name taken. Choose "
                "another with experiment=NAME, or bring it back with: "
                f"mlflow experiments restore --experiment-id {experiment.experiment_id}"
            )
        return experiment.experiment_id

    def experiments(self) -> dict[str, str]:
        """Return each experiment's id, by its name."""
        pages = all_pages(self.client.search_experiments)
        return {experiment.name: experiment.experiment_id for experiment in pages}

    def experiment_ids(self, names: Sequence[str]) -> dict[str, str]:
        known = self.experiments()
        for name in names:
            if name not in known:
                raise NnexpError(f"There is no experiment {name!r}. {suggest(name, known)}")
        return {name: known[name] for name in names}

    def runs(self, experiments: Sequence[str], where: str = "") -> list[Run]:
        """Return the training runs of these experiments, newest first, deleted ones included.

        `where` is an MLflow filter, and must hold no text of the user's.
        """
        return [run for run in self.search(experiments, where) if run.is_training]

    def groups(self, experiments: Sequence[str]) -> list[Run]:
        """Return the runs that only group a sweep's runs, newest first."""
        groups = self.search(experiments, f"tags.`{Tag.SWEEP}` LIKE '%'")
        return [run for run in groups if not run.deleted]

    def run(self, start_of_id: str) -> Run:
        """Return the training run whose id starts so, even if it failed or was deleted."""
        runs = []
        if re.fullmatch("[0-9a-f]{1,32}", start_of_id):
            runs = self.runs(list(self.experiments()), f"attributes.run_id LIKE '{start_of_id}%'")
        if not runs:
            raise MissingRun(
                f"No training run's id starts with {start_of_id!r}. Give an id from `nnexp runs` "
                "or its start, latest, or best."
            )
        if len(runs) > 1:
            ids = ", ".join(run.id for run in runs[:3])
            raise NnexpError(
                f"{len(runs)} runs start with {start_of_id} ({ids}). Give more of the id."
            )
        return runs[0]

    def latest(self) -> Run:
        """Return the newest finished training run, the current user's if there is one."""
        where = f"attributes.status = 'FINISHED' AND tags.`{Tag.SETTING}` LIKE '%'"
        if run := self._newest(where):
            return run
        raise NnexpError("The store holds no finished run. Try: nnexp sweep baselines")

    def last_experiment(self) -> str:
        """Return the experiment of the user's newest run, finished or not, or else of anyone's."""
        run = self._newest(f"tags.`{Tag.FORMAT}` LIKE '%'")
        return run.experiment if run else "Default"

    def is_whole(self, run: Run) -> bool:
        """Tell whether a run finished, and still has the files that tables and `predict` read."""
        if not run.finished:
            return False
        needed = {Artifact.CONFIG, *map(predictions_file, run.splits)}
        if run.has_class_scores:
            needed.update(map(probabilities_file, run.splits))
        if folder := local_folder(run.artifact_uri):
            if run.has_model:
                needed.update(f"{Artifact.MODEL}/{name}" for name in MODEL_FILES)
            return all((folder / name).exists() for name in needed)
        if run.has_model:
            needed.add(Artifact.MODEL)
        with store_errors():
            return needed <= {file.path for file in self.client.list_artifacts(run.id)}

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Return a lock that one of this user's processes on this machine holds at a time."""
        user = zlib.crc32(current_user().encode())
        slot = zlib.crc32(f"{self.uri} {name}".encode()) % 64  # so that few files are left behind
        return FileLock(Path(gettempdir(), f"nnexp-{user}-{slot}"))

    def search(
        self, experiments: Sequence[str], where: str, page_size: int = 1000
    ) -> Iterator[Run]:
        """Yield the runs of any kind that meet an MLflow filter, newest first."""
        names = {number: name for name, number in self.experiment_ids(experiments).items()}
        for run in all_pages(
            self.client.search_runs,
            experiment_ids=list(names),
            filter_string=where,
            run_view_type=ViewType.ALL,
            max_results=page_size,
        ):
            yield self._as_run(run, names[run.info.experiment_id])

    @store_errors()
    def curve(self, run: Run, name: str) -> list[float]:
        """Return the run's train_loss, dev_score, lr or seconds in each epoch, if it has any."""
        history = self.client.get_metric_history(run.id, f"epoch/{name}")
        return [point.value for point in sorted(history, key=lambda point: point.step)]

    def predictions(self, run: Run, split: str, *, with_scores: bool = False) -> Predictions:
        """Read a run's predictions and, with `with_scores`, any probabilities that it stored."""
        table = self.read_json(run, predictions_file(split))
        columns = dict(zip(table["columns"], zip(*table["data"], strict=True), strict=True))
        stored = run.task.predictions.from_columns(columns)
        if "pair" not in columns and run.params.get("data.pair_column", "null") != "null":
            # Format 2 stored a pair as one string.
            parts = (text.partition(Pair.JOINT) for text in stored.text)
            stored = replace(stored, text=[Pair(first, second) for first, _, second in parts])
        if not (with_scores and run.has_class_scores):
            return stored
        with self.artifact(run, probabilities_file(split)) as path:
            try:
                with safetensors.safe_open(path, "numpy") as file:
                    classes = json.loads(file.metadata()["classes"])
                    probabilities = file.get_tensor(split)
            except safetensors.SafetensorError as error:
                raise NnexpError(f"{path.name} of run {run.id} is damaged: {error}") from error
        if len(probabilities) == 1:
            probabilities = repeat_row(probabilities, len(stored))
        return replace(stored, classes=classes, probabilities=probabilities)

    def learnt_from_memory(self, run: Run) -> bool:
        """Tell whether a run's training examples were a table in memory, which no key names."""
        if run.params.get("data.train") != "null":
            return False
        if run.params.get("data.label_descriptions", "null") == "null":
            return True
        return not self.read_json(run, Artifact.DIAGNOSTICS).get("has_only_descriptions")

    def read_json(self, run: Run, name: str) -> Any:
        with self.artifact(run, name) as path:
            try:
                return json.loads(path.read_bytes())
            except ValueError as error:
                raise NnexpError(f"{name} of run {run.id} is damaged: {error}") from error

    @contextmanager
    def artifact(self, run: Run, name: str) -> Iterator[Path]:
        """Give an artifact's own path where it is local, else that of a temporary copy."""
        with TemporaryDirectory() as scratch:
            path = Path(scratch, name)
            if folder := local_folder(run.artifact_uri):
                path = folder / name
            else:
                self._download(run, name, scratch)
            if not path.exists():
                raise NnexpError(
                    f"Run {run.id} has no {name} at {run.artifact_uri}. If mlflow.db was moved, "
                    f"move the {local.ARTIFACT_FOLDER} folder along with it."
                )
            yield path

    @store_errors()
    def _download(self, run: Run, name: str, folder: str) -> None:
        """Download an artifact if it exists. MLflow reports a missing one as a failed download."""
        repository = artifact_repository(run.artifact_uri, self.uri)
        try:
            repository.download_artifacts(name, folder)
        except MlflowException:
            if name in {file.path for file in repository.list_artifacts()}:
                raise

    def _newest(self, where: str) -> Run | None:
        """Return the current user's newest run that meets a filter, or else anyone's."""
        anyones = None
        for run in self.search(list(self.experiments()), where, page_size=20):
            if run.deleted:
                continue
            if is_own(run):
                return run
            anyones = anyones or run
        return anyones

    def _as_run(self, run: mlflow.entities.Run, experiment: str) -> Run:
        info, data = run.info, run.data
        if int(data.tags.get(Tag.FORMAT, 0)) > RUN_FORMAT:
            raise NnexpError(
                f"Run {info.run_id} was stored by a newer nnexp. Upgrade nnexp to read it."
            )
        is_active = info.lifecycle_stage == "active"
        hidden = is_active and self._is_hidden(run)
        return Run(
            id=info.run_id,
            name=info.run_name,
            experiment=experiment,
            status=info.status,
            deleted=hidden or not is_active,
            started=info.start_time,
            params=data.params,
            metrics=data.metrics,
            tags=data.tags,
            artifact_uri=local.current_location(info.artifact_uri, self.database),
            hidden=hidden,
        )

    def _is_hidden(self, run: mlflow.entities.Run) -> bool:
        """Tell whether a run waits to replace a row, or has been replaced. See `replacing`."""
        shown_by, hidden_by = run.data.tags.get(Tag.SHOWN_BY), run.data.tags.get(Tag.HIDDEN_BY)
        if run.info.status != Status.FINISHED or not (shown_by or hidden_by):
            return False
        with store_errors():
            committed = self.client.get_experiment(run.info.experiment_id).tags
        is_waiting = shown_by is not None and shown_by not in committed
        return is_waiting or hidden_by in committed


def current_user() -> str:
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user with no name
        return "unknown"


def is_own(run: Run) -> bool:
    """Tell whether a run is the current user's. One of format 1 names no user, and counts."""
    return run.tags.get(Tag.USER) in (None, current_user())


def note_if_anothers(run: Run) -> None:
    if not is_own(run):
        log.warning("Run %s is not yours: it is by %r.", run.id, run.tags[Tag.USER])


def all_pages(search: Any, **query: Any) -> Iterator[Any]:
    """Yield the items on every page of one of MLflow's searches."""
    token = None
    while True:
        with store_errors():
            page = search(**query, page_token=token)
        yield from page
        token = page.token
        if not token:
            return
