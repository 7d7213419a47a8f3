"""This module turns a Python call, with its tables and models in memory, into a `Request`."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnexp.config.composer import Composer
from nnexp.config.request import Request
from nnexp.config.sweep_file import SweepFile, read_sweep_file
from nnexp.config.workspace import Workspace
from nnexp.data.examples import Examples
from nnexp.data.formats.sources import SPLIT_ALIASES
from nnexp.data.frames import splits_in
from nnexp.data.options import typed_list
from nnexp.data.settings import SPLIT_KEYS
from nnexp.errors import NnexpError
from nnexp.models.model import Model
from nnexp.models.spec import ModelSpec
from nnexp.runs.spec import SpecMaker
from nnexp.tasks import SEVERAL_LABELS, task_of
from nnexp.utils.wording import command_line, listing

log = logging.getLogger(__name__)

Column = str | int | Sequence[str]


@dataclass(frozen=True)
class PythonCall:
    """A PythonCall holds the arguments of `nnexp.sweep` or `nnexp.train`.

    `splits` has a table, a path or None for each split. `columns` names the column for each role,
    such as text or label.
    """

    overrides: Sequence[str]
    splits: Mapping[str, Any]
    columns: Mapping[str, Column | None]
    config_dir: str | Path | None = None
    models: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for override in self.overrides:
            if not isinstance(override, str):
                raise NnexpError(
                    f'An override is a string such as "seed=1", not a {type(override).__name__}. '
                    "Give a table as train=TABLE."
                )
        if not isinstance(self.models, Mapping) or not all(isinstance(n, str) for n in self.models):
            raise NnexpError('Give each model a name for its row: models={"mine": MODEL}.')
        if tables := splits_in(self.splits.get("train")):
            others = {
                split: data
                for split, data in self.splits.items()
                if split != "train" and data is not None
            }
            object.__setattr__(self, "splits", _by_split(tables) | others)

    @property
    def paths(self) -> dict[str, str]:
        """Return the splits that were given as paths."""
        return {
            split: os.fspath(data)
            for split, data in self.splits.items()
            if isinstance(data, str | os.PathLike)
        }

    @property
    def tables(self) -> dict[str, Any]:
        """Return the splits that were given as tables in memory."""
        return {
            split: data
            for split, data in self.splits.items()
            if data is not None and split not in self.paths
        }

    def request(self, sweep: str | None = None) -> Request:
        """Return the request for the sweep of this name or path, or for the overrides alone."""
        workspace = Workspace.at(self.config_dir)
        file = SweepFile() if sweep is None else read_sweep_file(sweep, workspace)
        existing_names = set(workspace.options("model"))
        for grid in file.grids:
            existing_names.update(grid.get("model.name", ()))
        if taken := sorted(self.models.keys() & existing_names):
            raise NnexpError(f"There is a model {taken[0]!r} already. Give yours another name.")
        model_configs = {name: _config_of(name, model) for name, model in self.models.items()}
        model_grids = [_grid_of(name, model, file) for name, model in self.models.items()]
        request = Request(
            self._all_overrides(),
            Composer(workspace, models=model_configs),
            file.model_copy(update={"grids": file.grids + model_grids}),
            SpecMaker(self.tables),
        )
        # An override such as model=svm,mlp must not drop the models that were passed in `models`.
        if chosen_models := request.axes.get("model"):
            chosen_models.extend([name for name in self.models if name not in chosen_models])
        return request

    def command(self, function: str, *arguments: str) -> str:
        """Return a shell command that repeats this call, or Python if it has objects in memory."""
        if self.tables or self.models:
            return self._as_python(function, *arguments)
        return command_line([function, *arguments, *self._all_overrides()], self.config_dir)

    def _all_overrides(self) -> list[str]:
        """Return the keyword arguments as overrides, followed by the user's. Later ones win."""
        keys = self._split_keys()
        for role, column in self.columns.items():
            if isinstance(column, str | int):
                keys[f"data.{role}_column"] = str(column)
            elif column is not None:
                keys[f"data.{role}_column"] = typed_list(column)
        keys |= self._task_keys()
        return [f"{key}={value}" for key, value in keys.items()] + list(self.overrides)

    def _split_keys(self) -> dict[str, str]:
        """Return the config keys that `train=`, `dev=` and `test=` stand for."""
        paths, tables = self.paths, self.tables
        given = paths.keys() | tables.keys()
        has_data_config = any(override.startswith("data=") for override in self.overrides)
        keys = {}
        if given and not has_data_config:
            keys["data"] = "files"
        for split in SPLIT_KEYS:
            if split in paths:
                keys[f"data.{split}"] = paths[split]
            # Drop the data config's file if a table replaces it, or if the caller replaced train.
            elif has_data_config and (split in tables or "train" in given):
                keys[f"data.{split}"] = "null"
        if "train" in tables and not has_data_config:
            keys["data.name"] = _name_of(tables["train"])
        return keys

    def _as_python(self, function: str, *arguments: str) -> str:
        """Return the call as Python, with `...` for the objects that only the caller has."""
        words = [repr(word) for word in (*arguments, *self.overrides)]
        for split in self.splits:
            if split in self.tables:
                words.append(f"{split}=...")
            elif split in self.paths:
                words.append(f"{split}={self.paths[split]!r}")
        words += [f"{key}={name!r}" for key, name in self.columns.items() if name is not None]
        if self.config_dir is not None:
            words.append(f"config_dir={str(self.config_dir)!r}")
        if self.models:
            models = ", ".join(f"{name!r}: ..." for name in self.models)
            words.append(f"models={{{models}}}")
        return f"nnexp.{function}({', '.join(words)})"

    def _task_keys(self) -> dict[str, str]:
        """Return the keys that set the task, if train's labels or the label columns imply one."""
        train, label = self.splits.get("train"), self.columns.get("label")
        if isinstance(train, Examples) and train.labels:
            return task_of(train).data_keys
        has_several_columns = isinstance(label, list | tuple) and len(label) > 1
        return SEVERAL_LABELS.data_keys if has_several_columns else {}


