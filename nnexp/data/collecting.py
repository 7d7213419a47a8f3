"""From a parser's records to clean examples, or to a message that says what is missing."""

import math
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from nnexp.data.cells import (
    are_numbers,
    check_points_for_thousands,
    normalized,
    one_line,
    respell_numbers,
)
from nnexp.data.examples import FEATURE, METADATA, Examples, Label, Pair
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.formats.sources import SPLITS
from nnexp.data.label_names import numbered, read_names, refuse_unnamed
from nnexp.data.labels import SWAPPED, Cell, LabelRules
from nnexp.data.limits import EMPTY, MAX_CLASSES, MAX_CORPUS_BYTES, MAX_CORPUS_LINES, TOO_LARGE
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, printable, quote

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum)?:?")


@dataclass(frozen=True)
class DataFile:
    """A DataFile holds a file's examples, where each one stood, and how the file was understood.

    Its labels are still text, so that they can be renamed. `parsed_examples` finishes them.
    """

    examples: Examples
    numbers: Sequence[int]  # of each example's line or row
    splits: Sequence[str]
    label_names: Mapping[str, str]
    parsed: Parsed
    task: LabelRules
    labels_file: str | None = None

    @property
    def format(self) -> str:
        return self.parsed.format

    @property
    def columns(self) -> Mapping[str, str | list[str]]:
        return self.parsed.columns

    @property
    def classes(self) -> list[str]:
        return self.task.classes(self.examples.labels)

    @property
    def numbering(self) -> Mapping[str, str] | None:
        """What other splits must make of numbered labels: names, plain numbers, or their choice."""
        are_numbers = all(name.isdecimal() for name in self.classes)
        return self.label_names if self.label_names or are_numbers else None

    def take(self, indices: Iterable[int]) -> "DataFile":
        indices = list(indices)
        return replace(
            self,
            examples=self.examples.take(indices),
            numbers=[self.numbers[i] for i in indices],
            splits=[self.splits[i] for i in indices],
        )

    def with_labels(self, labels: Sequence[Label]) -> "DataFile":
        return replace(self, examples=self.examples.with_labels(labels))

    def parsed_examples(self, title: str, train: "DataFile | None" = None) -> Examples:
        """Return the examples with their labels and their numbers in final form.

        An error calls the file `title`. `train` decides which feature columns hold numbers.
        """

        def place(example: int, column: str = "") -> str:
            where = f"{title}: {self.parsed.unit} {self.numbers[example]}"
            return f"{where}, under {quote(column)}," if column else where

        def label_place(example: int) -> str:
            if not self.labels_file:
                return place(example)
            line = f"{self.parsed.unit} {self.numbers[example]}"
            return f"{printable(self.labels_file)}: the label for {line} of {title}"

        examples, has_semicolons = self.examples, self.parsed.delimiter == ";"
        if has_semicolons and not self.classes and not self.labels_file:
            check_points_for_thousands(examples.labels, place)
        labels = self.task.parse_labels(examples.labels, label_place)
        if _ends_in_total(examples.texts, labels):
            raise NnexpError(f"{place(-1)} is the total of the labels above it. Remove it.")
        metadata: dict[str, Sequence[str]] = dict(examples.metadata)
        for name, cells in examples.features.items():
            if are_numbers((train or self).examples.features.get(name, ())):
                if has_semicolons:
                    check_points_for_thousands(cells, partial(place, column=name))
                metadata[FEATURE + name] = respell_numbers(cells, partial(place, column=name))
        return Examples.from_clean(examples.texts, labels, metadata, examples.task)


def _ends_in_total(texts: Sequence[str], labels: Sequence[Label]) -> bool:
    """Say whether the last example is a spreadsheet's row of totals, which would pass for one."""
    if len(labels) < 3 or not isinstance(labels[-1], float) or not _TOTAL.fullmatch(texts[-1]):
        return False
    return labels[-1] != 0 and math.isclose(labels[-1], sum(labels[:-1]), rel_tol=1e-3)


def roles_for(options: ReadOptions, *, labelled: bool) -> Roles:
    optional: Roles = ("pair", *METADATA, "split")
    asked = (r for r in optional if options.column(r) or options.remembered.get(f"{r}_column"))
    return ("text", "label", *asked) if labelled else ("text", *asked)


