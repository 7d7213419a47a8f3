"""This module holds every use of Hydra's private parts, and rewords Hydra's errors."""

import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, cast

import yaml
from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from nnexp.config.overrides import unreadable_override
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.errors import NnexpError, suggest
from nnexp.utils import bundled

VERSION_BASE = "1.3"


def app_parser() -> ArgumentParser:
    """Return the parser of the flags that every Hydra app takes."""
    return get_args_parser()


def new_loader(workspace: Workspace) -> ConfigLoader:
    """Return a config loader apart from Hydra's global one, which a notebook may be using."""
    version.setbase(VERSION_BASE)
    setup_globals()
    search_path = create_config_search_path(f"file://{bundled.CONF}")
    if workspace.conf.is_dir():
        search_path.append("user", f"file://{workspace.conf}", SearchPathQuery("main"))
    return ConfigLoaderImpl(search_path)


@contextmanager
def as_hydra_app(hydra_config: DictConfig) -> Iterator[None]:
    """Let `${hydra:…}` resolve outside a Hydra app, as it does inside one."""
    state = HydraConfig.instance()
    old_config = state.cfg
    state.set_config(hydra_config)
    try:
        yield
    finally:
        state.cfg = old_config


def new_launcher(hydra_config: DictConfig, task: Callable[[DictConfig], object]) -> Any:
    """Return a launcher that takes overrides `job=N` and gives `task` a config of that key."""
    config = OmegaConf.masked_copy(hydra_config, "hydra")
    context = HydraContext(cast(Any, _JobNumberLoader()), Callbacks(config))
    return Plugins.instance().instantiate_launcher(context, task, config)


class _JobNumberLoader:
    """This stands in for Hydra's config loader, which would compose each planned job again."""

    def load_sweep_config(self, config: DictConfig, overrides: list[str]) -> DictConfig:
        numbered = deepcopy(config)
        with open_dict(numbered):
            numbered.job = int(overrides[0].removeprefix("job="))
        return numbered


@contextmanager
def hydra_errors() -> Iterator[None]:
    """Reword Hydra's errors, whose advice to add `+` would only hide the mistake."""
    try:
        yield
    except OverrideParseException as error:
        raise unreadable_override(error.override) from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise NnexpError(_reworded(error)) from error


def _reworded(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        return f"There is no {group}={name}. {suggest(name, error.options)}"
    message = re.split(r"To append to your|Config search path:", str(error))[0].strip()
    if match := re.search(r"Could not override '(.+)'. No match", message):
        group = match[1]
        hint = (
            "See: nnexp train --cfg job model=NAME" if group in GROUPS else suggest(group, GROUPS)
        )
        return f"This model has no config group {group}. {hint}"
    return message
