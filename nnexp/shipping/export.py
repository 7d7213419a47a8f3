"""An export is a folder to ship: a run's model, with thresholds, an MLflow flavour and a card.

It is written whole or not at all, and replaces nothing but an earlier export.
"""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from nnexp.data.examples import Examples, Inputs
from nnexp.data.loading import Dataset
from nnexp.errors import NnexpError
from nnexp.evaluation.predictions import ClassPredictions, Predictions
from nnexp.evaluation.promises import Scores
from nnexp.evaluation.uncertainty import score_with_interval
from nnexp.lookup import model_of
from nnexp.models.code import Sources
from nnexp.models.folder import logged_sources, restore_model, save_model
from nnexp.models.model import Model
from nnexp.models.predictor import Predictor
from nnexp.models.spec import ModelSpec
from nnexp.runs.runner import fit_again, spec_of
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.shipping.card import Export, Score, card, measure_speed
from nnexp.shipping.compaction import compacted, describe_compaction, examples_in
from nnexp.shipping.thresholds import (
    Goals,
    Refit,
    Threshold,
    checked_goals,
    scores_with_thresholds,
    set_thresholds,
)
from nnexp.tasks.task import LabelTask
from nnexp.tracking.packaging import add_mlflow_flavor, add_predict_requirements
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store
from nnexp.utils.progress import progress_bar
from nnexp.utils.wording import listing

log = logging.getLogger(__name__)

_CARD = "README.md"
_RECORD = "export.json"
_LEFT_BY_MLFLOW = "registered_model_meta"
_SCRATCH_PREFIX = ".nnexp-export-"
_MOST_TEXTS_COMPARED = 5000

_NO_LABELS = "That is a language model. Only classifiers and regressors are exported."
_NO_DEV = "A threshold is set on dev, and this run has none. Train with data.dev_fraction above 0."
_UNTESTED = "It learnt from the names and descriptions of its classes alone, and has no score."
_UNCALIBRATED = "Its scores are not calibrated probabilities, since"


