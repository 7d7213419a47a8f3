"""A sweep's second stage: giving its ensembles the models that did best on dev."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from nnexp.experiment.config import RunConfig
from nnexp.experiment.job import Job
from nnexp.experiment.planning import Point
from nnexp.models.ensemble import Ensemble
from nnexp.models.majority import Majority
from nnexp.reporting.selection import best_setting
from nnexp.tracking.run import Run

MAX_MEMBERS = 5


def stages(points: Sequence[Point]) -> tuple[list[Point], list[Point]]:
    """The ordinary points, and the ensembles that wait to be given members from among them."""

    def waits(point: Point) -> bool:
        return point.config.model.family is Ensemble and "model.members" not in point.choices

    ordinary = [point for point in points if not waits(point)]
    return (ordinary, list(filter(waits, points))) if ordinary else (list(points), [])


def with_members(ensemble: Point, waiting: Job, jobs: Sequence[Job], runs: Sequence[Run]) -> Point:
    """Each model's best setting on this ensemble's own splits, for the best few models."""
    metric = ensemble.config.metric
    peers = {job.setting: job for job in jobs if job.split_key == waiting.split_key}
    by_model: dict[str, list[Run]] = {}
    for run in runs:
        is_peer = run.setting in peers and run.fold == ensemble.config.data.fold
        if is_peer and run.finished and f"dev/{metric}" in run.metrics:
            by_model.setdefault(run.model, []).append(run)
    best = [best_setting(own, metric) for own in by_model.values()]
    best.sort(key=lambda own: (-fmean(r.metrics[f"dev/{metric}"] for r in own), own[0].model))
    models = [peers[own[0].setting].config["model"] for own in best]
    if not (members := list(filter(_can_be_member, models))[:MAX_MEMBERS]):
        return ensemble
    config = waiting.config | {"model": waiting.config["model"] | {"members": members}}
    return replace(ensemble, config=RunConfig.parse(config))


def _can_be_member(model: dict[str, Any]) -> bool:
    return model["_target_"] not in {f"{c.__module__}.{c.__name__}" for c in (Ensemble, Majority)}
