"""Stratified cuts that keep identical texts, and the rows of one group, on the same side."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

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
    clusters: list[Cluster], labels: Sequence[str], fraction: float
) -> tuple[list[Cluster], list[Cluster]]:
    """The clusters to keep, among which every class remains, and about `fraction` to hold out."""
    total = Counter(labels[i] for cluster in clusters for i in cluster)
    quota = {label: max(round(n * fraction), int(n >= 3)) for label, n in total.items()}
    taken = dict.fromkeys(total, 0)
    held: dict[int, Cluster] = {}

    def nears_quota(counts: dict[str, int]) -> bool:
        gain = 0
        for label, n in counts.items():
            short_by = quota[label] - taken[label]
            gain += abs(short_by) - abs(short_by - n)
        return gain > 0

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

    take(clusters, nears_quota)
    # Where every cluster of a class overshoots its quota, the smallest is better than none.
    if not all(taken.values()):
        take(sorted((c for c in clusters if c[0] not in held), key=len), fills_gap)
    return [cluster for cluster in clusters if cluster[0] not in held], list(held.values())


def deal_folds(clusters: list[Cluster], labels: Sequence[str], folds: int) -> list[int]:
    """Each cluster's fold. The largest go first, each to the fold with the least of its class."""
    class_sizes: dict[str, list[int]] = defaultdict(lambda: [0] * folds)
    sizes = [0] * folds
    fold_of = [0] * len(clusters)
    for c in sorted(range(len(clusters)), key=lambda c: -len(clusters[c])):
        counts = _label_counts(clusters[c], labels)
        main_class = class_sizes[max(counts, key=counts.__getitem__)]
        _, _, fold = min(zip(main_class, sizes, range(folds), strict=True))
        fold_of[c] = fold
        sizes[fold] += len(clusters[c])
        for label, n in counts.items():
            class_sizes[label][fold] += n
    return fold_of


def in_file_order(clusters: Iterable[Cluster]) -> list[int]:
    return sorted(i for cluster in clusters for i in cluster)


def _label_counts(cluster: Cluster, labels: Sequence[str]) -> dict[str, int]:
    if len(cluster) == 1:  # Nearly all are, and a Counter costs ten times as much.
        return {labels[cluster[0]]: 1}
    return Counter(labels[i] for i in cluster)
