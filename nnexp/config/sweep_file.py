"""This module defines what a sweep file may hold, and reads one."""

from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from nnexp.config.composer import default_experiment
from nnexp.config.overrides import canonical_key, is_hydra_key
from nnexp.config.workspace import Workspace
from nnexp.errors import NnexpError
from nnexp.tables.shape import TableShape
from nnexp.utils.settings import Settings, validate

ONLY_IF = "only_if"
"""In a grid, this names a config key that must be set for the grid to run, or gives `KEY=VALUE`."""


def _config_key(key: str) -> str:
    if is_hydra_key(key):
        raise ValueError(f"give {key} on the command line: a sweep is the same on any launcher.")
    return canonical_key(key)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Key = Annotated[str, AfterValidator(_config_key)]
Axis = Annotated[list[Any], BeforeValidator(_as_list), Field(min_length=1)]


class Range(Settings):
    """A Range is an interval to search. It holds whole numbers if both of its ends are whole."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale.")
        return self


class Search(Settings):
    """Search is a file's `search:` section: a range or a list for each key, and the budget."""

    space: Annotated[
        dict[Key, Range | Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)
    ]
    trials: PositiveInt = 30
    minutes: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for key in self.space:
            if not key.startswith(("model.", "model/")):
                raise ValueError(f"only a model's settings can be searched. Put {key} in every.")
        return self


class SweepFile(Settings):
    """A SweepFile has grids to train. `every` has the axes that all of them share."""

    include: str | None = None
    every: dict[Key, Axis] = {}
    grids: Annotated[list[dict[Key, Axis]], Field(min_length=1)] = [{}]
    table: TableShape = TableShape()
    search: Search | None = None

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        self.table.check_metrics()
        return self


def read_sweep_file(name: str, workspace: Workspace) -> SweepFile:
    """Read a sweep by its name or path, on top of the sweep that it includes.

    The experiment is named after the file, unless the file names another.
    """
    path = workspace.sweep_file(name)
    sweep = _read(path)
    every = {"experiment": [default_experiment(path.stem)], **sweep.every}
    if not sweep.include:
        return sweep.model_copy(update={"every": every})
    included = _read(workspace.sweep_file(sweep.include))
    if included.include:
        raise NnexpError(f"{path} includes {sweep.include}, which itself includes another sweep.")
    sections = {key: getattr(sweep, key) for key in sweep.model_fields_set}
    sections["every"] = included.every | every
    sections["grids"] = included.grids + sections.get("grids", [])
    return included.model_copy(update=sections)


def _read(file: Path) -> SweepFile:
    try:
        # Unlike PyYAML, OmegaConf reads 1e-3 as a number and refuses a repeated key.
        values = OmegaConf.to_container(OmegaConf.load(file))
        if not isinstance(values, dict) or not values:
            raise NnexpError("It must be a mapping with the keys every, grids, table or search.")
        return validate(SweepFile, {str(key): value for key, value in values.items()})
    except (
        OSError,
        ValueError,
        RecursionError,
        yaml.YAMLError,
        OmegaConfBaseException,
        NnexpError,
    ) as error:
        raise NnexpError(f"Cannot use the sweep file {file}. {error}") from error
