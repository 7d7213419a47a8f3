"""The flags of the commands that read a data file."""

import argparse

from nnexp.data.options import FORMATS, ReadOptions


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("reading files")
    flags.add_argument(
        "--input-format",
        choices=FORMATS,
        metavar="FORMAT",
        help=f"{', '.join(FORMATS)} (default: from the extension or the first lines)",
    )
    flags.add_argument("--encoding", default="utf-8", help="of a text file (default: utf-8)")
    flags.add_argument("--text-column", metavar="NAME", help="the column that holds the texts")
    flags.add_argument("--label-column", metavar="NAME", help="the column that holds the labels")


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(args.input_format, args.encoding, args.text_column, args.label_column)
