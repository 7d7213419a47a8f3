"""The commands `table` and `report` compare stored runs, and train nothing."""

import argparse
from dataclasses import replace
from pathlib import Path

from nnexp.cli.flags import add_table_flags, given_shape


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
    write_report(store, table, args.output, args.plots, args.plot_format)
    print(args.output)
