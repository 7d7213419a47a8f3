"""Configs from Hydra: composed once per choice of groups, with plain values set on copies."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, cast

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from nnexp.config.hydra_internals import as_running, explained, new_loader
from nnexp.config.overrides import single_values
from nnexp.config.workspace import GROUPS, Workspace
from nnexp.errors import NnexpError, suggest
from nnexp.runs.config import RunConfig, dotted, set_key

Choices = Mapping[str, Any]
"""Config keys and groups, and the values that a sweep or the user gave them."""


class _Composed(NamedTuple):
    whole: DictConfig
    values: dict[str, Any]
    keys: set[str]


class Composer:
    """`models` are the values of further options of `model=`, which have no file."""

    def __init__(
        self,
        workspace: Workspace,
        loader: ConfigLoader | None = None,
        name: str = "config",
        models: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self._workspace, self._name, self._models = workspace, name, models or {}
        self._loader = loader or new_loader(workspace)
        self._composed: dict[tuple[str, ...], _Composed] = {}
        self._is_group: dict[str, bool] = {}

    def hydra_config(self, overrides: Sequence[str]) -> DictConfig:
        with explained():
            return self._loader.load_configuration(self._name, list(overrides), RunMode.RUN)

    def keys(self, choices: Choices) -> set[str]:
        """The keys and groups that exist once the groups among `choices` are chosen."""
        return self._compose(choices).keys

    def config(self, choices: Choices) -> RunConfig:
        return RunConfig.parse(self.values(choices))

    def values(self, choices: Choices) -> dict[str, Any]:
        """Not yet checked."""
        composed = self._compose(choices)
        values = deepcopy(composed.values)
        for key, value in choices.items():
            if not self.is_group(key):
                set_key(values, key.lstrip("+"), deepcopy(value))
        if "${" in repr(values):
            with explained(), as_running(composed.whole):
                config = OmegaConf.create(values, flags={"allow_objects": True})
                resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
                values = cast(dict[str, Any], resolved)
        return values

    def is_group(self, key: str) -> bool:
        """Whether Hydra must see the key. That goes for a deletion too."""
        if key not in self._is_group:
            name = key.lstrip("+~")
            is_plain = "." in name or not self._loader.get_group_options(name)
            if is_plain and "/" in name:
                raise NnexpError(f"There is no config group {name}. {suggest(name, GROUPS)}")
            self._is_group[key] = not is_plain or key.startswith("~")
        return self._is_group[key]

    def _compose(self, choices: Choices) -> _Composed:
        chosen = ((key, value) for key, value in choices.items() if self.is_group(key))
        groups = tuple(sorted(key if key[0] == "~" else f"{key}={value}" for key, value in chosen))
        if groups not in self._composed:
            own = self._models.get(str(choices.get("model")))
            self._composed[groups] = self._compose_anew(groups, own)
        return self._composed[groups]

    def _compose_anew(self, groups: Sequence[str], own: Mapping[str, Any] | None) -> _Composed:
        if own:
            groups = ["model=majority" if g.startswith("model=") else g for g in groups]
        for choice in groups:
            if re.search(r"[,{\[]", choice):
                raise NnexpError(
                    f"Cannot choose {choice}: a group takes one name. In a sweep file, write "
                    "several as a list, [svm, mlp], and keys with dots, data.train: FILE."
                )
        whole = self.hydra_config(groups)
        chosen = dict(whole.hydra.runtime.choices)
        self._workspace.refuse_shadowed(chosen)
        values = cast(dict[str, Any], OmegaConf.to_container(whole))
        del values["hydra"]
        if own:
            values["model"] = dict(own)
        if values.get("experiment") == "nnexp":
            values["experiment"] = default_experiment("nnexp")
        return _Composed(whole, values, {*chosen, *(key for key, _ in dotted(values))})


def lacking(keys: Iterable[str], present: set[str]) -> set[str]:
    """Under `model.params`, which a library checks, any key may be new."""
    takes_params = any(key.startswith("model.params") for key in present)
    return {
        key for key in {*keys} - present if not (takes_params and key.startswith("model.params."))
    }


def default_experiment(otherwise: str) -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or otherwise


def single_config(arguments: Sequence[str], config_dir: str | None = None) -> RunConfig:
    return Composer(Workspace.at(config_dir)).config(single_values(arguments))
