"""The commands `table`, `report`, `add` and `grade` compare systems, and train nothing."""

import argparse
import json
import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nnexp.cli.flags import (
    add_config_dir,
    add_layout_flags,
    add_reading_flags,
    add_table_flags,
    given_shape,
    given_task,
    layout_options,
    read_options,
)
from nnexp.errors import NnexpError
from nnexp.utils.text_tables import aligned
from nnexp.utils.wording import command_line, counted, listing, printable, quote

if TYPE_CHECKING:
    from nnexp.data.options import ReadOptions
    from nnexp.evaluation.metric import Metric
    from nnexp.evaluation.predictions import Confusion, Predictions
    from nnexp.tasks.task import LabelTask

log = logging.getLogger(__name__)

_LONGEST_ROW_NAME = 100
_MOST_CLASSES_IN_A_MATRIX = 30

_Scores = Mapping["Metric", tuple[float, float, float]]
"""Each metric has its value, and the low and high ends of its interval."""


def configure_table(parser: argparse.ArgumentParser) -> None:
    formats = ["text", "markdown", "latex", "csv", "json"]
    parser.add_argument("--format", choices=formats, default="text", help="default: text")
    add_table_flags(parser)


def run_table(args: argparse.Namespace) -> None:
    """Print the baseline table of an experiment."""
    from nnexp.tables.formats import print_table
    from nnexp.tables.shape import TableShape
    from nnexp.tables.table import read_table
    from nnexp.tracking.store import Store
    from nnexp.utils.settings import validate

    shape = validate(TableShape, given_shape(args))
    table = read_table(Store.open(), args.experiments, shape)
    if args.format != "text" and table.command.startswith("nnexp table"):
        table = replace(table, command=f"{table.command} --format {args.format}")
    print_table(table, args.format)


def configure_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default="report.html", metavar="FILE", help="the page")
    add("--plots", type=Path, metavar="DIR", help="also save each plot in this folder")
    add("--plot-format", choices=["pdf", "svg"], default="pdf", help="default: pdf")
    add("--trust-code", action="store_true", help="run a model of your own, to mark its words")
    add_table_flags(parser)


def run_report(args: argparse.Namespace) -> None:
    """Write an experiment's table, plots and mistakes to one HTML file that works offline."""
    from nnexp.report.page import write_report
    from nnexp.tables.shape import TableShape
    from nnexp.tables.table import read_table
    from nnexp.tracking.store import Store
    from nnexp.utils.settings import validate

    shape = validate(TableShape, given_shape(args))
    store = Store.open()
    table = read_table(store, args.experiments, shape, like_sweep=True)
    write_report(
        store, table, args.output, args.plots, args.plot_format, trust_code=args.trust_code
    )
    print(args.output)


def configure_add(parser: argparse.ArgumentParser) -> None:
    parser.usage = "nnexp add NAME FILE... [KEY=VALUE ...] [--dev FILE...] [options]"
    parser.add_argument("name", metavar="NAME", help="the row's; adding it again replaces the row")
    parser.add_argument(
        "words",
        nargs="+",
        metavar="FILE",
        help="the test predictions, a file for each seed; then the data, as in data=tweet_irony",
    )
    parser.add_argument(
        "--dev",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="the dev predictions, without which the row is never recommended",
    )
    parser.add_argument(
        "--unknown-as-wrong", action="store_true", help="accept answers that are no class"
    )
    add_config_dir(parser)
    add = add_layout_flags(parser).add_argument
    add("--label-column", metavar="NAME", help="the answers (default: prediction, or label)")
    add("--id-column", metavar="NAME", help="each example's id (default: id)")


