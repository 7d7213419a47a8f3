"""Expanding a sweep file's grids and the command line's axes into checked configs."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from nnexp.config.composer import Choices, Composer, lacking
from nnexp.config.overrides import MAX_JOBS, Axes
from nnexp.config.sweep_file import ONLY_IF, SweepFile
from nnexp.data.loading import suitable_sizes
from nnexp.data.settings import ABOUT_ONE_DATA_SET
from nnexp.errors import NnexpError
from nnexp.runs.config import RunConfig, as_text
from nnexp.runs.keys import TRAIN_SIZE
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.utils.grouping import group_by
from nnexp.utils.settings import unknown_key


@dataclass(frozen=True)
class Point:
    """One run to be: the choices that led to it, and its config."""

    choices: Choices
    config: RunConfig


def plan(file: SweepFile, overrides: Axes, composer: Composer) -> list[Point]:
    """Every config is checked here, so a bad one stops the sweep before anything trains."""
    grids = _expand(file, overrides, composer)
    # The overrides may have left out the only models that have one of the file's keys.
    if unused := [key for key in file.every if not any(key in axes for axes in grids)]:
        _check_keys(unused, _expand(file, {}, composer) + grids, composer)
    _check_keys(overrides, grids, composer)
    _check_count(sum(math.prod(map(len, axes.values())) for axes in grids))
    points = []
    for choices in (choices for axes in grids for choices in _combinations(axes)):
        points += _points(choices, composer)
        _check_count(len(points))
    if not points:
        raise NnexpError(f"No grid of this sweep applies to this data: see their {ONLY_IF}.")
    if len({point.config.experiment for point in points}) > 1:
        raise NnexpError("A sweep logs to one experiment: give experiment= a single name.")
    return points


def specs_of(points: Sequence[Point], maker: SpecMaker) -> list[RunSpec]:
    """Equal runs collapse. Runs on the same splits stay together, to share their features."""

    def lacks_members(point: Point) -> bool:
        return bool(point.config.model.members) and "model.members" not in point.choices

    points = [sized for point in points for sized in _each_size(point, maker)]
    has_peers = not all(map(lacks_members, points))
    by_model = group_by(points, lambda point: point.config.model.name)
    named = {model: _varying_keys(own) for model, own in by_model.items()}
    by_split: dict[object, dict[object, RunSpec]] = {}
    for point in points:
        name = run_name(point, named[point.config.model.name])
        spec = maker.make(point.config, name, awaits_members=has_peers and lacks_members(point))
        by_split.setdefault(spec.split_key, {}).setdefault(spec.key, spec)
    return [spec for specs in by_split.values() for spec in specs.values()]


def _each_size(point: Point, maker: SpecMaker) -> list[Point]:
    """`data.train_size=auto` becomes the sizes that suit the data, the same in every fold."""
    if point.config.data.train_size != "auto":
        return [point]
    first_fold = point.config.with_data(fold=0 if point.config.data.folds else None)
    return [
        Point({**point.choices, TRAIN_SIZE: size}, point.config.with_data(train_size=size))
        for size in [*suitable_sizes(maker.load(first_fold.data)[0]), None]
    ]


def run_name(point: Point, keys: Sequence[str]) -> str:
    """Such as `mlp hidden_size=16 seed=0`, from those of `keys` that were chosen."""
    choices, config = point.choices, point.config
    if "model.layers" in choices:  # a list of widths overrules it
        choices = {**choices, "model.layers": config.params()["model.layers"]}
    unsaid = ("model", "model.name", "experiment", "seed", "data.fold")
    words = [
        f"{re.sub(r'^[+]?(model[./])?', '', key)}={_short(choices[key])}"
        for key in keys
        if key in choices and key not in unsaid
    ]
    fold = [] if config.data.fold is None else [f"fold={config.data.fold}"]
    return " ".join([config.model.name, *words, *fold, f"seed={config.seed}"])


def _short(value: Any) -> str:
    """The end of a long value is kept, since that is where paths differ."""
    text = as_text(value)
    return text if len(text) <= 30 else f"…{text[-29:]}"


def _points(choices: Choices, composer: Composer) -> list[Point]:
    """One for each fold, or none if the grid is for another kind of data."""
    condition, choices = choices.get(ONLY_IF), {k: v for k, v in choices.items() if k != ONLY_IF}
    config = composer.config(choices)
    if condition and condition not in (params := config.params()):
        raise NnexpError(f"{ONLY_IF}: {unknown_key(condition, list(params))}")
    if condition and params[condition] in ("null", "false"):
        return []
    return [Point(choices, fold) for fold in config.each_fold()]


def _varying_keys(points: Sequence[Point]) -> list[str]:
    keys = dict.fromkeys(key for point in points for key in point.choices)
    first = points[0].choices
    return [key for key in keys if any(p.choices.get(key) != first.get(key) for p in points)]


def _expand(file: SweepFile, overrides: Axes, composer: Composer) -> list[Axes]:
    return [axes for grid in _grids(file, overrides) for axes in _by_groups(*grid, composer)]


def _check_keys(keys: Iterable[str], grids: list[Axes], composer: Composer) -> None:
    for key in keys:
        if not any(key in axes for axes in grids):
            valid = {name for axes in grids for name in composer.keys(_first(axes))}
            raise NnexpError(unknown_key(key, sorted(valid)))


def _grids(file: SweepFile, overrides: Axes) -> Iterator[tuple[Axes, set[str]]]:
    """Each grid's axes, and which of them apply only where their key exists."""
    for grid in _grids_of_models(file, overrides.get("model")):
        written = file.every | grid
        dropped = {key.lstrip("+") for key in overrides if key.startswith("+")}
        if "data" in written and overrides.get("data", written["data"]) != written["data"]:
            dropped |= ABOUT_ONE_DATA_SET
        axes = {key: values for key, values in written.items() if key not in dropped} | overrides
        if "model" in grid:
            axes["model"] = grid["model"]
        own = {key for key in grid if key not in overrides and not _is_replaced(key, overrides)}
        in_groups = ("model.", "model/", "data.")
        optional = {key for key in axes.keys() - own if key.startswith(in_groups)}
        # Seeds vary fastest, so that one setting's runs follow one another.
        yield dict(sorted(axes.items(), key=lambda axis: axis[0] == "seed")), optional


