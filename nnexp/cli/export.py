"""Write a run's classifier to a folder to ship, with a card that says what it is."""

import argparse
from pathlib import Path

from nnexp.cli.flags import add_config_dir, add_run
from nnexp.errors import NnexpError


def configure(parser: argparse.ArgumentParser) -> None:
    add_run(parser, folders=False)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="new, or an earlier export")
    add("--all-data", action="store_true", help="train again on train, dev and test together")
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


def run(args: argparse.Namespace) -> None:
    from nnexp.config.overrides import moved_paths
    from nnexp.config.workspace import Workspace
    from nnexp.lookup import find_run
    from nnexp.shipping.export import export_run
    from nnexp.tracking.store import Store

    if args.moved and not args.all_data:
        raise NnexpError(f"{args.moved[0]} needs --all-data. Without it, no data is read.")
    moved = moved_paths(args.moved)
    Workspace.at(args.config_dir)
    store = Store.open()
    print(
        export_run(
            store,
            find_run(store, args.run),
            args.output,
            dict(args.precision),
            all_data=args.all_data,
            moved=moved,
            trust_code=args.trust_code,
        )
    )


def _goal(text: str) -> tuple[str, float]:
    label, _, goal = text.rpartition("=")
    if not (label and goal.replace(".", "", 1).isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not LABEL=P, such as spam=0.95")
    return label, float(goal)
