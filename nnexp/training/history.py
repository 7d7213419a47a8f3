"""What an epoch reports."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class DevGrade:
    """`balanced_score` decides in place of `score` for a model that weighs its classes."""

    score: float
    loss: float
    higher_is_better: bool = True
    balanced_score: float | None = None

    def beats(self, other: "DevGrade") -> bool:
        ours, theirs = (
            g.score if g.balanced_score is None else g.balanced_score for g in (self, other)
        )
        if ours == theirs:
            return self.loss < other.loss
        return (ours > theirs) == self.higher_is_better


@dataclass(frozen=True)
class Epoch:
    number: int
    lr: float
    train_loss: float
    seconds: float
    dev: DevGrade | None


OnEpoch = Callable[[Epoch], None]
