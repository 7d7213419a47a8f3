"""Loading turns data settings into the splits that one run sees."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from nnexp.data import corpora
from nnexp.data.examples import Examples
from nnexp.data.files import (
    described,
    guessed_roles,
    read_splits,
    remembered_columns,
    unread_columns,
)
from nnexp.data.formats.sources import errors_naming, files_under, sources
from nnexp.data.frames import table_digests
from nnexp.data.groups import with_groups
from nnexp.data.labels import LabelRules
from nnexp.data.reading import DataFile
from nnexp.data.settings import DataSettings
from nnexp.data.splits import (
    Cluster,
    Strata,
    Timeline,
    clusters_by_time,
    in_file_order,
    shuffled_clusters,
)
from nnexp.data.times import parse_times
from nnexp.data.unread import Uncut, uncut
from nnexp.errors import NnexpError
from nnexp.utils.wording import counted

_MOST_SAMPLE_SIZES = 5


@dataclass(frozen=True)
class Dataset:
    """A Dataset holds the splits that one run sees.

    Its three kinds of hash are each the same for all folds of a cross-validation:

    - `fingerprint` stands for the whole content, and for how it is cut.
    - `split_keys` has a few hashes for dev and for test. Two data sets that share any one of a
      split's hashes have the very same examples in it, whatever else differs.
    - `grouping` stands for the groups, which the fingerprint covers only as far as they move a cut.
    """

    name: str
    task: LabelRules
    train: Examples
    dev: Examples | None
    test: Examples
    fingerprint: str
    split_keys: Mapping[str, list[str]] = field(default_factory=dict)
    grouping: str = ""
    columns: Mapping[str, Any] = field(default_factory=dict)  # for a model to find its texts by
    dev_from_train: bool = False  # whether nnexp split dev off the training data
    label_names: Mapping[str, str] = field(default_factory=dict)  # of labels that were numbers
    guessed: tuple[str, ...] = ()  # the roles whose column was found by a synonym
    unread_columns: tuple[str, ...] = ()
    uncut: Uncut = field(default_factory=Uncut, compare=False, repr=False)
    dev_folds: int | None = None  # if set, dev is train, which is cross-validated in so many folds
    label_descriptions: Mapping[str, str] = field(default_factory=dict)
    has_only_descriptions: bool = False  # whether they are all that train holds


def load_dataset(
    settings: DataSettings, task: LabelRules, given: Mapping[str, Any] | None = None
) -> Dataset:
    """Read and cut a data set, with all of its training examples whatever `train_size` says.

    `given` has tables in memory, by split, in place of files.
    """
    given = {split: table for split, table in (given or {}).items() if table is not None}
    if settings.train is None and "train" not in given:
        raise NnexpError(f"data={settings.name} needs a file to train on: add data.train=FILE.")
    if settings.folds and settings.fold is None:
        raise NnexpError(f"Choose one of the {settings.folds} folds with data.fold.")
    if settings.folds and given.keys() - {"train"}:
        raise NnexpError("data.folds cuts dev and test from train. Leave out either them or it.")
    settings = settings.with_absolute_paths()
    corpora.fetch(settings)
    unfolded = settings.model_copy(update={"fold": None, "train_size": None, "metric": None})
    if given:
        cutter = _Cutter(unfolded, task, given)
    else:
        stamps = tuple(_stamp(corpora.locate(file)) for file in settings.paths())
        cutter = _cached_cutter(unfolded, task, stamps)
    return cutter.single_cut if settings.fold is None else cutter.fold(settings.fold)


def suitable_sizes(dataset: Dataset) -> list[int]:
    """Return round sizes for a learning curve, from two examples a class to well short of all."""
    least = max(2 * len(dataset.task.classes(dataset.train.labels)), 10)
    most = 0.7 * len(dataset.train)
    round_sizes = (digit * 10**power for power in range(1, 9) for digit in (1, 2, 5))
    return [size for size in round_sizes if least <= size <= most][-_MOST_SAMPLE_SIZES:]


def sampled(dataset: Dataset, size: int | float | None, seed: int) -> Dataset:
    """Return the data set with `size` training examples or, for a float, that share of them.

    A sample is stratified, and for one seed lies within every larger one.
    """
    train = dataset.train
    count = max(round(size * len(train)), 1) if isinstance(size, float) else size
    if count is None or count >= len(train):
        return dataset
    order = dataset.task.strata(train.labels, len(train)).sampling_order(seed)
    sample = train.take(sorted(order[:count]))
    try:
        dataset.task.check_training_labels(sample.labels)
    except NnexpError:
        left = "one example" if count == 1 else "examples of just one label"
        raise NnexpError(f"data.train_size={size} leaves {left} to train on. Raise it.") from None
    of_size = hashlib.sha256(f"{dataset.fingerprint} {size!r}".encode()).hexdigest()[:8]
    return replace(dataset, train=sample, fingerprint=source_of(dataset.fingerprint) + of_size)


def source_of(fingerprint: str) -> str:
    """Return the part of a fingerprint that a data set shares with its samples."""
    return fingerprint[:24]


class _Cutter:
    """A cutter reads a data set's files once, and cuts from train the splits that they lack."""

    def __init__(self, settings: DataSettings, task: LabelRules, given: Mapping[str, Any]) -> None:
        corpora.verify(settings)
        self.settings, self.task, self.given = settings, task, given
        files = read_splits(settings, task, given)
        self.files = with_groups(files, settings.group_pattern, similar=settings.group_similar)
        self.file: DataFile = self.files["train"]
        self.read = {split: file.examples for split, file in self.files.items()}
        self.pool = self.read["train"]  # which the missing splits are cut from

    @cached_property
    def single_cut(self) -> Dataset:
        """Return the data set where there are no folds. Test is cut first, and then dev."""
        dev, test = self.read.get("dev"), self.read.get("test")
        kept = None  # the clusters left for train, once anything is cut
        if test is None:
            kept, test = self._cut(self._clusters, "test", self.settings.test_fraction)
        if dev is None and self.settings.dev_fraction and not self.settings.dev_folds:
            kept, dev = self._cut(kept or self._clusters, "dev", self.settings.dev_fraction)
        train = self.pool.take(in_file_order(kept)) if kept else self.pool
        keys = {"test": self._keys_of("test", test)}
        if dev:
            keys["dev"] = self._keys_of("dev", dev)
        return self._dataset(train, dev, test, self._fingerprint(train, dev, test), keys)

    def fold(self, fold: int) -> Dataset:
        held: list[Cluster] = []
        kept: list[Cluster] = []
        for cluster, its_fold in zip(self._clusters, self._fold_of, strict=True):
            if its_fold == fold:
                held.append(cluster)
            elif self._method.trains_for(fold, its_fold):
                kept.append(cluster)
        dev = None
        if self.settings.dev_fraction and not self.settings.dev_folds:
            kept, dev = self._cut(kept, "dev", self.settings.dev_fraction)
        train, test = self.pool.take(in_file_order(kept)), self.pool.take(in_file_order(held))
        return self._dataset(train, dev, test, *self._hashes_of_folds)

    @cached_property
    def _clusters(self) -> list[Cluster]:
        if not self.settings.time_column:
            return shuffled_clusters(self.pool.texts, self.pool.groups, self.settings.split_seed)

        def place(i: int) -> str:
            title = described(self.settings, "train")
            return f"{title}: {self.file.line_of(i)}"

        return clusters_by_time(parse_times(self.pool.times, place))

    @cached_property
    def _method(self) -> Strata | Timeline:
        if self.settings.time_column:
            return Timeline(needs_dev=self.settings.dev_fraction > 0)
        return self.task.strata(self.pool.labels, len(self.pool))

    @cached_property
    def _fold_of(self) -> list[int]:
        folds = self.settings.folds or 1
        if folds + self._method.never_tested > len(self._clusters):
            raise self._too_small(f"{folds} folds", "lower data.folds")
        return self._method.deal_folds(self._clusters, folds)

    @cached_property
    def _hashes_of_folds(self) -> tuple[str, dict[str, list[str]]]:
        """Return the fingerprint and the split keys, which all folds share."""
        test_cuts = [self._clusters, self._fold_of]
        dev_cuts = [*test_cuts, self.settings.dev_fraction]
        keys = {
            "test": self._keys_of("train", self.pool, *test_cuts),
            "dev": self._keys_of("train", self.pool, *dev_cuts),
        }
        return self._fingerprint(self.pool, *dev_cuts), keys

    def _cut(
        self, clusters: list[Cluster], split: str, fraction: float
    ) -> tuple[list[Cluster], Examples]:
        """Return the clusters that are left, and the examples of the new split."""
        kept, held = self._method.hold_out(clusters, fraction)
        if not held:
            without = " or set data.dev_fraction=0, or sweep few_shot" if split == "dev" else ""
            raise self._too_small(f"a {split} split", f"give data.{split}=FILE{without}")
        return kept, self.pool.take(in_file_order(held))

    def _too_small(self, goal: str, fix: str) -> NnexpError:
        if self.settings.time_column:
            return NnexpError(
                f"{described(self.settings, 'train')}: data.time_column has "
                f"{counted(len(self._clusters), 'distinct time')}, too few to cut {goal} from "
                f"later times than train. Give finer times, or {fix}."
            )
        advice = self.task.misreading(self.pool.labels) or f"Add examples, or {fix}."
        if self.task.classes(self.pool.labels):
            goal += " and still train on every class"
        return NnexpError(
            f"{described(self.settings, 'train')}: too few examples to cut {goal}. "
            f"It has {counted(len(self.pool), 'example')} in "
            f"{counted(len(self._clusters), 'distinct text')} or groups. "
            f"{advice[0].upper()}{advice[1:]}"
        )

    def _dataset(
        self,
        train: Examples,
        dev: Examples | None,
        test: Examples,
        fingerprint: str,
        split_keys: Mapping[str, list[str]],
    ) -> Dataset:
        settings, options = self.settings, self.settings.read_options(self.task)
        with errors_naming(described(settings, "train")):
            self.task.check_training_labels(train.labels)
        return Dataset(
            settings.name,
            self.task,
            train,
            dev,
            test,
            fingerprint,
            split_keys,
            self._grouping,
            columns=remembered_columns(self.file, options),
            dev_from_train=dev is not None and "dev" not in self.read,
            label_names=self.file.label_names,
            guessed=guessed_roles(self.file, options),
            unread_columns=unread_columns(self.file, settings.split_column),
            uncut=self._uncut,
        )

    @cached_property
    def _uncut(self) -> Uncut:
        paths = {split: corpora.locate(file) for split, file in self.settings.files().items()}
        origins = {**paths, **self.given}
        # A split that has no file of its own is a part of train's.
        files = {
            split: (file, origins.get(split, origins["train"]))
            for split, file in self.files.items()
            if split != "dev"
        }
        options = self.settings.read_options(self.task)
        return uncut(files, replace(options, split_column=self.settings.split_column))

    def _fingerprint(self, *parts: object) -> str:
        """Hash the splits, or the pool and its cuts. Stored runs depend on every detail of this."""
        kind = f"{self.task.name} of pairs" if "pair" in self.file.columns else self.task.name
        if self.task.unknown_label:
            kind += f", or else {self.task.unknown_label}"
        contents = [self._content_of(p) if isinstance(p, Examples) else p for p in parts]
        return _digest(kind, *contents)

    def _content_of(self, examples: Examples) -> list[object]:
        content: list[object] = [examples.texts, examples.labels]
        if self.settings.id_column:
            content.append(examples.ids)
        if self.settings.slice_column:
            content.append(examples.slices)
        if examples.features:
            content.append(examples.features)
        return content

    @cached_property
    def _grouping(self) -> str:
        groups = [examples.groups for examples in self.read.values()]
        return _digest(groups) if any(groups) else ""

    def _keys_of(self, split: str, examples: Examples, *cuts: object) -> list[str]:
        """Hash a split by its texts, and also by its rows of the source, whatever is read there."""
        if not self.task.has_labels:  # A language model's score depends on its training vocabulary.
            return []
        source = split if split in self.given or split in self.settings.files() else "train"
        file = self.files[split if split in self.files else "train"]
        line_of_id = dict(zip(file.examples.ids, file.line_numbers, strict=True))
        lines = [line_of_id[name] for name in examples.ids]
        labelled = _digest(self.task.name, examples.labels, *cuts)
        keys = [_digest(examples.texts, labelled)]
        return keys + [_digest(digest, lines, labelled) for digest in self._source_digests(source)]

    def _source_digests(self, split: str) -> list[str]:
        """Return hashes of a split's table or file. Any one of them is enough to recognize it."""
        if split in self.given:
            return table_digests(self.given[split])
        parts = []
        for source in sources(corpora.locate(self.settings.files()[split])):
            parts += [source.member, source.parts, *map(_file_digest, files_under(source.path))]
        return [_digest(parts)]


@lru_cache(maxsize=4)
def _cached_cutter(settings: DataSettings, task: LabelRules, stamps: object) -> _Cutter:
    """Return a cutter. `stamps` only keys the cache, so that a changed file is read again."""
    return _Cutter(settings, task, {})


def _stamp(path: Path) -> object:
    """Return the size and the time of change of every file under a path."""
    with errors_naming(path):
        stats = {file: file.stat() for source in sources(path) for file in files_under(source.path)}
    return tuple((file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items())


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(json.dumps([part]).encode())
    return digest.hexdigest()[:32]


def _file_digest(file: Path) -> str:
    if not file.is_file():  # A pipe cannot be read again, so it is like no other source.
        return uuid.uuid4().hex
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
