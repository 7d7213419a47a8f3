"""How MLflow's UI lists an experiment's runs: their order, and the columns that it shows."""

import json
import time
from collections.abc import Sequence
from urllib.parse import urlencode

from nnexp.evaluation.metric import Metric
from nnexp.tracking import pages
from nnexp.tracking.failures import store_errors
from nnexp.tracking.run import Run, Tag
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by

_NAME = "nnexp"
_NAMES = "data.name", "model.name"
_MOST_PARAMS = 15
_PIXELS_A_LETTER = 7


def runs_page(experiment_id: str, query: str = f"viewStateShareKey={_NAME}") -> str:
    return f"#/experiments/{experiment_id}/runs?{pages.TRAINING_VIEW}{query and f'&{query}'}"


def order_query(runs: Sequence[Run]) -> str:
    """An address can give the order, but not the columns."""
    order = _order(runs)
    return urlencode(order | {"orderByAsc": json.dumps(order["orderByAsc"])})


@store_errors()
def save_view(store: Store, experiment_id: str, runs: Sequence[Run]) -> None:
    metric = _newest_metric(runs)
    scores = [metric.key("dev"), metric.key("test")]
    columns = {"attributes.`Run Name`": min(max(len(run.name) for run in runs), 70) + 4}
    columns |= {f"metrics.`{key}`": len(key) + 3 for key in scores}
    columns |= {f"params.`{key}`": len(key) for key in _swept(runs)}
    state = _order(runs) | {
        "selectedColumns": list(columns)[1:],
        "columnOrder": list(columns),
        "columnWidths": {name: 40 + _PIXELS_A_LETTER * size for name, size in columns.items()},
    }
    view = {"name": "Best on dev", "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    store.client.set_experiment_tag(
        experiment_id, f"mlflow.sharedViewState.{_NAME}", json.dumps(view)
    )


@store_errors()
def describe_experiment(store: Store, experiment_id: str, text: str) -> None:
    earlier = store.client.get_experiment(experiment_id).tags.get(Tag.DESCRIPTION, "")
    description = pages.description([text], earlier)
    store.client.set_experiment_tag(experiment_id, Tag.DESCRIPTION.value, description)


def _order(runs: Sequence[Run]) -> dict[str, object]:
    """The best on dev first. A list that is not in order of time has no collapsed rows."""
    metric = _newest_metric(runs)
    key = f"metrics.`{metric.key('dev')}`"
    return {"orderByKey": key, "orderByAsc": not metric.higher_is_better}


def _swept(runs: Sequence[Run]) -> list[str]:
    """The params that differ among one model's runs on one data set, and what names those."""
    varying = {
        key
        for alike in group_by(runs, lambda run: (run.model, run.data)).values()
        for key, value in alike[0].params.items()
        if key != "model.members" and any(run.params.get(key, value) != value for run in alike)
    }
    names = [key for key in _NAMES if len({run.params[key] for run in runs}) > 1]
    return [*names, *sorted(varying)][:_MOST_PARAMS]


def _newest_metric(runs: Sequence[Run]) -> Metric:
    return max(runs, key=lambda run: run.started).metric
