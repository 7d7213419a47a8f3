"""Cuts are stratified, and keep identical texts and the rows of one group on the same side."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

Cluster = list[int]
"""A cluster holds the indices of examples that must stay together."""

Counts = Mapping[str, int]
"""These say how many examples each stratum has."""


def text_key(text: str) -> str:
    """Return what is the same for texts that differ only in spacing, which no model sees."""
    return " ".join(text.split())


def shuffled_clusters(texts: Sequence[str], groups: Sequence[str], seed: int) -> list[Cluster]:
    """Join the examples that share a text or a group, directly or through others, and shuffle."""
    parent = list(range(len(texts)))

    def root(i: int) -> int:
        while parent[i] != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    for keys in map(text_key, texts), groups:
        first_with: dict[str, int] = {}
        for i, key in enumerate(keys):
            first = first_with.setdefault(key, i)
            if key and first != i:
                parent[root(i)] = root(first)

    clusters = defaultdict(list)
    for i in range(len(texts)):
        clusters[root(i)].append(i)
    # Of all its methods, only `random` is promised to give the same values in every Python.
    generator = random.Random(seed)
    return sorted(clusters.values(), key=lambda _: generator.random())


def in_file_order(clusters: Iterable[Cluster]) -> list[int]:
    return sorted(i for cluster in clusters for i in cluster)


class Strata:
    """Strata are the kinds of example that every cut keeps in proportion, such as the classes.

    `names` has the strata of each example. Here each has just one.
    """

    fewest_to_cut = 3
    """A stratum of this many examples gives at least one of them to every cut."""

    def __init__(self, names: Sequence[tuple[str, ...]]) -> None:
        self.names = names

    def hold_out(
        self, clusters: list[Cluster], fraction: float
    ) -> tuple[list[Cluster], list[Cluster]]:
        """Return the clusters to keep, which have every stratum, and about `fraction` to hold."""
        total = self.counts([i for cluster in clusters for i in cluster])
        cut = _Cut(self, total, fraction)
        self._fill_quotas(cut, clusters)
        # Where every cluster of a stratum overshoots its quota, the smallest is better than none.
        if not all(cut.taken.values()):
            cut.take(sorted(cut.rest_of(clusters), key=len), cut.fills_gap)
        return cut.rest_of(clusters), list(cut.held.values())

    def deal_folds(self, clusters: list[Cluster], folds: int) -> list[int]:
        """Return each cluster's fold. Each goes to the fold that has the least of its stratum."""
        total = self.counts(range(len(self.names)))
        counts = [self.counts(cluster) for cluster in clusters]
        main = [self._main_stratum(of_cluster, total) for of_cluster in counts]

        def turn(c: int) -> tuple[int, int]:
            return self._turn_of(main[c], total), -len(clusters[c])

        stratum_sizes: dict[str, list[int]] = defaultdict(lambda: [0] * folds)
        fold_sizes = [0] * folds
        fold_of = [0] * len(clusters)
        for c in sorted(range(len(clusters)), key=turn):
            _, _, fold = min(zip(stratum_sizes[main[c]], fold_sizes, range(folds), strict=True))
            fold_of[c] = fold
            fold_sizes[fold] += len(clusters[c])
            for stratum, count in counts[c].items():
                stratum_sizes[stratum][fold] += count
        return fold_of

    def sampling_order(self, seed: int) -> list[int]:
        """Order the examples so that any first few are a stratified sample.

        An example of each stratum comes first, and then the strata take turns in proportion.
        """
        generator = random.Random(seed)
        shuffled = sorted(range(len(self.names)), key=lambda _: generator.random())
        total = Counter(name for names in self.names for name in names)
        rarest = [min(names, key=total.__getitem__, default="") for names in self.names]
        sizes = Counter(rarest)
        placed: Counter[str] = Counter()
        covered: set[str] = set()
        position = {}
        for i in sorted(shuffled, key=lambda i: total[rarest[i]]):
            is_new = not covered.issuperset(self.names[i])
            covered.update(self.names[i])
            position[i] = 0 if is_new else (placed[rarest[i]] + 0.5) / sizes[rarest[i]]
            placed[rarest[i]] += 1
        return sorted(shuffled, key=position.__getitem__)

    def counts(self, examples: Sequence[int]) -> Counts:
        """Count these examples by stratum. Being in none is a stratum too."""
        if len(examples) == 1:  # Nearly all clusters are, and a Counter costs ten times as much.
            return dict.fromkeys(self.names[examples[0]] or [""], 1)
        return Counter(name for i in examples for name in self.names[i] or [""])

    def _fill_quotas(self, cut: "_Cut", clusters: list[Cluster]) -> None:
        cut.take(clusters, cut.nears_quota)

    def _main_stratum(self, counts: Counts, total: Counts) -> str:
        return max(counts, key=counts.__getitem__)

    def _turn_of(self, stratum: str, total: Counts) -> int:
        return 0


class OverlappingStrata(Strata):
    """Here an example may be in any number of strata, and its rarest one is served first.

    This is iterative stratification: a commoner stratum makes up its share from later clusters.
    """

    fewest_to_cut = 2

    def _fill_quotas(self, cut: "_Cut", clusters: list[Cluster]) -> None:
        def rarity(cluster: Cluster) -> int:
            return min(cut.total[stratum] for stratum in self.counts(cluster))

        cut.take(sorted(clusters, key=rarity), cut.serves_rarest)

    def _main_stratum(self, counts: Counts, total: Counts) -> str:
        return min(counts, key=total.__getitem__)

    def _turn_of(self, stratum: str, total: Counts) -> int:
        return total[stratum]


class _Cut:
    """A cut in the making holds some clusters, and has a quota of examples for each stratum."""

    def __init__(self, strata: Strata, total: Counts, fraction: float) -> None:
        self.strata, self.total = strata, total
        self.quota = {
            stratum: max(round(size * fraction), 1 if size >= strata.fewest_to_cut else 0)
            for stratum, size in total.items()
        }
        self.taken = dict.fromkeys(total, 0)
        self.held: dict[int, Cluster] = {}  # by their first example

    def take(self, candidates: Iterable[Cluster], is_wanted: Callable[[Counts], bool]) -> None:
        """Hold each cluster that is wanted, unless that would leave none of some stratum."""
        for cluster in candidates:
            counts = self.strata.counts(cluster)
            if is_wanted(counts) and all(
                self.taken[s] + n < self.total[s] for s, n in counts.items()
            ):
                self.held[cluster[0]] = cluster
                for stratum, count in counts.items():
                    self.taken[stratum] += count

    def rest_of(self, clusters: list[Cluster]) -> list[Cluster]:
        return [cluster for cluster in clusters if cluster[0] not in self.held]

    def nears_quota(self, counts: Counts) -> bool:
        gain = 0
        for stratum, count in counts.items():
            short_by = self.quota[stratum] - self.taken[stratum]
            gain += abs(short_by) - abs(short_by - count)
        return gain > 0

    def serves_rarest(self, counts: Counts) -> bool:
        rarest = min(counts, key=self.total.__getitem__)
        return self.nears_quota({rarest: counts[rarest]}) and all(
            self.taken[stratum] + count <= max(self.quota[stratum], self.total[stratum] / 2)
            for stratum, count in counts.items()
        )

    def fills_gap(self, counts: Counts) -> bool:
        is_missing = not self.held or any(self.quota[s] and not self.taken[s] for s in counts)
        leaves_half = all(self.taken[s] + n <= self.total[s] / 2 for s, n in counts.items())
        return is_missing and leaves_half
