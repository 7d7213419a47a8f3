"""A sweep's second stage: giving its ensembles the models that did best on dev."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from nnexp.config.planning import Point
from nnexp.grouping import group_by
from nnexp.models.ensemble import Ensemble
from nnexp.models.majority import Majority
from nnexp.models.spec import ModelSpec
from nnexp.runs.config import RunConfig
from nnexp.runs.selection import best_setting
from nnexp.runs.spec import Job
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
    peers = {job.key: job for job in jobs if job.split_key == waiting.split_key}
    graded = (r for r in runs if r.finished and r.key in peers and f"dev/{metric}" in r.metrics)
    best = [
        best_setting(own, own[0].metric) for own in group_by(graded, lambda run: run.model).values()
    ]
    best.sort(key=lambda own: (-fmean(r.metrics[f"dev/{metric}"] for r in own), own[0].model))
    models = [ModelSpec.parse(peers[own[0].key].config["model"]) for own in best]
    members = [model for model in models if model.family not in (Ensemble, Majority)][:MAX_MEMBERS]
    if not members:
        return ensemble
    config = waiting.config | {"model": waiting.config["model"] | {"members": members}}
    return replace(ensemble, config=RunConfig.parse(config))
