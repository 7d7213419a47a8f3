"""This module plans a sweep: it expands grids and overrides into checked configs, then `RunSpec`s.

A grid is a mapping of axes, and an axis is a config key with the values to try for it.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from itertools import chain, filterfalse, product
from typing import Any

import joblib
from omegaconf import DictConfig

from nnexp.config.composer import Choices, Composer, missing_keys
from nnexp.config.overrides import MAX_JOBS, Axes, is_hydra_key, parse_axes, single_values
from nnexp.config.sweep_file import ONLY_IF, SweepFile, read_sweep_file
from nnexp.config.workspace import Workspace
from nnexp.data.loading import suitable_sizes
from nnexp.data.settings import ABOUT_ONE_DATA_SET
from nnexp.errors import NnexpError, require_extra
from nnexp.runs.config import RunConfig, UnsuitedModel, as_text, dotted
from nnexp.runs.keys import TRAIN_SIZE
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.tasks import task_named
from nnexp.utils.grouping import group_by
from nnexp.utils.settings import unknown_key

_KEYS_LEFT_OUT_OF_NAMES = ("model", "model.name", "experiment", "seed", "data.fold")
_WITH_PRETRAINED, _PRETRAINED_MODULE = "extra=pretrained", "sentence_transformers"


@dataclass(frozen=True)
class GridPoint:
    """A GridPoint is one planned run: the value that it has on each axis, and its config."""

    choices: Choices
    config: RunConfig


@dataclass(frozen=True)
class Request:
    """A Request is what a command or a Python call asks for.

    Without a sweep file, the overrides are the one grid.
    """

    overrides: Sequence[str]
    composer: Composer
    file: SweepFile = field(default_factory=SweepFile)
    maker: SpecMaker = field(default_factory=SpecMaker)

    @classmethod
    def of_sweep(cls, name: str, overrides: Sequence[str], config_dir: str | None) -> "Request":
        workspace = Workspace.at(config_dir)
        return cls(overrides, Composer(workspace), read_sweep_file(name, workspace))

    @cached_property
    def axes(self) -> Axes:
        """Return the values that the overrides give to each of nnexp's keys."""
        return parse_axes(self._nnexp_overrides())

    def points(self) -> list[GridPoint]:
        """Return every run's config, so that a bad one stops the sweep before anything trains."""
        points, unsuited = self._points_and_unsuited
        if unsuited and not points:
            raise unsuited[0]
        if not points and self._lacking_extra:
            require_extra(_PRETRAINED_MODULE, "pretrained")
        if not points:
            raise NnexpError(f"No grid of this sweep applies to this data: see their {ONLY_IF}.")
        if len({point.config.experiment for point in points}) > 1:
            raise NnexpError("A sweep logs to one experiment: give experiment= a single name.")
        if "model" not in self.axes:  # which may leave out the models that have the table's keys
            self._check_table_keys(points)
        return points

    def notes(self) -> list[str]:
        """Return a sentence for each reason why some of the models are left out."""
        _, unsuited = self._points_and_unsuited
        notes = []
        for task, errors in group_by(unsuited, lambda error: error.task).items():
            models = ", ".join(dict.fromkeys(error.model for error in errors))
            notes.append(f"Left out, since this data needs {task.description}: {models}.")
        if self._lacking_extra:
            notes.append(
                "Left out, since nnexp's 'pretrained' extra is not installed: "
                f"{', '.join(self._lacking_extra)}. In a clone of nnexp, run: "
                "pip install '.[pretrained]'"
            )
        return notes

    def specs(self, points: Sequence[GridPoint] | None = None) -> list[RunSpec]:
        """Return a spec for each distinct run among `points`, which are by default the request's.

        Runs on the same splits stay together, to share their features.
        """
        sized_points = []
        for point in points or self.points():
            sized_points += _each_train_size(point, self.maker)
        has_single_models = not all(_needs_members(point) for point in sized_points)
        by_model = group_by(sized_points, lambda point: point.config.model.name)
        keys_in_names = {model: _varying_keys(group) for model, group in by_model.items()}
        by_split: dict[object, dict[object, RunSpec]] = {}
        for point in sized_points:
            name = run_name(point, keys_in_names[point.config.model.name])
            awaits_members = has_single_models and _needs_members(point)
            spec = self.maker.make(point.config, name, awaits_members=awaits_members)
            by_split.setdefault(spec.split_key, {}).setdefault(spec.key, spec)
        return [spec for by_key in by_split.values() for spec in by_key.values()]

    def one_run(self) -> list[RunSpec]:
        """Return `train`'s specs: one for each fold, named after every model key that was given."""
        choices = single_values(self._nnexp_overrides())
        points = [GridPoint(choices, fold) for fold in self.composer.config(choices).each_fold()]
        model_keys = [key for key in choices if key.lstrip("+").startswith("model")]
        return [self.maker.make(point.config, run_name(point, model_keys)) for point in points]

    def without_model(self) -> list[RunConfig]:
        """Return each fold's config for `splits` and `add`. Its model is a placeholder."""
        choices = single_values(self.overrides)
        task = task_named(self.composer.values(choices)["data"]["task"])
        return self.composer.config({"model": task.usual_model, **choices}).each_fold()

    def with_values(self, point: GridPoint, values: Choices) -> GridPoint:
        """Return the point with further keys set, on the same fold."""
        choices = {**point.choices, **values}
        folds = self.composer.config(choices).each_fold()
        same_fold = next(config for config in folds if config.data.fold == point.config.data.fold)
        return GridPoint(choices, same_fold)

    def keys_of(self, points: Iterable[GridPoint]) -> set[str]:
        """Return the config keys and groups that any of the points has."""
        return {key for point in points for key in self.composer.keys(point.choices)}

    def launcher_config(self, jobs: int | None) -> DictConfig | None:
        """Return Hydra's config if any override is one of Hydra's own, and otherwise None.

        Unless the overrides name a launcher, it is joblib's, running `jobs` jobs at once.
        """
        overrides = [override for override in self.overrides if is_hydra_key(override)]
        if not overrides:
            return None
        if not any("hydra/launcher=" in override for override in overrides):
            count = jobs or joblib.cpu_count()
            # joblib would run a lone worker inside this process, so two then take turns.
            overrides = [
                "hydra/launcher=joblib",
                f"hydra.launcher.n_jobs={max(count, 2)}",
                f"hydra.launcher.pre_dispatch={2 * count if count > 1 else 1}",
                "hydra.launcher.batch_size=1",
                *overrides,
            ]
        return self.composer.hydra_config(overrides)

    @cached_property
    def _grids(self) -> list[Axes]:
        grids = _expand(self.file, self.axes, self.composer)
        self._check_grids(grids)
        return grids

    @cached_property
    def _lacking_extra(self) -> list[str]:
        """Return the names of the models that are left out for want of the pretrained extra."""
        grids = filter(_lacks_extra, self._grids)
        names = (grid.get("model.name") or grid.get("model", []) for grid in grids)
        return list(dict.fromkeys(chain.from_iterable(names)))

    @cached_property
    def _points_and_unsuited(self) -> tuple[list[GridPoint], list[UnsuitedModel]]:
        """Return a point for each run, and an error for each model that cannot do its task."""
        points: list[GridPoint] = []
        unsuited = []
        for grid in filterfalse(_lacks_extra, self._grids):
            for choices in _combinations(grid):
                try:
                    points += _points_for(choices, self.composer)
                except UnsuitedModel as error:
                    unsuited.append(error)
                _check_job_count(len(points))
        return points, unsuited

    def _nnexp_overrides(self) -> list[str]:
        return [override for override in self.overrides if not is_hydra_key(override)]

    def _check_grids(self, grids: list[Axes]) -> None:
        """Refuse a key that no grid has, and a sweep that is too large."""
        # The overrides may have left out the only models that have one of the file's keys.
        if unused := [key for key in self.file.every if not any(key in grid for grid in grids)]:
            grids_as_written = _expand(self.file, {}, self.composer)
            _check_keys(unused, grids_as_written + grids, self.composer)
        _check_keys(self.axes, grids, self.composer)
        _check_job_count(sum(_size(grid) for grid in grids))

    def _check_table_keys(self, points: Sequence[GridPoint]) -> None:
        one_of_each = {(p.config.model.name, p.config.data.name): p for p in points}
        valid_keys = self.keys_of(one_of_each.values())
        for key in missing_keys(self.file.table.config_keys(), valid_keys):
            if f"{key}.name" not in valid_keys:
                raise NnexpError(f"table: {unknown_key(key, sorted(valid_keys))}")


