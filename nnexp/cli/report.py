"""Write an experiment's table, plots and mistakes to one HTML file that works offline."""

import argparse
from pathlib import Path

from nnexp.cli.table_flags import add_table_flags, given_shape


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default="report.html", metavar="FILE", help="the page")
    add("--plots", type=Path, metavar="DIR", help="also save each plot in this folder")
    add("--plot-format", choices=["pdf", "svg"], default="pdf", help="default: pdf")
    add_table_flags(parser)


def run(args: argparse.Namespace) -> None:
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