def collect(
    parsed: Parsed, options: ReadOptions, *, labelled: bool, names: Mapping[str, str] | None = None
) -> DataFile:
    """Gather a parser's records as clean examples. `names` are the training split's `numbering`."""
    task = options.task
    keys = [f"{role}_column" for role in roles_for(options, labelled=False)[1:]]
    for key in *keys, "feature_columns":
        if getattr(options, key) and not parsed.columns:
            if next(parsed.records, None) is None:
                raise NnexpError(EMPTY)
            raise NnexpError(f"data.{key} needs a table, not the format {parsed.format}.")
    given = label_names(parsed, options, names)
    records = within_limits(cleaned(parsed, options))
    if labelled:
        kept = list(with_labels(records, parsed, options, given))
    else:
        kept = [record for record in records if record.text]
    if not kept:
        raise NnexpError(EMPTY)

    labels = [record.label for record in kept] if labelled else []
    if labelled:
        if not any(labels):
            raise NnexpError(f"no example has a label. {_label_advice(parsed)}")
        _refuse_labels_without_texts(kept, task, parsed.unit)
    classes = task.classes(labels)
    names = numbered(given, classes) if classes else {}
    if names:
        refuse_unnamed(classes, names)
        labels = task.rename_all(labels, lambda name: names.get(name, name))
    splits = [record.split for record in kept]
    if "split" in parsed.columns:
        splits = _split_names(splits)
    if "id" in parsed.columns:
        _refuse_unusable_ids(kept, splits, parsed.unit)
    examples = examples_of(kept, parsed, options).with_labels(labels)
    numbers = [record.number for record in kept]
    layout = replace(parsed, records=iter(()))
    return DataFile(examples, numbers, splits, names, layout, task, options.labels)


def examples_of(records: Sequence[Record], parsed: Parsed, options: ReadOptions) -> Examples:
    """Return the texts and the metadata of clean records, as examples with no labels."""
    roles = [role for role in METADATA if role in parsed.columns]
    roles += [FEATURE + name for name in options.feature_columns]
    metadata = {role: [record.metadata.get(role, "") for record in records] for role in roles}
    if "slice" in metadata:
        metadata["slice"] = [name or "(blank)" for name in metadata["slice"]]
    texts = [record.text for record in records]
    return Examples.from_clean(texts, (), metadata, options.task.name)


def label_names(
    parsed: Parsed, options: ReadOptions, settled: Mapping[str, str] | None
) -> list[str] | dict[str, str]:
    if options.label_names:
        return dict(settled or {}) or read_names(options.label_names, options.encoding)
    if parsed.label_names and settled == {}:
        return {}  # Train has plain numbers, which these must match.
    return {n: one_line(name) for n, name in (parsed.label_names or settled or {}).items()}


def cleaned(parsed: Parsed, options: ReadOptions) -> Iterator[Record]:
    """The records with all but their labels clean, and a pair as their text."""
    pairs = options.pairs
    if pairs and not parsed.columns and parsed.format != "text":
        raise NnexpError(f"pairs of texts need a table, not the format {parsed.format}.")
    for record in parsed.records:
        try:
            text = normalized(record.text)
            if pairs:
                text = Pair(text, normalized(record.pair))
            metadata = record.metadata
            if metadata:
                metadata = {role: _clean_metadata(role, cell) for role, cell in metadata.items()}
            split = one_line(record.split)
        except NnexpError as error:
            raise NnexpError(f"{parsed.unit} {record.number} {error}") from None
        yield Record(record.number, text, record.label, split=split, metadata=metadata)


def _clean_metadata(role: str, cell: str) -> str:
    """A group keeps its inner spacing, which has always told groups apart in the cuts."""
    return normalized(cell) if role == "group" else one_line(cell)


def within_limits(records: Iterable[Record]) -> Iterator[Record]:
    size = 0
    for count, record in enumerate(records, 1):
        size += len(record.text)
        if size > MAX_CORPUS_BYTES or count > MAX_CORPUS_LINES:
            raise NnexpError(TOO_LARGE)
        # A tiny Parquet file can repeat one huge text in every row.
        is_long = len(record.text) > 1000 and type(record.text) is str
        yield record._replace(text=sys.intern(record.text)) if is_long else record


