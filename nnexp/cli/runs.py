"""List, compare and delete stored runs, and free the disk of models that no table shows."""

import argparse
import json
from collections.abc import Callable, Sequence
from math import inf
from typing import TYPE_CHECKING, Any

from nnexp.cli.flags import add_config_dir
from nnexp.errors import NnexpError
from nnexp.utils.wording import counted

if TYPE_CHECKING:
    from nnexp.tracking.run import Run
    from nnexp.tracking.store import Store
    from nnexp.upkeep.cleaning import Removal

_USAGE = """
  nnexp runs [EXPERIMENT ...]                list the runs, newest first
  nnexp runs show RUN                        one run's scores, settings and files
  nnexp runs diff RUN RUN                    what differs between two runs
  nnexp runs delete RUN|EXPERIMENT ...       delete runs and their files
  nnexp runs prune [EXPERIMENT ...]          remove the models that no table shows
  nnexp runs restore RUN [data.train=PATH]   train a pruned model again

RUN is a run's id or its start, latest, or best."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    parser.add_argument("--yes", action="store_true", help="without it, nothing is removed")
    parser.add_argument(
        "--trust-code", action="store_true", help="restore a model class from outside nnexp"
    )
    add_config_dir(parser)


def run(args: argparse.Namespace) -> None:
    from nnexp.tracking.store import Store

    actions = {  # with the fewest and the most words that each takes
        "list": (_list, 0, inf),
        "show": (_show, 1, 1),
        "diff": (_diff, 2, 2),
        "delete": (_delete, 1, inf),
        "prune": (_prune, 0, inf),
        "restore": (_restore, 1, inf),
    }
    words = list(args.words)
    act, fewest, most = actions[words.pop(0) if words and words[0] in actions else "list"]
    if not fewest <= len(words) <= most:
        raise NnexpError(f"That is not how nnexp runs is used:{_USAGE}")
    act(Store.open(), words, args)


def _list(store: "Store", experiments: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep.describing import listing, summary

    runs = [run for run in store.runs(experiments or list(store.experiments())) if not run.deleted]
    _print(args, [summary(run) for run in runs], lambda: listing(runs) if runs else [["No runs."]])


def _show(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep.describing import details, in_sections

    found = details(store, _find(store, words[0]))
    _print(args, found, lambda: in_sections(found))


def _diff(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep.describing import differences, in_sections

    found = differences(store, *(_find(store, word) for word in words))
    _print(args, found, lambda: in_sections(found))


def _delete(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep.cleaning import deletion

    runs = {run.id: run for word in words for run in _named_by(store, word)}
    _carry_out(deletion(store, list(runs.values())), args, "delete", "run")


def _prune(store: "Store", experiments: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep.cleaning import pruning

    _carry_out(pruning(store, experiments or list(store.experiments())), args, "prune", "model")


def _restore(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.config.overrides import moved_paths
    from nnexp.config.workspace import Workspace
    from nnexp.upkeep.cleaning import restore

    Workspace.at(args.config_dir)
    run, moved = _find(store, words[0]), moved_paths(words[1:])
    restore(store, run, moved, trust_code=args.trust_code)
    print(f"Run {run.id} has its model again, and it gives the same test predictions.")


def _find(store: "Store", reference: str) -> "Run":
    from nnexp.lookup import find_run

    return find_run(store, reference) if reference in ("latest", "best") else store.run(reference)


def _named_by(store: "Store", word: str) -> "list[Run]":
    """A word that could be either is taken for a run, which deletes less."""
    from nnexp.tracking.run import Tag
    from nnexp.tracking.store import MissingRun

    try:
        return [_find(store, word)]
    except MissingRun:
        if word not in store.experiments():
            raise
    return list(store.search([word], f"tags.`{Tag.FORMAT}` LIKE '%'"))


def _carry_out(plan: "Removal", args: argparse.Namespace, verb: str, noun: str) -> None:
    from nnexp.upkeep.describing import listing, size_text

    if args.yes:
        plan.carry_out()
    amount = f"{counted(len(plan.runs), noun)}, freeing {size_text(plan.freed)}."
    if not plan.runs:
        outcome = f"There is nothing to {verb}."
    elif args.yes:
        outcome = f"{verb.capitalize()}d {amount}"
    else:
        outcome = f"This would {verb} {amount} Add --yes to do it."
    listed = [] if args.yes else [run for run in plan.runs if run.is_training]
    facts = {"runs": [run.id for run in plan.runs], "bytes": plan.freed, "done": args.yes}
    _print(args, facts, lambda: [*listing(listed), [], [outcome]] if listed else [[outcome]])


def _print(args: argparse.Namespace, value: Any, rows: Callable[[], Sequence[list[str]]]) -> None:
    from nnexp.utils.text_tables import aligned

    if args.format == "json":
        print(json.dumps(value, indent=2))
    else:
        print(aligned(rows(), all_left=True))
