"""An outside system's predictions are checked against the data, and logged with no model."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

from nnexp.data.diagnostics import for_run
from nnexp.data.examples import Examples
from nnexp.data.label_files import LabelFile, read_answers
from nnexp.data.loading import Dataset, source_of
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions, scores_of
from nnexp.runs.config import RunConfig
from nnexp.runs.runner import Destination, log_description, log_predictions, open_run
from nnexp.runs.spec import SpecMaker, digest
from nnexp.tasks.task import LabelTask
from nnexp.tracking.removal import delete, replacing
from nnexp.tracking.run import Artifact, Run, Tag, metric_tags
from nnexp.tracking.store import Store, is_own
from nnexp.utils.wording import counted, listing, quote

log = logging.getLogger(__name__)

_LIKE_AN_ID = re.compile(r"(?i)(id|idx|index|key)$")
_NO_MODEL = "It holds the predictions of an outside system, which nnexp cannot run."


@dataclass(frozen=True)
class AddedRun:
    """An AddedRun holds one seed's predictions on one fold, by split."""

    config: RunConfig
    dataset: Dataset
    diagnostics: Mapping[str, object]
    predictions: Mapping[str, Predictions]

    @property
    def metric(self) -> Metric:
        """Return the data's metric, unless that needs class scores and there are none."""
        test, metric = self.predictions["test"], self.config.metric
        return test.metrics[0] if metric.needs_scores and test.probabilities is None else metric


def read_runs(
    folds: Sequence[RunConfig],
    files: Mapping[str, Sequence[Path]],
    options: ReadOptions,
    *,
    unknown_as_wrong: bool = False,
) -> list[AddedRun]:
    """Read and check every run before any is logged. `files` has a file for each seed, by split."""
    maker, first = SpecMaker(), folds[0]
    datasets = [maker.sample(fold.data, fold.seed) for fold in folds]
    task = first.task
    if not isinstance(task, LabelTask):
        raise NnexpError(f"{datasets[0].name} has no labels, so there are no answers to add.")
    _check_dev_files(datasets, files)
    options = replace(options, task=task)
    by_file = {
        (split, i): _read(path, task, datasets, split, options, unknown_as_wrong)
        for split, paths in files.items()
        for i, path in enumerate(paths)
    }
    if len({by_fold[0].probabilities is None for by_fold in by_file.values()}) > 1:
        raise NnexpError("Some of the files have class scores and some do not. Make them alike.")
    runs = []
    for fold, (config, dataset) in enumerate(zip(folds, datasets, strict=True)):
        _, diagnostics = maker.load(config.data)
        for i in range(len(files["test"])):
            seeded = config.resolved_for(dataset).with_seed(first.seed + i)
            predictions = {split: by_file[split, i][fold] for split in files if files[split]}
            runs.append(AddedRun(seeded, dataset, diagnostics, predictions))
    if runs[0].metric != first.metric:
        log.warning(
            "Without class scores it has no %s, so tables of that omit it.", first.metric.name
        )
    return runs


def experiment_with(store: Store, dataset: Dataset) -> str | None:
    """Return the experiment that last trained a run with these test examples, if there is one."""
    # These are `Run.test_keys` as filters, since a whole store is slow to read.
    filters = [f"tags.`{Tag.TEST_KEYS}` LIKE '%{key}%'" for key in dataset.split_keys["test"]]
    filters.append(f"tags.`{Tag.DATA}` LIKE '{source_of(dataset.fingerprint)}%'")
    experiments = list(store.experiments())
    runs = [run for where in filters for run in store.runs(experiments, where)]
    trained = (run for run in runs if run.finished and not run.is_added)
    last = max(trained, key=lambda run: (is_own(run), run.used), default=None)
    return last.experiment if last else None


