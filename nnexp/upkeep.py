"""This module does the work of `nnexp runs`: it describes, deletes, prunes and restores runs.

To prune a run is to remove its model, which frees the disk and keeps its scores.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from nnexp.errors import NnexpError
from nnexp.tracking import removal
from nnexp.tracking.internals import local_folder
from nnexp.tracking.liveness import is_in_progress
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store, is_own
from nnexp.utils.wording import counted

log = logging.getLogger(__name__)

Rows = list[list[str]]

_ALWAYS_COMPARED = ("id", "name", "dev", "test")
_NEVER_COMPARED = ("started", "files", "model", "data", "seed", "fold", "model_bytes")


def summary(run: Run) -> dict[str, Any]:
    """Return a run's main facts. `dev` and `test` are in its own metric, as MLflow holds them."""
    has_model = run.finished and run.has_model
    model_bytes = run.metrics.get("train/model_bytes") if has_model else None
    return {
        "id": run.id,
        "name": run.name,
        "experiment": run.experiment,
        "model": run.model,
        "data": run.data,
        "seed": run.seed,
        "fold": run.fold,
        "status": "DELETED" if run.deleted else run.status,
        "reason": run.tags.get(Tag.REASON) or run.tags.get(Tag.NO_MODEL),
        "started": _start_time(run).isoformat(timespec="seconds"),
        "user": run.tags.get(Tag.USER),
        "metric": run.tags[Tag.METRIC],
        "dev": _finite_or_none(run.metrics.get(run.metric.key("dev"))),
        "test": _finite_or_none(run.metrics.get(run.metric.key("test"))),
        "has_model": has_model,
        "model_bytes": None if model_bytes is None else int(model_bytes),
    }


def details(store: Store, run: Run) -> dict[str, Any]:
    """Return a run's summary, with all its metrics, its config and its libraries' versions."""
    versions = {}
    with suppress(NnexpError):  # only a finished run has them
        versions = store.read_json(run, Artifact.VERSIONS)
    metric_keys = sorted(key for key in run.metrics if not key.startswith("epoch/"))
    return summary(run) | {
        "command": run.tags.get(Tag.COMMAND),
        "fingerprint": run.fingerprint,
        "files": str(local_folder(run.artifact_uri) or run.artifact_uri),
        "metrics": {key: _finite_or_none(run.metrics[key]) for key in metric_keys},
        "config": dict(sorted(run.params.items())),
        "versions": versions,
    }


def differences(store: Store, first: Run, second: Run) -> dict[str, Any]:
    """Return a mapping shaped like `details`, with a pair for each value that differs."""

    def compared_details(run: Run) -> dict[str, Any]:
        return {k: value for k, value in details(store, run).items() if k not in _NEVER_COMPARED}

    result = _differing(compared_details(first), compared_details(second))
    if (first.fingerprint, first.fold) == (second.fingerprint, second.fold):
        with suppress(NnexpError):
            first_answers = store.predictions(first, "test").answers
            second_answers = store.predictions(second, "test").answers
            count = sum(a != b for a, b in zip(first_answers, second_answers, strict=True))
            result["test predictions"] = {"different": count, "total": len(first_answers)}
    return result


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key in {**first, **second}:
        a, b = first.get(key), second.get(key)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            result[key] = _differing(a, b)
        elif a != b or key in _ALWAYS_COMPARED:
            result[key] = a, b
    return result


def run_rows(runs: Sequence[Run]) -> Rows:
    """Return a header, and a row of text for each run."""
    rows = [["Run", "Started", "Experiment", "Data", "Status", "Dev", "Test", "Model", "Name"]]
    for run in runs:
        facts = summary(run)
        started = f"{_start_time(run):%Y-%m-%d %H:%M}"
        dev, test = run.metric.text(facts["dev"]), run.metric.text(facts["test"])
        size = "pruned" if run.lost_model_to_pruning else size_text(facts["model_bytes"])
        status = facts["status"]
        rows.append(
            [run.id[:8], started, run.experiment, run.data, status, dev, test, size, run.name]
        )
    return rows


def fact_rows(facts: Mapping[str, Any], indent: str = "") -> Rows:
    """Return a row for each value or pair of values that is set, and a section for each mapping."""
    rows: Rows = []
    for key, value in facts.items():
        if isinstance(value, Mapping):
            if value:
                rows += [[], [key.capitalize()], *fact_rows(value, "  ")]
        elif value not in (None, "null"):
            values = value if isinstance(value, tuple) else [value]
            rows.append([indent + key, *map(_value_text, values)])
    return rows


def size_text(size_in_bytes: float | None) -> str:
    if size_in_bytes is None:
        return ""
    if size_in_bytes >= 1e9:
        return f"{size_in_bytes / 1e9:.1f} GB"
    if size_in_bytes >= 1e6:
        return f"{size_in_bytes / 1e6:.1f} MB"
    return f"{size_in_bytes / 1e3:.1f} kB"


