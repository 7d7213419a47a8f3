"""Hands Hydra's multirun to nnexp. Every Hydra app imports this file, so it imports little."""

from collections.abc import Mapping
from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class NnexpSweeper(Sweeper):
    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        self.axes = [f"{key}={values}" for key, values in (params or {}).items()]

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.context, self.hydra = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from nnexp.cli.train import train_many

        train_many(self.hydra, self.context.config_loader, self.axes)
