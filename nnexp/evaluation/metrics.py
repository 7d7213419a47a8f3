"""The scores that runs are graded and selected by."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean


def higher_is_better(metric: str) -> bool:
    return metric != "perplexity"


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    support: int


class Confusion:
    """How often each gold label met each predicted one.

    Labels are compared as strings, so one that a model never saw simply counts as wrong.
    """

    def __init__(self, gold: Sequence[str], predicted: Sequence[str]) -> None:
        self.counts = Counter(zip(gold, predicted, strict=True))
        self._gold, self._predicted = Counter(gold), Counter(predicted)
        self.labels = sorted(self._gold.keys() | self._predicted.keys())

    @property
    def accuracy(self) -> float:
        return sum(self.counts[label, label] for label in self.labels) / self._gold.total()

    @property
    def macro_f1(self) -> float:
        """The mean F1 over every label that is gold or predicted."""
        return fmean(scores.f1 for scores in self.per_class().values())

    def per_class(self) -> dict[str, ClassScores]:
        return {label: self._scores(label) for label in self.labels}

    def by_gold_label(self) -> dict[str, dict[str, int]]:
        """The matrix without its zeros: gold label → predicted label → count."""
        rows: dict[str, dict[str, int]] = {}
        for (gold, predicted), count in sorted(self.counts.items()):
            rows.setdefault(gold, {})[predicted] = count
        return rows

    def _scores(self, label: str) -> ClassScores:
        right, gold, predicted = (
            self.counts[label, label],
            self._gold[label],
            self._predicted[label],
        )
        return ClassScores(
            precision=right / max(predicted, 1),
            recall=right / max(gold, 1),
            f1=2 * right / (gold + predicted),
            support=gold,
        )
