"""Search a sweep file's ranges on the dev score, then train the winner over its seeds."""

import argparse

from nnexp.cli.flags import positive
from nnexp.cli.sweep import add_sweep_arguments, conclude
from nnexp.errors import NnexpError, require_extra
from nnexp.utils.settings import validate
from nnexp.utils.wording import command_line


def configure(parser: argparse.ArgumentParser) -> None:
    add_sweep_arguments(parser)
    parser.add_argument("--trials", type=positive, metavar="N", help="in all, earlier ones too")
    parser.add_argument("--minutes", type=float, help="start no trial after this long")


def run(args: argparse.Namespace) -> None:
    require_extra("optuna", "search")
    from nnexp.config.request import Request
    from nnexp.config.sweep_file import Search
    from nnexp.sweeping.search import search
    from nnexp.sweeping.sweep import Sweep
    from nnexp.sweeping.workers import executor_for

    request = Request.of_sweep(args.name, args.overrides, args.config_dir)
    if not (written := request.file.search):
        raise NnexpError(
            f"The sweep {args.name} has no search: section. Try: nnexp search tune_mlp"
        )
    budget = {k: v for k in ("trials", "minutes") if (v := getattr(args, k)) is not None}
    # An override fixes its key.
    space = {key: values for key, values in written.space.items() if key not in request.axes}
    if not space:
        raise NnexpError("The overrides fix every searched key, so use: nnexp sweep")
    settings = validate(Search, {**dict(written), **budget, "space": space}, "search")
    words = [word for key, value in budget.items() for word in (f"--{key}", str(value))]
    command = command_line(["search", args.name, *args.overrides, *words], args.config_dir)
    winners, trials = search(request, settings, command)
    with executor_for(winners, request.launcher(args.jobs), args.jobs) as executor:
        ended = Sweep(winners, request.file.table, command, trials=trials).run(executor)
    conclude(*ended)
