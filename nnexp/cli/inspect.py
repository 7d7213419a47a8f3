"""Show a trained model's weights, or how they add up for one text."""

import argparse
from pathlib import Path

from nnexp.cli.flags import add_run, positive
from nnexp.errors import NnexpError


def configure(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--text", help="show the weighted sum for this text, term by term")
    parser.add_argument("--pair", metavar="TEXT", help="the second text, for a model of pairs")
    parser.add_argument("--top", type=positive, default=10, help="features per class (default: 10)")
    parser.add_argument("--export", type=Path, metavar="DIR", help="write weights as plain text")


def run(args: argparse.Namespace) -> None:
    from nnexp.lookup import open_model
    from nnexp.models.inspection import describe, explain
    from nnexp.models.weight_files import export

    if args.pair is not None and args.text is None:
        raise NnexpError("--pair is the second text: give the first with --text.")
    model = open_model(args.run, trust_code=args.trust_code)
    if args.export:
        print(*export(model, args.export), sep="\n")
    if args.text is not None:
        print(explain(model, args.text, args.pair))
    elif not args.export:
        print(describe(model, args.top))
