"""Examples are cut into splits and folds in one of two ways.

`Strata` cut at random and in proportion, and keep identical texts and the rows of one group on the
same side. A `Timeline` cuts the latest examples off, and keeps those of one time together.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate

Cluster = list[int]
"""A cluster holds the indices of examples that must stay together."""

Counts = Mapping[str, int]
"""Counts map each stratum to its number of examples."""


def text_key(text: str) -> str:
    """Return what is the same for texts that differ only in spacing, which no model sees."""
    return " ".join(text.split())


def shuffled_clusters(texts: Sequence[str], groups: Sequence[str], seed: int) -> list[Cluster]:
    """Join the examples that share a text or a group, directly or through others, and shuffle."""
    parent = list(range(len(texts)))  # a union-find forest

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
    never_tested = 0
    """Folds need this many clusters beside the one that each tests."""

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

        def priority(c: int) -> tuple[int, int]:
            return self._dealing_rank(main[c], total), -len(clusters[c])

        stratum_sizes: dict[str, list[int]] = defaultdict(lambda: [0] * folds)
        fold_sizes = [0] * folds
        fold_of = [0] * len(clusters)
        for c in sorted(range(len(clusters)), key=priority):
            sizes = list(zip(stratum_sizes[main[c]], fold_sizes, strict=True))
            fold = sizes.index(min(sizes))
            fold_of[c] = fold
            fold_sizes[fold] += len(clusters[c])
            for stratum, count in counts[c].items():
                stratum_sizes[stratum][fold] += count
        return fold_of

    def trains_for(self, tested_fold: int, fold: int) -> bool:
        """Tell whether `fold` may be trained on while another is tested."""
        return fold != tested_fold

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
        position = {}  # from 0 to 1, spread evenly within each stratum
        for i in sorted(shuffled, key=lambda i: total[rarest[i]]):
            is_new = not covered.issuperset(self.names[i])
            covered.update(self.names[i])
            position[i] = 0 if is_new else (placed[rarest[i]] + 0.5) / sizes[rarest[i]]
            placed[rarest[i]] += 1
        return sorted(shuffled, key=position.__getitem__)

    def counts(self, examples: Sequence[int]) -> Counts:
        """Count these examples by stratum. Being in none is a stratum too."""
        if len(examples) == 1:  # This is the usual case, and a Counter costs ten times as much.
            return dict.fromkeys(self.names[examples[0]] or [""], 1)
        return Counter(name for i in examples for name in self.names[i] or [""])

    def _fill_quotas(self, cut: "_Cut", clusters: list[Cluster]) -> None:
        cut.take(clusters, cut.nears_quota)

    def _main_stratum(self, counts: Counts, total: Counts) -> str:
        """Return the stratum by which a cluster with these counts is dealt to a fold."""
        return max(counts, key=counts.__getitem__)

    def _dealing_rank(self, stratum: str, total: Counts) -> int:
        """Return a number by which the strata are dealt to the folds, the lowest first."""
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

    def _dealing_rank(self, stratum: str, total: Counts) -> int:
        return total[stratum]


class _Cut:
    """A _Cut collects the clusters to hold out, up to a quota of examples for each stratum."""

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
            if not is_wanted(counts):
                continue
            if all(self.taken[s] + n < self.total[s] for s, n in counts.items()):
                self.held[cluster[0]] = cluster
                for stratum, count in counts.items():
                    self.taken[stratum] += count

    def rest_of(self, clusters: list[Cluster]) -> list[Cluster]:
        return [cluster for cluster in clusters if cluster[0] not in self.held]

    def nears_quota(self, counts: Counts) -> bool:
        """Tell whether holding these examples brings the strata nearer to their quotas in all."""
        gain = 0
        for stratum, count in counts.items():
            short_by = self.quota[stratum] - self.taken[stratum]
            gain += abs(short_by) - abs(short_by - count)
        return gain > 0

    def serves_rarest(self, counts: Counts) -> bool:
        """Tell whether their rarest stratum needs these examples, and the others can spare them."""
        rarest = min(counts, key=self.total.__getitem__)
        return self.nears_quota({rarest: counts[rarest]}) and all(
            self.taken[stratum] + count <= max(self.quota[stratum], self.total[stratum] / 2)
            for stratum, count in counts.items()
        )

    def fills_gap(self, counts: Counts) -> bool:
        """Tell whether these examples give the cut a stratum that it lacks, at a fair cost."""
        is_missing = not self.held or any(self.quota[s] and not self.taken[s] for s in counts)
        leaves_half = all(self.taken[s] + n <= self.total[s] / 2 for s, n in counts.items())
        return is_missing and leaves_half


class Timeline:
    """A Timeline cuts as `Strata` do, but from clusters that are in the order of their times."""

    def __init__(self, *, needs_dev: bool) -> None:
        self.never_tested = 2 if needs_dev else 1  # the first fold's train and dev

    def hold_out(
        self, clusters: list[Cluster], fraction: float
    ) -> tuple[list[Cluster], list[Cluster]]:
        """Return the earlier clusters, and the latest, which have about `fraction` of the rows."""
        start = _nearest_boundary(clusters, 1 - fraction, range(1, len(clusters)))
        return clusters[:start], clusters[start:]

    def deal_folds(self, clusters: list[Cluster], folds: int) -> list[int]:
        """Return each cluster's fold. The first of `folds + 1` periods is only trained on: -1."""
        fold_of = [-1] * len(clusters)
        earliest = self.never_tested
        for fold in range(folds):
            latest = len(clusters) - (folds - fold)  # which leaves a cluster for each later fold
            share_before = (fold + 1) / (folds + 1)
            start = _nearest_boundary(clusters, share_before, range(earliest, latest + 1))
            fold_of[start:] = [fold] * (len(clusters) - start)
            earliest = start + 1
        return fold_of

    def trains_for(self, tested_fold: int, fold: int) -> bool:
        return fold < tested_fold


def _nearest_boundary(clusters: list[Cluster], share: float, allowed: range) -> int:
    """Return the allowed position with nearest to `share` of the examples before it, or the end."""
    examples_before = [0, *accumulate(map(len, clusters))]
    goal = share * examples_before[-1]
    return min(allowed, key=lambda i: abs(examples_before[i] - goal), default=len(clusters))


def clusters_by_time(times: Sequence[float]) -> list[Cluster]:
    """Join the examples that have the same time, and put the earliest first."""
    clusters = defaultdict(list)
    for i, time in enumerate(times):
        clusters[time].append(i)
    return [clusters[time] for time in sorted(clusters)]
