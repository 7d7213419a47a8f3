"""Tasks and metrics by name."""

from collections.abc import Mapping, Sequence
from typing import Any

from nnexp.errors import NnexpError, suggest
from nnexp.evaluation import label_metrics, own_metrics, score_metrics
from nnexp.evaluation.language import LanguageModelling, SentencePredictions
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.one_label import LabelPredictions, OneLabel
from nnexp.evaluation.predictions import Predictions
from nnexp.evaluation.several_labels import LabelSetPredictions, SeveralLabels
from nnexp.evaluation.task import LabelTask, Task

LABEL_TASKS: dict[str, LabelTask] = {task.name: task for task in (OneLabel(), SeveralLabels())}
TASKS: dict[str, Task] = {**LABEL_TASKS, LanguageModelling.name: LanguageModelling()}
METRICS = {metric.name: metric for task in TASKS.values() for metric in task.metrics}
_OF_ONE_LABEL = label_metrics.OF_ONE_LABEL | score_metrics.OF_ONE_LABEL


def metric_names() -> list[str]:
    return [*METRICS, *(f"{kind}:LABEL" for kind in _OF_ONE_LABEL)]


def metric_named(name: str) -> Metric:
    kind, _, label = name.partition(":")
    if label and kind in _OF_ONE_LABEL:
        return _OF_ONE_LABEL[kind](label)
    if name.startswith(own_metrics.PREFIX):
        return own_metrics.own_metric(name)
    if name not in METRICS:
        raise NnexpError(f"There is no metric {name!r}. {suggest(name, metric_names())}")
    return METRICS[name]


def metric_for(task: Task, wanted: Metric | str | None) -> Metric:
    """The metric that chooses among a task's models. A language model has only the one."""
    metric = metric_named(wanted) if isinstance(wanted, str) else wanted
    if metric is None or not isinstance(task, LabelTask):
        return task.metrics[0]
    if metric.name in METRICS and metric not in task.metrics:
        valid = ", ".join(metric.name for metric in task.metrics)
        raise NnexpError(f"{metric.name} cannot grade {task.description}. Choose from: {valid}.")
    return metric


def can_grade(metric: Metric, said: Predictions) -> bool:
    [task] = (task for task in TASKS.values() if isinstance(said, task.predictions))
    return metric in task.metrics or (metric.name not in METRICS and isinstance(task, LabelTask))


def predictions_from(columns: Mapping[str, Sequence[Any]]) -> Predictions:
    """Of whichever task wrote these columns, once they have been through JSON."""
    values: dict[str, Any] = dict(columns)
    if "gold" not in values:
        return SentencePredictions(**values)
    if isinstance(values["gold"][0], str):
        return LabelPredictions(**values)
    values |= {side: tuple(map(tuple, values[side])) for side in ("gold", "predicted")}
    return LabelSetPredictions(**values)
