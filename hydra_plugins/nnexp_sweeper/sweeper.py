"""This plugin hands Hydra's multirun to nnexp. Every Hydra app imports it, so it imports little."""

from collections.abc import Mapping
from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class NnexpSweeper(Sweeper):
    """Hydra calls this sweeper for `nnexp train -m`, with `hydra.sweeper.params` as `params`."""

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        self._overrides = [f"{key}={values}" for key, values in (params or {}).items()]

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self._loader = hydra_context.config_loader
        self._hydra_config = config

    def sweep(self, arguments: list[str]) -> None:
        """Run the sweep. nnexp has the overrides as they were typed, so `arguments` is unused."""
        from nnexp.cli.train import train_many

        train_many(self._hydra_config, self._loader, self._overrides)
