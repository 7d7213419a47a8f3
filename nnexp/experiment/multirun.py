"""`nnexp train -m`: a sweep whose one grid is the command line."""

from collections.abc import Sequence

from hydra.core.config_loader import ConfigLoader
from omegaconf import DictConfig

from nnexp.experiment.composer import Composer
from nnexp.experiment.overrides import parse_axes
from nnexp.experiment.planning import plan
from nnexp.experiment.study import Study
from nnexp.experiment.sweep import Outcome, Sweep
from nnexp.experiment.workspace import Workspace
from nnexp.reporting.shape import EVERY_SETTING, TableShape


def multirun(
    hydra: DictConfig,
    loader: ConfigLoader,
    arguments: Sequence[str],
    workspace: Workspace,
    command: str,
) -> Outcome:
    composer = Composer(workspace, loader, hydra.hydra.job.config_name)
    points = plan(Study(), parse_axes(arguments), composer)
    shape = TableShape(rows=[EVERY_SETTING])
    return Sweep(points, shape, command).run(hydra, force=True, grouped=False)
