"""Score a file of answers against gold labels."""

import argparse
import json
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

from nnexp.cli.reading import add_reading_flags, read_options, task_from
from nnexp.data.examples import Examples
from nnexp.data.label_files import read_answers, read_gold
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Confusion, Predictions
from nnexp.evaluation.uncertainty import score_with_interval
from nnexp.tasks.task import LabelTask
from nnexp.utils.text_tables import aligned
from nnexp.utils.wording import listing, printable

log = logging.getLogger(__name__)

_MOST_CLASSES_IN_A_MATRIX = 30

Scores = Mapping[Metric, tuple[float, float, float]]
"""A value, and the ends of its interval."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", metavar="GOLD", help="labelled data; the reading flags are for it")
    parser.add_argument("answers", metavar="ANSWERS", help="what nnexp predict wrote, or -")
    parser.add_argument(
        "--metric",
        action="append",
        default=[],
        help="one more, such as f1:LABEL or roc_auc; may be repeated",
    )
    parser.add_argument("--format", choices=["text", "json"], default="text", help="of the output")
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    task = task_from(args)
    if not isinstance(task, LabelTask):
        raise NnexpError(f"There are no answers to grade for {task.description}.")
    asked = [task.metric(name) for name in args.metric]
    said = _read(task, args.gold, args.answers, read_options(args))
    scores = {metric: _score(metric, said) for metric in [*said.metrics, *asked]}
    if args.format == "json":
        print(json.dumps(_report(said, scores), indent=2))
    else:
        print(*_paragraphs(said, scores), sep="\n\n")


def _read(task: LabelTask, gold_file: str, answers_file: str, options: ReadOptions) -> Predictions:
    gold = read_gold(gold_file, options)
    if not gold.labels:
        raise NnexpError(f"{gold.file} has no labels.")
    plainly = ReadOptions(task=task)
    gold_classes = set(task.classes(gold.labels))
    answers = read_answers(answers_file, gold_classes, gold.names, plainly)
    ids = set(gold.ids)
    by_id = len(ids) == len(gold.ids) and not ids.isdisjoint(answers.ids)
    answers = answers.matched(gold.ids if by_id else (), len(gold.labels), gold.file)
    if unknown := set(task.classes(answers.labels)) - gold_classes:
        log.warning(
            "Answers that are no gold label count as wrong: %s. "
            "If only one of the files has numbers for labels, add --label-names FILE.",
            listing(sorted(unknown), 3),
        )
        if misreading := task.misreading(answers.labels):
            log.warning("%s: %s", answers.file, misreading)
    classes = sorted({name for own in answers.scores for name in own})
    if classes and gold_classes.isdisjoint(classes):
        raise NnexpError(
            f"{answers.file} has scores for {listing(classes, 3)}, and for no gold label. "
            "If either are numbers, add --label-names FILE."
        )
    if len(classes) == 1:
        classes = sorted({*classes, *gold_classes})
    examples = Examples.from_clean(
        [""] * len(gold.labels), gold.labels, {"group": gold.groups} if gold.groups else {}, task
    )
    return task.graded_answers(examples, answers, classes)


def _score(metric: Metric, said: Predictions) -> tuple[float, float, float]:
    metric.check(said.labels)
    if metric.needs_scores and said.probabilities is None:
        raise NnexpError(
            f"{metric.name} needs each class's score, which nnexp predict --scores csv writes."
        )
    if math.isnan(metric.value(said)):
        raise NnexpError(f"{metric.name} has no value here. Are the gold labels all of one class?")
    return score_with_interval(metric, said)


def _report(said: Predictions, scores: Scores) -> dict[str, Any]:
    return {
        "examples": len(said),
        **{metric.name: value for metric, (value, _, _) in scores.items()},
        "intervals": {metric.name: ends for metric, (_, *ends) in scores.items()},
        **said.breakdown(),
    }


def _paragraphs(said: Predictions, scores: Scores) -> Iterator[str]:
    def line(metric: Metric) -> str:
        title, unit = metric.title[0].upper() + metric.title[1:], metric.scale.unit
        return printable(f"{title} = {unit * scores[metric][0]:f}{'%' * (unit == 100)}")

    yield "\n".join(map(line, scores))
    intervals = ([m.heading, "–".join(map(m.text, ends))] for m, (_, *ends) in scores.items())
    yield aligned([["metric", "95% CI"], *intervals])
    per_class = [
        [label, *(f"{100 * share:.2f}" for share in (s.precision, s.recall, s.f1)), s.support]
        for label, s in said.per_class().items()
    ]
    if per_class:
        yield aligned([["class", "precision", "recall", "F1", "examples"], *per_class])
    if said.confusion:
        yield aligned(_matrix(said.confusion))


def _matrix(confusion: Confusion) -> list[list[object]]:
    labels, counts = confusion.labels, confusion.counts
    if len(labels) > _MOST_CLASSES_IN_A_MATRIX:
        return [["gold", "answer", "count"], *([*pair, n] for pair, n in sorted(counts.items()))]
    rows = ([gold, *(counts[gold, answer] for answer in labels)] for gold in labels)
    return [["gold \\ answer", *labels], *map(list[object], rows)]
