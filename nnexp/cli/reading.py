"""The flags of the commands that read a data file."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from nnexp.data.options import FORMATS, Names, ReadOptions, name_list

if TYPE_CHECKING:
    from nnexp.tasks.task import Task


def add_layout_flags(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Returns the function that adds one more flag to their group."""
    flag = parser.add_argument_group("reading files").add_argument
    flag(
        "--input-format",
        choices=FORMATS,
        metavar="FORMAT",
        help=f"{', '.join(FORMATS)} (default: from the extension or the first lines)",
    )
    flag("--encoding", default="utf-8", help="of a text file (default: utf-8)")
    flag("--columns", metavar="A,B", type=name_list, help="the columns of a table with no header")
    flag("--delimiter", metavar="X", help="between a table's cells, such as ';' or tab")
    flag("--quote-char", metavar="X", help="around a table's cells; none if quotes are text")
    return flag


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(takes_keys_as_flags=True)
    flag = add_layout_flags(parser)
    flag("--text-column", metavar="NAME", action="append", help="the texts; A,B joins several")
    flag("--pair-column", metavar="NAME", help="the second text of each pair")
    flag("--label-column", metavar="NAME", action="append", help="the labels; A,B for 0/1 columns")
    flag("--id-column", metavar="NAME", help="each example's id")
    flag("--group-column", metavar="NAME", help="rows that belong together, such as an author's")
    flag("--time-column", metavar="NAME", help="when each example was written")
    flag("--split-column", metavar="NAME", help="whether a row is in train, dev or test")
    flag("--slice-column", metavar="NAME", help="a group of examples to score separately")
    flag("--feature-columns", metavar="A,B", type=name_list, help="further inputs to check")
    flag(
        "--labels",
        "--train-labels",
        metavar="FILE",
        action="append",
        help="the labels, line for line with the texts; once for each file",
    )
    flag("--label-names", metavar="FILE", help="the names of numbered labels")
    flag("--task", default="classification", help="regression, if the labels are numbers")
    flag("--multi-label", action="store_true", help="an example has any number of labels")
    flag("--label-separator", metavar="X", help="between an example's labels (default: a comma)")


def layout_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        format=args.input_format,
        encoding=args.encoding,
        columns=args.columns,
        delimiter=args.delimiter,
        quote_char=args.quote_char,
    )


def task_from(args: argparse.Namespace) -> "Task":
    from nnexp.tasks import task_named

    return task_named(args.task, multi_label=args.multi_label)


def read_options(args: argparse.Namespace) -> ReadOptions:
    return replace(
        layout_options(args),
        text_column=_one_or_more(args.text_column),
        label_column=_one_or_more(args.label_column),
        pair_column=args.pair_column,
        id_column=args.id_column,
        group_column=args.group_column,
        time_column=args.time_column,
        slice_column=args.slice_column,
        split_column=args.split_column,
        labels=args.labels and args.labels[0],
        label_names=args.label_names,
        feature_columns=args.feature_columns or (),
        task=task_from(args),
        label_separator=args.label_separator,
    )


def _one_or_more(names: list[str] | None) -> Names | None:
    return None if not names else names[0] if len(names) == 1 else tuple(names)
