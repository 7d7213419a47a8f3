"""Train a stored run's config again, and say whether its predictions come out the same."""

import argparse

from nnexp.cli.flags import add_config_dir, add_run


def configure(parser: argparse.ArgumentParser) -> None:
    add_run(parser, folders=False)
    parser.add_argument("moved", nargs="*", metavar="data.train=PATH", help="files that moved")
    add_config_dir(parser)


def run(args: argparse.Namespace) -> int:
    from nnexp.config.overrides import moved_paths
    from nnexp.config.workspace import Workspace
    from nnexp.lookup import find_run
    from nnexp.runs.reproduce import reproduce
    from nnexp.tracking.store import Store

    moved = moved_paths(args.moved)
    Workspace.at(args.config_dir)
    store = Store.open()
    stored = find_run(store, args.run)
    again = reproduce(store, stored, moved, trust_code=args.trust_code)

    if again.differing:
        print(f"Not reproduced: {again.differing} of {again.total} test predictions differ.")
    else:
        print(f"Reproduced: all {again.total} test predictions are identical.")
    for key, (was_score, score) in again.scores.items():
        print(f"  {key}: was {was_score:.6g}, now {score:.6g}")
    for name, (was, now) in again.changes.items():
        print(f"Changed: {name} (was {was}, now {now})")
    if not again.changes:
        print("The data, the code and the library versions are the same.")
    return int(again.differing > 0)
