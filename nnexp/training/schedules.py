"""The `model/schedule` group. Each gives the share of `model.lr` to use in the next epoch."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from nnexp.errors import NnexpError
from nnexp.training.history import Epoch
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

Factor = Annotated[float, Field(gt=0, le=1)]


class _Schedule(Settings):
    def share(self, past: Sequence[Epoch], epochs: int) -> float:
        return self.at(len(past) / epochs)

    def at(self, progress: float) -> float:
        """The smooth part of the schedule, as training goes from 0 to 1."""
        return 1.0

    def by_step(self, done: int, epochs: int, steps: int, warmup: float) -> Array:
        """The share of the next epoch's rate for each of its steps. It rises until `warmup`."""
        progress = (done + np.arange(steps + 1) / steps) / epochs
        rise = np.minimum(progress[1:] / warmup, 1) if warmup else 1
        return rise * np.array([self.at(p) for p in progress[:-1]]) / self.at(done / epochs)


class Constant(_Schedule):
    name: Literal["constant"] = "constant"


class DecayOnIncrease(_Schedule):
    name: Literal["decay_on_increase"] = "decay_on_increase"
    factor: Factor = 0.5
    watch: Literal["train_loss", "dev_loss"] = "train_loss"

    def share(self, past: Sequence[Epoch], epochs: int) -> float:
        rises = sum(after > before for before, after in pairwise(map(self._loss, past)))
        return self.factor**rises

    def _loss(self, epoch: Epoch) -> float:
        if self.watch == "train_loss":
            return epoch.train_loss
        if epoch.dev is None:
            raise NnexpError(
                "model.schedule.watch=dev_loss needs a dev split. Set data.dev_fraction above 0, "
                "or model.schedule.watch=train_loss."
            )
        return epoch.dev.loss


class Step(_Schedule):
    name: Literal["step"] = "step"
    factor: Factor = 0.5
    every: PositiveInt = 3

    def share(self, past: Sequence[Epoch], epochs: int) -> float:
        return self.factor ** (len(past) // self.every)


class Linear(_Schedule):
    name: Literal["linear"] = "linear"

    def at(self, progress: float) -> float:
        return 1 - progress


class Cosine(_Schedule):
    name: Literal["cosine"] = "cosine"

    def at(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


Schedule = Annotated[
    Constant | DecayOnIncrease | Step | Linear | Cosine, Field(discriminator="name")
]