def export_run(
    store: Store,
    run: Run,
    folder: Path,
    goals: Goals,
    *,
    all_data: bool = False,
    compact: bool = False,
    moved: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> Export:
    """Export a run that is known only from the store. `moved` has its data files' new paths."""
    if all_data:
        maker = SpecMaker()
        spec = spec_of(store, run, moved or {}, maker, trust_code=trust_code)
        return export_retrained(run, spec, maker, folder, goals, compact=compact)
    model = model_of(store, run, trust_code=trust_code)
    return export_stored(store, run, model, folder, goals, compact=compact)


def export_stored(
    store: Store, run: Run, model: Model[Any], folder: Path, goals: Goals, *, compact: bool = False
) -> Export:
    """Export `model`, which is the run's own, after giving it the thresholds that `goals` need."""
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

    with _drafting(folder) as draft:
        dev = None
        has_scores = run.has_class_scores or not model.classes
        if (goals or compact) and "dev" in splits and has_scores:
            dev = store.predictions(run, "dev", with_scores=True)
        setting, compaction = ModelSpec.of(model), ""
        if compact:
            model, compact_dev = compacted(model, dev, run.metric)
            # What a model recalls of dev after a refit would flatter a threshold.
            dev = dev if run.is_refitted else compact_dev
            compaction = f" {describe_compaction(setting, model)}"
        with store.artifact(run, Artifact.MODEL) as stored:
            sources = logged_sources(stored)
        if "test" not in splits:
            thresholds = _set_thresholds(model, dev, goals, None)
            export = Export(folder, run, _UNTESTED + compaction, {}, thresholds, warnings, compact)
            return _write(draft, export, model, setting, sources, Inputs(model.classes))
        test = store.predictions(run, "test", with_scores=run.has_class_scores)
        sizes = {split: described["examples"] for split, described in splits.items()}
        data = _describe_data(run, sizes)
        if compact:
            data += f"{compaction} {_describe_whole(run, test)}"
            test = model.grade(examples_in(test, model))
        thresholds = _set_thresholds(model, dev, goals, (dev, test) if run.is_refitted else None)
        scores = _test_scores(run, model, test, goals)
        export = Export(folder, run, data, scores, thresholds, warnings, compact)
        return _write(draft, export, model, setting, sources, test.inputs)


def export_retrained(
    run: Run, spec: RunSpec, maker: SpecMaker, folder: Path, goals: Goals, *, compact: bool = False
) -> Export:
    """Export the run's setting, trained again on every labelled example.

    First dev chooses the epochs, calibration, mix and thresholds again. Then nothing is held out.
    """
    config = spec.config()
    task = config.task
    if not isinstance(task, LabelTask):
        raise NnexpError(_NO_LABELS)
    # The run may have learnt from a sample, whose calibration would not suit this model.
    dataset, _diagnostics = maker.load(config.data.with_every_example())
    classes = task.classes(dataset.train.labels)
    goals = checked_goals(goals, task, classes)
    if goals and not dataset.dev:
        raise NnexpError(_NO_DEV)
    warnings = list(spec.diagnostics["leaks"])
    if classes and not dataset.dev:
        warnings.append(f"{_UNCALIBRATED} the run had no dev split.")
    if spec.dataset.fingerprint != run.fingerprint:
        warnings.append(
            "The data has changed since the run. The model learnt from it as it is now."
        )

    with _drafting(folder) as draft:
        fitted = fit_again(run, replace(spec, dataset=dataset), may_refit=False)
        model = fitted.model
        assert isinstance(model, Predictor)
        everything = _every_example(dataset)
        learnt = task.to_relearn(everything, task.class_counts(dataset.train.labels))
        # No text will be new to the model, so its confidence is compared on training texts.
        step = 1 + len(dataset.train) // _MOST_TEXTS_COMPARED
        sample = dataset.train.take(range(0, len(dataset.train), step))
        before = model.grade(sample) if goals else None
        with progress_bar(f"{run.model} on all the data", None):
            model.refit(learnt)
        caveat = "None was held out, so this model has no test score"
        if goals:
            caveat += ", and nothing has checked its thresholds since it learnt from dev"
        share = "all" if len(learnt) == len(everything) else f"{len(learnt):,} of the"
        data = (
            f"It learnt from {share} {len(everything):,} labelled examples of {run.data}. "
            f"{caveat}. The run's scores are the best guide to how it will do."
        )
        dev, setting = fitted.predictions.get("dev"), ModelSpec.of(model)
        if compact:
            model, _ = compacted(model, dev, run.metric)
            data += f" {describe_compaction(setting, model)}"
        refit = (before, model.grade(sample)) if goals else None
        thresholds = _set_thresholds(model, dev, goals, refit)
        export = Export(folder, run, data, {}, thresholds, warnings, compact)
        return _write(draft, export, model, setting, spec.code.sources, everything.inputs)


def _every_example(dataset: Dataset) -> Examples:
    """Join the splits. One that stands for another, as toy data's test does, counts once."""
    splits = [split for split in (dataset.train, dataset.dev, dataset.test) if split]
    return sum(dict.fromkeys(splits), Examples([]))


def _describe_data(run: Run, sizes: Mapping[str, int]) -> str:
    train = f"{sizes['train']:,} training"
    train_size = run.params.get("data.train_size", "null")
    if train_size != "null":
        train = f"a sample (data.train_size={train_size}) of the {train}"
    if run.params.get("data.shots", "null") != "null":
        train = f"a sample (data.shots={run.params['data.shots']}) of the {train}"
    dev = f" and {sizes['dev']:,} dev" if run.is_refitted and "dev" in sizes else ""
    return (
        f"It learnt from {train}{dev} examples of {run.data}, "
        f"and was tested on {sizes['test']:,} others."
    )


def _describe_whole(run: Run, test: Predictions) -> str:
    score = run.metric.text(run.metric.value(test))
    return f"The whole model has a test {run.metric.title} of {score}."


def _set_thresholds(
    model: Predictor[Any], dev: Predictions | None, goals: Goals, refit: Refit | None
) -> dict[str | None, Threshold]:
    if not goals:
        return {}
    if not isinstance(dev, ClassPredictions):
        raise NnexpError(_NO_DEV)
    return set_thresholds(model, dev, goals, refit)


def _test_scores(
    run: Run, model: Predictor[Any], test: Predictions, goals: Goals
) -> dict[str, Score]:
    scores: Scores = {}
    if goals:
        assert isinstance(test, ClassPredictions)
        test, scores = scores_with_thresholds(test, model, goals)
    for metric in run.metric, *test.metrics:
        scores.setdefault(metric, score_with_interval(metric, test))
    return {metric.name: Score(metric, *figures) for metric, figures in scores.items()}


def _write(
    draft: Path,
    export: Export,
    model: Predictor[Any],
    setting: ModelSpec,
    sources: Sources,
    inputs: Inputs,
) -> Export:
    """Write every file, and return the export with all its warnings. `inputs` are for timing."""
    save_model(model, draft, sources)
    add_mlflow_flavor(draft, model)
    if export.is_compact:
        add_predict_requirements(draft, model)
    warnings = list(export.warnings)
    warnings += export.doubts()
    if names := _definitions_left_out(model):
        warnings.append(
            f"The folder lacks the code of {listing(names, width=200)}, so it loads only where "
            "that can be imported. To serve it elsewhere, put that code in a module and install "
            "it there."
        )
    export = replace(export, warnings=warnings)

    # Time it as whoever loads it will find it: with no features or encodings left from training.
    loaded = restore_model(ModelSpec.of(model).build(model.seed), draft)
    speed = measure_speed(loaded, inputs)
    (draft / _CARD).write_text(card(export, model, setting, draft, speed), encoding="utf-8")
    # The record comes last, since it lists the other files.
    record = {**export.record(), "files": sorted(_files_in(draft))}
    (draft / _RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")
    for warning in warnings:
        log.warning("%s", warning)
    return export


def _definitions_left_out(model: Predictor[Any]) -> list[str]:
    """Name the code that is stored only by name: a notebook's, or that in a scikit-learn object."""
    names = set(ModelSpec.of(model).definitions())
    for member in getattr(model, "members", [model]):
        names.update(member.state().get("definitions", ()))
    return sorted(names)


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """Yield a new folder, which takes the place of `folder` if the block ends well."""
    try:
        folder = folder.expanduser().resolve()
        nearest_parent = next((parent for parent in folder.parents if parent.exists()), folder)
        _tidy_after_killed_exports(nearest_parent)
        _refuse_to_overwrite(folder)
        temporary = TemporaryDirectory(
            prefix=_SCRATCH_PREFIX, dir=nearest_parent, ignore_cleanup_errors=True
        )
        with temporary as scratch, FileLock(Path(scratch, "lock")):
            draft = Path(scratch, "new")
            draft.mkdir()
            yield draft
            _refuse_to_overwrite(folder)
            folder.parent.mkdir(parents=True, exist_ok=True)
            _swap(draft, folder, aside=Path(scratch, "replaced", folder.name))
    except OSError as error:
        raise NnexpError(f"Cannot write {folder}: {error.strerror or error}.") from error


def _tidy_after_killed_exports(parent: Path) -> None:
    """Remove their scratch folders, after putting back any export that was moved aside."""
    for scratch in parent.glob(f"{_SCRATCH_PREFIX}*"):
        # A live export holds its lock, and another user's folder cannot be entered.
        with suppress(OSError):
            with FileLock(scratch / "lock", timeout=0):
                was_swapped = not (scratch / "new").exists()
            for aside in scratch.glob("replaced/*"):
                if not was_swapped and not (parent / aside.name).exists():
                    aside.rename(parent / aside.name)
            shutil.rmtree(scratch)


def _refuse_to_overwrite(folder: Path) -> None:
    """Raise an error unless the folder is new, is empty, or holds just an earlier export."""
    if folder.exists() and not folder.is_dir():
        raise NnexpError(f"{folder} is a file. Give a new folder.")
    if not folder.exists() or not any(folder.iterdir()):
        return
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        added = _files_in(folder) - {_RECORD, _LEFT_BY_MLFLOW, *record["files"]}
    except (OSError, ValueError, LookupError, TypeError):
        raise NnexpError(
            f"{folder} is neither empty nor an earlier export. Give a new folder."
        ) from None
    if added:
        raise NnexpError(
            f"{folder} has files that its export did not write: {listing(sorted(added), 3)}. "
            "Move them, or give a new folder."
        )


def _files_in(folder: Path) -> set[str]:
    files = (file.relative_to(folder) for file in folder.rglob("*") if not file.is_dir())
    return {file.as_posix() for file in files if "__pycache__" not in file.parts}


def _swap(draft: Path, folder: Path, aside: Path) -> None:
    """Put the draft in the folder's place, and put the old folder back if that fails."""
    aside.parent.mkdir()
    try:
        if folder.exists():
            folder.rename(aside)
        draft.rename(folder)
    finally:
        if aside.exists() and not folder.exists():
            aside.rename(folder)
