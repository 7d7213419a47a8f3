"""This module defines the arguments that several commands share."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nnexp.data.options import Names, ReadOptions
    from nnexp.tasks.task import Task

_SHAPE_FLAGS = (
    "rows", "columns", "metric", "split", "where", "against", "extras", "average", "slices",
)  # fmt: skip


def add_run(parser: argparse.ArgumentParser, *, folders: bool = True) -> None:
    """Add RUN and --trust-code. With `folders`, the help says that RUN may be a model's folder."""
    meaning = "a run id or its start, latest, or best"
    if folders:
        meaning += "; or a model's folder"
    parser.add_argument("run", metavar="RUN", help=meaning)
    parser.add_argument(
        "--trust-code", action="store_true", help="import a model class from outside nnexp"
    )


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="in Hydra's syntax")
    add_config_dir(parser)


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir",
        "-cd",
        metavar="DIR",
        help="your own configs, sweeps and models (default: conf/ and sweeps/ in this folder)",
    )


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that choose a table's experiments and its shape."""
    parser.add_argument(
        "experiments",
        nargs="*",
        metavar="EXPERIMENT",
        help="several are joined (default: the one last run)",
    )
    add = parser.add_argument_group("the table's shape").add_argument
    as_list: dict[str, Any] = {"action": "extend", "type": _comma_separated}
    add("--rows", **as_list, metavar="KEYS", help="config keys, or 'settings' for all that vary")
    add("--columns", **as_list, metavar="KEYS", help="config keys (default: data)")
    add("--metric", help="such as macro_f1 or f1:LABEL; default: the runs' own")
    add("--split", choices=["test", "dev"], help="default: test")
    add("--where", action="append", metavar="KEY=VALUE", help="keep these runs; A,B means either")
    add("--against", metavar="ROW", help="test against this row, or best-baseline")
    add(
        "--extras",
        **as_list,
        metavar="NAMES",
        help="more columns: interval, p, dev, novel, seconds, parameters, size, speed, any metric",
    )
    add("--average", action="store_true", help="a last column: the mean over the data sets")
    add("--slices", action="store_true", help="also score each group of data.slice_column")
    add(
        "--published",
        action="append_const",
        dest="extras",
        const="published",
        help="show the sweep's published figures, and the difference",
    )


def given_shape(args: argparse.Namespace) -> dict[str, Any]:
    """Return the fields of a `TableShape` that the user set."""
    return {name: getattr(args, name) for name in _SHAPE_FLAGS if getattr(args, name)}


def add_layout_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the flags that say how a file is laid out, and return their group."""
    from nnexp.data.options import FORMATS, name_list

    group = parser.add_argument_group("reading files")
    add = group.add_argument
    add(
        "--input-format",
        choices=FORMATS,
        metavar="FORMAT",
        help=f"{', '.join(FORMATS)} (default: from the extension or the first lines)",
    )
    add("--encoding", default="utf-8", help="of a text file (default: utf-8)")
    add("--columns", metavar="A,B", type=name_list, help="the columns of a table with no header")
    add("--delimiter", metavar="X", help="between a table's cells, such as ';' or tab")
    add("--quote-char", metavar="X", help="around a table's cells; none if quotes are text")
    return group


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """Add the layout flags, and those that say which columns and labels to read."""
    from nnexp.data.options import name_list

    parser.set_defaults(takes_keys_as_flags=True)
    add = add_layout_flags(parser).add_argument
    add("--text-column", metavar="NAME", action="append", help="the texts; A,B joins several")
    add("--pair-column", metavar="NAME", help="the second text of each pair")
    add("--label-column", metavar="NAME", action="append", help="the labels; A,B for 0/1 columns")
    add("--id-column", metavar="NAME", help="each example's id")
    add("--group-column", metavar="NAME", help="rows that belong together, such as an author's")
    add("--time-column", metavar="NAME", help="when each example was written")
    add("--split-column", metavar="NAME", help="whether a row is in train, dev or test")
    add("--slice-column", metavar="NAME", help="a group of examples to score separately")
    add("--feature-columns", metavar="A,B", type=name_list, help="further inputs to check")
    add(
        "--labels",
        "--train-labels",
        metavar="FILE",
        action="append",
        help="the labels, line for line with the texts; once for each file",
    )
    add("--label-names", metavar="FILE", help="the names of numbered labels")
    add("--task", default="classification", help="regression, if the labels are numbers")
    add("--multi-label", action="store_true", help="an example has any number of labels")
    add("--label-separator", metavar="X", help="between an example's labels (default: a comma)")


def layout_options(args: argparse.Namespace) -> "ReadOptions":
    """Return the options that the flags of `add_layout_flags` stand for."""
    from nnexp.data.options import ReadOptions

    return ReadOptions(
        format=args.input_format,
        encoding=args.encoding,
        columns=args.columns,
        delimiter=args.delimiter,
        quote_char=args.quote_char,
    )


def given_task(args: argparse.Namespace) -> "Task":
    from nnexp.tasks import task_named

    return task_named(args.task, multi_label=args.multi_label)


def read_options(args: argparse.Namespace) -> "ReadOptions":
    """Return the options that the flags of `add_reading_flags` stand for."""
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
        labels=args.labels[0] if args.labels else None,
        label_names=args.label_names,
        feature_columns=args.feature_columns or (),
        task=given_task(args),
        label_separator=args.label_separator,
    )


def positive(text: str) -> int:
    """Parse a whole number of 1 or more."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def above_zero(text: str) -> float:
    """Parse any number above 0."""
    if not float(text) > 0:  # Unlike `<=`, this refuses NaN too.
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def _comma_separated(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _one_or_more(names: list[str] | None) -> "Names | None":
    if not names:
        return None
    return names[0] if len(names) == 1 else tuple(names)
