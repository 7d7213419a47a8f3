"""This module defines the arguments that several commands share."""

import argparse
from typing import Any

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
        help="more columns: interval, p, dev, seconds, parameters, size, speed, or any metric",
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


def positive(text: str) -> int:
    """Parse a whole number of 1 or more."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def above_zero(text: str) -> float:
    """Parse any number above 0."""
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def _comma_separated(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
