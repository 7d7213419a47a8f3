"""The files that data settings name, or tables given in their place, are read here as splits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nnexp.data import corpora
from nnexp.data.cells import is_number
from nnexp.data.examples import Examples
from nnexp.data.formats.columns import name_key
from nnexp.data.formats.sources import PART
from nnexp.data.frames import read_given
from nnexp.data.labels import LabelRules, spelt_like
from nnexp.data.options import NO_QUOTES, ReadOptions
from nnexp.data.reading import DataFile, read_file
from nnexp.data.settings import SPLIT_KEYS, DataSettings, is_users_file
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, printable

_WITHOUT_TEST = "give the labelled dev data as data.test instead, and dev is cut from train."


def read_splits(
    settings: DataSettings, task: LabelRules, given: Mapping[str, Any]
) -> dict[str, DataFile]:
    """Read train, and any dev and test that need not be cut from it. Every example gets an id."""
    wanted = [split for split in SPLIT_KEYS if split in given or split in settings.files()]
    files = {"train": _read(settings, task, "train", given, None)}
    names = files["train"].numbering
    if "split" in files["train"].columns:
        files = _by_split_column(files["train"], settings, wanted)
    for split in wanted[1:]:
        files[split] = _read(settings, task, split, given, names)
    if not settings.dev_fraction:
        files.pop("dev", None)
    respell = spelt_like(files["train"].classes)
    for split, file in files.items():
        file = file.with_labels(task.rename_all(file.examples.labels, respell))
        file = _relabelled(_with_ids(file, split), settings, split)
        train = None if split == "train" else files["train"]
        examples = file.parsed_examples(described(settings, split), train)
        files[split] = replace(file, examples=examples)
    if len({"pair" in file.columns for file in files.values()}) > 1:
        raise NnexpError("One split holds pairs of texts and another does not. Make them alike.")
    if len({frozenset(file.examples.features) for file in files.values()}) > 1:
        raise NnexpError("The splits have different feature columns. Give them all the same.")
    _refuse_hidden_labels(files, settings)
    tests_on_train = "test" in files and settings.test == settings.train
    if tests_on_train and settings.test and not is_users_file(settings.test):
        # Being the same object tells diagnostics that grading on train is by design.
        files["test"] = files["train"]
    return files


def _with_ids(file: DataFile, split: str) -> DataFile:
    examples = file.examples
    ids = examples.ids or [f"{split}-{number}" for number in range(1, len(examples) + 1)]
    metadata = {**examples.metadata, "id": ids}
    named = Examples.from_clean(examples.texts, examples.labels, metadata, examples.task)
    return replace(file, examples=named)


def described(settings: DataSettings, split: str) -> str:
    """Return what a message calls a split, which is its file if it has one."""
    return printable(getattr(settings, split) or settings.train or f"The {split} data")


def remembered_columns(train: DataFile, options: ReadOptions) -> dict[str, Any]:
    """Return the columns and the layout by which a model can find its texts in another table."""
    columns: dict[str, Any] = {
        f"{role}_column": name
        for role, name in train.columns.items()
        if role in ("text", "pair", "id", "label")
    }
    header = list(train.parsed.header)
    if others := unread_columns(train, None):
        columns["other_columns"] = list(others)
    if train.parsed.delimiter and (options.columns or options.delimiter or options.quote_char):
        layout = columns["layout"] = {
            "columns": header,
            "delimiter": train.parsed.delimiter,
            "quote_char": options.quote_char,
        }
        if options.quote_char and not options.quote:
            layout["quote_char"] = NO_QUOTES
        label = train.columns.get("label")
        if options.columns and isinstance(label, str):
            # A file without a header is known by having one of these where the label belongs.
            layout["labels"] = sorted({*train.label_names, *train.classes})
            layout["label_position"] = header.index(label)
            layout["label_separator"] = options.label_separator or ","
    return columns


def guessed_roles(file: DataFile, options: ReadOptions) -> tuple[str, ...]:
    """Return the roles whose column was found by a synonym, and not by its name or by a key."""
    return tuple(
        role
        for role, name in file.columns.items()
        if role in ("text", "label") and not options.column(role) and name_key(str(name)) != role
    )


def unread_columns(file: DataFile, split_column: str | None) -> tuple[str, ...]:
    read = {*file.examples.features, split_column}
    for names in file.columns.values():
        read.update([names] if isinstance(names, str) else names)
    return tuple(name for name in file.parsed.header if name and name not in read)


def _read(
    settings: DataSettings,
    task: LabelRules,
    split: str,
    given: Mapping[str, Any],
    names: Mapping[str, str] | None,
) -> DataFile:
    """Read one split. `names` are the training split's `numbering`."""
    labels = getattr(settings, f"{split}_labels")
    is_part = PART in (getattr(settings, split) or "")
    # Only what is tested must have the slice column.
    needs_slices = split == "test" or not ("test" in given or "test" in settings.files())
    options = replace(
        settings.read_options(task),
        labels=_located(labels),
        label_names=_located(settings.label_names),
        group_column=settings.group_column if split == "train" else None,
        time_column=settings.time_column if split == "train" else None,
        split_column=settings.split_column if split == "train" else None,
        slice_column=settings.slice_column if needs_slices and split != "dev" else None,
        remembered={
            "group_column": settings.group_column,
            "time_column": settings.time_column,
            "slice_column": settings.slice_column,
            "split_column": settings.split_column if is_part else None,
        },
    )
    labelled = task.has_labels
    if split in given:
        title = f"The {split} data"
        return read_given(given[split], title, options, labelled=labelled, names=names)
    path = corpora.locate(getattr(settings, split))
    phrases = settings.phrases and split == "train"
    return read_file(path, options, labelled=labelled, phrases=phrases, names=names)


