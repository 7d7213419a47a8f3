"""This module has the training loop, with learning-rate schedules and early stopping on dev."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from nnexp.errors import NnexpError
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

Epochs = Annotated[int, Field(ge=0, le=100_000)]
Factor = Annotated[float, Field(gt=0, le=1)]
Restore = Callable[[], object]
"""A Restore function resets a model's weights to those of an earlier snapshot."""


@dataclass(frozen=True)
class DevGrade:
    """A DevGrade holds a model's score and loss on dev.

    `balanced_score` is the class-weighted accuracy, which is set only where the model has a
    `class_weight` and the metric is accuracy. Epochs are then compared by it instead of `score`.
    """

    score: float
    loss: float
    higher_is_better: bool = True
    balanced_score: float | None = None

    def beats(self, other: "DevGrade") -> bool:
        """Say whether this has the better score, or the same score and a lower loss."""
        if self._deciding_score == other._deciding_score:
            return self.loss < other.loss
        return (self._deciding_score > other._deciding_score) == self.higher_is_better

    @property
    def _deciding_score(self) -> float:
        return self.score if self.balanced_score is None else self.balanced_score


@dataclass(frozen=True)
class Epoch:
    number: int
    lr: float
    train_loss: float
    seconds: float
    dev: DevGrade | None


OnEpoch = Callable[[Epoch], None]


class _Schedule(Settings):
    """A schedule, from the group `model/schedule`, multiplies `model.lr` as training goes on."""

    def multiplier(self, history: Sequence[Epoch], epochs: int) -> float:
        """Return the factor on `model.lr` for the epoch that follows those in `history`."""
        return self.curve(len(history) / epochs)

    def curve(self, progress: float) -> float:
        """Return the factor at `progress`, from 0 to 1. Only smooth schedules override this."""
        return 1.0

    def step_multipliers(self, epochs_done: int, epochs: int, steps: int, warmup: float) -> Array:
        """Return a factor on the next epoch's learning rate, for each of that epoch's steps.

        The rate follows `curve` within the epoch. It also rises linearly from 0 over the first
        `warmup` fraction of all training.
        """
        progress = (epochs_done + np.arange(steps + 1) / steps) / epochs
        rise = np.minimum(progress[1:] / warmup, 1) if warmup else 1
        curve = np.array([self.curve(p) for p in progress[:-1]])
        return rise * curve / self.curve(epochs_done / epochs)


class Constant(_Schedule):
    name: Literal["constant"] = "constant"


class DecayOnIncrease(_Schedule):
    name: Literal["decay_on_increase"] = "decay_on_increase"
    factor: Factor = 0.5
    watch: Literal["train_loss", "dev_loss"] = "train_loss"

    def multiplier(self, history: Sequence[Epoch], epochs: int) -> float:
        losses = [self._watched_loss(epoch) for epoch in history]
        increases = sum(after > before for before, after in pairwise(losses))
        return self.factor**increases

    def _watched_loss(self, epoch: Epoch) -> float:
        if self.watch == "train_loss":
            return epoch.train_loss
        if epoch.dev is None:
            raise NnexpError(
                "model.schedule.watch=dev_loss needs a dev split. Set data.dev_fraction above 0, "
                "or model.schedule.watch=train_loss."
            )
        return epoch.dev.loss


class StepDecay(_Schedule):
    name: Literal["step"] = "step"
    factor: Factor = 0.5
    every: PositiveInt = 3

    def multiplier(self, history: Sequence[Epoch], epochs: int) -> float:
        return self.factor ** (len(history) // self.every)


class LinearDecay(_Schedule):
    name: Literal["linear"] = "linear"

    def curve(self, progress: float) -> float:
        return 1 - progress


class CosineDecay(_Schedule):
    name: Literal["cosine"] = "cosine"

    def curve(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


LrSchedule = Annotated[
    Constant | DecayOnIncrease | StepDecay | LinearDecay | CosineDecay, Field(discriminator="name")
]


class EpochSettings(Settings):
    epochs: Epochs = 10
    lr: PositiveFloat = 0.1
    schedule: LrSchedule = Constant()
    patience: PositiveInt | None = None
    shuffle: bool = True

    @property
    def needs_dev(self) -> bool:
        return isinstance(self.schedule, DecayOnIncrease) and self.schedule.watch == "dev_loss"

    def order(self, count: int, rng: np.random.Generator) -> Array:
        """Return the order in which an epoch visits `count` examples or batches."""
        return rng.permutation(count) if self.shuffle else np.arange(count)


@dataclass(frozen=True)
class Supervision:
    """Supervision holds the training loop's callbacks. A model without epochs can ignore it.

    Args:
        grade_dev: Scores the current weights on dev. It is None where there is no dev split.
        on_epoch: Is called with each epoch's report, unless it is None.
        replay: For a refit, the first fit's epochs up to its best. If there are any, the model
            trains for just as many, at their learning rates.
    """

    grade_dev: Callable[[], DevGrade] | None = None
    on_epoch: OnEpoch | None = None
    replay: Sequence[Epoch] = ()


def train_epochs(
    settings: EpochSettings,
    supervision: Supervision,
    run_epoch: Callable[[float], float],
    snapshot: Callable[[], Restore],
) -> list[Epoch]:
    """Leave the model at its best dev epoch, or the last, and return the epochs up to that one.

    `run_epoch` takes a learning rate and returns the mean training loss. `snapshot` returns a
    function that puts the present weights back.
    """
    history: list[Epoch] = []
    best_grade: DevGrade | None = None
    best_number = 0
    restore_best: Restore | None = None
    epochs = len(supervision.replay) or settings.epochs
    for number in range(1, epochs + 1):
        if supervision.replay:
            lr = supervision.replay[number - 1].lr
        else:
            lr = settings.lr * settings.schedule.multiplier(history, epochs)
        epoch = _run_and_grade(number, lr, run_epoch, supervision)
        history.append(epoch)
        if supervision.on_epoch:
            supervision.on_epoch(epoch)
        if epoch.dev is None:
            best_number = number
        elif best_grade is None or epoch.dev.beats(best_grade):
            best_grade, best_number = epoch.dev, number
            restore_best = snapshot()
        elif number - best_number == settings.patience:
            break
    if restore_best and best_number < len(history):
        restore_best()
    return history[:best_number]


def snapshot_of(array: Array) -> Restore:
    copy = array.copy()
    return lambda: np.copyto(array, copy)


def _run_and_grade(
    number: int, lr: float, run_epoch: Callable[[float], float], supervision: Supervision
) -> Epoch:
    start = time.perf_counter()
    # Overflow is reported below, once and in the user's terms.
    with np.errstate(all="ignore"):
        loss = run_epoch(lr)
        seconds = time.perf_counter() - start
        dev = supervision.grade_dev() if supervision.grade_dev and math.isfinite(loss) else None
    if not math.isfinite(loss) or (dev and not math.isfinite(dev.loss)):
        raise NnexpError(
            f"Training diverged in epoch {number}: the loss is no longer finite. "
            f"Try a lower learning rate, such as model.lr={lr / 10:g}."
        )
    return Epoch(number, lr, loss, seconds, dev)
