"""The catalogue finds any metric by its name."""

from nnexp.errors import NnexpError, suggest
from nnexp.evaluation import label_metrics, number_metrics, score_metrics, user_metrics
from nnexp.evaluation.metric import Metric

METRICS = {
    metric.name: metric
    for module in (label_metrics, score_metrics, number_metrics)
    for metric in vars(module).values()
    if isinstance(metric, Metric)
}
_OF_ONE_LABEL = label_metrics.OF_ONE_LABEL | score_metrics.OF_ONE_LABEL


def metric_names() -> list[str]:
    return [*METRICS, *(f"{kind}:LABEL" for kind in _OF_ONE_LABEL)]


def metric_named(name: str) -> Metric:
    kind, _, label = name.partition(":")
    if label and kind in _OF_ONE_LABEL:
        return _OF_ONE_LABEL[kind](label)
    if name.startswith(user_metrics.PREFIX):
        return user_metrics.user_metric(name)
    if name not in METRICS:
        raise NnexpError(f"There is no metric {name!r}. {suggest(name, metric_names())}")
    return METRICS[name]