def _value_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return "—" if value is None else str(value)


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _start_time(run: Run) -> datetime:
    return datetime.fromtimestamp(run.started / 1000).astimezone()


@dataclass(frozen=True)
class RemovalPlan:
    """A RemovalPlan lists the runs to delete or prune. Nothing goes until it is carried out."""

    store: Store
    runs: Sequence[Run]
    freed_bytes: int
    remove: Callable[[Store, Run], None]

    def carry_out(self) -> None:
        for run in self.runs:
            self.remove(self.store, run)


def plan_deletion(store: Store, runs: Sequence[Run]) -> RemovalPlan:
    """Plan to delete the runs and their files, passing over those that are wholly gone already."""
    for run in runs:
        if is_in_progress(run):
            raise NnexpError(f"Run {run.id} ({run.name}) is still running. Stop it first.")
    files = {run.id: removal.files_of(store, run) for run in runs}
    to_delete = [run for run in runs if files[run.id] or not run.deleted]
    registered = removal.registered_versions(store)
    for run in to_delete:
        if run.id in registered:
            raise NnexpError(
                f"Run {run.id} ({run.name}) holds {registered[run.id]} in MLflow's model registry, "
                "which keeps no copy. Delete that version first, or leave this run out."
            )
    if by_others := [run for run in to_delete if not is_own(run)]:
        log.warning("Other users made %s of these.", counted(len(by_others), "run"))
    return RemovalPlan(store, to_delete, removal.bytes_freed(files.values()), removal.delete)


def plan_pruning(store: Store, experiments: Sequence[str]) -> RemovalPlan:
    """Plan to remove this user's models that no table shows, and that are not registered.

    Among them are the models of runs that were deleted in MLflow's UI.
    """
    unshown = []
    for experiment in dict.fromkeys(experiments):
        unshown += _runs_in_no_table(store, experiment)
    registered = removal.registered_versions(store) if unshown else {}
    unused = [run for run in unshown if run.id not in registered]
    if by_others := [run for run in unused if not is_own(run)]:
        log.info("Other users' runs are left alone: %s.", counted(len(by_others), "run"))
    files = {run.id: removal.files_of(store, run, Artifact.MODEL) for run in unused if is_own(run)}
    to_prune = [run for run in unused if files.get(run.id)]
    return RemovalPlan(store, to_prune, removal.bytes_freed(files.values()), removal.prune)


def _runs_in_no_table(store: Store, experiment: str) -> list[Run]:
    """Return the ended runs that neither the experiment's table nor a sweep's last table shows."""
    # Here and in `restore`, importing late spares `nnexp runs` half a second as it lists runs.
    from nnexp.tables.pivot import arrange
    from nnexp.tables.shape import TableShape
    from nnexp.tables.views import runs_in_view, runs_with_views, sweep_shapes, view_of

    runs = store.runs([experiment])
    shown_ids = set()
    try:
        tables = [(runs, TableShape())]
        for holder in runs_with_views(store, [experiment]):
            if view := view_of(store, holder):
                tables.append((runs_in_view(store, view, runs), view.shape))
        # A sweep of format 1 kept only its table's shape, and a report still takes that shape.
        tables += [(runs, shape) for shape in sweep_shapes(store, [experiment])]
        for table_runs, shape in tables:
            cells = arrange(store, table_runs, shape).cells
            shown_ids |= {run.id for cell in cells for run in cell.runs}
    except NnexpError as error:
        log.warning("%s is left alone, since it has no table. %s", experiment, error)
        return []
    return [run for run in runs if run.id not in shown_ids and not is_in_progress(run)]


def restore(store: Store, run: Run, moved: Mapping[str, Any], *, trust_code: bool) -> None:
    """Train a pruned run's model again, and store it if its data and predictions are the same.

    `moved` has the new paths of the run's files, by config key.
    """
    from nnexp.runs.runner import fit_again, spec_of, tags_for, write_model
    from nnexp.runs.spec import SpecMaker
    from nnexp.tracking.recording import artifact_folder

    if not (run.finished and run.lost_model_to_pruning):
        raise NnexpError(f"Run {run.id} is not a finished run whose model was pruned.")
    spec = spec_of(store, run, moved, SpecMaker(), trust_code=trust_code)
    if spec.dataset.fingerprint != run.fingerprint:
        raise NnexpError(
            f"This is not the data that run {run.id} learnt from, so its model stays pruned. "
            "If that data has moved, give its new path, as in data.train=PATH."
        )
    fitted = fit_again(run, spec)
    before, now = store.predictions(run, "test"), fitted.predictions["test"]
    if [*before.text, *before.answers] != [*now.text, *now.answers]:
        raise NnexpError(
            f"Trained again, run {run.id} gives other test predictions, so its model stays pruned. "
            f"To see what has changed, run: nnexp reproduce {run.id}\n"
            f"For a new run, use: {run.tags[Tag.COMMAND]}"
        )
    with artifact_folder(store, run.id, run.artifact_uri) as folder:
        write_model(fitted.model, folder, spec)
    removal.mark_restored(store, run, tags_for(fitted.model))
