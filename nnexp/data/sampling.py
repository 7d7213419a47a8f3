"""Smaller training sets, for learning curves."""

import hashlib
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from nnexp.data.examples import Dataset, Label, names_of
from nnexp.data.labels import classes_in
from nnexp.errors import NnexpError

_MOST_SAMPLES = 5


def suitable_sizes(dataset: Dataset) -> list[int]:
    """Round sizes, each about twice the last, from two examples a class to well short of all."""
    least, most = max(2 * len(classes_in(dataset.train.labels)), 10), 0.7 * len(dataset.train)
    round_sizes = (digit * 10**power for power in range(1, 9) for digit in (1, 2, 5))
    return [size for size in round_sizes if least <= size <= most][-_MOST_SAMPLES:]


def sampled(dataset: Dataset, size: int | float | None, seed: int) -> Dataset:
    """The data set with `size` training examples or, for a float, that share of them.

    A sample is stratified, and for one seed lies within every larger one.
    """
    train = dataset.train
    count = max(round(size * len(train)), 1) if isinstance(size, float) else size
    if count is None or count >= len(train):
        return dataset
    order = _in_order_of_choice(train.labels or ("",) * len(train), seed)
    sample = train.take(sorted(order[:count]))
    if len(classes_in(sample.labels)) == 1 and dataset.task == "classification":
        raise NnexpError(f"data.train_size={size} leaves one example to train on. Raise it.")
    own = hashlib.sha256(f"{dataset.fingerprint} {size!r}".encode()).hexdigest()[:8]
    return replace(dataset, train=sample, fingerprint=source_of(dataset.fingerprint) + own)


def source_of(fingerprint: str) -> str:
    """The part of a fingerprint that a data set shares with its samples."""
    return fingerprint[:24]


def _in_order_of_choice(labels: Sequence[Label], seed: int) -> list[int]:
    """First an example of each class, then the classes interleaved in proportion."""
    generator = random.Random(seed)
    shuffled = sorted(range(len(labels)), key=lambda _: generator.random())
    counts = Counter(name for label in labels for name in names_of(label))
    # An example with several labels stands for its rarest.
    strata = [min(names_of(label), key=counts.__getitem__, default="") for label in labels]
    sizes = Counter(strata)
    rank: Counter[str] = Counter()
    covered: set[str] = set()
    place = {}
    for i in sorted(shuffled, key=lambda i: counts[strata[i]]):
        is_new = not covered.issuperset(names_of(labels[i]))
        covered.update(names_of(labels[i]))
        place[i] = 0 if is_new else (rank[strata[i]] + 0.5) / sizes[strata[i]]
        rank[strata[i]] += 1
    return sorted(shuffled, key=place.__getitem__)