def run_add(args: argparse.Namespace) -> None:
    """Add another system's predictions to the table, as a row of its own."""
    from statistics import fmean

    from nnexp.config.composer import Composer
    from nnexp.config.request import Request
    from nnexp.config.workspace import Workspace
    from nnexp.data.corpora import locate
    from nnexp.runs.adding import experiment_with, log_runs, read_runs
    from nnexp.sweeping.execution import open_destination
    from nnexp.tables.shape import BEST_BASELINE
    from nnexp.tables.views import keep_view
    from nnexp.tracking.run import Tag
    from nnexp.tracking.store import Store

    workspace = Workspace.at(args.config_dir)
    _check_row_name(args.name, taken=[BEST_BASELINE, *workspace.options("model")])
    overrides = [word for word in args.words + args.dev if _is_override(word)]
    test = [word for word in args.words if word not in overrides]
    dev = [word for word in args.dev if word not in overrides]
    if not test:
        raise NnexpError("Give the row's name, then its predictions: nnexp add ours FILE data=NAME")
    folds = Request(overrides, Composer(workspace)).without_model()
    if args.unknown_as_wrong:
        folds[0].task.require_classes("--unknown-as-wrong")
    options = replace(
        layout_options(args), label_column=args.label_column, id_column=args.id_column
    )
    files = {"test": list(map(locate, test)), "dev": list(map(locate, dev))}
    runs = read_runs(folds, files, options, unknown_as_wrong=args.unknown_as_wrong)

    dataset, experiment = runs[0].dataset, folds[0].experiment
    if experiment == "nnexp" and "experiment=nnexp" not in overrides:
        experiment = experiment_with(Store.open(create=True), dataset) or experiment
    words = ["add", args.name, *test, *overrides]
    if dev:
        words += ["--dev", *dev]
    command = command_line([*words, *_flags_to_repeat(args)])
    destination = open_destination(experiment, {Tag.COMMAND: command}, force=True)
    log_runs(args.name, runs, destination)
    keep_view(destination.store, experiment, dataset.fingerprint)

    metric = runs[0].metric
    score = metric.text(fmean(metric.value(run.predictions["test"]) for run in runs))
    added = f"Added {args.name} to {experiment}, as {counted(len(runs), 'run')} on {dataset.name}"
    print(printable(f"{added}: test {metric.title} {score}"))
    print(f"  nnexp table --against {BEST_BASELINE}")


def _is_override(word: str) -> bool:
    return bool(re.match(r"[+~]*[a-z][\w.]*=", word)) and not Path(word).exists()


def _check_row_name(name: str, taken: Sequence[str]) -> None:
    if not name.strip() or len(name) > _LONGEST_ROW_NAME or name != printable(name):
        raise NnexpError(f"A row's name is one line of 1 to {_LONGEST_ROW_NAME} characters.")
    if name in taken:
        raise NnexpError(f"nnexp itself uses the name {quote(name)}. Try my_{name}.")
    if Path(name).suffix and Path(name).is_file():
        raise NnexpError(f"{name} is a file. Give the row's name first: nnexp add ours {name} …")


def _flags_to_repeat(args: argparse.Namespace) -> list[str]:
    """Return the flags that `add` was given, apart from --dev, as they would be typed."""
    words = []
    for name, value in vars(args).items():
        is_default = not value or (name, value) == ("encoding", "utf-8")
        if is_default or name in ("name", "words", "dev"):
            continue
        words.append(f"--{name.replace('_', '-')}")
        if value is not True:
            words.append(value if isinstance(value, str) else ",".join(value))
    return words


def configure_grade(parser: argparse.ArgumentParser) -> None:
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


def run_grade(args: argparse.Namespace) -> None:
    """Score a file of answers against gold labels."""
    from nnexp.evaluation.promises import answered_scores
    from nnexp.tasks.task import LabelTask

    task = given_task(args)
    if not isinstance(task, LabelTask):
        raise NnexpError(f"There are no answers to grade for {task.description}.")
    extra_metrics = [task.metric(name) for name in args.metric]
    predictions = _read_predictions(task, args.gold, args.answers, read_options(args))
    metrics = [*predictions.metrics, *extra_metrics]
    scores = {metric: _checked_score(metric, predictions) for metric in metrics}
    if task.no_answer in predictions.answers:
        scores |= answered_scores(predictions, [y != task.no_answer for y in predictions.answers])
    if args.format == "json":
        report = {
            "examples": len(predictions),
            **{metric.name: value for metric, (value, _, _) in scores.items()},
            "intervals": {metric.name: [low, high] for metric, (_, low, high) in scores.items()},
            **predictions.breakdown(),
        }
        print(json.dumps(report, indent=2))
    else:
        _print_grades(predictions, scores)


