"""Stored runs as plain values, and as rows of text."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from nnexp.errors import NnexpError
from nnexp.tracking.internals import local_folder
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store

Rows = list[list[str]]

_ALWAYS_COMPARED = ("id", "name", "dev", "test")
_NEVER_COMPARED = ("started", "files", "model", "data", "seed", "fold", "model_bytes")


def summary(run: Run) -> dict[str, Any]:
    """`dev` and `test` are in the run's own metric, as MLflow holds them."""
    has_model = run.finished and run.has_model
    size = run.metrics.get("train/model_bytes") if has_model else None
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
        "started": _start(run).isoformat(timespec="seconds"),
        "user": run.tags.get(Tag.USER),
        "metric": run.tags[Tag.METRIC],
        "dev": _finite(run.metrics.get(run.metric.key("dev"))),
        "test": _finite(run.metrics.get(run.metric.key("test"))),
        "has_model": has_model,
        "model_bytes": size and int(size),
    }


def details(store: Store, run: Run) -> dict[str, Any]:
    versions = {}
    with suppress(NnexpError):  # only a finished run has them
        versions = store.read_json(run, Artifact.VERSIONS)
    metrics = sorted(key for key in run.metrics if not key.startswith("epoch/"))
    return summary(run) | {
        "command": run.tags.get(Tag.COMMAND),
        "fingerprint": run.fingerprint,
        "files": str(local_folder(run.artifact_uri) or run.artifact_uri),
        "metrics": {key: _finite(run.metrics[key]) for key in metrics},
        "config": dict(sorted(run.params.items())),
        "versions": versions,
    }


def differences(store: Store, first: Run, second: Run) -> dict[str, Any]:
    """Shaped like `details`, with a pair for each value that differs."""
    both = [details(store, run) for run in (first, second)]
    found = _differing(
        *({k: v for k, v in own.items() if k not in _NEVER_COMPARED} for own in both)
    )
    if (first.fingerprint, first.fold) == (second.fingerprint, second.fold):
        with suppress(NnexpError):
            answers = [store.predictions(run, "test").answers for run in (first, second)]
            count = sum(a != b for a, b in zip(*answers, strict=True))
            found["test predictions"] = {"different": count, "total": len(answers[0])}
    return found


def listing(runs: Sequence[Run]) -> Rows:
    rows = [["Run", "Started", "Experiment", "Data", "Status", "Dev", "Test", "Model", "Name"]]
    for run in runs:
        facts = summary(run)
        size = "pruned" if run.lost_model_to_pruning else size_text(facts["model_bytes"])
        where = [run.id[:8], f"{_start(run):%Y-%m-%d %H:%M}", run.experiment, run.data]
        scores = (run.metric.text(facts[split]) for split in ("dev", "test"))
        rows.append([*where, facts["status"], *scores, size, run.name])
    return rows


def in_sections(facts: Mapping[str, Any], indent: str = "") -> Rows:
    """A row for each value or pair of values, and a heading for each mapping. Unset ones go."""
    rows: Rows = []
    for key, value in facts.items():
        if isinstance(value, Mapping):
            rows += [[], [key.capitalize()], *in_sections(value, "  ")] if value else []
        elif value not in (None, "null"):
            rows.append([indent + key, *map(_text, value if isinstance(value, tuple) else [value])])
    return rows


def size_text(size: float | None) -> str:
    if size is None:
        return ""
    unit, scale = ("GB", 1e9) if size >= 1e9 else ("MB", 1e6) if size >= 1e6 else ("kB", 1e3)
    return f"{size / scale:.1f} {unit}"


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key in {**first, **second}:
        a, b = first.get(key), second.get(key)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            found[key] = _differing(a, b)
        elif a != b or key in _ALWAYS_COMPARED:
            found[key] = a, b
    return found


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return "—" if value is None else str(value)


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _start(run: Run) -> datetime:
    return datetime.fromtimestamp(run.started / 1000).astimezone()
