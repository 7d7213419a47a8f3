"""What a command or a Python call asks for, and the one way from there to `RunSpec`s."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import joblib
from omegaconf import DictConfig

from nnexp.config.composer import Composer, lacking
from nnexp.config.overrides import Axes, is_hydras_own, parse_axes, single_values
from nnexp.config.planning import Point, plan, run_name, specs_of
from nnexp.config.sweep_file import SweepFile, read_sweep_file
from nnexp.config.workspace import Workspace
from nnexp.errors import NnexpError
from nnexp.runs.config import RunConfig
from nnexp.runs.spec import RunSpec, SpecMaker
from nnexp.tasks import task_named
from nnexp.utils.settings import unknown_key


@dataclass(frozen=True)
class Request:
    """Without a sweep file, the overrides are the one grid."""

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
        return parse_axes([override for override in self.overrides if not is_hydras_own(override)])

    def points(self) -> list[Point]:
        points = plan(self.file, self.axes, self.composer)
        if "model" not in self.axes:  # which may leave out the models that have the table's keys
            kinds = {(p.config.model.name, p.config.data.name): p for p in points}.values()
            valid = {key for point in kinds for key in self.composer.keys(point.choices)}
            for key in lacking(self.file.table.config_keys(), valid):
                if f"{key}.name" not in valid:
                    raise NnexpError(f"table: {unknown_key(key, sorted(valid))}")
        return points

    def specs(self, points: Sequence[Point] | None = None) -> list[RunSpec]:
        return specs_of(points or self.points(), self.maker)

    def one_run(self) -> list[RunSpec]:
        """For `train`: a spec for each fold, named after every model key that was given."""
        choices = single_values([o for o in self.overrides if not is_hydras_own(o)])
        points = [Point(choices, fold) for fold in self.composer.config(choices).each_fold()]
        named = [key for key in choices if key.lstrip("+").startswith("model")]
        return [self.maker.make(point.config, run_name(point, named)) for point in points]

    def without_model(self) -> list[RunConfig]:
        """For `splits` and `add`: a config for each fold, whose model only suits the task."""
        choices = single_values(self.overrides)
        model = {"model": task_named(self.composer.values(choices)["data"]["task"]).usual_model}
        return self.composer.config({**model, **choices}).each_fold()

    def launcher(self, workers: int | None) -> DictConfig | None:
        """Hydra's config, if the overrides say anything about a launcher."""
        if not (overrides := list(filter(is_hydras_own, self.overrides))):
            return None
        if not any("hydra/launcher=" in override for override in overrides):
            count = workers or joblib.cpu_count()
            # joblib would run a lone worker inside this process, so two then take turns.
            options = {"n_jobs": max(count, 2), "pre_dispatch": 2 * count if count > 1 else 1}
            keys = (f"hydra.launcher.{k}={v}" for k, v in (options | {"batch_size": 1}).items())
            overrides = ["hydra/launcher=joblib", *keys, *overrides]
        return self.composer.hydra_config(overrides)
