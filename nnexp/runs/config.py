"""This module has `RunConfig`, one run's validated config, and helpers for dotted keys."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from nnexp.data.loading import Dataset
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.models.spec import ModelSpec
from nnexp.tasks import TASKS, task_for
from nnexp.tasks.task import Task
from nnexp.utils.settings import Seed, Settings, validate

_UNLOGGED_PREFIXES = ("experiment", "model._target_", "data.downloads", "data.relabel")


class UnsuitedModel(NnexpError):
    """This error means that a model cannot learn its data's task. A sweep skips that model."""

    def __init__(self, model: ModelSpec, data: DataSettings, task: Task) -> None:
        super().__init__(
            f"{model.description} is {TASKS[model.tasks[0]].description}, "
            f"but data={data.name} is for {task.description}. "
            f"Try model={task.usual_model}, or see: nnexp list"
        )
        self.model, self.task = model.name, task


class RunConfig(Settings):
    experiment: Annotated[str, Field(min_length=1, max_length=250)] = "nnexp"
    seed: Seed = 0
    select_by: str | None = None
    refit: bool | Literal["auto"] = False
    threads: PositiveInt = 1
    model: ModelSpec
    data: DataSettings

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> "RunConfig":
        config = validate(cls, _suit_features_to_data(values))
        return config.model_copy(update={"model": config.model.for_task(config.task)})

    @field_validator("data")
    @classmethod
    def _make_paths_absolute(cls, data: DataSettings) -> DataSettings:
        return data.with_absolute_paths()

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        task = self.task
        if task.name not in self.model.tasks:
            raise UnsuitedModel(self.model, self.data, task)
        task.metric(self.data.metric)  # which refuses a metric that does not suit the task
        return self

    @model_validator(mode="after")
    def _check_dev(self) -> Self:
        needs_dev = getattr(self.model.settings, "needs_dev", False)
        if needs_dev and not self.data.dev_fraction and not self.data.dev_folds:
            raise ValueError(
                f"model={self.model.name} needs a dev split, as an ensemble and "
                "model.schedule.watch=dev_loss do. Set data.dev_fraction above 0."
            )
        return self

    @model_validator(mode="after")
    def _check_few_labels(self) -> Self:
        data, task = self.data, self.task
        for key in "dev_folds", "shots", "label_descriptions":
            if getattr(data, key) and not task.has_labels:
                raise ValueError(f"data.{key} needs labels, and {task.description} has none.")
            if getattr(data, key) and key != "dev_folds":
                task.require_classes(f"data.{key}")
        if data.shots and data.train_size:
            raise ValueError("data.shots and data.train_size both sample train. Leave one out.")
        return self

    @property
    def task(self) -> Task:
        return task_for(self.data)

    @property
    def metric(self) -> Metric:
        return self.task.metric(self.select_by or self.data.metric)

    def resolved_for(self, dataset: Dataset) -> Self:
        """Return a copy with values for the keys that depend on the data, such as `refit`."""
        unknown = [self.data.unknown_label] if self.data.unknown_label else []
        self.metric.check(self.task.classes(dataset.train.labels) + unknown)
        if unknown and dataset.has_only_descriptions and (dataset.dev_folds or not dataset.dev):
            raise NnexpError(
                "data.unknown_label needs labelled examples to set its threshold on. Give "
                "data.train=FILE, or leave the key out and describe that label as a class."
            )
        refit = self.refit
        if refit == "auto":
            refit = dataset.dev_from_train and not (self.data.train_size or self.data.shots)
        if dataset.dev_folds:
            refit = False  # The model learns from dev as it is.
            if getattr(self.model.settings, "needs_dev", False) and not self.model.members:
                raise NnexpError(
                    f"model={self.model.name} watches a dev split as it learns, as "
                    "model.schedule.watch=dev_loss does. Set data.dev_folds=null."
                )
        resolved = self.model_copy(update={"select_by": self.metric.name, "refit": refit})
        return resolved.with_data(dev_folds=dataset.dev_folds)

    def for_member(self, index: int, *, seed: int, refit: bool) -> Self:
        """Return the config of the run that an ensemble's member came from."""
        model = self.model.members[index]
        return self.model_copy(update={"model": model, "seed": seed, "refit": refit})

    def each_fold(self) -> list[Self]:
        """Return a config for each cross-validation fold to run, or else just this one."""
        if self.data.folds is None or self.data.fold is not None:
            return [self]
        return [self.with_data(fold=fold) for fold in range(self.data.folds)]

    def with_model(self, model: ModelSpec) -> Self:
        return self.model_copy(update={"model": model})

    def with_seed(self, seed: int) -> Self:
        return self.model_copy(update={"seed": seed})

    def with_data(self, **values: Any) -> Self:
        return self.model_copy(update={"data": self.data.model_copy(update=values)})

    def params(self) -> dict[str, str]:
        """Return the keys and values that a run logs as MLflow params."""
        pairs = dotted(self.model_dump(mode="json"))
        return {
            key: as_text(value) for key, value in pairs if not key.startswith(_UNLOGGED_PREFIXES)
        }


def dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value in nested mappings with its dotted key, such as `model.lr`."""
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def set_key(values: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. Like Hydra, merge a mapping into the one that is there."""
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(values.get(parent), dict):
            values[parent] = {}
        values = values[parent]
    is_merge = isinstance(value, Mapping) and isinstance(values.get(last), dict)
    values[last] = {**values[last], **value} if is_merge else value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _suit_features_to_data(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Replace the default token counts with the numeric featurizer if the data is numbers."""
    match values:
        case {"data": {"numeric": True}, "model": {"features": {"name": name}} as model}:
            if name not in ("counts", "numeric"):
                raise NnexpError("This data is rows of numbers: use model/features=numeric.")
            return {**values, "model": {**model, "features": {"name": "numeric"}}}
    return values
