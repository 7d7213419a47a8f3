"""Optuna's search on the dev score. The store is its only memory: a trial is an ordinary run."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import optuna
from optuna.trial import TrialState

from nnexp.config.composer import Composer
from nnexp.config.planning import Point
from nnexp.config.sweep_file import Search
from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.grouping import group_by
from nnexp.progress import progress_bar
from nnexp.runs.identity import digest
from nnexp.runs.runner import open_experiment, run_job
from nnexp.runs.spec import Choices, JobMaker, run_name
from nnexp.settings import unknown_key
from nnexp.sweeping.search_space import decode, distribution, extremes
from nnexp.tracking.recording import Stopped, reason_for
from nnexp.tracking.run import PRUNED, Run, Status, Tag
from nnexp.training.history import Epoch

log = logging.getLogger(__name__)


def search(
    points: Sequence[Point], settings: Search, composer: Composer, command: str
) -> tuple[list[Point], list[Run]]:
    """Search once for each model, data set and fold, with its first seed.

    Returns the points with the winning values filled in, and the trials' runs.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    valid = {key for point in points for key in composer.keys(point.choices)}
    if unknown := sorted(settings.space.keys() - valid):
        raise NnexpError(unknown_key(unknown[0], sorted(valid)))
    by_search = group_by(points, lambda p: repr([{**p.choices, "seed": None}, p.config.data.fold]))
    maker = JobMaker()
    searches = [_Search(own[0], settings, composer, maker, command) for own in by_search.values()]
    winners, trials = [], []
    for one, own in zip(searches, by_search.values(), strict=True):
        best = one.run()
        winners += [one.moved(point, best) for point in own]
        trials += one.runs()
    return winners, trials


@dataclass
class _Search:
    start: Point
    settings: Search
    composer: Composer
    maker: JobMaker
    command: str

    def __post_init__(self) -> None:
        keys = self.composer.keys(self.start.choices)
        space = {key: values for key, values in self.settings.space.items() if key in keys}
        for key, values in space.items():
            for value in extremes(values):
                self.moved(self.start, {key: value})
        self.space = {key: distribution(values) for key, values in space.items()}
        job = self.maker.make(self.start.config, "")
        if not job.dataset.dev:
            raise NnexpError("A search goes by the dev score: set data.dev_fraction above 0.")
        self.id = digest([job.key, repr(self.space)])
        self.metric = f"dev/{self.start.config.metric}"

    def moved(self, point: Point, values: Choices) -> Point:
        choices = {**point.choices, **values}
        folds = self.composer.config(choices).each_fold()
        return Point(choices, next(c for c in folds if c.data.fold == point.config.data.fold))

    def runs(self) -> list[Run]:
        return self.store.runs([self.start.config.experiment], f"tags.`{Tag.SEARCH}` = '{self.id}'")

    def run(self) -> Choices:
        config, settings = self.start.config, self.settings
        self.store, self.experiment_id = open_experiment(config.experiment)
        if not self.space:
            return {}
        study = optuna.create_study(
            direction="maximize" if metric_named(config.metric).higher_is_better else "minimize",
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
        if not study.get_trials(states=[TrialState.COMPLETE]):
            raise NnexpError("No trial finished: see the reasons above, and narrow search.space.")
        best = decode(study.best_params)
        log.info("Best on dev: %s", " ".join(f"{key}={value}" for key, value in best.items()))
        return best

    def _try(self, study: optuna.Study, trial: optuna.Trial) -> None:
        def prune(epoch: Epoch) -> None:
            assert epoch.dev
            trial.report(epoch.dev.score, epoch.number)
            if trial.should_prune():
                raise Stopped(f"{PRUNED} after epoch {epoch.number}.")

        tags = {Tag.SEARCH: self.id, Tag.TRIAL: json.dumps(trial.params), Tag.COMMAND: self.command}
        try:
            point = self.moved(self.start, decode(trial.params))
            name = (
                f"trial {trial.number}: {run_name(point.config, point.choices, list(self.space))}"
            )
            job = self.maker.make(point.config, name)
            result = run_job(job, self.store, self.experiment_id, tags, prune)
            study.tell(trial, result.scores[self.metric])
        except Stopped:
            study.tell(trial, state=TrialState.PRUNED)
        except NnexpError as error:
            log.warning("Trial %d failed. %s", trial.number, reason_for(error))
            study.tell(trial, state=TrialState.FAIL)

    def _recall(self, run: Run) -> optuna.trial.FrozenTrial | None:
        """An interrupted or deleted trial is forgotten, and so is tried again."""
        if run.deleted or not (run.finished or run.was_pruned or run.status == Status.FAILED):
            return None
        curve = self.store.curve(run, "dev_score")
        state = TrialState.PRUNED if run.was_pruned else TrialState.FAIL
        return optuna.trial.create_trial(
            state=TrialState.COMPLETE if run.finished else state,
            value=run.metrics[self.metric] if run.finished else None,
            params=json.loads(run.tags[Tag.TRIAL]),
            distributions=self.space,
            intermediate_values=dict(zip(count(1), curve)),
        )
