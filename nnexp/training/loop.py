"""The epoch loop of every iterative model: schedule, dev grading, early stopping, best epoch."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from nnexp.errors import NnexpError
from nnexp.training.history import DevGrade, Epoch, OnEpoch
from nnexp.training.schedules import Constant, DecayOnIncrease, Schedule
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings

Restore = Callable[[], object]
Epochs = Annotated[int, Field(ge=0, le=100_000)]


class EpochSettings(Settings):
    epochs: Epochs = 10
    lr: PositiveFloat = 0.1
    schedule: Schedule = Constant()
    patience: PositiveInt | None = None
    shuffle: bool = True

    @property
    def needs_dev(self) -> bool:
        return isinstance(self.schedule, DecayOnIncrease) and self.schedule.watch == "dev_loss"

    def order(self, examples: int, rng: np.random.Generator) -> Array:
        return rng.permutation(examples) if self.shuffle else np.arange(examples)


@dataclass(frozen=True)
class Supervision:
    """What steers and watches the loop. `replay` repeats an earlier fit's epochs and rates."""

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
    past: list[Epoch] = []
    best: DevGrade | None = None
    kept = 0
    restore: Restore | None = None
    for number in range(1, (len(supervision.replay) or settings.epochs) + 1):
        if supervision.replay:
            lr = supervision.replay[number - 1].lr
        else:
            lr = settings.lr * settings.schedule.share(past, settings.epochs)
        past.append(epoch := _run(number, lr, run_epoch, supervision))
        if supervision.on_epoch:
            supervision.on_epoch(epoch)
        if epoch.dev is None:
            kept = number
        elif best is None or epoch.dev.beats(best):
            best, kept, restore = epoch.dev, number, snapshot()
        elif number - kept == settings.patience:
            break
    if restore and kept < len(past):
        restore()
    return past[:kept]


def snapshot_of(array: Array) -> Restore:
    copy = array.copy()
    return lambda: np.copyto(array, copy)


def _run(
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
