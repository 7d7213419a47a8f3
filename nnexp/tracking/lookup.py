"""Finding the run that a user means: an id, its prefix, `latest` or `best`."""

import logging
import re

from nnexp.errors import NnexpError
from nnexp.tracking.run import Run, Tag
from nnexp.tracking.store import Store

log = logging.getLogger(__name__)


def find_run(store: Store, reference: str) -> Run:
    if reference == "latest":
        return store.latest()
    if reference == "best":
        return _best(store)
    runs = []
    if re.fullmatch("[0-9a-f]{1,32}", reference):
        runs = store.runs(list(store.experiments()), f"attributes.run_id LIKE '{reference}%'")
    if not runs:
        raise NnexpError(
            f"No training run's id starts with {reference!r}, and it is not a folder. "
            "Give a run id or its start, latest, best, or a model's folder."
        )
    if len(runs) > 1:
        ids = ", ".join(run.id for run in runs[:3])
        raise NnexpError(f"{len(runs)} runs start with {reference} ({ids}). Give more of the id.")
    if not (run := runs[0]).finished:
        state = "deleted" if run.deleted else run.status
        raise NnexpError(f"Run {run.id} is {state}. {run.tags.get(Tag.REASON, '')}".strip())
    return run


def _best(store: Store) -> Run:
    """In the latest experiment. Scores on different data do not compare, so on its latest data."""
    latest = store.last_used()
    key, sign = latest.metric.key("dev"), 1 if latest.metric.higher_is_better else -1
    graded = [
        run
        for run in store.runs([latest.experiment])
        if run.finished and run.fingerprint == latest.fingerprint and key in run.metrics
    ]
    if not graded:
        raise NnexpError("`best` goes by dev score, and these runs have no dev split. Use latest.")
    best = max(graded, key=lambda run: sign * run.metrics[key])
    log.info("Best on dev in %s: %s (run %s)", best.experiment, best.name, best.id)
    return best
