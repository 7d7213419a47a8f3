"""`nnexp train` trains one config, or several with -m. It is a Hydra app, with Hydra's flags."""

import os
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from nnexp.config.hydra_internals import VERSION_BASE, app_parser, hydra_errors
from nnexp.config.overrides import for_hydra, is_hydra_key, is_sweep
from nnexp.config.workspace import Workspace
from nnexp.errors import OUT_OF_MEMORY, NnexpError
from nnexp.utils import bundled
from nnexp.utils.startup import preload
from nnexp.utils.wording import command_line, printable, printable_lines

if TYPE_CHECKING:
    from nnexp.config.request import Request
    from nnexp.runs.runner import Result


class _Invocation(NamedTuple):
    """An _Invocation is what the user typed, before it was rewritten for Hydra."""

    workspace: Workspace
    overrides: list[str]
    command: str


# Hydra calls back with its config alone.
_invocation: ContextVar[_Invocation] = ContextVar("invocation")


def run(arguments: list[str]) -> None:
    """Start the Hydra app, which calls `train_one`, or with -m `train_many`."""
    flags = app_parser().parse_intermixed_args(arguments)
    workspace = Workspace.at(flags.config_dir)
    _invocation.set(_Invocation(workspace, flags.overrides, command_line(["train", *arguments])))
    overrides = [for_hydra(override) for override in flags.overrides]
    only_prints = flags.cfg or flags.info or flags.help or flags.shell_completion
    if not only_prints:
        overrides = [_unchecked_by_hydra(override, flags.multirun) for override in overrides]
    other_arguments = [argument for argument in arguments if argument not in flags.overrides]
    sys.argv = ["nnexp train", *overrides, *other_arguments]
    if workspace.conf.is_dir():
        sys.argv += ["--config-dir", str(workspace.conf)]
    # Without this, Hydra prints its own account of every error and exits.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with hydra_errors():
        app = hydra.main(str(bundled.CONF), "config", VERSION_BASE)(train_one)
        app()


def _unchecked_by_hydra(override: str, multirun: bool) -> str:
    """Rewrite an override so that Hydra accepts its key, and leaves the checking to nnexp.

    nnexp's schema knows the nearest valid key, and which model has it.
    """
    key, equals, value = override.partition("=")
    if not equals or is_hydra_key(override) or key.startswith(("~", "+")):
        return override
    if key in ("model", "data") or is_sweep(override):
        return override
    if multirun:
        # Hydra leaves a sweep, even of one value, to the sweeper.
        return f"{key}=choice({value})".replace("(null)", "('null')")
    return override if "/" in key else f"++{override}"


def train_one(_: DictConfig) -> None:
    """Train the config that the user asked for, in this process, and print its scores."""
    preload("nnexp.sweeping.execution")
    from nnexp.sweeping.execution import train

    try:
        loader = GlobalHydra.instance().config_loader()
        request = _request(loader, HydraConfig.get().job.config_name)
        train(request.one_run(), _invocation.get().command, _print_scores)
    except (NnexpError, OSError, MemoryError) as error:
        # Hydra would head it with a line of its own, showing the overrides as rewritten above.
        reason = OUT_OF_MEMORY if isinstance(error, MemoryError) else error
        sys.exit(f"error: {printable_lines(reason)}")


def train_many(
    hydra_config: DictConfig, loader: ConfigLoader, sweeper_overrides: Sequence[str]
) -> None:
    """Train every combination of the overrides on Hydra's launcher, and print their table.

    `sweeper_overrides` are those of `hydra.sweeper.params`.
    """
    from nnexp.cli.sweeping import print_outcome
    from nnexp.sweeping.sweep import Sweep
    from nnexp.tables.shape import EVERY_SETTING, TableShape

    request = _request(loader, hydra_config.hydra.job.config_name, sweeper_overrides)
    shape = TableShape(rows=[EVERY_SETTING])
    sweep = Sweep(request, request.specs(), shape, _invocation.get().command, has_parent_run=False)
    table, outcome = sweep.run(force=True, launcher_config=hydra_config, use_preload=True)
    print_outcome(table, outcome)


def _request(
    loader: ConfigLoader, config_name: Any, sweeper_overrides: Sequence[str] = ()
) -> "Request":
    from nnexp.config.composer import Composer
    from nnexp.config.request import Request

    invocation = _invocation.get()
    composer = Composer(invocation.workspace, loader, config_name)
    return Request([*sweeper_overrides, *invocation.overrides], composer)


def _print_scores(result: "Result") -> None:
    from nnexp.evaluation.catalogue import metric_named

    print(f"{printable(result.name)}  run {result.run_id}")
    if not result.scores:
        usage = f"nnexp predict {result.run_id} FILE"
        print(f"  No example is labelled, so it has no score. Try: {usage}")
    for key, score in result.scores.items():
        _, _, metric_name = key.partition("/")
        print(f"  {printable(key):<15} {metric_named(metric_name).text(score)}")
