"""The arguments that `table` and `report` share: which runs, and the table's shape."""

import argparse
from typing import Any


def add_table_flags(parser: argparse.ArgumentParser) -> None:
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
    """The fields of a `TableShape` that the user set."""
    names = "rows", "columns", "metric", "split", "where", "against", "extras", "average", "slices"
    return {name: value for name in names if (value := getattr(args, name))}


def _comma_separated(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