def run_name(point: GridPoint, keys: Sequence[str]) -> str:
    """Return a name such as `mlp hidden_size=16 seed=0`, from those of `keys` that were chosen."""
    choices, config = point.choices, point.config
    if "model.layers" in choices:  # a list of widths overrules it
        choices = {**choices, "model.layers": config.params()["model.layers"]}
    words = [config.model.name]
    for key in keys:
        if key in choices and key not in _KEYS_LEFT_OUT_OF_NAMES:
            short_key = re.sub(r"^[+]?(model[./])?", "", key)
            words.append(f"{short_key}={_shortened(choices[key])}")
    if config.data.fold is not None:
        words.append(f"fold={config.data.fold}")
    words.append(f"seed={config.seed}")
    return " ".join(words)


def _shortened(value: Any) -> str:
    """Return a value as text. The end of a long one is kept, since that is where paths differ."""
    text = as_text(value)
    return text if len(text) <= 30 else f"…{text[-29:]}"


def _varying_keys(points: Sequence[GridPoint]) -> list[str]:
    keys = dict.fromkeys(key for point in points for key in point.choices)
    first = points[0].choices
    return [key for key in keys if any(p.choices.get(key) != first.get(key) for p in points)]


def _needs_members(point: GridPoint) -> bool:
    """Return whether this is an ensemble whose members the user has not chosen."""
    return bool(point.config.model.members) and "model.members" not in point.choices


