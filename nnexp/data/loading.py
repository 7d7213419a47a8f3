"""From data settings to the splits that one run sees."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import Any

from nnexp.data import corpora
from nnexp.data.collecting import DataFile
from nnexp.data.examples import Dataset, Examples, Label
from nnexp.data.files import (
    described,
    guessed_roles,
    read_splits,
    remembered_columns,
    unread_columns,
)
from nnexp.data.formats.sources import files_under, sources
from nnexp.data.formats.streams import errors_naming
from nnexp.data.label_warnings import swapped_columns
from nnexp.data.settings import DataSettings
from nnexp.data.splits import Cluster, deal_folds, hold_out, in_file_order, shuffled_clusters
from nnexp.errors import NnexpError
from nnexp.utils.wording import counted, listing


def load_dataset(settings: DataSettings, given: Mapping[str, Any] | None = None) -> Dataset:
    """`given` has tables in memory, by split, in place of files. `train_size` is not applied."""
    given = {split: table for split, table in (given or {}).items() if table is not None}
    if settings.train is None and "train" not in given:
        raise NnexpError(f"data={settings.name} needs a file to train on: add data.train=FILE.")
    if settings.folds and settings.fold is None:
        raise NnexpError(f"Choose one of the {settings.folds} folds with data.fold.")
    if settings.folds and given.keys() - {"train"}:
        raise NnexpError("data.folds cuts dev and test from train. Leave out either them or it.")
    settings = settings.anchored()
    corpora.fetch(settings)
    unfolded = settings.model_copy(update={"fold": None, "train_size": None, "metric": None})
    if given:
        source = _read(unfolded, given)
    else:
        source = _cached(unfolded, tuple(_stamp(corpora.locate(f)) for f in settings.paths()))
    return source.whole if settings.fold is None else source.fold(settings.fold)


@dataclass
class _Source:
    """The files of a data set, ready to be cut."""

    settings: DataSettings
    file: DataFile
    dev: Examples | None
    test: Examples | None

    @property
    def pool(self) -> Examples:
        return self.file.examples

    @cached_property
    def whole(self) -> Dataset:
        kept, dev, test = None, self.dev, self.test
        if test is None:
            kept, test = self._cut(self._clusters, "test", self.settings.test_fraction)
        if dev is None and self.settings.dev_fraction:
            kept, dev = self._cut(kept or self._clusters, "dev", self.settings.dev_fraction)
        train = self.pool.take(in_file_order(kept)) if kept else self.pool
        return self._dataset(train, dev, test, self._digest(train, dev, test))

    def fold(self, fold: int) -> Dataset:
        fold_of, fingerprint = self._folds
        test = self.pool.take(in_file_order(compress(self._clusters, (f == fold for f in fold_of))))
        kept, dev = list(compress(self._clusters, (f != fold for f in fold_of))), None
        if self.settings.dev_fraction:
            kept, dev = self._cut(kept, "dev", self.settings.dev_fraction)
        return self._dataset(self.pool.take(in_file_order(kept)), dev, test, fingerprint)

    @cached_property
    def _clusters(self) -> list[Cluster]:
        return shuffled_clusters(self.pool.texts, self.file.groups, self.settings.split_seed)

    @cached_property
    def _strata(self) -> tuple[Label, ...]:
        return self.pool.labels or ("",) * len(self.pool)

    @cached_property
    def _folds(self) -> tuple[list[int], str]:
        settings, folds = self.settings, self.settings.folds or 1
        if folds > len(self._clusters):
            raise self._too_small(f"{folds} folds", "lower data.folds")
        fold_of = deal_folds(self._clusters, self._strata, folds)
        cuts = self._clusters, fold_of, settings.dev_fraction
        return fold_of, self._digest(self.pool, *cuts)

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
            f"{described(self.settings, 'train')}: too few examples to cut {goal} and still "
            f"train on every class. It has {counted(len(self.pool), 'example')} in "
            f"{counted(len(self._clusters), 'distinct text')} or groups. "
            f"{swapped_columns(self.pool) or f'Add examples, or {fix}.'}"
        )

    def _dataset(
        self, train: Examples, dev: Examples | None, test: Examples, fingerprint: str
    ) -> Dataset:
        settings, options = self.settings, self.settings.read_options()
        if len(classes := set(train.labels)) == 1 and not settings.multi_label:
            raise NnexpError(
                f"{described(self.settings, 'train')}: there is only one class to train on, "
                f"{listing(classes)}. A classifier needs examples of at least two."
            )
        return Dataset(
            settings.name,
            settings.task_name,
            train,
            dev,
            test,
            fingerprint,
            columns=remembered_columns(self.file, options),
            dev_is_cut=dev is not None and self.dev is None,
            label_names=self.file.label_names,
            guessed=guessed_roles(self.file, options),
            unread_columns=unread_columns(self.file, settings.split_column),
        )

    def _digest(self, *parts: object) -> str:
        settings = self.settings
        digest = hashlib.sha256()
        for part in settings.task_name + " of pairs" * ("pair" in self.file.columns), *parts:
            content = part
            if isinstance(part, Examples):
                named = compress(
                    [part.ids, part.slices], [settings.id_column, settings.slice_column]
                )
                content = [part.texts, part.labels, *named]
            digest.update(json.dumps([content]).encode())
        return digest.hexdigest()[:32]


def _read(settings: DataSettings, given: Mapping[str, Any]) -> _Source:
    corpora.verify(settings)
    files = read_splits(settings, given)
    held = {split: file.examples for split, file in files.items()}
    return _Source(settings, files["train"], held.get("dev"), held.get("test"))


@lru_cache(maxsize=4)
def _cached(settings: DataSettings, stamps: object) -> _Source:
    """`stamps` only keys the cache, so that a changed file is read again."""
    return _read(settings, {})


def _stamp(path: Path) -> object:
    with errors_naming(path):
        stats = {file: file.stat() for source in sources(path) for file in files_under(source.path)}
    return tuple((file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items())
