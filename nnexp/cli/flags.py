"""Arguments that several commands share."""

import argparse


def add_run(parser: argparse.ArgumentParser, *, folders: bool = True) -> None:
    meaning = "a run id or its start, latest, or best" + "; or a model's folder" * folders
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


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def above_zero(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)
