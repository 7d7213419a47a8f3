"""An outside system's predictions, checked against the data and logged as runs with no model."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nnexp.data.examples import Examples
from nnexp.data.label_files import LabelFile, read_answers
from nnexp.data.loading import Dataset
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions, scores_of
from nnexp.runs.config import RunConfig
from nnexp.runs.identity import digest
from nnexp.runs.spec import SpecMaker
from nnexp.runs.storing import Destination, describe, log_predictions, open_run
from nnexp.tasks.task import LabelTask
from nnexp.tracking.removal import delete
from nnexp.tracking.run import Artifact, Tag
from nnexp.tracking.store import Store, is_own
from nnexp.utils.wording import counted, listing, quote

log = logging.getLogger(__name__)

_LIKE_AN_ID = re.compile(r"(?i)(id|idx|index|key)$")
_NO_MODEL = "It holds the predictions of an outside system, which nnexp cannot run."


@dataclass(frozen=True)
class AddedRun:
    """One seed's answers on one fold."""

    config: RunConfig
    dataset: Dataset
    diagnostics: Mapping[str, object]
    predictions: Mapping[str, Predictions]

    @property
    def metric(self) -> Metric:
        """The data's own, unless that needs class scores and there are none."""
        said, metric = self.predictions["test"], self.config.metric
        return said.metrics[0] if metric.needs_scores and said.probabilities is None else metric


def read_runs(
    folds: Sequence[RunConfig],
    files: Mapping[str, Sequence[Path]],
    options: ReadOptions,
    *,
    unknown_as_wrong: bool = False,
) -> list[AddedRun]:
    """`files` has a file for each seed, by split. All are checked here, before any is logged."""
    maker, first = SpecMaker(), folds[0]
    datasets = [maker.sample(fold.data, fold.seed) for fold in folds]
    task = first.task
    if not isinstance(task, LabelTask):
        raise NnexpError(f"{datasets[0].name} has no labels, so there are no answers to add.")
    _check_request(datasets, files)
    options = replace(options, task=task)
    answers = {
        split: [_read(path, task, datasets, split, options, unknown_as_wrong) for path in paths]
        for split, paths in files.items()
    }
    if len({said.probabilities is None for own in answers.values() for said, *_ in own}) > 1:
        raise NnexpError("Some of the files have class scores and some do not. Make them alike.")
    runs = [
        AddedRun(
            fold.settled(dataset).model_copy(update={"seed": first.seed + i}),
            dataset,
            maker.load(fold.data)[1],
            {split: own[i][k] for split, own in answers.items() if own},
        )
        for k, (fold, dataset) in enumerate(zip(folds, datasets, strict=True))
        for i in range(len(files["test"]))
    ]
    if runs[0].metric != first.metric:
        log.warning(
            "Without class scores it has no %s, so tables of that omit it.", first.metric.name
        )
    return runs


def experiment_with(store: Store, dataset: Dataset) -> str | None:
    """The one that last trained on this data."""
    found = store.runs(list(store.experiments()), f"tags.`{Tag.DATA}` = '{dataset.fingerprint}'")
    trained = (run for run in found if run.finished and not run.is_added)
    last = max(trained, key=lambda run: (is_own(run), run.used), default=None)
    return last.experiment if last else None


def log_runs(name: str, runs: Sequence[AddedRun], to: Destination) -> None:
    """They take the place of the row's earlier runs on the same data and folds."""
    namesakes = [r for r in to.store.runs([to.experiment]) if r.model == name and not r.deleted]
    if not all(run.is_added for run in namesakes):
        raise NnexpError(f"{to.experiment} has a trained model called {name}. Choose another name.")
    for run in runs:
        _log(name, run, to)
    places = {(run.dataset.fingerprint, run.config.data.fold) for run in runs}
    if replaced := [run for run in namesakes if (run.fingerprint, run.fold) in places]:
        for old in replaced:
            delete(to.store, old)
        log.info("This replaces %s of that name.", counted(len(replaced), "earlier run"))


