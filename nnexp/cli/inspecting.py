"""The commands `inspect`, `trace` and `gradcheck` show how a model works."""

import argparse
from pathlib import Path

from nnexp.cli.flags import add_overrides, add_run, positive
from nnexp.errors import NnexpError


def configure_inspect(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--text", help="show the weighted sum for this text, term by term")
    parser.add_argument("--pair", metavar="TEXT", help="the second text, for a model of pairs")
    parser.add_argument("--top", type=positive, default=10, help="features per class (default: 10)")
    parser.add_argument("--export", type=Path, metavar="DIR", help="write weights as plain text")


def run_inspect(args: argparse.Namespace) -> None:
    """Show a trained model's weights, or how they add up for one text."""
    from nnexp.lookup import open_model
    from nnexp.models.inspection import describe, explain, export_weights

    if args.pair is not None and args.text is None:
        raise NnexpError("--pair is the second text: give the first with --text.")
    model = open_model(args.run, trust_code=args.trust_code)
    if args.export:
        print(*export_weights(model, args.export), sep="\n")
    if args.text is not None:
        print(explain(model, args.text, args.pair))
    elif not args.export:
        print(describe(model, args.top))


def configure_trace(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("--updates", type=positive, default=2, help="how many (default: 2)")


def run_trace(args: argparse.Namespace) -> None:
    """Show every φ, δ and weight change in the first updates of a small numpy MLP."""
    from nnexp.config.composer import single_config
    from nnexp.data.loading import load_dataset
    from nnexp.models.inspection import trace
    from nnexp.models.mlp import Mlp

    config = single_config(["model=mlp", *args.overrides], args.config_dir)
    model = config.model.build(config.seed)
    if not isinstance(model, Mlp) or model.settings.batch_size != 1:
        raise NnexpError("trace follows model=mlp with model.batch_size=1.")
    train = load_dataset(config.each_fold()[0].data, config.task).train
    print(*trace(model, train, args.updates), sep="\n\n")


def configure_gradcheck(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("--tolerance", type=float, default=1e-4, help="default: 1e-4")


def run_gradcheck(args: argparse.Namespace) -> None:
    """Compare a model's gradients with central finite differences, in float64."""
    from nnexp.config.composer import single_config
    from nnexp.data.loading import load_dataset
    from nnexp.models.inspection import check_gradients
    from nnexp.utils.text_tables import aligned

    config = single_config(["model=mlp", *args.overrides], args.config_dir)
    train = load_dataset(config.each_fold()[0].data, config.task).train
    errors = check_gradients(config.model.build(config.seed), train)
    # A block is one weight matrix or bias. Unlike `>`, `not <=` is true of NaN too.
    wrong = [block for block, error in errors.items() if not error <= args.tolerance]
    rows = [["block", "worst relative error", ""]]
    for block, error in errors.items():
        rows.append([block, f"{error:.1e}", "WRONG" if block in wrong else "ok"])
    print(aligned(rows))
    if wrong:
        raise NnexpError(f"The gradient of {', '.join(wrong)} is off by over {args.tolerance:g}.")
