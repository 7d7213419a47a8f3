"""Score a file of answers against gold labels, line by line."""

import argparse

from nnexp.cli.reading import add_reading_flags, read_options
from nnexp.data.reading import read_labels
from nnexp.errors import NnexpError
from nnexp.evaluation.confusion import Confusion
from nnexp.evaluation.one_label import LabelPredictions
from nnexp.plain import columns
from nnexp.wording import csv_text

_MOST_CLASSES_IN_A_MATRIX = 30


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", metavar="GOLD", help="labelled data; the reading flags are for it")
    parser.add_argument("answers", metavar="ANSWERS", help="what nnexp predict wrote, or -")
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    gold = read_labels(args.gold, read_options(args))
    answers = read_labels(args.answers, classes=set(gold))
    if len(gold) != len(answers) or not gold:
        raise NnexpError(
            f"{args.gold} has {len(gold)} labels and {args.answers} has {len(answers)}. "
            "Grading needs one answer for each example, in the same order."
        )
    # predict's tables guard labels that look like formulas.
    unguarded = {csv_text(label): label for label in set(gold)} | {label: label for label in gold}
    said = LabelPredictions(gold, gold, [unguarded.get(answer, answer) for answer in answers])
    print(f"Accuracy = {100 * said.scores()['accuracy']:f}%")
    print(f"Macro-F1 = {100 * said.scores()['macro_f1']:f}%\n")
    per_class = [
        [label, *(f"{100 * share:.2f}" for share in (s.precision, s.recall, s.f1)), s.support]
        for label, s in said.per_class().items()
    ]
    print(columns([["class", "precision", "recall", "F1", "examples"], *per_class]), end="\n\n")
    print(columns(_matrix(said.confusion)))


def _matrix(confusion: Confusion) -> list[list[object]]:
    labels, counts = confusion.labels, confusion.counts
    if len(labels) > _MOST_CLASSES_IN_A_MATRIX:
        return [["gold", "answer", "count"], *([*pair, n] for pair, n in sorted(counts.items()))]
    rows = ([gold, *(counts[gold, answer] for answer in labels)] for gold in labels)
    return [["gold \\ answer", *labels], *map(list[object], rows)]
