"""Which labels are taken for which."""

from collections import Counter
from collections.abc import Sequence


class Confusion:
    """How often each gold label met each predicted one."""

    def __init__(self, gold: Sequence[str], predicted: Sequence[str]) -> None:
        self.counts = Counter(zip(gold, predicted, strict=True))
        self.support = Counter(gold)
        self.labels = sorted({*gold, *predicted})

    def by_gold_label(self) -> dict[str, dict[str, int]]:
        """The matrix without its zeros: gold label → predicted label → count."""
        rows: dict[str, dict[str, int]] = {}
        for (gold, predicted), count in sorted(self.counts.items()):
            rows.setdefault(gold, {})[predicted] = count
        return rows
