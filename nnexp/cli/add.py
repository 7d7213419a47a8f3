"""Add another system's predictions to the table, as a row of its own."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from nnexp.cli.flags import add_config_dir
from nnexp.cli.reading import add_layout_flags, layout_options
from nnexp.errors import NnexpError
from nnexp.utils.wording import command_line, counted, printable, quote

_LONGEST_NAME = 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "nnexp add NAME FILE... [KEY=VALUE ...] [--dev FILE...] [options]"
    parser.add_argument("name", metavar="NAME", help="the row's; adding it again replaces the row")
    parser.add_argument(
        "words",
        nargs="+",
        metavar="FILE",
        help="the test predictions, a file for each seed; then the data, as in data=tweet_irony",
    )
    parser.add_argument(
        "--dev",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="the dev predictions, without which the row is never recommended",
    )
    parser.add_argument(
        "--unknown-as-wrong", action="store_true", help="accept answers that are no class"
    )
    add_config_dir(parser)
    flag = add_layout_flags(parser)
    flag("--label-column", metavar="NAME", help="the answers (default: prediction, or label)")
    flag("--id-column", metavar="NAME", help="each example's id (default: id)")


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from nnexp.config.composer import Composer
    from nnexp.config.request import Request
    from nnexp.config.workspace import Workspace
    from nnexp.data.corpora import locate
    from nnexp.runs.adding import experiment_with, log_runs, read_runs
    from nnexp.sweeping.execution import open_destination
    from nnexp.tables.shape import BEST_BASELINE
    from nnexp.tables.views import keep_view
    from nnexp.tracking.run import Tag
    from nnexp.tracking.store import Store

    workspace = Workspace.at(args.config_dir)
    _check_name(args.name, taken=[BEST_BASELINE, *workspace.options("model")])
    overrides = list(filter(_is_override, args.words + args.dev))
    test, dev = ([w for w in words if w not in overrides] for words in (args.words, args.dev))
    if not test:
        raise NnexpError("Give the row's name, then its predictions: nnexp add ours FILE data=NAME")
    folds = Request(overrides, Composer(workspace)).without_model()
    if args.unknown_as_wrong:
        folds[0].task.require_classes("--unknown-as-wrong")
    options = replace(
        layout_options(args), label_column=args.label_column, id_column=args.id_column
    )
    files = {"test": list(map(locate, test)), "dev": list(map(locate, dev))}
    runs = read_runs(folds, files, options, unknown_as_wrong=args.unknown_as_wrong)

    dataset, experiment = runs[0].dataset, folds[0].experiment
    if experiment == "nnexp" and "experiment=nnexp" not in overrides:
        experiment = experiment_with(Store.open(create=True), dataset) or experiment
    words = ["add", args.name, *test, *overrides, *["--dev"] * bool(dev), *dev, *_flags(args)]
    to = open_destination(experiment, {Tag.COMMAND: command_line(words)}, force=True)
    log_runs(args.name, runs, to)
    keep_view(to.store, experiment, dataset.fingerprint)

    metric = runs[0].metric
    score = metric.text(fmean(metric.value(run.predictions["test"]) for run in runs))
    added = f"Added {args.name} to {experiment}, as {counted(len(runs), 'run')} on {dataset.name}"
    print(printable(f"{added}: test {metric.title} {score}"))
    print(f"  nnexp table --against {BEST_BASELINE}")


def _is_override(word: str) -> bool:
    return bool(re.match(r"[+~]*[a-z][\w.]*=", word)) and not Path(word).exists()


def _check_name(name: str, taken: Sequence[str]) -> None:
    if not name.strip() or len(name) > _LONGEST_NAME or name != printable(name):
        raise NnexpError(f"A row's name is one line of 1 to {_LONGEST_NAME} characters.")
    if name in taken:
        raise NnexpError(f"nnexp itself uses the name {quote(name)}. Try my_{name}.")
    if Path(name).suffix and Path(name).is_file():
        raise NnexpError(f"{name} is a file. Give the row's name first: nnexp add ours {name} …")


def _flags(args: argparse.Namespace) -> list[str]:
    words = []
    for name, value in vars(args).items():
        if (
            value
            and name not in ("name", "words", "dev")
            and (name, value) != ("encoding", "utf-8")
        ):
            words.append(f"--{name.replace('_', '-')}")
            if value is not True:
                words.append(value if isinstance(value, str) else ",".join(value))
    return words
