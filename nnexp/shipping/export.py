"""From a run to a folder to ship: its model, with thresholds, an MLflow flavour and a card."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnexp.data.examples import Examples, Inputs
from nnexp.data.loading import Dataset
from nnexp.errors import NnexpError
from nnexp.evaluation.catalogue import metric_named
from nnexp.evaluation.predictions import ClassPredictions, Predictions
from nnexp.lookup import model_of
from nnexp.models.code import Sources
from nnexp.models.folder import logged_sources, restore_model, save_model
from nnexp.models.model import Model
from nnexp.models.predictor import Predictor
from nnexp.models.spec import ModelSpec
from nnexp.runs.runner import fit_again, spec_of
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.shipping.card import CARD, Export, Score, card, measure_speed
from nnexp.shipping.destination import drafting, write_record
from nnexp.shipping.precision import Goals, Threshold, checked_goals, fit_threshold
from nnexp.tasks.task import LabelTask
from nnexp.tracking.packaging import add_mlflow_flavor
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store
from nnexp.utils.progress import progress_bar
from nnexp.utils.wording import listing

log = logging.getLogger(__name__)

_NO_LABELS = "That is a language model. Only classifiers and regressors are exported."
_NO_DEV = "A threshold is set on dev, and this run has none. Train with data.dev_fraction above 0."
_UNCALIBRATED = "Its scores are not calibrated probabilities, since"


def export_run(
    store: Store,
    run: Run,
    folder: Path,
    goals: Goals,
    *,
    all_data: bool = False,
    moved: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> Export:
    """A run that is known only from the store."""
    if all_data:
        maker = SpecMaker()
        spec = spec_of(store, run, moved or {}, maker, trust_code=trust_code)
        return export_retrained(run, spec, maker, folder, goals)
    return export_stored(store, run, model_of(store, run, trust_code=trust_code), folder, goals)


def export_stored(store: Store, run: Run, model: Model[Any], folder: Path, goals: Goals) -> Export:
    """`model` is the run's own, and is given the thresholds."""
    if not isinstance(model, Predictor):
        raise NnexpError(_NO_LABELS)
    goals = checked_goals(goals, model.task, model.classes)
    splits = store.read_json(run, Artifact.DIAGNOSTICS)["splits"]
    warnings = [run.tags[Tag.LEAKS]] if Tag.LEAKS in run.tags else []
    if model.classes and "dev" not in splits:
        warnings.append(f"{_UNCALIBRATED} the run had no dev split.")
    elif model.classes and not run.has_class_scores:
        warnings.append(
            f"{_UNCALIBRATED} an earlier nnexp stored the run. Train it again for that."
        )
        if goals:
            raise NnexpError(
                f"Run {run.id} is from an earlier nnexp, which stored no class scores to set a "
                "threshold by. Train it again, or add --all-data."
            )

    with drafting(folder) as draft:
        is_needed = goals and "dev" in splits
        dev = store.predictions(run, "dev", with_scores=True) if is_needed else None
        thresholds = _set_thresholds(model, dev, goals)
        test = store.predictions(run, "test", with_scores=run.has_class_scores)
        with store.artifact(run, Artifact.MODEL) as stored:
            sources = logged_sources(stored)
        sizes = {split: described["examples"] for split, described in splits.items()}
        scores = _scores(run, _under_thresholds(test, model) if goals else test, goals)
        export = Export(folder, run, _learnt_from(run, sizes), scores, thresholds, warnings)
        return _write(draft, export, model, sources, test.inputs)


