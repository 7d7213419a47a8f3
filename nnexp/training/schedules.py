"""The `model/schedule` group. Each gives the share of `model.lr` to use in the next epoch."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from nnexp.errors import NnexpError
from nnexp.settings import Settings
from nnexp.training.history import Epoch

Factor = Annotated[float, Field(gt=0, le=1)]


class Constant(Settings):
    name: Literal["constant"] = "constant"

    def share(self, past: Sequence[Epoch], epochs: int) -> float:
        return 1.0


class DecayOnIncrease(Settings):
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


class Step(Settings):
    name: Literal["step"] = "step"
    factor: Factor = 0.5
    every: PositiveInt = 3

    def share(self, past: Sequence[Epoch], epochs: int) -> float:
        return self.factor ** (len(past) // self.every)


class Linear(Settings):
    name: Literal["linear"] = "linear"

    def share(self, past: Sequence[Epoch], epochs: int) -> float:
        return 1 - len(past) / epochs


class Cosine(Settings):
    name: Literal["cosine"] = "cosine"

    def share(self, past: Sequence[Epoch], epochs: int) -> float:
        return (1 + math.cos(math.pi * len(past) / epochs)) / 2


Schedule = Annotated[
    Constant | DecayOnIncrease | Step | Linear | Cosine, Field(discriminator="name")
]
