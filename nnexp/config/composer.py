"""This module turns chosen keys and groups into a run's config, with Hydra."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, cast

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from nnexp.config.hydra_internals import as_hydra_app, hydra_errors, new_loader
from nnexp.config.overrides import single_values
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.errors import NnexpError, suggest
from nnexp.runs.config import RunConfig, dotted, set_key

Choices = Mapping[str, Any]
"""Choices map config keys and groups to the values that a sweep or the user gave them."""


class _Composed(NamedTuple):
    hydra_config: DictConfig
    values: dict[str, Any]  # without Hydra's own section
    keys: set[str]  # dotted keys, and groups


class Composer:
    """A Composer makes configs from the config file `name` and the workspace's groups.

    Hydra composes once for each choice of groups, and plain values are set on copies of the result.
    `models` has the values of further options of `model=`, which have no file.
    """

    def __init__(
        self,
        workspace: Workspace,
        loader: ConfigLoader | None = None,
        name: str = "config",
        models: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self._workspace = workspace
        self._name = name
        self._models = models or {}
        self._loader = loader or new_loader(workspace)
        self._composed: dict[tuple[str, ...], _Composed] = {}
        self._is_group: dict[str, bool] = {}

    def hydra_config(self, overrides: Sequence[str]) -> DictConfig:
        with hydra_errors():
            return self._loader.load_configuration(self._name, list(overrides), RunMode.RUN)

    def keys(self, choices: Choices) -> set[str]:
        """Return the keys and groups that exist once the groups among `choices` are chosen."""
        return self._compose(choices).keys

    def config(self, choices: Choices) -> RunConfig:
        return RunConfig.parse(self.values(choices))

    def values(self, choices: Choices) -> dict[str, Any]:
        """Return the config as nested plain values, which are not yet checked."""
        composed = self._compose(choices)
        values = deepcopy(composed.values)
        for key, value in choices.items():
            if not self.is_group(key):
                set_key(values, key.lstrip("+"), deepcopy(value))
        if "${" in repr(values):
            with hydra_errors(), as_hydra_app(composed.hydra_config):
                config = OmegaConf.create(values, flags={"allow_objects": True})
                resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
                values = cast(dict[str, Any], resolved)
        return values

    def is_group(self, key: str) -> bool:
        """Return whether Hydra must see the key: it names a config group, or deletes something."""
        if key not in self._is_group:
            name = key.lstrip("+~")
            is_plain = "." in name or not self._loader.get_group_options(name)
            if is_plain and "/" in name:
                raise NnexpError(f"There is no config group {name}. {suggest(name, GROUPS)}")
            self._is_group[key] = not is_plain or key.startswith("~")
        return self._is_group[key]

    def _compose(self, choices: Choices) -> _Composed:
        """Return Hydra's config for the groups among `choices`, from the cache if it is there."""
        overrides = []
        for key, value in choices.items():
            if self.is_group(key):
                overrides.append(key if key.startswith("~") else f"{key}={value}")
        cache_key = tuple(sorted(overrides))
        if cache_key not in self._composed:
            model_values = self._models.get(str(choices.get("model")))
            self._composed[cache_key] = self._compose_anew(cache_key, model_values)
        return self._composed[cache_key]

    def _compose_anew(
        self, overrides: Sequence[str], model_values: Mapping[str, Any] | None
    ) -> _Composed:
        if model_values:  # Hydra needs a model that has a file, whose values are then replaced
            overrides = ["model=majority" if o.startswith("model=") else o for o in overrides]
        for override in overrides:
            if re.search(r"[,{\[]", override):
                raise NnexpError(
                    f"Cannot choose {override}: a group takes one name. In a sweep file, write "
                    "several as a list, [svm, mlp], and keys with dots, data.train: FILE."
                )
        hydra_config = self.hydra_config(overrides)
        groups = dict(hydra_config.hydra.runtime.choices)
        self._workspace.refuse_shadowed(groups)
        values = cast(dict[str, Any], OmegaConf.to_container(hydra_config))
        del values["hydra"]
        if model_values:
            values["model"] = dict(model_values)
        if values.get("experiment") == "nnexp":
            values["experiment"] = default_experiment("nnexp")
        keys = set(groups) | {key for key, _ in dotted(values)}
        return _Composed(hydra_config, values, keys)


def missing_keys(keys: Iterable[str], present: set[str]) -> set[str]:
    """Return those of `keys` that a config with the keys `present` does not take."""
    missing = set(keys) - present
    if any(key.startswith("model.params") for key in present):
        # Any key may be new there, since the model's own library checks them.
        return {key for key in missing if not key.startswith("model.params.")}
    return missing


def default_experiment(fallback: str) -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or fallback


def single_config(arguments: Sequence[str], config_dir: str | None = None) -> RunConfig:
    """Return the config for overrides that give each key one value."""
    return Composer(Workspace.at(config_dir)).config(single_values(arguments))
