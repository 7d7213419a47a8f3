"""The `data.*` keys: where the examples are, how to read them and how to cut them."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from nnexp.data.examples import TaskName
from nnexp.data.limits import MAX_FOLDS
from nnexp.data.options import Format, ReadOptions
from nnexp.settings import Fraction, Seed, Settings

# Files named with these prefixes are found on any install.
BUNDLED = "bundled:"
CORPUS = "corpus:"

Name = Annotated[str, Field(min_length=1)]


def is_own(file: str) -> bool:
    return not file.startswith((BUNDLED, CORPUS))


def _confined(name: str) -> str:
    if not all(re.fullmatch(r"\w[\w.+-]*", part) for part in name.split("/")):
        raise ValueError(f"{name!r} must be a plain relative name, such as reviews/train.csv.")
    return name


class Download(Settings):
    """A corpus file: its name in the cache, its address and its checksum."""

    file: str
    url: Annotated[str, Field(pattern=r"^https?://")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

    _stays_in_cache = field_validator("file")(_confined)


class DataSettings(Settings):
    name: Name = "files"
    task: TaskName = "classification"

    train: Name | None = None
    dev: Name | None = None
    test: Name | None = None
    downloads: tuple[Download, ...] = ()

    format: Format | None = None
    encoding: str = "utf-8"
    text_column: Name | None = None
    label_column: Name | None = None
    group_column: Name | None = None
    relabel: dict[str, Name | None] | None = None
    phrases: bool = False
    numeric: bool = False

    dev_fraction: Fraction = 0.1
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Seed = 0
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | None = None
    fold: Annotated[int, Field(ge=0)] | None = None

    def __hash__(self) -> int:
        return hash(json.dumps(self.model_dump(mode="json"), sort_keys=True))

    def anchored(self) -> Self:
        """A copy that means the same files from any working directory."""
        own = {split: file for split, file in self._named_files().items() if is_own(file)}
        # Unlike Path.expanduser, this leaves alone a name such as `~draft.csv`.
        expanded = {split: os.path.expanduser(file) for split, file in own.items()}  # noqa: PTH111
        return self.model_copy(update={s: str(Path(f).absolute()) for s, f in expanded.items()})

    def files(self) -> dict[str, str]:
        """The file of each split that is read rather than cut from train."""
        files = self._named_files()
        if self.folds or not self.dev_fraction:
            files.pop("dev", None)
        if self.folds:
            files.pop("test", None)
        return files

    def downloads_of(self, file: str) -> list[Download]:
        """The downloads that make up a corpus file or folder."""
        return [d for d in self.downloads if f"{CORPUS}{d.file}/".startswith(f"{file}/")]

    def read_options(self) -> ReadOptions:
        return ReadOptions(self.format, self.encoding, self.text_column, self.label_column)

    def _named_files(self) -> dict[str, str]:
        named = {"train": self.train, "dev": self.dev, "test": self.test}
        return {split: file for split, file in named.items() if file is not None}

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        self.read_options()
        for file in self._named_files().values():
            if file.startswith(BUNDLED):
                _confined(file.removeprefix(BUNDLED))
            elif file.startswith(CORPUS) and not self.downloads_of(file):
                raise ValueError(f"{file!r} is not among data.downloads.")
        if self.train and is_own(self.train) and self.test and not is_own(self.test):
            raise ValueError(
                f"your data.train would be graded on the test file of data={self.name}. "
                "Add data=files."
            )
        return self

    @model_validator(mode="after")
    def _check_cuts(self) -> Self:
        if self.fold is not None and self.folds is None:
            raise ValueError("data.fold needs data.folds, the number of folds.")
        if self.fold is not None and self.folds and self.fold >= self.folds:
            raise ValueError(f"data.fold is {self.fold}, but the folds are 0 to {self.folds - 1}.")
        if self.folds and any(file and is_own(file) for file in (self.dev, self.test)):
            raise ValueError(
                "data.folds cuts dev and test from data.train, so data.dev and data.test "
                "would go unused. Leave out either them or data.folds."
            )
        if self.phrases and self.format != "trees":
            raise ValueError("data.phrases is for treebanks (data.format=trees), such as sst2.")
        files = self.files()
        if self.phrases and ("test" not in files or (self.dev_fraction and "dev" not in files)):
            raise ValueError(
                "data.phrases needs dev and test files, and no folds: "
                "a split cut from phrases would hold parts of the training sentences."
            )
        return self
