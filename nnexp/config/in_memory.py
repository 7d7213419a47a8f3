"""Tables and models that a Python call hands over, as parts of a `Request`."""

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
from nnexp.data.settings import SPLIT_KEYS
from nnexp.errors import NnexpError
from nnexp.models.model import Model
from nnexp.models.spec import ModelSpec
from nnexp.runs.spec import SpecMaker
from nnexp.tasks import SEVERAL_LABELS, task_of

Column = str | int | Sequence[str]


@dataclass(frozen=True)
class Call:
    """`splits` has a table or a path for each split, and `columns` a name for each role."""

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

    @property
    def tables(self) -> dict[str, Any]:
        given = self.splits.items()
        return {s: t for s, t in given if not (t is None or isinstance(t, str | os.PathLike))}

    def all_overrides(self) -> list[str]:
        """What the keywords stand for comes first, so that the user's own overrides win."""
        given = {split: value for split, value in self.splits.items() if value is not None}
        keys = {"data": "files"} if given else {}
        # Whatever files a chosen data config names, they do not go with another train.
        chooses_data = any(override.startswith("data=") for override in self.overrides)
        for split in SPLIT_KEYS if "train" in given else given:
            if split in given.keys() - self.tables.keys():
                keys[f"data.{split}"] = os.fspath(given[split])
            elif chooses_data:
                keys[f"data.{split}"] = "null"
        if chooses_data:
            keys.pop("data", None)
        elif "train" in self.tables:
            keys["data.name"] = _name_of(given["train"])
        for role, name in self.columns.items():
            if name is not None:
                is_one = isinstance(name, str | int)
                keys[f"data.{role}_column"] = str(name) if is_one else f"[{','.join(name)}]"  # type: ignore[arg-type]
        keys |= self._task_keys()
        return [*(f"{key}={value}" for key, value in keys.items()), *self.overrides]

    def request(self, sweep: str | None = None) -> Request:
        workspace = Workspace.at(self.config_dir)
        file = SweepFile() if sweep is None else read_sweep_file(sweep, workspace)
        named = (name for grid in file.grids for name in grid.get("model.name", ()))
        if taken := sorted(self.models.keys() & {*workspace.options("model"), *named}):
            raise NnexpError(f"There is a model {taken[0]!r} already. Give yours another name.")
        own = {name: _config_of(name, model) for name, model in self.models.items()}
        grids = [_grid_of(name, model, file) for name, model in self.models.items()]
        request = Request(
            self.all_overrides(),
            Composer(workspace, models=own),
            file.model_copy(update={"grids": file.grids + grids}),
            SpecMaker(self.tables),
        )
        if chosen := request.axes.get("model"):
            chosen += [name for name in own if name not in chosen]
        return request

    def as_python(self, function: str, *arguments: str) -> str:
        """With `...` for what only the caller has."""
        splits = {
            s: ... if s in self.tables else v and os.fspath(v) for s, v in self.splits.items()
        }
        keywords = {
            **splits,
            **self.columns,
            "config_dir": self.config_dir and str(self.config_dir),
        }
        keywords["models"] = dict.fromkeys(self.models, ...) or None
        words = [repr(word) for word in (*arguments, *self.overrides)]
        words += [f"{key}={value!r}" for key, value in keywords.items() if value is not None]
        return f"nnexp.{function}({', '.join(words)})".replace("Ellipsis", "...")

    def _task_keys(self) -> dict[str, str]:
        """Return the keys of the task that the examples, or several label columns, stand for."""
        train, label = self.splits.get("train"), self.columns.get("label")
        if isinstance(train, Examples) and train.labels:
            return task_of(train).data_keys
        has_several_columns = isinstance(label, list | tuple) and len(label) > 1
        return SEVERAL_LABELS.data_keys if has_several_columns else {}


def _name_of(table: Any) -> str:
    """A Hugging Face data set knows its own."""
    own = getattr(getattr(table, "info", None), "dataset_name", None)
    return own or type(table).__name__.lower()


def _config_of(name: str, model: Any) -> dict[str, Any]:
    """With every key of its settings, so that overrides reach it as they do any model."""
    if isinstance(model, Model):
        return replace(ModelSpec.of(model), name=name).dump(mode="python")
    if isinstance(model, type) and issubclass(model, Model):
        return ModelSpec.parse({"name": name, "_target_": model}).dump(mode="python")

    from nnexp.models.sklearn.estimators import sample_weight_key
    from nnexp.models.sklearn.model import estimator_config

    values = ModelSpec.parse(estimator_config(name, model)).dump(mode="python")
    if not sample_weight_key(model):
        del values["class_weight"]
    return values


def _grid_of(name: str, model: Any, file: SweepFile) -> dict[str, list[Any]]:
    """What an instance was given stands, whatever the sweep's file says of every model."""
    given = model.settings.model_dump(exclude_unset=True) if isinstance(model, Model) else {}
    kept = {f"model.{key}": [value] for key, value in given.items() if f"model.{key}" in file.every}
    return {"model": [name], **kept}