def _read_predictions(
    task: "LabelTask", gold_file: str, answers_file: str, gold_options: "ReadOptions"
) -> "Predictions":
    """Pair the answers with the gold labels: by id if both files have ids, or else in order."""
    from nnexp.data.examples import Examples
    from nnexp.data.label_files import read_answers, read_gold
    from nnexp.data.options import ReadOptions
    from nnexp.evaluation.predictions import NO_ANSWER
    from nnexp.evaluation.promises import word_for_declining

    gold = read_gold(gold_file, gold_options)
    if not gold.labels:
        raise NnexpError(f"{gold.file} has no labels.")
    gold_classes = set(task.classes(gold.labels))
    answers = read_answers(answers_file, gold_classes, gold.names, ReadOptions(task=task))
    ids = set(gold.ids)
    by_id = len(ids) == len(gold.ids) and not ids.isdisjoint(answers.ids)
    answers = answers.matched(gold.ids if by_id else (), len(gold.labels), gold.file)
    labels = task.without_answers(answers.labels, word_for_declining(gold_classes))
    answers = replace(answers, labels=labels)
    if unknown := set(task.classes(labels)) - gold_classes - {NO_ANSWER}:
        log.warning(
            "Answers that are no gold label count as wrong: %s. "
            "If only one of the files has numbers for labels, add --label-names FILE.",
            listing(sorted(unknown), 3),
        )
        if misreading := task.misreading(answers.labels):
            log.warning("%s: %s", answers.file, misreading)
    classes = sorted({name for row in answers.scores for name in row})
    if classes and gold_classes.isdisjoint(classes):
        raise NnexpError(
            f"{answers.file} has scores for {listing(classes, 3)}, and for no gold label. "
            "If either are numbers, add --label-names FILE."
        )
    if len(classes) == 1:  # as where a file scores only the positive class
        classes = sorted({*classes, *gold_classes})
    metadata = {"group": gold.groups} if gold.groups else {}
    examples = Examples.from_clean([""] * len(gold.labels), gold.labels, metadata, task)
    return task.graded_answers(examples, answers, classes)


def _checked_score(metric: "Metric", predictions: "Predictions") -> tuple[float, float, float]:
    from nnexp.evaluation.uncertainty import score_with_interval

    metric.check(predictions.labels)
    if metric.needs_scores and predictions.probabilities is None:
        raise NnexpError(
            f"{metric.name} needs each class's score, which nnexp predict --scores csv writes."
        )
    if math.isnan(metric.value(predictions)):
        raise NnexpError(f"{metric.name} has no value here. Are the gold labels all of one class?")
    return score_with_interval(metric, predictions)


def _print_grades(predictions: "Predictions", scores: _Scores) -> None:
    intervals = [["metric", "95% CI"]]
    for metric, (value, low, high) in scores.items():
        title = metric.title[0].upper() + metric.title[1:]
        decimals = max(6, metric.scale.decimals_for(value))
        percent = "%" if metric.scale.unit == 100 else ""
        print(printable(f"{title} = {metric.scale.unit * value:.{decimals}f}{percent}"))
        intervals.append([metric.heading, metric.interval_text((low, high))])
    print(f"\n{aligned(intervals)}")

    if per_class := predictions.per_class():
        rows: list[list[object]] = [["class", "precision", "recall", "F1", "examples"]]
        for label, score in per_class.items():
            shares = [f"{100 * share:.2f}" for share in (score.precision, score.recall, score.f1)]
            rows.append([label, *shares, score.support])
        print(f"\n{aligned(rows)}")
    if predictions.confusion:
        print(f"\n{aligned(_confusion_rows(predictions.confusion))}")


def _confusion_rows(confusion: "Confusion") -> list[list[object]]:
    """Return the confusion matrix or, where that would be too wide, a list of its counts."""
    labels, counts = confusion.labels, confusion.counts
    if len(labels) > _MOST_CLASSES_IN_A_MATRIX:
        return [["gold", "answer", "count"], *([*pair, n] for pair, n in sorted(counts.items()))]
    rows: list[list[object]] = [["gold \\ answer", *labels]]
    for gold in labels:
        rows.append([gold, *(counts[gold, answer] for answer in labels)])
    return rows
