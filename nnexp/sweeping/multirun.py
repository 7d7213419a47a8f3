"""`nnexp train -m`: a sweep whose one grid is the command line."""

from collections.abc import Sequence

from hydra.core.config_loader import ConfigLoader
from omegaconf import DictConfig

from nnexp.config.composer import Composer
from nnexp.config.overrides import parse_axes
from nnexp.config.planning import plan
from nnexp.config.sweep_file import Study
from nnexp.config.workspace import Workspace
from nnexp.sweeping.sweep import Outcome, Sweep
from nnexp.tables.shape import EVERY_SETTING, TableShape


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