def _log(name: str, run: AddedRun, to: Destination) -> None:
    config, fold = run.config, run.config.data.fold
    params = {k: v for k, v in config.params().items() if k == "seed" or k.startswith("data.")}
    params |= {"model.name": name, "select_by": run.metric.name}
    tags = {
        Tag.SETTING: digest([Tag.ADDED, name, run.dataset.fingerprint]),
        Tag.CODE: "none",
        Tag.ADDED: "true",
        Tag.NO_MODEL: _NO_MODEL,
    }
    title = " ".join([name, *[f"fold={fold}"] * (fold is not None), f"seed={config.seed}"])
    with open_run(title, params, tags, run.dataset, run.diagnostics, run.metric, to) as recorder:
        recorder.write_json(
            Artifact.CONFIG, config.model_dump(mode="json", include={"data", "seed"})
        )
        recorder.write_json(Artifact.DIAGNOSTICS, run.diagnostics)
        log_predictions(recorder, run.predictions, scores := scores_of(run.predictions, run.metric))
        describe(recorder, to, scores, run.metric)


def _check_request(datasets: Sequence[Dataset], files: Mapping[str, Sequence[Path]]) -> None:
    if not (dev := files["dev"]):
        return
    if len(dev) != len(files["test"]):
        raise NnexpError(
            f"There are {counted(len(files['test']), 'test file')} and "
            f"{counted(len(dev), 'dev file')}. Give one of each for every seed, in the same order."
        )
    if not datasets[0].dev:
        raise NnexpError(f"{datasets[0].name} has no dev split. Leave out --dev.")
    if len(datasets) > 1:
        raise NnexpError("Each fold has a dev split of its own: add each with data.fold=N.")


def _read(
    path: Path,
    task: LabelTask,
    datasets: Sequence[Dataset],
    split: str,
    options: ReadOptions,
    lenient: bool,
) -> list[Predictions]:
    """For each fold."""
    first, parts = datasets[0], [getattr(dataset, split) for dataset in datasets]
    gold: Examples = sum(parts[1:], parts[0])
    taught = set(task.classes(label for dataset in datasets for label in dataset.train.labels))
    known = {*taught, *task.classes(gold.labels), *first.label_names.values()}
    answers = read_answers(path, known, first.label_names, options, blanks=lenient)
    if not answers.ids and (like_ids := list(filter(_LIKE_AN_ID.search, answers.header))):
        log.warning(
            "%s is read in the order of its rows. If %s holds the ids, name it with --id-column.",
            answers.file,
            quote(like_ids[0]),
        )
    if len(parts) > 1 and not answers.ids:
        raise NnexpError(
            f"{answers.file} has no ids, so its lines cannot be told their folds. "
            "Give a table with the ids that nnexp splits wrote, or add each with data.fold=N."
        )
    answers = answers.matched(gold.ids, len(gold), f"the {split} split of {first.name}")
    answers = _only_known(answers, task, known, lenient)
    classes = sorted(taught | {name for own in answers.scores for name in own})
    said = task.graded_answers(gold, answers, classes)
    rows = iter(range(len(gold)))
    return [said.take([next(rows) for _ in part.texts]) for part in parts]


def _only_known(answers: LabelFile, task: LabelTask, known: set[str], lenient: bool) -> LabelFile:
    classes = f"The classes are {listing(sorted(known), 8)}."
    if strays := sorted({name for own in answers.scores for name in own} - known):
        raise NnexpError(f"{answers.file} has scores for {listing(strays, 5)}. {classes}")
    is_known = [known.issuperset(task.classes_of(label)) for label in answers.labels]
    if all(is_known):
        return answers
    unknown = Counter(
        name for y in answers.labels for name in task.classes_of(y) if name not in known
    )
    first = is_known.index(False)
    place = f"the id {quote(answers.ids[first])}" if answers.ids else f"answer {first + 1:,}"
    problem = (
        f"{answers.file} has {counted(is_known.count(False), 'answer')} that the data does not "
        f"know, starting with {place}: {listing(unknown, 5, width=30)}."
    )
    if not any(is_known):
        raise NnexpError(
            f"{problem} {classes} For numbered labels, the data needs data.label_names. "
            "For a table with no header, name its columns: --columns id,label."
        )
    if not lenient:
        raise NnexpError(f"{problem} {classes} Mend them, or add --unknown-as-wrong.")
    log.warning("%s They count as wrong.", problem)
    labels = [y if ok else task.no_answer for y, ok in zip(answers.labels, is_known, strict=True)]
    return replace(answers, labels=labels)
