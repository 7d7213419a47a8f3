"""A search looks for the best settings on dev, with Optuna.

The store is its only memory: each trial is an ordinary run.
"""

import json
import logging
import math
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import FrozenTrial, TrialState

from nnexp.config.composer import Choices, missing_keys
from nnexp.config.request import GridPoint, Request, run_name
from nnexp.config.sweep_file import Range, Search
from nnexp.errors import NnexpError
from nnexp.runs.runner import Destination, Result
from nnexp.runs.selection import best_setting
from nnexp.runs.spec import digest
from nnexp.sweeping.execution import ThisProcess, open_destination, run_specs
from nnexp.sweeping.sweep import Sweep
from nnexp.tracking.recording import Stopped, reason_for
from nnexp.tracking.run import STOPPED_EARLY, Run, Tag
from nnexp.training.loop import Epoch
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import progress_bar
from nnexp.utils.settings import unknown_key, validate

log = logging.getLogger(__name__)


def search(request: Request, name: str, budget: Mapping[str, float], command: str) -> Sweep:
    """Run the trials, and return the sweep that trains the winning values with every seed.

    There is one search for each model, data set and fold, with its first seed. `name` is the
    sweep file's, and `budget` may replace that file's `trials` and `minutes`.
    """
    settings = _search_settings(request, name, budget)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    points = request.points()
    valid_keys = request.keys_of(points)
    if unknown := sorted(missing_keys(settings.space, valid_keys)):
        raise NnexpError(unknown_key(unknown[0], sorted(valid_keys)))

    groups = group_by(points, _all_but_seed).values()
    # Making a tuner checks its ranges, so all are made before any of them trains.
    tuners = [_Tuner(group[0], settings, request, command) for group in groups]
    winners, trials = [], []
    for tuner, group in zip(tuners, groups, strict=True):
        best_values = tuner.run()
        winners += [request.with_values(point, best_values) for point in group]
        trials += tuner.stored_trials()
    return Sweep(request, request.specs(winners), request.file.table, command, trials)


def _search_settings(request: Request, name: str, budget: Mapping[str, float]) -> Search:
    """Return the file's `search:` section with the budget, without keys that overrides fix."""
    in_file = request.file.search
    if not in_file:
        raise NnexpError(f"The sweep {name} has no search: section. Try: nnexp search tune_mlp")
    space = {key: values for key, values in in_file.space.items() if key not in request.axes}
    if not space:
        raise NnexpError("The overrides fix every searched key, so use: nnexp sweep")
    return validate(Search, {**dict(in_file), **budget, "space": space}, "search")


def _all_but_seed(point: GridPoint) -> str:
    return repr([{**point.choices, "seed": None}, point.config.data.fold])


