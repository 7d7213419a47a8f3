"""A label is suspect if models that did not see its example are sure of another.

This is what `nnexp check --suspects` lists.
"""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnexp.data.examples import Examples, Label
from nnexp.data.formats.sources import sources
from nnexp.data.splits import in_file_order, shuffled_clusters
from nnexp.errors import NnexpError
from nnexp.models.naive_bayes import NaiveBayes, Nbsvm
from nnexp.models.predictor import Predictor
from nnexp.models.scikit import Ridge, Svm
from nnexp.tasks import task_of
from nnexp.tasks.task import LabelTask
from nnexp.utils.arrays import Array
from nnexp.utils.progress import progress_bar
from nnexp.utils.wording import csv_text, printable, spreadsheet_cell

_FOLDS = 5
# A smaller file needs even the terms that only one of its texts has.
_FEWEST_TO_DROP_RARE_TERMS = 1000


class Suspect(NamedTuple):
    """A Suspect is an example's position, the label that the models prefer, and their loss."""

    position: int
    suggested: Label
    score: float


def list_suspects(examples: Examples, output: Path, inputs: Iterable[str]) -> int:
    """Write the suspects to `output`, and count them. `inputs` name the files that were read."""
    _refuse_to_change(inputs, output)
    task = task_of(examples)
    if not (isinstance(task, LabelTask) and examples.labels):
        raise NnexpError("--suspects looks for wrong labels, and these texts have no labels.")
    suspects = find_suspects(examples, task)
    _write(output, suspects, examples, task)
    return len(suspects)


def find_suspects(examples: Examples, task: LabelTask) -> list[Suspect]:
    """Return the examples whose label the models would change, the most suspect first."""
    task.check_training_labels(examples.labels)
    classes = task.classes_to_learn(examples.labels)
    logits = _out_of_fold_logits(_quick_models(task, len(examples)), examples, task, classes)
    scored = np.flatnonzero(~np.isnan(logits).any(axis=(1, 2))).tolist()
    if not scored:
        raise NnexpError(
            "--suspects judges each example by the others, and there are too few distinct texts "
            "or groups for that. Add examples."
        )
    labels = [examples.labels[i] for i in scored]
    logits, gold_scores = logits[scored], task.gold_scores(labels, classes)
    weights, shift = task.fit_mix(logits, gold_scores, np.ones(len(scored)), pull_to_equal=1.0)
    scores = task.to_scores(logits @ weights + shift)
    thresholds = task.fit_thresholds(scores, labels, classes, task.metric(None))
    suggested = task.choose(scores, classes, thresholds)
    judged = map(Suspect, scored, suggested, _worst_losses(task, scores, gold_scores))
    disputed = (one for one in judged if one.suggested != examples.labels[one.position])
    return sorted(disputed, key=lambda suspect: -suspect.score)


def _write(path: Path, suspects: Sequence[Suspect], examples: Examples, task: LabelTask) -> None:
    """Write a CSV file. An example with no id gets the one that it has in training."""
    texts = examples.inputs.text_columns()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", *texts, "label", "suggested", "score"])
        for i, suggested, score in suspects:
            name = examples.ids[i] if examples.ids else f"train-{i + 1}"
            cells = [csv_text(name), *(spreadsheet_cell(column[i]) for column in texts.values())]
            labels = [task.label_text(label, csv_text) for label in (examples.labels[i], suggested)]
            table.writerow([*cells, *labels, f"{score:.6g}"])


def _refuse_to_change(inputs: Iterable[str], output: Path) -> None:
    """Raise an error if writing `output` would change one of the files or folders in `inputs`."""
    places = [place for place in (output, *output.resolve().parents) if place.exists()]
    for name in inputs:
        for source in sources(Path(name)):
            if source.path.exists() and any(map(source.path.samefile, places)):
                raise NnexpError(
                    f"Writing {printable(output)} would change {printable(name)}, which is being "
                    "checked. Give --suspects another path."
                )


def _worst_losses(task: LabelTask, scores: Array, gold_scores: Array) -> list[float]:
    """Return each example's loss on its worst class. A sum would suspect all with many labels."""
    columns = range(scores.shape[1])
    losses = [task.losses(scores[:, [i]], gold_scores[:, [i]]) for i in columns]
    return np.max(losses, axis=0).tolist()


def _quick_models(task: LabelTask, size: int) -> list[Predictor[Any]]:
    """Return the models that can learn the task. They err differently, so a mix beats each."""
    text: dict[str, Any] = {"tokenizer": "words", "lowercase": True}
    terms = {
        "ngrams": 2,
        "characters": (2, 5),
        "weighting": "tfidf",
        "min_count": 1 if size < _FEWEST_TO_DROP_RARE_TERMS else 2,
    }
    models: list[Predictor[Any]] = [
        Svm(features=terms, C=0.3, tol=0.3, **text),
        Nbsvm(C=0.1, tol=0.3, **text),
        NaiveBayes(features=terms, smoothing=0.05, **text),
        Ridge(features=terms | {"pair": "similarity"}, **text),
    ]
    return [model for model in models if task in model.tasks]


def _out_of_fold_logits(
    models: Sequence[Predictor[Any]], examples: Examples, task: LabelTask, classes: Sequence[str]
) -> Array:
    """Return examples × scores × models, each from a model that did not learn from the example.

    The logits are NaN in a fold that leaves too little to learn from.
    """
    logits = np.full((len(examples), task.score_count(classes), len(models)), np.nan)
    with progress_bar("Judging the labels", _FOLDS) as show_progress:
        for fold, (kept, held) in enumerate(_folds(examples, task), 1):
            train, inputs = examples.take(kept), examples.take(held).inputs
            learnt = task.classes(train.labels)
            if not train or len(learnt) < min(len(classes), 2):
                continue
            for i, model in enumerate(models):
                of_learnt = task.to_logits(model.fit(train).scores(inputs))
                logits[held, :, i] = _for_all_classes(of_learnt, learnt, classes)
            show_progress(fold, "")
    return logits


def _folds(examples: Examples, task: LabelTask) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the positions to train on and to hold out. Copies and groups stay together."""
    clusters = shuffled_clusters(examples.texts, examples.groups, seed=0)
    fold_of = task.strata(examples.labels, len(examples)).deal_folds(clusters, _FOLDS)
    for fold in sorted(set(fold_of)):
        kept = (cluster for cluster, its in zip(clusters, fold_of, strict=True) if its != fold)
        held = (cluster for cluster, its in zip(clusters, fold_of, strict=True) if its == fold)
        yield in_file_order(kept), in_file_order(held)


def _for_all_classes(logits: Array, learnt: Sequence[str], classes: Sequence[str]) -> Array:
    """Give a class that a model never saw the logit of the least likely one that it did."""
    if learnt == classes:
        return logits
    widened = np.repeat(logits.min(axis=1, keepdims=True), len(classes), axis=1)
    widened[:, np.isin(classes, learnt)] = logits
    return widened
