"""Configs from Hydra: composed once per choice of groups, with plain values set on copies."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from nnexp import bundled
from nnexp.config.hydra_errors import explained
from nnexp.config.overrides import VERSION_BASE, single_values
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.errors import NnexpError, suggest
from nnexp.runs.config import RunConfig, dotted, set_key
from nnexp.runs.spec import Choices


class Composer:
    def __init__(
        self, workspace: Workspace, loader: ConfigLoader | None = None, name: str = "config"
    ) -> None:
        self._workspace, self._name = workspace, name
        self._loader = loader or _new_loader(workspace)
        self._composed: dict[tuple[str, ...], tuple[dict[str, Any], set[str]]] = {}
        self._is_group: dict[str, bool] = {}

    def hydra_config(self, overrides: Sequence[str]) -> DictConfig:
        with explained():
            return self._loader.load_configuration(self._name, list(overrides), RunMode.RUN)

    def keys(self, choices: Choices) -> set[str]:
        """The keys and groups that exist once the groups among `choices` are chosen."""
        return self._compose(choices)[1]

    def config(self, choices: Choices) -> RunConfig:
        values = deepcopy(self._compose(choices)[0])
        for key, value in choices.items():
            if not self.is_group(key):
                set_key(values, key.lstrip("+"), deepcopy(value))
        if "${" in repr(values):
            return checked(OmegaConf.create(values))
        return RunConfig.parse(values)

    def is_group(self, key: str) -> bool:
        if key not in self._is_group:
            name = key.lstrip("+")
            is_plain = "." in name or not self._loader.get_group_options(name)
            if is_plain and "/" in name:
                raise NnexpError(f"There is no config group {name}. {suggest(name, GROUPS)}")
            self._is_group[key] = not is_plain
        return self._is_group[key]

    def _compose(self, choices: Choices) -> tuple[dict[str, Any], set[str]]:
        groups = tuple(sorted(f"{k}={v}" for k, v in choices.items() if self.is_group(k)))
        if groups not in self._composed:
            for choice in groups:
                if re.search(r"[,{\[]", choice):
                    raise NnexpError(
                        f"Cannot choose {choice}: a group takes one name. In a sweep file, write "
                        "several as a list, [svm, mlp], and keys with dots, data.train: FILE."
                    )
            composed = self.hydra_config(groups)
            chosen = dict(composed.hydra.runtime.choices)
            self._workspace.refuse_shadowed(chosen)
            values = cast(dict[str, Any], OmegaConf.to_container(composed))
            del values["hydra"]
            self._composed[groups] = values, {*chosen, *(key for key, _ in dotted(values))}
        return self._composed[groups]


def single_config(
    arguments: Sequence[str], config_dir: str | None = None
) -> tuple[RunConfig, Choices]:
    choices = single_values(arguments)
    return Composer(Workspace.at(config_dir)).config(choices), choices


def checked(config: DictConfig) -> RunConfig:
    with explained():
        values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return RunConfig.parse(cast(dict[str, Any], values))


def _new_loader(workspace: Workspace) -> ConfigLoader:
    """Apart from Hydra's global instance, which a notebook may be using itself."""
    version.setbase(VERSION_BASE)
    setup_globals()
    search_path = create_config_search_path(f"file://{bundled.CONF}")
    if workspace.conf.is_dir():
        search_path.append("user", f"file://{workspace.conf}", SearchPathQuery("main"))
    return ConfigLoaderImpl(search_path)
