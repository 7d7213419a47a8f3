"""Write an experiment's table, plots and mistakes to one HTML file that works offline."""

import argparse
from pathlib import Path

from nnexp.cli.table_flags import add_table_flags, given_shape
from nnexp.errors import NnexpError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default="report.html", metavar="FILE", help="the page")
    add("--plots", type=Path, metavar="DIR", help="also save each plot in this folder")
    add("--plot-format", choices=["pdf", "svg"], default="pdf", help="default: pdf")
    add_table_flags(parser)


def run(args: argparse.Namespace) -> None:
    from nnexp.report.page import build_report
    from nnexp.settings import validate
    from nnexp.tables.shape import TableShape
    from nnexp.tables.table import read_table
    from nnexp.tracking.store import Store

    shape = validate(TableShape, given_shape(args))
    store = Store.open()
    report = build_report(store, read_table(store, args.experiments, shape, like_sweep=True))
    try:
        report.write(args.output)
        if args.plots:
            report.save_plots(args.plots, args.plot_format)
    except OSError as error:
        raise NnexpError(
            f"Cannot write {error.filename or args.output}: {error.strerror}. Choose another path."
        ) from error
    print(args.output)
