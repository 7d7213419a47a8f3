"""Every use of Hydra's private parts, and its errors in nnexp's words."""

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

from nnexp.config.overrides import unreadable
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.errors import NnexpError, suggest
from nnexp.utils import bundled

VERSION_BASE = "1.3"


def app_flags() -> ArgumentParser:
    return get_args_parser()


def new_loader(workspace: Workspace) -> ConfigLoader:
    """Apart from Hydra's global instance, which a notebook may be using itself."""
    version.setbase(VERSION_BASE)
    setup_globals()
    search_path = create_config_search_path(f"file://{bundled.CONF}")
    if workspace.conf.is_dir():
        search_path.append("user", f"file://{workspace.conf}", SearchPathQuery("main"))
    return ConfigLoaderImpl(search_path)


@contextmanager
def as_running(composed: DictConfig) -> Iterator[None]:
    """So that `${hydra:…}` resolves outside a Hydra app, as it does inside one."""
    state = HydraConfig.instance()
    before = state.cfg
    state.set_config(composed)
    try:
        yield
    finally:
        state.cfg = before


def new_launcher(hydra: DictConfig, task: Callable[[DictConfig], object]) -> Any:
    """It takes the overrides `job=N`, and gives `task` a config with that one key."""
    config = OmegaConf.masked_copy(hydra, "hydra")
    context = HydraContext(cast(Any, _JobNumbers()), Callbacks(config))
    return Plugins.instance().instantiate_launcher(context, task, config)


class _JobNumbers:
    """Stands in for Hydra's config loader, which would compose each planned job again."""

    def load_sweep_config(self, config: DictConfig, overrides: list[str]) -> DictConfig:
        with open_dict(numbered := deepcopy(config)):
            numbered.job = int(overrides[0].removeprefix("job="))
        return numbered


@contextmanager
def explained() -> Iterator[None]:
    """Reword Hydra's errors, whose advice to add `+` would only hide the mistake."""
    try:
        yield
    except OverrideParseException as error:
        raise unreadable(error.override) from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        message = re.split(r"To append to your|Config search path:", str(error))[0].strip()
        if isinstance(error, MissingConfigException) and error.options:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            message = f"There is no {group}={name}. {suggest(name, error.options)}"
        elif missing := re.search(r"Could not override '(.+)'. No match", message):
            known = missing[1] in GROUPS
            hint = "See: nnexp train --cfg job model=NAME" if known else suggest(missing[1], GROUPS)
            message = f"This model has no config group {missing[1]}. {hint}"
        raise NnexpError(message) from error
