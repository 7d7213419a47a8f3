"""A sweep as the user asked for it: its file, their overrides and a launcher."""

from collections.abc import Sequence
from dataclasses import dataclass

import joblib
from omegaconf import DictConfig

from nnexp.config.composer import Composer
from nnexp.config.overrides import Axes, is_hydras_own, parse_axes
from nnexp.config.planning import Point, plan
from nnexp.config.sweep_file import Study, read_study
from nnexp.config.workspace import Workspace
from nnexp.errors import NnexpError
from nnexp.settings import unknown_key
from nnexp.sweeping.local_workers import joblib_overrides


@dataclass(frozen=True)
class Request:
    study: Study
    axes: Axes
    composer: Composer
    hydra: DictConfig

    @classmethod
    def read(
        cls, name: str, overrides: Sequence[str], config_dir: str | None, workers: int | None
    ) -> "Request":
        workspace = Workspace.at(config_dir)
        study = read_study(workspace.sweep_file(name))
        axes = parse_axes([override for override in overrides if not is_hydras_own(override)])
        launcher = list(filter(is_hydras_own, overrides))
        if not any("hydra/launcher=" in override for override in launcher):
            launcher = joblib_overrides(workers or joblib.cpu_count()) + launcher
        composer = Composer(workspace)
        return cls(study, axes, composer, composer.hydra_config(launcher))

    def points(self) -> list[Point]:
        points = plan(self.study, self.axes, self.composer)
        if "model" not in self.axes:  # which may leave out the models that have the table's keys
            kinds = {(p.config.model.name, p.config.data.name): p for p in points}.values()
            valid = sorted({key for point in kinds for key in self.composer.keys(point.choices)})
            for key in self.study.table.config_keys():
                if not {key, f"{key}.name"} & {*valid}:
                    raise NnexpError(f"table: {unknown_key(key, valid)}")
        return points
