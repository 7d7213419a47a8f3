"""Expanding a study's grids and the command line's axes into checked configs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from nnexp.config.composer import Composer
from nnexp.config.overrides import MAX_JOBS, Axes
from nnexp.config.sweep_file import Study
from nnexp.errors import NnexpError
from nnexp.grouping import group_by
from nnexp.runs.config import RunConfig
from nnexp.runs.spec import Choices, Job, JobMaker, run_name
from nnexp.settings import unknown_key

_ABOUT_ONE_DATA_SET = {
    f"data.{key}"
    for key in "name train dev test format encoding text_column label_column group_column".split()  # noqa: SIM905
}


@dataclass(frozen=True)
class Point:
    """One run to be: the choices that led to it, and its config."""

    choices: Choices
    config: RunConfig


def plan(study: Study, overrides: Axes, composer: Composer) -> list[Point]:
    """Every config is checked here, so a bad one stops the sweep before anything trains."""
    grids = _expand(study, overrides, composer)
    # The overrides may have left out the only models that have one of the file's keys.
    _check_keys(study.every, _expand(study, {}, composer) + grids, composer)
    _check_keys(overrides, grids, composer)
    _check_count(sum(math.prod(map(len, axes.values())) for axes in grids))
    points = []
    for choices in (choices for axes in grids for choices in _combinations(axes)):
        points += [Point(choices, fold) for fold in composer.config(choices).each_fold()]
        _check_count(len(points))
    if len({point.config.experiment for point in points}) > 1:
        raise NnexpError("A sweep logs to one experiment: give experiment= a single name.")
    return points


def make_jobs(points: Sequence[Point], maker: JobMaker) -> list[Job]:
    """Equal jobs collapse. Jobs on the same splits stay together, to share their features."""
    by_model = group_by(points, lambda point: point.config.model.name)
    named = {model: _varying_keys(own) for model, own in by_model.items()}
    by_split: dict[object, dict[object, Job]] = {}
    for point in points:
        config = point.config
        job = maker.make(config, run_name(config, point.choices, named[config.model.name]))
        by_split.setdefault(job.split_key, {}).setdefault(job.key, job)
    return [job for jobs in by_split.values() for job in jobs.values()]


def _varying_keys(points: Sequence[Point]) -> list[str]:
    keys = dict.fromkeys(key for point in points for key in point.choices)
    first = points[0].choices
    return [key for key in keys if any(p.choices.get(key) != first.get(key) for p in points)]


def _expand(study: Study, overrides: Axes, composer: Composer) -> list[Axes]:
    return [axes for grid in _grids(study, overrides) for axes in _by_groups(*grid, composer)]


def _check_keys(keys: Iterable[str], grids: list[Axes], composer: Composer) -> None:
    for key in keys:
        if not any(key in axes for axes in grids):
            valid = {name for axes in grids for name in composer.keys(_first(axes))}
            raise NnexpError(unknown_key(key, sorted(valid)))


def _grids(study: Study, overrides: Axes) -> Iterator[tuple[Axes, set[str]]]:
    """Each grid's axes, and which of them apply only where their key exists."""
    for grid in _grids_of_models(study, overrides.get("model")):
        written = study.every | grid
        dropped = {key.lstrip("+") for key in overrides if key.startswith("+")}
        if "data" in written and overrides.get("data", written["data"]) != written["data"]:
            dropped |= _ABOUT_ONE_DATA_SET
        axes = {key: values for key, values in written.items() if key not in dropped} | overrides
        if "model" in grid:
            axes["model"] = grid["model"]
        own = {key for key in grid if key not in overrides and not _is_replaced(key, overrides)}
        in_groups = ("model.", "model/", "data.")
        optional = {key for key in axes.keys() - own if key.startswith(in_groups)}
        # Seeds vary fastest, so that one setting's runs follow one another.
        yield dict(sorted(axes.items(), key=lambda axis: axis[0] == "seed")), optional


def _grids_of_models(study: Study, models: list[str] | None) -> list[Axes]:
    """A model is named by its config file, or by the `model.name` that a grid gives it."""
    if models is None:
        return study.grids
    grids: list[Axes] = []
    for model in models:
        own = [g | {"model": [model]} for g in study.grids if model in g.get("model", [model])]
        written = (study.every | grid for grid in study.grids)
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
        chosen = {key: name for key, name in chosen.items() if key not in optional - present}
        absent = optional - composer.keys(chosen)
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
