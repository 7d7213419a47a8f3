"""This module trains and grades a model from a config and its data. It logs nothing."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import scipy.optimize  # noqa: F401  (loads SciPy's BLAS now, so that the thread limit reaches it)
from threadpoolctl import ThreadpoolController

from nnexp.data.examples import Examples
from nnexp.data.loading import Dataset
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions, RunScores, scores_of
from nnexp.models.ensemble import Ensemble
from nnexp.models.model import Model
from nnexp.models.out_of_fold import out_of_fold_scores
from nnexp.models.predictor import Predictor
from nnexp.models.spec import ModelSpec
from nnexp.runs.config import RunConfig
from nnexp.training.loop import OnEpoch
from nnexp.utils import stopwatch


@dataclass(frozen=True)
class Fitted:
    """Fitted holds a trained model, its predictions by split, and the time that they took."""

    model: Model[Any]
    predictions: dict[str, Predictions]
    seconds: float
    test_seconds: float  # from the test split's raw texts to its answers

    def scores(self, select_by: Metric) -> RunScores:
        return scores_of(self.predictions, select_by)


def fit(
    model: Model[Any],
    train: Examples,
    dev: Examples | None,
    refit_on: Examples | None,
    select_by: str | None = None,
    on_epoch: OnEpoch | None = None,
) -> dict[str, Predictions]:
    """Fit a model, and return its predictions for dev from before any refit learnt from dev."""
    model.fit(train, dev, select_by=select_by, on_epoch=on_epoch)
    predictions = {"dev": model.grade_dev(dev)} if dev else {}
    if refit_on:
        model.refit(refit_on)
    return predictions


def fit_and_grade(config: RunConfig, dataset: Dataset, on_epoch: OnEpoch | None = None) -> Fitted:
    """Train a run's model, and grade it on dev and on test."""
    model = _build(config, dataset)
    if dataset.dev_folds and config.model.members:
        member_configs = (config.with_model(ModelSpec.of(member)) for member in model.members)
        return combine(config, dataset, [fit_and_grade(c, dataset) for c in member_configs])
    with _thread_limit(config.threads, model):
        with stopwatch.timed() as watch:
            if dataset.dev_folds:
                predictions = _fit_cross_validated(model, config, dataset, on_epoch)
            else:
                everything = dataset.train + dataset.dev if dataset.dev and config.refit else None
                predictions = fit(
                    model, dataset.train, dataset.dev, everything, config.select_by, on_epoch
                )
        with stopwatch.timed() as testing:
            if dataset.test:  # A model of descriptions alone has none.
                predictions["test"] = model.grade(dataset.test)
    if dataset.test and not predictions["test"].is_finite:
        raise NnexpError("The trained model's scores are not finite. Try a lower model.lr.")
    return Fitted(model, predictions, watch.seconds, testing.seconds)


def combine(config: RunConfig, dataset: Dataset, members: Sequence[Fitted]) -> Fitted:
    """Mix members that are trained and graded already. The ensemble's times include theirs."""
    if not dataset.test:
        raise NnexpError("An ensemble needs labelled examples: give data.train=FILE.")
    ensemble = _build(config, dataset)
    ensemble.members = [member.model for member in members]
    on_dev = [member.predictions["dev"] for member in members]
    on_test = [member.predictions["test"] for member in members]
    if dataset.dev_folds and any(tuple(dev.text) != dataset.train.texts for dev in on_dev):
        raise NnexpError("Its members learnt from other samples. Give every grid the same seeds.")
    with _thread_limit(config.threads), stopwatch.timed() as watch:
        ensemble.weigh(dataset.dev, on_dev, config.select_by)
        with stopwatch.timed() as testing:
            test = ensemble.grade_from_members(dataset.test, on_test)
    predictions = {"dev": ensemble.grade_dev(dataset.dev), "test": test}
    seconds = watch.seconds + sum(member.seconds for member in members)
    test_seconds = testing.seconds + sum(member.test_seconds for member in members)
    return Fitted(ensemble, predictions, seconds, test_seconds)


def _fit_cross_validated(
    model: Predictor[Any], config: RunConfig, dataset: Dataset, on_epoch: OnEpoch | None
) -> dict[str, Predictions]:
    """Fit a model on all of train, and calibrate it by what models of the other folds predict."""
    assert dataset.dev_folds
    model.fit(dataset.train, on_epoch=on_epoch)
    build = partial(_build, config, dataset)
    seed = config.data.split_seed
    scores = out_of_fold_scores(build, dataset.train, model.task, dataset.dev_folds, seed)
    model.calibrate(dataset.train, scores, config.metric)
    return {"dev": model.grade_dev(dataset.train)}


def _build(config: RunConfig, dataset: Dataset) -> Any:
    model = config.model.build(config.seed)
    if isinstance(model, Predictor):
        model.text_columns = dataset.columns
        model.unknown_label = config.data.unknown_label
        for reader in model.members if isinstance(model, Ensemble) else [model]:
            reader.label_descriptions = dataset.label_descriptions
    return model


@contextmanager
def _thread_limit(threads: int, model: Model[Any] | None = None) -> Iterator[None]:
    """Fix the number of threads, which decides the order of sums, however a job is launched."""
    if model and "torch" in model.requirements():
        import_module("torch")
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(_thread_pools(len(sys.modules)).limit(limits=threads))
        yield


@lru_cache(maxsize=1)
def _thread_pools(_module_count: int) -> ThreadpoolController:
    """Find the thread pools again only after an import, as that takes longer than a small fit."""
    return ThreadpoolController()
