"""Stratified cuts that keep identical texts, and the rows of one group, on the same side."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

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
    left = Counter(labels[i] for cluster in clusters for i in cluster)
    wanted = {label: max(round(n * fraction), int(n >= 3)) for label, n in left.items()}
    kept, held, spare = [], [], []
    for cluster in clusters:
        counts = _label_counts(cluster, labels)
        can_go = all(n < left[label] for label, n in counts.items())
        gain = sum(abs(wanted[label]) - abs(wanted[label] - n) for label, n in counts.items())
        if can_go and gain > 0:
            held.append(cluster)
            for label, n in counts.items():
                left[label] -= n
                wanted[label] -= n
        else:
            kept.append(cluster)
            if can_go:
                spare.append(cluster)

    # A class whose clusters all overshoot is still better graded than left out.
    ungraded = set(left) - {labels[i] for cluster in held for i in cluster}
    for cluster in sorted(spare, key=len) if ungraded else ():
        counts = _label_counts(cluster, labels)
        is_wanted = not held or any(label in ungraded and wanted[label] for label in counts)
        if is_wanted and all(2 * n <= left[label] for label, n in counts.items()):
            held.append(cluster)
            left.subtract(counts)
            ungraded -= set(counts)
    taken = {cluster[0] for cluster in held}
    return [cluster for cluster in kept if cluster[0] not in taken], held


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