class _Tuner:
    """A _Tuner searches around one grid point, over those searched keys that its model has."""

    def __init__(self, point: GridPoint, settings: Search, request: Request, command: str) -> None:
        self._point, self._settings = point, settings
        self._request, self._command = request, command
        absent = missing_keys(settings.space, request.composer.keys(point.choices))
        space = {key: values for key, values in settings.space.items() if key not in absent}
        for key, values in space.items():
            # If the ends of a range are valid, so is every draw.
            values_to_check = [values.low, values.high] if isinstance(values, Range) else values
            for value in values_to_check:
                request.with_values(point, {key: value})
        self._space = {key: _distribution(values) for key, values in space.items()}
        spec = request.maker.make(point.config, "")
        if not spec.dataset.dev:
            raise NnexpError("A search goes by the dev score: set data.dev_fraction above 0.")
        self._id = digest([spec.key, repr(self._space)])
        self._metric = point.config.metric

    @cached_property
    def _destination(self) -> Destination:
        tags = {Tag.SEARCH: self._id, Tag.COMMAND: self._command}
        return open_destination(self._point.config.experiment, tags, force=True)

    def stored_trials(self) -> list[Run]:
        """Return the runs of this search, those of earlier commands too, newest first."""
        where = f"tags.`{Tag.SEARCH}` = '{self._id}'"
        return self._destination.store.runs([self._destination.experiment], where)

    def run(self) -> Choices:
        """Run the trials that the store lacks, and return the values that did best on dev."""
        if not self._space:
            return {}
        config, settings = self._point.config, self._settings
        study = self._resumed_study()
        log.info("%s: %d of %d trials done.", config.model.name, len(study.trials), settings.trials)
        deadline = time.monotonic() + 60 * (settings.minutes or math.inf)
        with progress_bar(f"Searching {config.model.name}", settings.trials) as show:
            for number in range(len(study.trials), settings.trials):
                # Seeded by trial, so that a resumed search goes on as it would have.
                study.sampler = optuna.samplers.TPESampler(seed=(config.seed + number) % 2**32)
                self._run_trial(study, study.ask(self._space))
                show(number + 1, "")
                if time.monotonic() > deadline:
                    break
        best_runs = best_setting(self.stored_trials(), self._metric)
        if not best_runs:
            raise NnexpError("No trial finished: see the reasons above, and narrow search.space.")
        best = _config_values(json.loads(best_runs[0].tags[Tag.TRIAL]))
        log.info("Best on dev: %s", " ".join(f"{key}={value}" for key, value in best.items()))
        return best

    def _resumed_study(self) -> optuna.Study:
        """Return a study that knows the stored trials."""
        study = optuna.create_study(
            direction="maximize" if self._metric.higher_is_better else "minimize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=5, n_warmup_steps=2),
        )
        for run in reversed(self.stored_trials()):
            # An interrupted or deleted trial is forgotten, and so is tried again.
            if run.finished or run.was_stopped_early or run.failed:
                study.add_trial(self._as_trial(run))
        return study

    def _as_trial(self, run: Run) -> FrozenTrial:
        state, score = TrialState.FAIL, None
        if run.finished:
            state, score = TrialState.COMPLETE, run.metrics[self._metric.key("dev")]
        elif run.was_stopped_early:
            state = TrialState.PRUNED
        dev_scores = self._destination.store.curve(run, "dev_score")
        return optuna.trial.create_trial(
            state=state,
            value=score,
            params=json.loads(run.tags[Tag.TRIAL]),
            distributions=self._space,
            intermediate_values=dict(enumerate(dev_scores, start=1)),
        )

    def _run_trial(self, study: optuna.Study, trial: optuna.Trial) -> None:
        def stop_if_unpromising(epoch: Epoch) -> None:
            if epoch.dev is None:  # Cross-validation grades no epoch.
                return
            trial.report(epoch.dev.score, epoch.number)
            if trial.should_prune():
                raise Stopped(f"{STOPPED_EARLY} after epoch {epoch.number}.")

        def report_score(result: Result) -> None:
            study.tell(trial, result.scores[f"dev/{self._metric.name}"])

        try:
            point = self._request.with_values(self._point, _config_values(trial.params))
            name = f"trial {trial.number}: {run_name(point, list(self._space))}"
            spec = self._request.maker.make(point.config, name)
            destination = self._destination.tagged({Tag.TRIAL: json.dumps(trial.params)})
            run_specs([spec], ThisProcess(report_score, stop_if_unpromising), destination)
        except Stopped:
            study.tell(trial, state=TrialState.PRUNED)
        except NnexpError as error:
            log.warning("Trial %d failed. %s", trial.number, reason_for(error))
            study.tell(trial, state=TrialState.FAIL)


def _distribution(values: Range | list[Any]) -> distributions.BaseDistribution:
    if not isinstance(values, Range):
        # As JSON, since Optuna's choices cannot be lists.
        return distributions.CategoricalDistribution([json.dumps(value) for value in values])
    if isinstance(values.low, int) and isinstance(values.high, int):
        return distributions.IntDistribution(values.low, values.high, log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)


def _config_values(trial_params: Mapping[str, Any]) -> Choices:
    """Turn what Optuna drew into values for config keys."""
    values = {}
    for key, drawn in trial_params.items():
        if isinstance(drawn, str):
            values[key] = json.loads(drawn)
        elif isinstance(drawn, float):
            # Three significant digits make a winner that can be typed.
            values[key] = float(f"{drawn:.3g}")
        else:
            values[key] = drawn
    return values
