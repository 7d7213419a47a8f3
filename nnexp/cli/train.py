"""Train one config, or several with -m. This is a Hydra app, with all of Hydra's flags."""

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

from nnexp.config.hydra_internals import VERSION_BASE, app_flags, explained
from nnexp.config.overrides import for_hydra, is_hydras_own, is_sweep
from nnexp.config.workspace import Workspace
from nnexp.errors import OUT_OF_MEMORY, NnexpError
from nnexp.utils import bundled
from nnexp.utils.wording import command_line, printable, printable_lines

if TYPE_CHECKING:
    from nnexp.config.request import Request
    from nnexp.runs.runner import Result


class _Invocation(NamedTuple):
    workspace: Workspace
    overrides: list[str]
    command: str


# Hydra calls back with its config alone.
_invocation: ContextVar[_Invocation] = ContextVar("invocation")


def run(arguments: list[str]) -> None:
    flags = app_flags().parse_intermixed_args(arguments)
    workspace = Workspace.at(flags.config_dir)
    _invocation.set(_Invocation(workspace, flags.overrides, command_line(["train", *arguments])))
    overrides = list(map(for_hydra, flags.overrides))
    if not (flags.cfg or flags.info or flags.help or flags.shell_completion):
        overrides = [_left_to_nnexp(override, flags.multirun) for override in overrides]
    own_folder = ["--config-dir", str(workspace.conf)] if workspace.conf.is_dir() else []
    rest = [argument for argument in arguments if argument not in flags.overrides]
    sys.argv = ["nnexp train", *overrides, *rest, *own_folder]
    # Without this, Hydra prints its own account of every error and exits.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with explained():
        hydra.main(str(bundled.CONF), "config", VERSION_BASE)(train_one)()


def _left_to_nnexp(override: str, multirun: bool) -> str:
    """Keep Hydra from judging a key: the schema knows the nearest one, and which model has it."""
    key, equals, value = override.partition("=")
    if not equals or is_hydras_own(override) or key.startswith("~"):
        return override
    if key.startswith("+") or key in ("model", "data") or is_sweep(override):
        return override
    if multirun:
        # Hydra leaves a sweep, even of one value, to the sweeper.
        return f"{key}=choice({value})".replace("(null)", "('null')")
    return override if "/" in key else f"++{override}"


def train_one(_: DictConfig) -> None:
    from nnexp.sweeping.execution import train

    try:
        request = _request(
            GlobalHydra.instance().config_loader(), HydraConfig.get().job.config_name
        )
        train(request.one_run(), _invocation.get().command, _print)
    except (NnexpError, OSError, MemoryError) as error:
        # Hydra would head it with a line of its own, showing the overrides as rewritten above.
        reason = OUT_OF_MEMORY if isinstance(error, MemoryError) else error
        sys.exit(f"error: {printable_lines(reason)}")


def train_many(config: DictConfig, loader: ConfigLoader, axes: Sequence[str]) -> None:
    """`axes` are those of `hydra.sweeper.params`."""
    from nnexp.cli.sweep import conclude
    from nnexp.sweeping.launching import Launcher
    from nnexp.sweeping.sweep import Sweep
    from nnexp.tables.shape import EVERY_SETTING, TableShape

    specs = _request(loader, config.hydra.job.config_name, axes).specs()
    sweep = Sweep(specs, TableShape(rows=[EVERY_SETTING]), _invocation.get().command, grouped=False)
    conclude(*sweep.run(Launcher(config), force=True))


def _request(loader: ConfigLoader, config_name: Any, axes: Sequence[str] = ()) -> "Request":
    from nnexp.config.composer import Composer
    from nnexp.config.request import Request

    workspace, overrides, _ = _invocation.get()
    return Request([*axes, *overrides], Composer(workspace, loader, config_name))


def _print(result: "Result") -> None:
    from nnexp.evaluation.catalogue import metric_named

    print(f"{printable(result.name)}  run {result.run_id}")
    for key, score in result.scores.items():
        print(f"  {printable(key):<15} {metric_named(key.partition('/')[2]).text(score)}")