def _located(file: str | None) -> str | None:
    return str(corpora.locate(file)) if file else None


def _by_split_column(
    file: DataFile, settings: DataSettings, wanted: list[str]
) -> dict[str, DataFile]:
    """Cut the training file by its split column. The `wanted` splits have their own files."""
    splits = [split for split in SPLIT_KEYS if split in file.splits]
    if "train" not in splits:
        raise NnexpError(f"{described(settings, 'train')}: no row's split is train.")
    if twice := [split for split in splits[1:] if split in wanted]:
        raise NnexpError(
            f"{described(settings, 'train')} has {twice[0]} rows, so data.{twice[0]} would be a "
            "second such split. Leave it out, or take only data.train=FILE::train."
        )
    if settings.folds:
        splits = ["train"]
    files = {}
    for split in splits:
        files[split] = file.take(i for i, name in enumerate(file.splits) if name == split)
    return files


def _relabelled(file: DataFile, settings: DataSettings, split: str) -> DataFile:
    """Apply `data.relabel`, whose keys are classes' names or the numbers that those stand for."""
    if not settings.relabel or not file.examples.labels:
        return file
    respell, names = spelt_like(file.classes), file.label_names
    numbers = names.keys() - names.values()
    relabel = {names[old]: new for old, new in settings.relabel.items() if old in numbers}
    relabel |= {respell(old): new for old, new in settings.relabel.items()}
    labels = file.task.rename_all(file.examples.labels, lambda name: relabel.get(name, name))
    if not any(labels):
        advice = f" If its labels are not public, {_WITHOUT_TEST}" if split == "test" else ""
        raise NnexpError(f"{described(settings, split)}: data.relabel drops every example.{advice}")
    kept = [i for i, label in enumerate(labels) if label is not None]
    renamed = {number: relabel.get(name, name) for number, name in names.items()}
    kept_names = {number: name for number, name in renamed.items() if name}
    file = replace(file.take(kept), label_names=kept_names)
    return file.with_labels([labels[i] for i in kept])


def _refuse_hidden_labels(files: Mapping[str, DataFile], settings: DataSettings) -> None:
    """Refuse a label that stands for none: -1 in Hugging Face's data, and NaN among numbers."""
    trained = files["train"].classes
    for split, file in files.items():
        classes = set(file.classes)
        if classes == {"-1"} and "-1" not in trained:
            raise NnexpError(
                f"{described(settings, split)}: every {split} label is -1, which stands for none. "
                f"To be graded, {_WITHOUT_TEST}"
            )
        words = [name for name in classes if not is_number(name)]
        if len(classes) > 1 and words in (["nan"], ["NaN"]):
            labels = file.examples.labels
            first = next(i for i, y in enumerate(labels) if words[0] in file.task.classes_of(y))
            raise NnexpError(
                f"{described(settings, split)}: {file.line_of(first)} has {words[0]} among "
                f"numbers. Give it a label, or drop it with 'data.relabel={{{words[0]}:null}}'."
            )
        named = {*file.label_names.values(), *(settings.relabel or {}).values()}
        unnamed = sorted(classes - named)
        if file.label_names and unnamed:
            raise NnexpError(
                f"{described(settings, split)}: the label {listing(unnamed)} has no name, and "
                "stands for none. Drop such examples with "
                f"'data.relabel={{{printable(unnamed[0])}:null}}'."
            )