def _by_split(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return a DatasetDict's tables under nnexp's names for the splits."""
    names = {name: SPLIT_ALIASES.get(str(name).lower()) for name in tables}
    splits = [split for split in names.values() if split]
    if "train" not in splits or len(set(splits)) < len(splits):
        raise NnexpError(
            f"Which of {listing(tables)} is train, dev and test? "
            "Give each by itself, as in train=DATA[NAME]."
        )
    if unread := [name for name, split in names.items() if not split]:
        log.warning("%s is not read. To use one, give it as dev= or test=.", listing(unread))
    return {split: tables[name] for name, split in names.items() if split}


def _name_of(table: Any) -> str:
    """Return a Hugging Face data set's own name, or else the name of the table's type."""
    info = getattr(table, "info", None)
    return getattr(info, "dataset_name", None) or type(table).__name__.lower()


def _config_of(name: str, model: Any) -> dict[str, Any]:
    """Return a model's config. Defaults are included, so that every key can be overridden."""
    if isinstance(model, Model):
        return replace(ModelSpec.of(model), name=name).dump(mode="python")
    if isinstance(model, type) and issubclass(model, Model):
        return ModelSpec.parse({"name": name, "_target_": model}).dump(mode="python")

    from nnexp.models.sklearn.model import estimator_config
    from nnexp.models.sklearn.settings import sample_weight_key

    values = ModelSpec.parse(estimator_config(name, model)).dump(mode="python")
    if not sample_weight_key(model):
        del values["class_weight"]  # so that a sweep's model.class_weight skips this model
    return values


def _grid_of(name: str, model: Any, file: SweepFile) -> dict[str, list[Any]]:
    """Return a model's grid. An instance's own arguments override the sweep file's `every:`."""
    grid: dict[str, list[Any]] = {"model": [name]}
    if isinstance(model, Model):
        for key, value in model.settings.model_dump(exclude_unset=True).items():
            if f"model.{key}" in file.every:
                grid[f"model.{key}"] = [value]
    return grid
