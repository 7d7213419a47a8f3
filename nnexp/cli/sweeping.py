"""The commands `sweep` and `search` train many runs, and then print their table."""

import argparse
import math
import time
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from nnexp.cli.flags import above_zero, add_overrides, positive
from nnexp.errors import require_extra
from nnexp.utils.startup import preload
from nnexp.utils.wording import command_line, printable

if TYPE_CHECKING:
    from nnexp.sweeping.execution import Outcome
    from nnexp.sweeping.sweep import Sweep
    from nnexp.tables.table import Table


def configure_sweep(parser: argparse.ArgumentParser) -> None:
    _add_shared_arguments(parser)
    parser.add_argument("--split", choices=["test", "dev"], help="of the table (default: test)")
    parser.add_argument(
        "--minutes", type=above_zero, default=math.inf, metavar="N", help="train what fits in N"
    )
    parser.add_argument("--force", action="store_true", help="train finished jobs again")
    parser.add_argument("--dry-run", action="store_true", help="list the jobs and which are done")


def run_sweep(args: argparse.Namespace) -> None:
    """Run a sweep on every core, skipping what is done, then print its table."""
    from nnexp.sweeping.process import fork_server

    if args.dry_run:
        _print_jobs(_plan_sweep(args), force=args.force)
        return
    deadline = time.monotonic() + 60 * args.minutes
    # The server imports the workers' libraries while this process plans. A launcher has no need.
    uses_launcher = any(word.lstrip("+~").startswith("hydra") for word in args.overrides)
    with nullcontext(False) if uses_launcher else fork_server() as fork:
        table, outcome = _plan_sweep(args, fork=fork).run(
            jobs=args.jobs, force=args.force, deadline=deadline, fork=fork, use_preload=True
        )
    print_outcome(table, outcome)


def _plan_sweep(args: argparse.Namespace, *, fork: bool = False) -> "Sweep":
    preload("nnexp.sweeping.sweep")
    from nnexp.config.request import Request
    from nnexp.sweeping.process import WorkerProcess
    from nnexp.sweeping.sweep import Sweep, diagnose_in

    command = command_line(["sweep", args.name, *args.overrides], args.config_dir)
    if args.split:
        command += f" --split {args.split}"
    # This process is safe to fork only now, before it has run any of the user's code.
    with WorkerProcess("fork") if fork else nullcontext() as helper:
        request = Request.of_sweep(args.name, args.overrides, args.config_dir)
        if helper:
            request.maker.diagnose = partial(diagnose_in, helper)
        return Sweep.plan(request, command, args.split)


def _print_jobs(sweep: "Sweep", *, force: bool) -> None:
    from nnexp.sweeping.execution import preview

    done = to_do = 0
    for spec, is_finished in preview(sweep.specs):
        if is_finished and not force:
            done += 1
            print(f"done   {printable(spec.name)}")
        else:
            to_do += 1
            print(f"to do  {printable(spec.name)}")
    for note in sweep.request.notes():
        print(printable(note))
    print(f"{done + to_do} jobs: {done} done, {to_do} to do")


def configure_search(parser: argparse.ArgumentParser) -> None:
    _add_shared_arguments(parser)
    parser.add_argument("--trials", type=positive, metavar="N", help="in all, earlier ones too")
    parser.add_argument("--minutes", type=float, help="start no trial after this long")


def run_search(args: argparse.Namespace) -> None:
    """Search a sweep file's ranges on the dev score, then train the winner over its seeds."""
    require_extra("optuna", "search")
    preload("nnexp.sweeping.search")
    from nnexp.config.request import Request
    from nnexp.sweeping.search import search

    request = Request.of_sweep(args.name, args.overrides, args.config_dir)
    budget, words = {}, ["search", args.name, *args.overrides]
    for flag, value in {"trials": args.trials, "minutes": args.minutes}.items():
        if value is not None:
            budget[flag] = value
            words += [f"--{flag}", str(value)]
    winners = search(request, args.name, budget, command_line(words, args.config_dir))
    table, outcome = winners.run(jobs=args.jobs)
    print_outcome(table, outcome)


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a sweep from `nnexp list`, or a YAML file")
    add_overrides(parser)
    parser.add_argument("--jobs", "-j", type=positive, metavar="N", help="default: every core")


def print_outcome(table: "Table | None", outcome: "Outcome") -> None:
    """Print a sweep's table, if it has one, and then fail if any of its jobs did."""
    from nnexp.tables.formats import print_table

    if table:
        print_table(table)
    outcome.raise_failures()
