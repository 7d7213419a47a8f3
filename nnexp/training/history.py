"""What an epoch reports."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class DevGrade:
    score: float
    loss: float
    higher_is_better: bool = True

    def beats(self, other: "DevGrade") -> bool:
        if self.score == other.score:
            return self.loss < other.loss
        return (self.score > other.score) == self.higher_is_better


@dataclass(frozen=True)
class Epoch:
    number: int
    lr: float
    train_loss: float
    seconds: float
    dev: DevGrade | None


OnEpoch = Callable[[Epoch], None]
