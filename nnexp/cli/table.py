"""Print the baseline table of an experiment."""

import argparse
from dataclasses import replace

from nnexp.cli.table_flags import add_table_flags, given_shape


def configure(parser: argparse.ArgumentParser) -> None:
    formats = ["text", "markdown", "latex", "csv", "json"]
    parser.add_argument("--format", choices=formats, default="text", help="default: text")
    add_table_flags(parser)


def run(args: argparse.Namespace) -> None:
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