def log_runs(name: str, runs: Sequence[AddedRun], destination: Destination) -> None:
    """Log the runs of a row, in place of its earlier runs on the same data and folds."""
    store, experiment = destination.store, destination.experiment
    places = {(run.dataset.fingerprint, run.config.data.fold) for run in runs}
    with store.lock(name):
        earlier = [run for run in store.runs([experiment]) if run.model == name]
        _check_name_is_free(earlier)
        for leftover in earlier:
            if leftover.hidden and is_own(leftover):  # from an `add` that was cut off
                delete(store, leftover)
        old = [run for run in earlier if not run.deleted and (run.fingerprint, run.fold) in places]
        with replacing(store, destination.experiment_id, old) as tags:
            for run in runs:
                _log(name, run, destination.tagged(tags))
    if old:
        log.info("This replaces %s of that name.", counted(len(old), "earlier run"))


def _check_name_is_free(runs_of_name: Sequence[Run]) -> None:
    """Refuse the name of a trained model, or of another user's row."""
    for run in runs_of_name:
        if run.deleted:
            continue
        if not run.is_added:
            raise NnexpError(
                f"{run.experiment} has a trained model called {run.model}. Choose another name."
            )
        if not is_own(run):
            raise NnexpError(
                f"The row {run.model} in {run.experiment} belongs to {quote(run.tags[Tag.USER])}. "
                "Choose another name, or another experiment with experiment=NAME."
            )


def _log(name: str, run: AddedRun, destination: Destination) -> None:
    config, fold = run.config, run.config.data.fold
    params = {k: v for k, v in config.params().items() if k == "seed" or k.startswith("data.")}
    params |= {"model.name": name, "select_by": run.metric.name}
    tags = {
        Tag.SETTING: digest([Tag.ADDED, name, run.dataset.fingerprint]),
        Tag.CODE: "none",
        Tag.ADDED: "true",
        Tag.NO_MODEL: _NO_MODEL,
        **metric_tags(run.metric),
    }
    title = name if fold is None else f"{name} fold={fold}"
    title += f" seed={config.seed}"
    with open_run(title, params, tags, run.dataset, run.diagnostics, destination) as recorder:
        stored_config = config.model_dump(mode="json", include={"data", "seed"})
        recorder.write_json(Artifact.CONFIG, stored_config)
        recorder.write_json(Artifact.DIAGNOSTICS, for_run(run.diagnostics, run.dataset))
        scores = scores_of(run.predictions, run.metric)
        log_predictions(recorder, run.predictions, scores)
        log_description(recorder, destination, scores, run.metric)


def _check_dev_files(datasets: Sequence[Dataset], files: Mapping[str, Sequence[Path]]) -> None:
    dev = files["dev"]
    if not dev:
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
    unknown_as_wrong: bool,
) -> list[Predictions]:
    """Read a file of answers to one split, and return the predictions for each fold."""
    first = datasets[0]
    parts = [getattr(dataset, split) for dataset in datasets]
    gold: Examples = sum(parts[1:], parts[0])
    trained_on = set(task.classes(label for dataset in datasets for label in dataset.train.labels))
    known = {*trained_on, *task.classes(gold.labels), *first.label_names.values()}
    answers = read_answers(path, known, first.label_names, options, blanks=unknown_as_wrong)
    like_ids = [name for name in answers.header if _LIKE_AN_ID.search(name)]
    if like_ids and not answers.ids:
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
    answers = _only_known(answers, task, known, unknown_as_wrong)
    predictions = task.graded_answers(gold, answers, sorted(trained_on.union(*answers.scores)))
    bounds = accumulate(map(len, parts), initial=0)
    return [predictions.take(range(start, end)) for start, end in pairwise(bounds)]


def _only_known(
    answers: LabelFile, task: LabelTask, known: set[str], unknown_as_wrong: bool
) -> LabelFile:
    """Refuse answers that are no class or, with `unknown_as_wrong`, replace them by wrong ones."""
    classes = f"The classes are {listing(sorted(known), 8)}."
    if strays := sorted({name for scores in answers.scores for name in scores} - known):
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
    if not unknown_as_wrong:
        raise NnexpError(f"{problem} {classes} Mend them, or add --unknown-as-wrong.")
    log.warning("%s They count as wrong.", problem)
    labels = [y if ok else task.no_answer for y, ok in zip(answers.labels, is_known, strict=True)]
    return replace(answers, labels=labels)
