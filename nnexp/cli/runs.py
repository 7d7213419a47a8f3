"""The commands `runs`, `ui` and `reproduce` look after stored runs."""

import argparse
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

from nnexp.cli.flags import add_config_dir, add_run
from nnexp.errors import NnexpError
from nnexp.utils.wording import counted

if TYPE_CHECKING:
    from nnexp.tracking.run import Run
    from nnexp.tracking.store import Store
    from nnexp.upkeep import RemovalPlan

_USAGE = """
  nnexp runs [EXPERIMENT ...]                list the runs, newest first
  nnexp runs show RUN                        one run's scores, settings and files
  nnexp runs diff RUN RUN                    what differs between two runs
  nnexp runs delete RUN|EXPERIMENT ...       delete runs and their files
  nnexp runs prune [EXPERIMENT ...]          remove the models that no table shows
  nnexp runs restore RUN [data.train=PATH]   train a pruned model again

RUN is a run's id or its start, latest, or best."""


def configure_runs(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    parser.add_argument("--yes", action="store_true", help="without it, nothing is removed")
    parser.add_argument(
        "--trust-code", action="store_true", help="restore a model class from outside nnexp"
    )
    add_config_dir(parser)


def run_runs(args: argparse.Namespace) -> None:
    """List, compare and delete stored runs, and free the disk of models that no table shows."""
    from nnexp.tracking.store import Store

    actions = {  # with the fewest and the most words that each takes
        "list": (_list, 0, inf),
        "show": (_show, 1, 1),
        "diff": (_diff, 2, 2),
        "delete": (_delete, 1, inf),
        "prune": (_prune, 0, inf),
        "restore": (_restore, 1, inf),
    }
    name, words = "list", args.words
    if words and words[0] in actions:
        name, *words = words
    action, fewest, most = actions[name]
    if not fewest <= len(words) <= most:
        raise NnexpError(f"That is not how nnexp runs is used:{_USAGE}")
    action(Store.open(), words, args)


def _list(store: "Store", experiments: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep import run_rows, summary

    runs = [run for run in store.runs(experiments or list(store.experiments())) if not run.deleted]
    summaries = [summary(run) for run in runs]
    _print(args, summaries, lambda: run_rows(runs) if runs else [["No runs."]])


def _show(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep import details, fact_rows

    facts = details(store, _find_any_run(store, words[0]))
    _print(args, facts, lambda: fact_rows(facts))


def _diff(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep import differences, fact_rows

    facts = differences(store, _find_any_run(store, words[0]), _find_any_run(store, words[1]))
    _print(args, facts, lambda: fact_rows(facts))


def _delete(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep import plan_deletion

    runs_by_id = {run.id: run for word in words for run in _runs_named_by(store, word)}
    _remove(plan_deletion(store, list(runs_by_id.values())), args, "delete", "run")


def _prune(store: "Store", experiments: list[str], args: argparse.Namespace) -> None:
    from nnexp.upkeep import plan_pruning

    _remove(plan_pruning(store, experiments or list(store.experiments())), args, "prune", "model")


def _restore(store: "Store", words: list[str], args: argparse.Namespace) -> None:
    from nnexp.config.overrides import moved_paths
    from nnexp.config.workspace import Workspace
    from nnexp.upkeep import restore

    Workspace.at(args.config_dir)  # makes the user's modules importable
    run = _find_any_run(store, words[0])
    restore(store, run, moved_paths(words[1:]), trust_code=args.trust_code)
    print(f"Run {run.id} has its model again, and it gives the same test predictions.")


def _find_any_run(store: "Store", reference: str) -> "Run":
    """Return the run that `reference` names, even if it failed or was deleted."""
    from nnexp.lookup import find_run

    return find_run(store, reference) if reference in ("latest", "best") else store.run(reference)


def _runs_named_by(store: "Store", word: str) -> "list[Run]":
    """Return the run that `word` names, or else all the runs of the experiment that it names.

    A word that could be either is taken for a run, which deletes less.
    """
    from nnexp.tracking.run import Tag
    from nnexp.tracking.store import MissingRun

    try:
        return [_find_any_run(store, word)]
    except MissingRun:
        if word not in store.experiments():
            raise
    return list(store.search([word], f"tags.`{Tag.FORMAT}` LIKE '%'"))


def _remove(plan: "RemovalPlan", args: argparse.Namespace, verb: str, noun: str) -> None:
    """Carry out the plan if --yes was given, and otherwise list what it would remove."""
    from nnexp.upkeep import run_rows, size_text

    if args.yes:
        plan.carry_out()
    amount = f"{counted(len(plan.runs), noun)}, freeing {size_text(plan.freed_bytes)}."
    if not plan.runs:
        outcome = f"There is nothing to {verb}."
    elif args.yes:
        outcome = f"{verb.capitalize()}d {amount}"
    else:
        outcome = f"This would {verb} {amount} Add --yes to do it."
    listed = [] if args.yes else [run for run in plan.runs if run.is_training]
    facts = {"runs": [run.id for run in plan.runs], "bytes": plan.freed_bytes, "done": args.yes}
    _print(args, facts, lambda: [*run_rows(listed), [], [outcome]] if listed else [[outcome]])


def _print(args: argparse.Namespace, value: Any, rows: Callable[[], Sequence[list[str]]]) -> None:
    from nnexp.utils.text_tables import aligned

    if args.format == "json":
        print(json.dumps(value, indent=2))
    else:
        print(aligned(rows(), all_left=True))


def configure_ui(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help="default: your last")
    parser.add_argument("--port", type=int, default=5000, help="default: 5000")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run_ui(args: argparse.Namespace) -> None:
    """Open the runs in MLflow's UI, served on this machine alone."""
    import webbrowser

    from nnexp.tracking.store import Store
    from nnexp.tracking.ui import first_page, serve, writable

    original = Store.open()
    with suppress(KeyboardInterrupt), writable(original) as store:
        page = first_page(store, args.experiment)
        with serve(store, args.port, read_only=store is not original) as (address, wait):
            print(f"{address}/{page}", flush=True)
            if not args.no_browser:
                webbrowser.open(f"{address}/{page}")
            wait()


def configure_reproduce(parser: argparse.ArgumentParser) -> None:
    add_run(parser, folders=False)
    parser.add_argument("moved", nargs="*", metavar="data.train=PATH", help="files that moved")
    add_config_dir(parser)


def run_reproduce(args: argparse.Namespace) -> int:
    """Train a stored run's config again, and say whether its predictions come out the same."""
    from nnexp.config.overrides import moved_paths
    from nnexp.config.workspace import Workspace
    from nnexp.lookup import find_run
    from nnexp.runs.runner import reproduce
    from nnexp.tracking.store import Store

    moved = moved_paths(args.moved)
    Workspace.at(args.config_dir)  # makes the user's modules importable
    store = Store.open()
    result = reproduce(store, find_run(store, args.run), moved, trust_code=args.trust_code)

    if result.differing:
        print(f"Not reproduced: {result.differing} of {result.total} test predictions differ.")
    else:
        print(f"Reproduced: all {result.total} test predictions are identical.")
    for key, (old_score, new_score) in result.scores.items():
        print(f"  {key}: was {old_score:.6g}, now {new_score:.6g}")
    for name, (old, new) in result.changes.items():
        print(f"Changed: {name} (was {old}, now {new})")
    if not result.changes:
        print("The data, the code and the library versions are the same.")
    return 1 if result.differing else 0
