"""Stratified cuts that keep identical texts, and the rows of one group, on the same side."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from nnexp.data.examples import Label

# The indices of examples that must stay together.
Cluster = list[int]


def text_key(text: str) -> str:
    """Texts that differ only in their spacing are the same to every model."""
    return " ".join(text.split())


def shuffled_clusters(texts: Sequence[str], groups: Sequence[str], seed: int) -> list[Cluster]:
    """Join examples that share a text or a group, directly or through others."""
    parent = list(range(len(texts)))

    def root(i: int) -> int:
        while parent[i] != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    for keys in map(text_key, texts), groups:
        first_with: dict[str, int] = {}
        for i, key in enumerate(keys):
            if key and (first := first_with.setdefault(key, i)) != i:
                parent[root(i)] = root(first)

    clusters = defaultdict(list)
    for i in range(len(texts)):
        clusters[root(i)].append(i)
    # Of all its methods, only `random` is promised to give the same values in every Python.
    generator = random.Random(seed)
    return sorted(clusters.values(), key=lambda _: generator.random())


def hold_out(
    clusters: list[Cluster], labels: Sequence[Label], fraction: float
) -> tuple[list[Cluster], list[Cluster]]:
    """The clusters to keep, among which every class remains, and about `fraction` to hold out."""
    total = _label_counts([i for cluster in clusters for i in cluster], labels)
    several = isinstance(labels[0], tuple)
    quota = {label: max(round(n * fraction), int(n >= 3 - several)) for label, n in total.items()}
    taken = dict.fromkeys(total, 0)
    held: dict[int, Cluster] = {}

    def nears_quota(counts: dict[str, int]) -> bool:
        gain = 0
        for label, n in counts.items():
            short_by = quota[label] - taken[label]
            gain += abs(short_by) - abs(short_by - n)
        return gain > 0

    def serves_rarest(counts: dict[str, int]) -> bool:
        """Iterative stratification: a commoner label makes up its share from later clusters."""
        rarest = min(counts, key=total.__getitem__)
        return nears_quota({rarest: counts[rarest]}) and all(
            taken[x] + n <= max(quota[x], total[x] / 2) for x, n in counts.items()
        )

    def fills_gap(counts: dict[str, int]) -> bool:
        is_missed = not held or any(quota[label] and not taken[label] for label in counts)
        return is_missed and all(
            taken[label] + n <= total[label] / 2 for label, n in counts.items()
        )

    def take(candidates: Iterable[Cluster], is_wanted: Callable[[dict[str, int]], bool]) -> None:
        for cluster in candidates:
            counts = _label_counts(cluster, labels)
            if is_wanted(counts) and all(taken[x] + n < total[x] for x, n in counts.items()):
                held[cluster[0]] = cluster
                for label, n in counts.items():
                    taken[label] += n

    if several:
        by_rarity = sorted(
            clusters, key=lambda c: min(map(total.__getitem__, _label_counts(c, labels)))
        )
        take(by_rarity, serves_rarest)
    else:
        take(clusters, nears_quota)
    # Where every cluster of a class overshoots its quota, the smallest is better than none.
    if not all(taken.values()):
        take(sorted((c for c in clusters if c[0] not in held), key=len), fills_gap)
    return [cluster for cluster in clusters if cluster[0] not in held], list(held.values())


def deal_folds(clusters: list[Cluster], labels: Sequence[Label], folds: int) -> list[int]:
    """Each cluster's fold. The largest go first, each to the fold with the least of its class."""
    class_sizes: dict[str, list[int]] = defaultdict(lambda: [0] * folds)
    sizes = [0] * folds
    fold_of = [0] * len(clusters)
    total = _label_counts(list(range(len(labels))), labels)
    all_counts = [_label_counts(cluster, labels) for cluster in clusters]
    if isinstance(labels[0], tuple):  # The rarest label stands for its set, and goes first.
        main = [min(counts, key=total.__getitem__) for counts in all_counts]
        order = [(total[label], -len(c)) for label, c in zip(main, clusters, strict=True)]
    else:
        main = [max(counts, key=counts.__getitem__) for counts in all_counts]
        order = [(0, -len(cluster)) for cluster in clusters]
    for c in sorted(range(len(clusters)), key=order.__getitem__):
        counts, main_class = all_counts[c], class_sizes[main[c]]
        _, _, fold = min(zip(main_class, sizes, range(folds), strict=True))
        fold_of[c] = fold
        sizes[fold] += len(clusters[c])
        for label, n in counts.items():
            class_sizes[label][fold] += n
    return fold_of


def in_file_order(clusters: Iterable[Cluster]) -> list[int]:
    return sorted(i for cluster in clusters for i in cluster)


def _label_counts(cluster: Cluster, labels: Sequence[Label]) -> dict[str, int]:
    if isinstance(labels[0], tuple):  # Having no label is a class of its own here.
        return Counter(name for i in cluster for name in labels[i] or ("",))
    if len(cluster) == 1:  # Nearly all are, and a Counter costs ten times as much.
        return {labels[cluster[0]]: 1}
    return Counter(labels[i] for i in cluster)
