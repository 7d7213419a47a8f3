"""Train one config, or several with -m. This is a Hydra app, with all of Hydra's flags."""

import os
import sys
from collections.abc import Sequence
from contextvars import ContextVar

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from nnexp import bundled
from nnexp.cli.flags import command_line
from nnexp.config.hydra_errors import explained
from nnexp.config.overrides import (
    VERSION_BASE,
    for_hydra,
    is_hydras_own,
    is_sweep,
    single_values,
)
from nnexp.config.workspace import Workspace
from nnexp.errors import NnexpError

# Hydra calls back with its config alone.
_invocation: ContextVar[tuple[Workspace, str]] = ContextVar("invocation")


def run(arguments: list[str]) -> None:
    flags = get_args_parser().parse_intermixed_args(arguments)
    workspace = Workspace.at(flags.config_dir)
    _invocation.set((workspace, command_line(["train", *arguments])))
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
        return f"{key}=choice({value})"
    return override if "/" in key else f"++{override}"


def train_one(config: DictConfig) -> None:
    try:
        _train_and_print(config)
    except (NnexpError, OSError) as error:
        # Hydra would head it with a line of its own, showing the overrides as rewritten above.
        sys.exit(f"error: {error}")


def _train_and_print(config: DictConfig) -> None:
    from nnexp.config.composer import checked
    from nnexp.evaluation.catalogue import metric_named
    from nnexp.runs.runner import train_config

    workspace, command = _invocation.get()
    own = HydraConfig.get()
    workspace.refuse_shadowed(own.runtime.choices)
    given = single_values([override for override in own.overrides.task if override[0] != "~"])
    choices = {key.lstrip("+"): value for key, value in given.items()}
    for result in train_config(checked(config), choices, command):
        print(f"{result.name}  run {result.run_id}")
        for key, score in result.scores.items():
            print(f"  {key:<16}{metric_named(key.partition('/')[2]).text(score)}")


def train_many(config: DictConfig, loader: ConfigLoader, overrides: Sequence[str]) -> None:
    from nnexp.cli.sweep import conclude
    from nnexp.sweeping.multirun import multirun

    conclude(multirun(config, loader, overrides, *_invocation.get()))
