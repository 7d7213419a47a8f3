"""The `data.*` keys say where the examples are, how to read them and how to cut them."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from nnexp.data.cells import MAX_FOLDS
from nnexp.data.formats.sources import PART, listed_files, saved_splits
from nnexp.data.labels import LabelRules
from nnexp.data.options import ROLES, Format, ReadOptions, name_list
from nnexp.utils.settings import Fraction, Seed, Settings

Name = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Name, ...], Field(min_length=1)]

# Files named with these prefixes are found on any install.
BUNDLED = "bundled:"
CORPUS = "corpus:"

SPLIT_KEYS = ("train", "dev", "test")
_LABEL_PATHS = ("train_labels", "dev_labels", "test_labels", "label_names", "label_descriptions")
_PATHS = (*SPLIT_KEYS, *_LABEL_PATHS)
_COLUMNS = (*(f"{role}_column" for role in ROLES), "feature_columns")
_SIGNS = ("delimiter", "quote_char", "label_separator", "group_pattern")

# The keys whose values are paths, or text to be taken as it is typed.
PATH_KEYS = {f"data.{key}" for key in _PATHS}
LITERAL_KEYS = {f"data.{key}" for key in ("name", "metric", "columns", *_COLUMNS, *_SIGNS)}
LITERAL_KEYS.add("data.unknown_label")
# The keys that describe one data set's files and layout, and so fit no other.
ABOUT_ONE_DATA_SET = (PATH_KEYS | LITERAL_KEYS) - {"data.metric"} | {
    f"data.{key}" for key in ("downloads", "format", "encoding", "multi_label", "relabel")
}

# A file or folder so named says which part of a data set it is, not which data set.
_GENERIC = re.compile(
    r"(?i)(train(ing)?|part)([\W_]|\d|of|set|data|texts?)*|part-\d.*|[\W_]*"
    r"|seq([\W_]in)?|texts?|data-\d+-of-\d+"
)
_GENERIC_FOLDER = re.compile(r"(?i)((raw|data|sets?|files|splits)[\W_]?)+")
_EXTENSION_OR_GLOB = re.compile(r"(?i)(\.snappy)?\.[a-z]\w*(\.gz)?$|[*?].*")


def is_users_file(file: str) -> bool:
    return not file.startswith((BUNDLED, CORPUS))


def name_after(file: str) -> str | None:
    """Name a data set after its zip's member, file or folder: the first that is not generic."""
    if listed := listed_files(Path(file)):
        return name_after(str(listed[0]))
    outer, _, part = file.partition(PART)
    path = Path(os.path.normpath(outer))
    files = [path.name]
    if path.suffix.lower() == ".zip":
        files.insert(0, Path(part.partition(PART)[0]).name)
    stems = [_EXTENSION_OR_GLOB.sub("", name) for name in files]
    folders = [folder.name for folder in path.parents if not _GENERIC_FOLDER.fullmatch(folder.name)]
    if _GENERIC_FOLDER.fullmatch(path.name):
        stems.pop()
    return next((name for name in stems + folders if not _GENERIC.fullmatch(name)), None)


def _plain_relative(name: str) -> str:
    """Return the name, or raise an error if it could lead out of its folder."""
    if not all(re.fullmatch(r"\w[\w.+-]*", part) for part in name.split("/")):
        raise ValueError(f"{name!r} must be a plain relative name, such as reviews/train.csv.")
    return name


