"""Run a sweep on every core, skipping what is done, then print its table."""

import argparse
import math
import time
from contextlib import nullcontext
from typing import TYPE_CHECKING

from nnexp.cli.flags import above_zero, add_overrides, positive
from nnexp.utils.startup import preload
from nnexp.utils.wording import command_line, printable

if TYPE_CHECKING:
    from nnexp.runs.spec import RunSpec
    from nnexp.sweeping.execution import Outcome
    from nnexp.sweeping.process import Process
    from nnexp.tables.table import Table


def configure(parser: argparse.ArgumentParser) -> None:
    add_sweep_arguments(parser)
    parser.add_argument("--split", choices=["test", "dev"], help="of the table (default: test)")
    parser.add_argument(
        "--minutes", type=above_zero, default=math.inf, metavar="N", help="train what fits in N"
    )
    parser.add_argument("--force", action="store_true", help="train finished jobs again")
    parser.add_argument("--dry-run", action="store_true", help="list the jobs and which are done")


def add_sweep_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a sweep from `nnexp list`, or a YAML file")
    add_overrides(parser)
    parser.add_argument("--jobs", "-j", type=positive, metavar="N", help="default: every core")


def run(args: argparse.Namespace) -> None:
    from nnexp.sweeping.process import Process

    deadline = time.monotonic() + 60 * args.minutes
    # A worker takes longer to import its libraries than this process takes to plan.
    needs_worker = not (args.dry_run or any("hydra" in word[:7] for word in args.overrides))
    with Process() if needs_worker else nullcontext() as started:
        _sweep(args, deadline, started)


def _sweep(args: argparse.Namespace, deadline: float, started: "Process | None") -> None:
    preload("nnexp.config.request")
    from nnexp.config.request import Request
    from nnexp.sweeping.workers import executor_for

    request = Request.of_sweep(args.name, args.overrides, args.config_dir)
    command = command_line(["sweep", args.name, *args.overrides], args.config_dir)
    specs, shape = request.specs(), request.file.table
    if args.split:
        shape = shape.model_copy(update={"split": args.split})
        command += f" --split {args.split}"
    if args.dry_run:
        _list_runs(specs, is_forced=args.force)
        return
    with executor_for(specs, request.launcher(args.jobs), args.jobs, started) as executor:
        preload("nnexp.sweeping.sweep")
        from nnexp.sweeping.sweep import Sweep

        ended = Sweep(specs, shape, command).run(executor, force=args.force, deadline=deadline)
    conclude(*ended)


def conclude(table: "Table | None", outcome: "Outcome") -> None:
    from nnexp.tables.formats import print_table

    if table:
        print_table(table)
    outcome.raise_failures()


def _list_runs(specs: "list[RunSpec]", *, is_forced: bool) -> None:
    from nnexp.sweeping.execution import preview

    runs = [(spec, is_done and not is_forced) for spec, is_done in preview(specs)]
    for spec, is_done in runs:
        print(f"{'done' if is_done else 'to do':<7}{printable(spec.name)}")
    done = sum(is_done for _, is_done in runs)
    print(f"{len(runs)} jobs: {done} done, {len(runs) - done} to do")