def _each_train_size(point: GridPoint, maker: SpecMaker) -> list[GridPoint]:
    """Turn `data.train_size=auto` into the sizes that suit the data, the same in every fold."""
    if point.config.data.train_size != "auto":
        return [point]
    first_fold = point.config.with_data(fold=0 if point.config.data.folds else None)
    dataset, _ = maker.load(first_fold.data)
    return [
        GridPoint({**point.choices, TRAIN_SIZE: size}, point.config.with_data(train_size=size))
        for size in [*suitable_sizes(dataset), None]
    ]


def _lacks_extra(grid: Axes) -> bool:
    return _WITH_PRETRAINED in grid.get(ONLY_IF, []) and not find_spec(_PRETRAINED_MODULE)


def _points_for(choices: Choices, composer: Composer) -> list[GridPoint]:
    """Return a point for each fold, or none if the grid is for another kind of data."""
    condition = choices.get(ONLY_IF)
    choices = {key: value for key, value in choices.items() if key != ONLY_IF}
    is_about_data = condition and condition != _WITH_PRETRAINED
    if is_about_data and not _holds(str(condition), composer.values(choices)):
        return []
    return [GridPoint(choices, fold) for fold in composer.config(choices).each_fold()]


def _holds(condition: str, config_values: Mapping[str, Any]) -> bool:
    """Return whether a config meets `KEY=VALUE`, or has set the key if only `KEY` is given."""
    values = {key: as_text(value) for key, value in dotted(config_values)}
    key, _, wanted = condition.partition("=")
    if key not in values:
        raise NnexpError(f"{ONLY_IF}: {unknown_key(key, list(values))}")
    if wanted:
        return values[key] == wanted
    return values[key] not in ("null", "false")