class Download(Settings):
    """A Download is a corpus file, with its name in the cache, its address and its checksum."""

    file: str
    url: Annotated[str, Field(pattern=r"^https?://")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

    _stays_in_cache = field_validator("file")(_plain_relative)


class DataSettings(Settings):
    """These are the `data.*` keys, which docs/own-data.md explains."""

    name: Name = "files"
    task: Name = "classification"
    metric: Name | None = None

    train: Name | None = None
    dev: Name | None = None
    test: Name | None = None
    train_labels: Name | None = None
    dev_labels: Name | None = None
    test_labels: Name | None = None
    label_names: Name | None = None
    label_descriptions: Name | None = None
    downloads: tuple[Download, ...] = ()

    format: Format | None = None
    encoding: str = "utf-8"
    columns: Names | None = None
    delimiter: Name | None = None
    quote_char: str | None = None
    text_column: Name | Names | None = None
    pair_column: Name | None = None
    label_column: Name | Names | None = None
    id_column: Name | None = None
    group_column: Name | None = None
    group_pattern: Name | None = None
    group_similar: bool = False
    time_column: Name | None = None
    split_column: Name | None = None
    slice_column: Name | None = None
    feature_columns: tuple[Name, ...] | None = None
    multi_label: bool = False
    label_separator: Name | None = None
    relabel: dict[str, Name | None] | None = None
    unknown_label: Name | None = None
    phrases: bool = False
    numeric: bool = False

    dev_fraction: Fraction = 0.1
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Seed = 0
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | None = None
    fold: Annotated[int, Field(ge=0)] | None = None
    train_size: int | float | Literal["auto"] | None = None
    shots: Annotated[int, Field(ge=1)] | None = None
    dev_folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | None = None

    def __hash__(self) -> int:
        return hash(json.dumps(self.model_dump(mode="json"), sort_keys=True))

    def with_absolute_paths(self) -> Self:
        """Return a copy that means the same files from any folder, and is named after its file.

        A saved `DatasetDict` brings its dev and test, unless the settings ask for others.
        """
        changes = {
            # Unlike Path.expanduser, this leaves alone a name such as `~draft.csv`.
            key: str(Path(os.path.expanduser(file)).absolute())  # noqa: PTH111
            for key, file in self._named_files(_PATHS).items()
            if is_users_file(file)
        }
        if self.name == "files" and "train" in changes:
            changes["name"] = name_after(changes["train"]) or self.name
        if "train" in changes and (splits := saved_splits(changes["train"])):
            has_others = self.dev or self.test or self.folds
            changes |= {"train": splits["train"]} if has_others else splits
        return self.model_copy(update=changes)

    def with_every_example(self) -> Self:
        """Return settings whose splits leave out no example, as early folds in time do."""
        if self.time_column and self.folds:
            return self.model_copy(update={"fold": self.folds - 1})
        return self

    def files(self) -> dict[str, str]:
        """Return the file of each split that is read rather than cut from train."""
        files = self._named_files()
        if self.folds or not self.dev_fraction:
            files.pop("dev", None)
        if self.dev_folds and not is_users_file(files.get("dev", "")):
            del files["dev"]
        if self.folds:
            files.pop("test", None)
        return files

    def paths(self) -> list[str]:
        """Return every file that is read, those of labels and of their names included."""
        files = self.files()
        label_files = self._named_files([*(f"{split}_labels" for split in files), "label_names"])
        return [*files.values(), *label_files.values()]

    def downloads_of(self, file: str) -> list[Download]:
        """Return the downloads that make up a corpus file or folder."""
        file = file.partition(PART)[0]
        return [d for d in self.downloads if f"{CORPUS}{d.file}/".startswith(f"{file}/")]

    def read_options(self, task: LabelRules) -> ReadOptions:
        """Return the options that all splits are read with."""
        return ReadOptions(
            format=self.format,
            encoding=self.encoding,
            text_column=self.text_column,
            label_column=self.label_column,
            pair_column=self.pair_column,
            id_column=self.id_column,
            columns=self.columns,
            delimiter=self.delimiter,
            quote_char=self.quote_char,
            feature_columns=self.feature_columns or (),
            task=task,
            label_separator=self.label_separator,
        )

    def _named_files(self, keys: Iterable[str] = SPLIT_KEYS) -> dict[str, str]:
        return {key: file for key in keys if (file := getattr(self, key)) is not None}

    @field_validator("columns", "feature_columns", "text_column", "label_column", mode="before")
    @classmethod
    def _read_lists(cls, value: Any, info: ValidationInfo) -> Any:
        """Read a list that comes as the string that was typed, such as `[title,body]`."""
        if value == "[]" and info.field_name == "feature_columns":
            return None
        is_always_a_list = info.field_name in ("columns", "feature_columns")
        if isinstance(value, str) and (is_always_a_list or re.fullmatch(r"\[.*,.*]", value)):
            return name_list(value)
        return value

    @field_validator("train_size")
    @classmethod
    def _count_or_share(cls, size: int | float | str | None) -> int | float | str | None:
        if size is None or isinstance(size, str) or 0 < size <= 1:
            return size
        if size <= 0 or size != int(size):
            raise ValueError(f"{size} is neither a number of examples nor a share such as 0.1.")
        return int(size)

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        for split in "dev", "test":
            if getattr(self, f"{split}_labels") and not getattr(self, split):
                raise ValueError(f"data.{split}_labels needs its texts: add data.{split}=FILE.")
        return self

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        for file in self._named_files(_PATHS).values():
            if file.startswith(BUNDLED):
                _plain_relative(file.removeprefix(BUNDLED))
            elif file.startswith(CORPUS) and not self.downloads_of(file):
                raise ValueError(f"{file!r} is not among data.downloads.")
        if self.train and is_users_file(self.train) and self.test and not is_users_file(self.test):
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
        if self.folds and any(file and is_users_file(file) for file in (self.dev, self.test)):
            raise ValueError(
                "data.folds cuts dev and test from data.train, so data.dev and data.test "
                "would go unused. Leave out either them or data.folds."
            )
        if self.folds and self.split_column and not self.downloads and PART not in str(self.train):
            raise ValueError(
                "data.folds cuts its own splits, so data.split_column would go unused. "
                "Leave out one of them, or fold only data.train=FILE::train."
            )
        return self

    @model_validator(mode="after")
    def _check_phrases(self) -> Self:
        if self.phrases and self.format != "trees":
            raise ValueError("data.phrases is for treebanks (data.format=trees), such as sst2.")
        files = self.files()
        if self.phrases and ("test" not in files or (self.dev_fraction and "dev" not in files)):
            raise ValueError(
                "data.phrases needs dev and test files, and no folds: "
                "a split cut from phrases would hold parts of the training sentences."
            )
        return self