def with_labels(
    records: Iterable[Record],
    parsed: Parsed,
    options: ReadOptions,
    names: list[str] | dict[str, str],
    known: Collection[str] = (),
) -> Iterator[Record]:
    """The records with clean labels, and after the last an error that names all that lack one."""
    classes: set[str] = set()
    unlabelled: list[int] = []
    first_text, has_labels = "", False
    task, separator, numbers = options.task, options.label_separator or ",", numbered(names, ())

    @lru_cache(maxsize=MAX_CLASSES)
    def clean(cell: Cell) -> Label:
        label = task.read_label(cell, separator, numbers, known)
        classes.update(filter(None, task.classes_of(label)))
        return label

    for record in records:
        try:
            label = clean(record.label)
        except NnexpError as error:
            raise NnexpError(f"{parsed.unit} {record.number} {error}") from None
        if len(classes) > MAX_CLASSES:
            raise NnexpError(
                f"it has more labels than the limit of {MAX_CLASSES:,} classes, such as "
                f"{listing(task.classes_of(label), 1)}. {task.misreading([*classes]) or SWAPPED}"
            )
        if label == "":
            unlabelled.append(record.number)
            first_text = first_text or record.text
        else:
            has_labels = True
            yield record if label == record.label else record._replace(label=label)
    if unlabelled:
        shown = f" ({quote(first_text)})" if first_text else ""
        advice = "Give every example a label, and remove whatever is not an example."
        raise NnexpError(
            f"no label on {_places(parsed.unit, unlabelled)}{shown}. "
            f"{advice if has_labels else _label_advice(parsed)}"
        )


def _refuse_labels_without_texts(records: list[Record], task: LabelRules, unit: str) -> None:
    """An empty text is an example, but a title or a row of totals must not become a class."""
    classes = set(task.classes(record.label for record in records if record.text))
    empty = (record for record in records if not record.text)
    strays = [record for record in empty if not classes.issuperset(task.classes_of(record.label))]
    if strays:
        raise NnexpError(
            f"no text on {_places(unit, [stray.number for stray in strays])}, nor anywhere for the "
            f"label {listing(task.classes_of(strays[0].label))}. Remove whatever is not an example."
        )


def _split_names(values: list[str]) -> list[str]:
    if unknown := sorted(value for value in set(values) if value.lower() not in SPLITS):
        raise NnexpError(
            f"the split column holds {listing(unknown)}, where it takes train, dev (or val, valid, "
            "validation) and test. Choose each split's rows by their value: data.train=FILE::VALUE "
            "data.test=FILE::VALUE."
        )
    return [SPLITS[value.lower()] for value in values]


def _refuse_unusable_ids(records: list[Record], splits: list[str], unit: str) -> None:
    first: dict[tuple[str, str], int] = {}
    for record, split in zip(records, splits, strict=True):
        id = record.metadata.get("id")
        if not id:
            raise NnexpError(f"no id on {unit} {record.number}. Give every example one.")
        if (earlier := first.setdefault((split, id), record.number)) != record.number:
            raise NnexpError(
                f"the id {quote(id)} is on {_places(unit, [earlier, record.number])}. "
                "Give each example its own. For rows that belong together, use data.group_column."
            )


def _places(unit: str, numbers: list[int]) -> str:
    return f"{unit}{'s' if len(numbers) > 1 else ''} {listing(numbers)}"


def _label_advice(parsed: Parsed) -> str:
    if parsed.columns:
        return f"If the labels are in another column, use {how_to_set('label_column', 'NAME')}."
    expected = "label<TAB>text" if parsed.format == "labeled" else f"the format {parsed.format}"
    return (
        f"It was read as {expected}; name another format with {how_to_set('format', 'NAME')}, "
        f"its columns with {how_to_set('columns', '[label,text]')} and data.delimiter, "
        f"or a file of labels with {how_to_set('train_labels', 'FILE')}."
    )
