"""Run a study on every core, skipping what is done, then print its table."""

import argparse
from typing import TYPE_CHECKING

from nnexp.cli.flags import add_overrides, command_line, positive
from nnexp.startup import preload

if TYPE_CHECKING:
    from nnexp.sweeping.sweep import Outcome


def configure(parser: argparse.ArgumentParser) -> None:
    add_study_arguments(parser)
    parser.add_argument("--split", choices=["test", "dev"], help="of the table (default: test)")
    parser.add_argument("--force", action="store_true", help="train finished jobs again")
    parser.add_argument("--dry-run", action="store_true", help="list the jobs and which are done")


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a sweep from `nnexp list`, or a YAML file")
    add_overrides(parser)
    parser.add_argument("--jobs", "-j", type=positive, metavar="N", help="default: every core")


def run(args: argparse.Namespace) -> None:
    preload("nnexp.sweeping.sweep")
    from nnexp.config.request import Request
    from nnexp.sweeping.sweep import Sweep

    request = Request.read(args.name, args.overrides, args.config_dir, args.jobs)
    command = command_line(["sweep", args.name, *args.overrides], args.config_dir)
    shape = request.study.table
    if args.split:
        shape, command = (
            shape.model_copy(update={"split": args.split}),
            f"{command} --split {args.split}",
        )
    sweep = Sweep(request.points(), shape, command)
    if not args.dry_run:
        conclude(sweep.run(request.hydra, force=args.force))
        return
    jobs = [(job, is_done and not args.force) for job, is_done in sweep.preview()]
    for job, is_done in jobs:
        print(f"{'done' if is_done else 'to do':<7}{job.name}")
    done = sum(is_done for _, is_done in jobs)
    print(f"{len(jobs)} jobs: {done} done, {len(jobs) - done} to do")


def conclude(outcome: "Outcome") -> None:
    from nnexp.tables.formats import print_table

    if outcome.table:
        print_table(outcome.table)
    outcome.raise_failures()
