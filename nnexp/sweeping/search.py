"""Optuna's search on the dev score. The store is its only memory: a trial is an ordinary run."""

import json
import logging
import time
from dataclasses import dataclass
from itertools import count
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import TrialState

from nnexp.config.composer import Choices, lacking
from nnexp.config.planning import Point, run_name
from nnexp.config.request import Request
from nnexp.config.sweep_file import Range, Search
from nnexp.errors import NnexpError
from nnexp.runs.identity import digest
from nnexp.runs.runner import Result
from nnexp.runs.selection import best_setting
from nnexp.runs.spec import RunSpec
from nnexp.sweeping.execution import ThisProcess, open_destination, run_specs
from nnexp.tracking.recording import Stopped, reason_for
from nnexp.tracking.run import PRUNED, Run, Tag
from nnexp.training.history import Epoch
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import progress_bar
from nnexp.utils.settings import unknown_key

log = logging.getLogger(__name__)


def search(request: Request, settings: Search, command: str) -> tuple[list[RunSpec], list[Run]]:
    """Search once for each model, data set and fold, with its first seed.

    Returns the sweep's specs with the winning values filled in, and the trials' runs.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    points = request.points()
    valid = {key for point in points for key in request.composer.keys(point.choices)}
    if unknown := sorted(lacking(settings.space, valid)):
        raise NnexpError(unknown_key(unknown[0], sorted(valid)))
    by_search = group_by(points, lambda p: repr([{**p.choices, "seed": None}, p.config.data.fold]))
    tuners = [_Tuner(own[0], settings, request, command) for own in by_search.values()]
    winners, trials = [], []
    for tuner, own in zip(tuners, by_search.values(), strict=True):
        best = tuner.run()
        winners += [tuner.moved(point, best) for point in own]
        trials += tuner.runs()
    return request.specs(winners), trials


@dataclass
class _Tuner:
    start: Point
    settings: Search
    request: Request
    command: str

    def __post_init__(self) -> None:
        absent = lacking(self.settings.space, self.request.composer.keys(self.start.choices))
        space = {key: values for key, values in self.settings.space.items() if key not in absent}
        for key, values in space.items():
            # If the ends of a range are valid, so is every draw.
            for value in [values.low, values.high] if isinstance(values, Range) else values:
                self.moved(self.start, {key: value})
        self.space = {key: _distribution(values) for key, values in space.items()}
        spec = self.request.maker.make(self.start.config, "")
        if not spec.dataset.dev:
            raise NnexpError("A search goes by the dev score: set data.dev_fraction above 0.")
        self.id = digest([spec.key, repr(self.space)])
        self.metric = self.start.config.metric

    def moved(self, point: Point, values: Choices) -> Point:
        choices = {**point.choices, **values}
        folds = self.request.composer.config(choices).each_fold()
        return Point(choices, next(c for c in folds if c.data.fold == point.config.data.fold))

    def runs(self) -> list[Run]:
        return self.to.store.runs([self.to.experiment], f"tags.`{Tag.SEARCH}` = '{self.id}'")

    def run(self) -> Choices:
        config, settings = self.start.config, self.settings
        tags = {Tag.SEARCH: self.id, Tag.COMMAND: self.command}
        self.to = open_destination(config.experiment, tags, force=True)
        if not self.space:
            return {}
        study = optuna.create_study(
            direction="maximize" if self.metric.higher_is_better else "minimize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=5, n_warmup_steps=2),
        )
        study.add_trials([trial for run in self.runs()[::-1] if (trial := self._recall(run))])
        log.info("%s: %d of %d trials done.", config.model.name, len(study.trials), settings.trials)
        deadline = time.monotonic() + 60 * (settings.minutes or float("inf"))
        with progress_bar(f"Searching {config.model.name}", settings.trials) as show:
            for number in range(len(study.trials), settings.trials):
                # Seeded by trial, so that a resumed search goes on as it would have.
                study.sampler = optuna.samplers.TPESampler(seed=(config.seed + number) % 2**32)
                self._try(study, study.ask(self.space))
                show(number + 1, "")
                if time.monotonic() > deadline:
                    break
        if not (winner := best_setting(self.runs(), self.metric)):
            raise NnexpError("No trial finished: see the reasons above, and narrow search.space.")
        best = _decode(json.loads(winner[0].tags[Tag.TRIAL]))
        log.info("Best on dev: %s", " ".join(f"{key}={value}" for key, value in best.items()))
        return best

    def _try(self, study: optuna.Study, trial: optuna.Trial) -> None:
        def prune(epoch: Epoch) -> None:
            assert epoch.dev
            trial.report(epoch.dev.score, epoch.number)
            if trial.should_prune():
                raise Stopped(f"{PRUNED} after epoch {epoch.number}.")

        def tell(result: Result) -> None:
            study.tell(trial, result.scores[f"dev/{self.metric.name}"])

        try:
            point = self.moved(self.start, _decode(trial.params))
            name = f"trial {trial.number}: {run_name(point, list(self.space))}"
            to = self.to.tagged({Tag.TRIAL: json.dumps(trial.params)})
            run_specs([self.request.maker.make(point.config, name)], ThisProcess(tell, prune), to)
        except Stopped:
            study.tell(trial, state=TrialState.PRUNED)
        except NnexpError as error:
            log.warning("Trial %d failed. %s", trial.number, reason_for(error))
            study.tell(trial, state=TrialState.FAIL)

    def _recall(self, run: Run) -> optuna.trial.FrozenTrial | None:
        """An interrupted or deleted trial is forgotten, and so is tried again."""
        if not (run.finished or run.was_pruned or run.failed):
            return None
        state = TrialState.PRUNED if run.was_pruned else TrialState.FAIL
        return optuna.trial.create_trial(
            state=TrialState.COMPLETE if run.finished else state,
            value=run.metrics[self.metric.key("dev")] if run.finished else None,
            params=json.loads(run.tags[Tag.TRIAL]),
            distributions=self.space,
            intermediate_values=dict(zip(count(1), self.to.store.curve(run, "dev_score"))),
        )


def _distribution(values: Range | list[Any]) -> distributions.BaseDistribution:
    if not isinstance(values, Range):
        # As JSON, since Optuna's choices cannot be lists.
        return distributions.CategoricalDistribution([json.dumps(value) for value in values])
    if isinstance(values.low, int) and isinstance(values.high, int):
        return distributions.IntDistribution(values.low, values.high, log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)


def _decode(params: dict[str, Any]) -> Choices:
    def decoded(value: Any) -> Any:
        if isinstance(value, str):
            return json.loads(value)
        # Three significant digits make a winner that can be typed.
        return float(f"{value:.3g}") if isinstance(value, float) else value

    return {key: decoded(value) for key, value in params.items()}
