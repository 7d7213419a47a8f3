"""The commands `export` and `generate` put a trained model to use."""

import argparse
from pathlib import Path

from nnexp.cli.flags import add_config_dir, add_run, positive
from nnexp.errors import NnexpError
from nnexp.utils.wording import printable


def configure_export(parser: argparse.ArgumentParser) -> None:
    add_run(parser, folders=False)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="new, or an earlier export")
    add("--all-data", action="store_true", help="train again on train, dev and test together")
    add("--compact", action="store_true", help="pruned and in 8 bits, to run without torch")
    add(
        "--accuracy",
        type=float,
        metavar="P",
        help="answer only where that share is right, as in 0.98, and otherwise say unsure",
    )
    add(
        "--precision",
        type=_goal,
        action="append",
        default=[],
        metavar="LABEL=P",
        help="set that class's threshold on dev, as in spam=0.95; once for each class",
    )
    add("moved", nargs="*", metavar="data.train=PATH", help="for --all-data: files that moved")
    add_config_dir(parser)


def run_export(args: argparse.Namespace) -> None:
    """Write a run's model to a folder to ship, with a card that says what it is."""
    from nnexp.config.overrides import moved_paths
    from nnexp.config.workspace import Workspace
    from nnexp.lookup import find_run
    from nnexp.shipping.export import export_run
    from nnexp.shipping.thresholds import Goals
    from nnexp.tracking.store import Store

    if args.moved and not args.all_data:
        raise NnexpError(f"{args.moved[0]} needs --all-data. Without it, no data is read.")
    moved = moved_paths(args.moved)
    Workspace.at(args.config_dir)  # makes the user's modules importable
    store = Store.open()
    export = export_run(
        store,
        find_run(store, args.run),
        args.output,
        Goals(dict(args.precision), args.accuracy),
        all_data=args.all_data,
        compact=args.compact,
        moved=moved,
        trust_code=args.trust_code,
    )
    print(export)


def _goal(text: str) -> tuple[str, float]:
    """Parse LABEL=P into a label and the precision that it must reach."""
    label, _, goal = text.rpartition("=")
    if not (label and goal.replace(".", "", 1).isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not LABEL=P, such as spam=0.95")
    return label, float(goal)


def configure_generate(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--count", "-n", type=positive, default=5, help="default: 5")
    parser.add_argument("--max-words", type=positive, default=100, help="default: 100")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def run_generate(args: argparse.Namespace) -> None:
    """Sample sentences from a trained language model."""
    import numpy as np

    from nnexp.lookup import open_model
    from nnexp.models.language_model import LanguageModel

    model = open_model(args.run, trust_code=args.trust_code)
    if not isinstance(model, LanguageModel):
        raise NnexpError("That is no language model, so it writes no sentences. Try: nnexp predict")
    rng = np.random.default_rng(args.seed % 2**32)
    for _ in range(args.count):
        print(printable(model.generate(rng, args.max_words)))