def export_retrained(
    run: Run, spec: RunSpec, maker: SpecMaker, folder: Path, goals: Goals
) -> Export:
    """Dev chooses the epochs, calibration, mix and thresholds again. Then nothing is held out."""
    config = spec.config()
    task = config.task
    if not isinstance(task, LabelTask):
        raise NnexpError(_NO_LABELS)
    classes = task.classes(spec.dataset.train.labels)
    goals = checked_goals(goals, task, classes)
    if goals and not spec.dataset.dev:
        raise NnexpError(_NO_DEV)
    warnings = []
    if classes and not spec.dataset.dev:
        warnings.append(f"{_UNCALIBRATED} the run had no dev split.")
    if spec.dataset.fingerprint != run.fingerprint:
        warnings.append(
            "The data has changed since the run. The model learnt from it as it is now."
        )

    with drafting(folder) as draft:
        fitted = fit_again(run, spec, may_refit=False)
        model = fitted.model
        assert isinstance(model, Predictor)
        thresholds = _set_thresholds(model, fitted.predictions.get("dev"), goals)
        everything = _every_example(maker.load(config.data.with_every_example())[0])
        with progress_bar(f"{run.model} on all the data", None):
            model.refit(everything)
        data = (
            f"It learnt from all {len(everything):,} labelled examples of {run.data}. None was "
            "held out, so this model has no test score"
            + ", and nothing has checked its thresholds since it learnt from dev" * bool(goals)
            + ". The run's scores are the best guide to how it will do."
        )
        export = Export(folder, run, data, {}, thresholds, warnings)
        return _write(draft, export, model, spec.code.sources, everything.inputs)


def _every_example(dataset: Dataset) -> Examples:
    """A split that stands for another, as toy data's test does for train, counts once."""
    first, *others = dict.fromkeys(filter(None, [dataset.train, dataset.dev, dataset.test]))
    return sum(others, first)


def _learnt_from(run: Run, sizes: Mapping[str, int]) -> str:
    train = f"{sizes['train']:,} training"
    if (size := run.params.get("data.train_size", "null")) != "null":
        train = f"a sample (data.train_size={size}) of {train}"
    dev = f" and {sizes['dev']:,} dev" if run.is_refitted and "dev" in sizes else ""
    return (
        f"It learnt from {train}{dev} examples of {run.data}, "
        f"and was tested on {sizes['test']:,} others."
    )


def _set_thresholds(
    model: Predictor[Any], dev: Predictions | None, goals: Mapping[str, float]
) -> dict[str, Threshold]:
    if not goals:
        return {}
    if not isinstance(dev, ClassPredictions):
        raise NnexpError(_NO_DEV)
    found = {label: fit_threshold(dev, label, goal) for label, goal in goals.items()}
    cuts = {**model.calibration.thresholds, **{t.label: t.probability for t in found.values()}}
    model.calibration = replace(model.calibration, thresholds=cuts)
    return found


def _under_thresholds(said: Predictions, model: Predictor[Any]) -> ClassPredictions:
    assert isinstance(said, ClassPredictions)
    chosen = model.task.choose(said.scored()[1], said.classes, model.calibration.thresholds)
    return replace(said, predicted=chosen)


def _scores(run: Run, test: Predictions, goals: Goals) -> dict[str, Score]:
    own = (metric_named(f"{kind}:{label}") for label in goals for kind in ("precision", "recall"))
    return {metric.name: Score.of(metric, test) for metric in [*own, run.metric, *test.metrics]}


def _write(
    draft: Path, export: Export, model: Predictor[Any], sources: Sources, inputs: Inputs
) -> Export:
    save_model(model, draft, sources)
    add_mlflow_flavor(draft, model)
    unpromised = filter(None, (threshold.warning for threshold in export.thresholds.values()))
    export = replace(export, warnings=[*export.warnings, *unpromised, *_code_left_behind(model)])
    # As whoever loads it will find it: with no features or encodings left over from training.
    loaded = restore_model(ModelSpec.of(model).build(model.seed), draft)
    text = card(export, model, draft, measure_speed(loaded, inputs))
    (draft / CARD).write_text(text, encoding="utf-8")
    write_record(draft, export.record())
    for warning in export.warnings:
        log.warning("%s", warning)
    return export


def _code_left_behind(model: Predictor[Any]) -> list[str]:
    """A notebook's classes, and the user's code in a scikit-learn object, are stored by name."""
    states = (part.state() for part in getattr(model, "members", [model]))
    in_estimators = (name for state in states for name in state.get("definitions", ()))
    if not (names := sorted({*ModelSpec.of(model).definitions(), *in_estimators})):
        return []
    return [
        f"The folder lacks the code of {listing(names, width=200)}, so it loads only where that "
        "can be imported. To serve it elsewhere, put that code in a module and install it there."
    ]
