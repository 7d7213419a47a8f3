"""From data settings to the splits that one run sees."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path

from nnexp.data import corpora
from nnexp.data.diagnostics import swapped_columns
from nnexp.data.examples import Dataset, Examples
from nnexp.data.formats.folders import files_under
from nnexp.data.formats.streams import naming
from nnexp.data.reading import DataFile, read_file
from nnexp.data.settings import DataSettings, is_own
from nnexp.data.splits import Cluster, deal_folds, hold_out, in_file_order, shuffled_clusters
from nnexp.errors import NnexpError
from nnexp.wording import counted, listing, printable


def load_dataset(settings: DataSettings) -> Dataset:
    if settings.train is None:
        raise NnexpError(f"data={settings.name} needs a file to train on: add data.train=FILE.")
    if settings.folds and settings.fold is None:
        raise NnexpError(f"Choose one of the {settings.folds} folds with data.fold.")
    settings = settings.anchored()
    corpora.fetch(settings)
    stamps = tuple(_stamp(corpora.locate(file)) for file in settings.files().values())
    source = _source(settings.model_copy(update={"fold": None}), stamps)
    return source.whole if settings.fold is None else source.fold(settings.fold)


@dataclass
class _Source:
    """The files of a data set, ready to be cut."""

    settings: DataSettings
    pool: Examples
    groups: tuple[str, ...]
    dev: Examples | None
    test: Examples | None

    @cached_property
    def whole(self) -> Dataset:
        kept, dev, test = None, self.dev, self.test
        if test is None:
            kept, test = self._cut(self._clusters, "test", self.settings.test_fraction)
        if dev is None and self.settings.dev_fraction:
            kept, dev = self._cut(kept or self._clusters, "dev", self.settings.dev_fraction)
        train = self.pool.take(in_file_order(kept)) if kept else self.pool
        return self._dataset(train, dev, test, _digest(self.settings.task, train, dev, test))

    def fold(self, fold: int) -> Dataset:
        fold_of, fingerprint = self._folds
        test = self.pool.take(in_file_order(compress(self._clusters, (f == fold for f in fold_of))))
        kept, dev = list(compress(self._clusters, (f != fold for f in fold_of))), None
        if self.settings.dev_fraction:
            kept, dev = self._cut(kept, "dev", self.settings.dev_fraction)
        return self._dataset(self.pool.take(in_file_order(kept)), dev, test, fingerprint)

    @cached_property
    def _clusters(self) -> list[Cluster]:
        return shuffled_clusters(self.pool.texts, self.groups, self.settings.split_seed)

    @cached_property
    def _strata(self) -> tuple[str, ...]:
        return self.pool.labels or ("",) * len(self.pool)

    @cached_property
    def _folds(self) -> tuple[list[int], str]:
        settings, folds = self.settings, self.settings.folds or 1
        if folds > len(self._clusters):
            raise self._too_small(f"{folds} folds", "lower data.folds")
        fold_of = deal_folds(self._clusters, self._strata, folds)
        cuts = self._clusters, fold_of, settings.dev_fraction
        return fold_of, _digest(settings.task, self.pool, *cuts)

    def _cut(
        self, clusters: list[Cluster], split: str, fraction: float
    ) -> tuple[list[Cluster], Examples]:
        kept, held = hold_out(clusters, self._strata, fraction)
        if not held:
            without = " or set data.dev_fraction=0" if split == "dev" else ""
            raise self._too_small(f"a {split} split", f"give data.{split}=FILE{without}")
        return kept, self.pool.take(in_file_order(held))

    def _too_small(self, goal: str, fix: str) -> NnexpError:
        return NnexpError(
            f"{printable(self.settings.train)}: too few examples to cut {goal} and still train on "
            f"every class. It has {counted(len(self.pool), 'example')} in "
            f"{counted(len(self._clusters), 'distinct text')} or groups. "
            f"{swapped_columns(self.pool) or f'Add examples, or {fix}.'}"
        )

    def _dataset(
        self, train: Examples, dev: Examples | None, test: Examples, fingerprint: str
    ) -> Dataset:
        if len(classes := set(train.labels)) == 1:
            raise NnexpError(
                f"{printable(self.settings.train)}: there is only one class to train on, "
                f"{listing(classes)}. A classifier needs examples of at least two."
            )
        return Dataset(self.settings.name, self.settings.task, train, dev, test, fingerprint)


@lru_cache(maxsize=4)
def _source(settings: DataSettings, stamps: object) -> _Source:
    """`stamps` only keys the cache, so that a changed file is read again."""
    corpora.verify(settings)
    files = {split: _read(settings, split, file) for split, file in settings.files().items()}
    train = files.pop("train")
    held = {split: file.examples for split, file in files.items()}
    if "test" in held and settings.test == settings.train and not is_own(settings.test or ""):
        # Being the same object tells diagnostics that grading on train is by design.
        held["test"] = train.examples
    return _Source(settings, train.examples, train.groups, held.get("dev"), held.get("test"))


def _read(settings: DataSettings, split: str, name: str) -> DataFile:
    options = settings.read_options()
    if split == "train":
        options = replace(options, group_column=settings.group_column)
    file = read_file(
        corpora.locate(name),
        options,
        labelled=settings.task == "classification",
        phrases=settings.phrases and split == "train",
    )
    if not settings.relabel or not file.examples.labels:
        return file
    labels = [settings.relabel.get(label, label) for label in file.examples.labels]
    if not any(labels):
        raise NnexpError(f"{printable(name)}: data.relabel drops every example.")
    examples = Examples(tuple(compress(file.examples.texts, labels)), tuple(filter(None, labels)))
    return replace(file, examples=examples, groups=tuple(compress(file.groups, labels)))


def _stamp(path: Path) -> object:
    with naming(path):
        stats = {file: file.stat() for file in files_under(path)}
    return tuple((file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items())


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        content = (part.texts, part.labels) if isinstance(part, Examples) else part
        digest.update(json.dumps([content]).encode())
    return digest.hexdigest()[:32]