def _grids_of_models(file: SweepFile, models: list[str] | None) -> list[Axes]:
    """A model is named by its config file, or by the `model.name` that a grid gives it."""
    if models is None:
        return file.grids
    grids: list[Axes] = []
    for model in models:
        own = [g | {"model": [model]} for g in file.grids if model in g.get("model", [model])]
        written = (file.every | grid for grid in file.grids)
        named = [g for g in written if "model" in g and g.get("model.name") == [model]]
        grids += named or own or [{"model": [model]}]
    return grids


def _is_replaced(key: str, overrides: Axes) -> bool:
    """Whether a key of the file's lies in a group that the command line has swapped."""
    groups = (group for group in overrides if "/" in group)
    return key not in overrides and key.startswith(tuple(f"{g.replace('/', '.')}." for g in groups))


def _by_groups(axes: Axes, optional: set[str], composer: Composer) -> Iterable[Axes]:
    """A grid for each choice of groups, without the optional axes that this choice lacks."""
    groups = [key for key in axes if composer.is_group(key)]
    _check_count(math.prod(len(axes[key]) for key in groups))
    grids = {}
    for chosen in _combinations({key: axes[key] for key in groups}):
        present = composer.keys({key: name for key, name in chosen.items() if key not in optional})
        chosen = {
            key: name for key, name in chosen.items() if key not in lacking(optional, present)
        }
        absent = lacking(optional, composer.keys(chosen))
        grids[repr(chosen)] = {
            key: [chosen[key]] if key in chosen else values
            for key, values in axes.items()
            if key not in absent
        }
    return grids.values()


def _combinations(axes: Axes) -> Iterator[Choices]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _first(axes: Axes) -> Choices:
    return next(_combinations(axes))


def _check_count(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise NnexpError(
            f"This sweep has more than {MAX_JOBS:,} jobs. Shorten an axis, or try nnexp search."
        )