def _expand(file: SweepFile, overrides: Axes, composer: Composer) -> list[Axes]:
    """Return the file's grids with the overrides applied, one for each choice of config groups."""
    grids = []
    for file_grid in _grids_of_models(file, overrides.get("model")):
        grid = _with_overrides(file_grid, file.every, overrides)
        optional = _optional_keys(grid, file_grid, overrides)
        grids += _split_by_groups(grid, optional, composer)
    return grids


def _grids_of_models(file: SweepFile, models: list[str] | None) -> list[Axes]:
    """Return the file's grids for `models`, or all of them if no models are given.

    A model is named by the `model.name` that a grid gives it, or else by its config file.
    """
    if models is None:
        return file.grids
    grids: list[Axes] = []
    for model in models:
        by_name, by_file = [], []
        for grid in file.grids:
            full_grid = file.every | grid
            if "model" in full_grid and full_grid.get("model.name") == [model]:
                by_name.append(full_grid)
            if "model" not in grid or model in grid["model"]:
                by_file.append(grid | {"model": [model]})
        grids += by_name or by_file or [{"model": [model]}]
    return grids


def _with_overrides(file_grid: Axes, every: Axes, overrides: Axes) -> Axes:
    """Merge the axes of every grid, of this grid and of the command line. The later ones win."""
    in_file = every | file_grid
    dropped = {key.lstrip("+") for key in overrides if key.startswith("+")}
    if "data" in in_file and "data" in overrides and overrides["data"] != in_file["data"]:
        dropped |= ABOUT_ONE_DATA_SET
    grid = {key: values for key, values in in_file.items() if key not in dropped} | overrides
    if "model" in file_grid:  # an override of the model has already chosen among the grids
        grid["model"] = file_grid["model"]
    if "seed" in grid:
        # The last axis varies fastest, so one setting's runs follow one another.
        grid["seed"] = grid.pop("seed")
    return grid


def _optional_keys(grid: Axes, file_grid: Axes, overrides: Axes) -> set[str]:
    """Return the keys that apply only to the models and data sets that have them.

    A key written in the grid itself must exist, unless the command line replaces it or its group.
    """
    replaced_groups = tuple(f"{key.replace('/', '.')}." for key in overrides if "/" in key)
    required = {key for key in file_grid.keys() - overrides if not key.startswith(replaced_groups)}
    return {key for key in grid.keys() - required if key.startswith(("model.", "model/", "data."))}


def _split_by_groups(grid: Axes, optional: set[str], composer: Composer) -> list[Axes]:
    """Return a grid for each choice of config groups, without the optional keys that it lacks."""
    group_axes = {key: values for key, values in grid.items() if composer.is_group(key)}
    _check_job_count(_size(group_axes))
    grids = {}
    for groups in _combinations(group_axes):
        # The model decides which further groups exist, and those then decide which keys do.
        required_groups = {key: name for key, name in groups.items() if key not in optional}
        absent_groups = missing_keys(optional, composer.keys(required_groups))
        groups = {key: name for key, name in groups.items() if key not in absent_groups}
        absent_keys = missing_keys(optional, composer.keys(groups))
        narrowed = grid | {key: [name] for key, name in groups.items()}
        grids[repr(groups)] = {k: values for k, values in narrowed.items() if k not in absent_keys}
    return list(grids.values())


def _combinations(grid: Axes) -> Iterator[Choices]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _size(grid: Axes) -> int:
    return math.prod(len(values) for values in grid.values())


def _check_keys(keys: Iterable[str], grids: list[Axes], composer: Composer) -> None:
    """Refuse any of `keys` that is in none of the grids, and suggest the nearest that exists."""
    for key in keys:
        if not any(key in grid for grid in grids):
            valid_keys: set[str] = set()
            for grid in grids:
                valid_keys |= composer.keys(next(_combinations(grid)))
            raise NnexpError(unknown_key(key, sorted(valid_keys)))


def _check_job_count(count: int) -> None:
    if count > MAX_JOBS:
        raise NnexpError(
            f"This sweep has more than {MAX_JOBS:,} jobs. Shorten an axis, or try nnexp search."
        )
