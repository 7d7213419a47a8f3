"""What goes into a run, whether nnexp trains it, trains it again or is given its predictions."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from nnexp.data.loading import Dataset
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions, RunScores
from nnexp.evaluation.score_metrics import LOG_LOSS
from nnexp.models.folder import save_model
from nnexp.models.model import Model
from nnexp.models.predictor import Predictor
from nnexp.runs.spec import RunSpec
from nnexp.tracking import pages
from nnexp.tracking.packaging import add_mlflow_flavor
from nnexp.tracking.recording import Recorder, record
from nnexp.tracking.run import Artifact, Tag, metric_tags
from nnexp.tracking.store import Store

_connect = cache(Store)


@dataclass(frozen=True)
class Destination:
    """Where a command's runs go. With `force`, a run that is there already is trained again."""

    store_uri: str
    experiment: str
    experiment_id: str
    tags: Mapping[Tag, str]
    force: bool

    @property
    def store(self) -> Store:
        return _connect(self.store_uri)

    def tagged(self, tags: Mapping[Tag, str]) -> "Destination":
        return replace(self, tags={**self.tags, **tags})


def open_run(
    name: str,
    params: Mapping[str, str],
    tags: Mapping[Tag, str],
    dataset: Dataset,
    diagnostics: Mapping[str, Any],
    metric: Metric,
    to: Destination,
) -> AbstractContextManager[Recorder]:
    of_data = {
        Tag.DATA: dataset.fingerprint,
        Tag.TEST_KEYS: " ".join(dataset.split_keys.get("test", ())),
        Tag.DEV_KEYS: " ".join(dataset.split_keys.get("dev", ())),
        Tag.GROUPING: dataset.grouping,
        Tag.LEAKS: " ".join(diagnostics["leaks"]),
    }
    of_data = {tag: value for tag, value in of_data.items() if value}
    tags = {**tags, **of_data, **metric_tags(metric), **to.tags}
    return record(to.store, to.experiment_id, name, tags, params, data=[dataset])


def log_predictions(
    run: Recorder, predictions: Mapping[str, Predictions], scores: RunScores
) -> None:
    logged = {metric.key(split): score for (split, metric), score in scores.items()}
    for split, said in predictions.items():
        run.write_predictions(split, said)
    if (dev := predictions.get("dev")) and dev.probabilities is not None:
        logged[LOG_LOSS.key("dev")] = LOG_LOSS.value(dev)  # the recommendation needs it
    run.log_metrics({0: logged})


def write_model(model: Model[Any], artifacts: Path, spec: RunSpec) -> int:
    """Returns the bytes of its own files, without those that let MLflow serve it."""
    save_model(model, folder := artifacts / Artifact.MODEL, spec.code.sources)
    size = sum(file.stat().st_size for file in folder.iterdir())
    if isinstance(model, Predictor):
        add_mlflow_flavor(folder, model)
    return size


def tags_for(model: Model[Any]) -> dict[str, str]:
    return {Tag.LOGGED_MODELS: pages.LOGGED_MODEL} if isinstance(model, Predictor) else {}


def describe(run: Recorder, to: Destination, scores: RunScores, metric: Metric) -> None:
    """The text at the top of the run's page in MLflow's UI."""
    told = (f"{split} {metric.text(score)}" for (split, m), score in scores.items() if m == metric)
    files = {"Test mistakes": Artifact.MISTAKES, "Confusion matrix": Artifact.CONFUSION}
    links = [
        pages.link(title, to.experiment_id, run.run_id, name)
        for title, name in files.items()
        if (run.folder / name).exists()
    ]
    if Tag.PARENT in to.tags:
        sweep = to.tags[Tag.PARENT]
        links.append(pages.link("The sweep's table", to.experiment_id, sweep, Artifact.TABLE))
    summary = pages.escaped(f"{metric.title}: {', '.join(told)}.")
    run.tags[Tag.DESCRIPTION] = f"{summary[0].upper()}{summary[1:]}\n\n{' · '.join(links)}"
