"""A file's records become clean examples here, the same however the file was saved."""

import logging
import math
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from nnexp.data import cells
from nnexp.data.cells import MAX_CLASSES, MAX_CORPUS_BYTES, MAX_CORPUS_LINES, normalized, one_line
from nnexp.data.examples import FEATURE, METADATA, Examples, Label, Pair
from nnexp.data.formats.columns import Parsed, Record
from nnexp.data.formats.parsing import Parser
from nnexp.data.formats.sources import SPLIT_ALIASES, Pipe
from nnexp.data.label_cells import LabelColumn
from nnexp.data.labels import (
    SWAPPED,
    LabelRules,
    are_numbered,
    numbered,
    read_names,
    refuse_unnamed,
)
from nnexp.data.options import DEFAULT_OPTIONS, ReadOptions
from nnexp.data.times import with_year_first
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, printable, quote

log = logging.getLogger(__name__)

_EMPTY = "there are no examples: it is empty, or holds only a header."
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum)?:?")


@dataclass(frozen=True)
class DataFile:
    """A DataFile holds a file's examples, where each one stood, and how the file was understood.

    Its labels are still text, so that they can be renamed. `parsed_examples` finishes them.
    """

    examples: Examples
    line_numbers: Sequence[int]  # or those of rows, as `parsed.unit` says
    splits: Sequence[str]  # of each example, or "" where there is no split column
    label_names: Mapping[str, str]
    parsed: Parsed  # with no records left
    task: LabelRules
    labels_file: str | None = None
    file_names: Sequence[str] = ()  # of each example, in a folder with a file for each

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
        """The names for other splits' numbered labels. Plain numbers name themselves."""
        if self.label_names:
            return self.label_names
        are_numbers = all(name.isdecimal() for name in self.classes)
        return {name: name for name in self.classes} if are_numbers else None

    def line_of(self, index: int) -> str:
        """Return where an example stood, as in "line 7" or "row 7"."""
        return f"{self.parsed.unit} {self.line_numbers[index]}"

    def take(self, indices: Iterable[int]) -> "DataFile":
        indices = list(indices)
        return replace(
            self,
            examples=self.examples.take(indices),
            line_numbers=[self.line_numbers[i] for i in indices],
            splits=[self.splits[i] for i in indices],
            file_names=[self.file_names[i] for i in indices] if self.file_names else (),
        )

    def with_labels(self, labels: Sequence[Label]) -> "DataFile":
        return replace(self, examples=self.examples.with_labels(labels))

    def parsed_examples(self, title: str, train: "DataFile | None" = None) -> Examples:
        """Return the examples with their labels and their numbers in final form.

        An error calls the file `title`. `train` decides which feature columns hold numbers.
        """

        def label_place(i: int) -> str:
            line = self.line_of(i)
            if self.labels_file:
                return f"{printable(self.labels_file)}: the label for {line} of {title}"
            return f"{title}: {line}"

        def feature_place(name: str, i: int) -> str:
            return f"{title}: {self.line_of(i)}, under {quote(name)},"

        examples, has_semicolons = self.examples, self.parsed.delimiter == ";"
        if has_semicolons and not self.classes and not self.labels_file:
            cells.check_points_for_thousands(examples.labels, label_place)
        labels = self.task.parse_labels(examples.labels, label_place)
        if _ends_in_total(examples.texts, labels):
            raise NnexpError(f"{label_place(-1)} is the total of the labels above it. Remove it.")
        metadata: dict[str, Sequence[str]] = dict(examples.metadata)
        metadata["time"] = with_year_first(examples.times)
        for name, column in examples.features.items():
            if cells.are_numbers((train or self).examples.features.get(name, ())):
                place = partial(feature_place, name)
                if has_semicolons:
                    cells.check_points_for_thousands(column, place)
                metadata[FEATURE + name] = cells.respell_numbers(column, place)
        return Examples.from_clean(examples.texts, labels, metadata, examples.task)


def read_file(
    path: str | Path,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    labelled: bool = True,
    phrases: bool = False,
    names: Mapping[str, str] | None = None,
) -> DataFile:
    """Read every example, in the file's order. Text without labels loses its blank lines.

    With `phrases`, a treebank gives every phrase. `names` are the training split's `numbering`.
    """
    labels_file = options.labels if labelled else None
    labels = []
    if labels_file:
        with labels_parser(options).open(labels_file) as of_labels:
            labels = list(within_limits(of_labels.records))
    roles = options.roles(labelled=labelled and not labels_file)
    with Parser(options, roles, phrases).open(path) as parsed:
        if labels_file:
            records = _side_by_side(parsed.records, labels, labels_file)
            parsed = replace(parsed, records=records, label_headers=of_labels.label_headers)
        return collect(parsed, options, labelled=labelled, names=names)


class Batch(NamedTuple):
    """A Batch has examples, their cells in the kept columns, and the texts that had a label."""

    examples: Examples
    kept: Sequence[tuple[str, ...]]
    labelled_texts: Sequence[str]

    @classmethod
    def joined(cls, batches: Iterable["Batch"]) -> "Batch":
        examples = Examples([])
        kept: list[tuple[str, ...]] = []
        labelled_texts: list[str] = []
        for batch in batches:
            examples += batch.examples
            kept += batch.kept
            labelled_texts += batch.labelled_texts
        return cls(examples, kept, labelled_texts)


def stream_batches(
    path: str | Path, options: ReadOptions, remembered: Mapping[str, Any], *, pairs: bool = False
) -> Iterator[Examples]:
    """Yield only the examples of each batch of `stream_rows`."""
    return (batch.examples for batch in stream_rows(path, options, remembered, pairs=pairs))


def stream_rows(
    path: str | Path, options: ReadOptions, remembered: Mapping[str, Any], *, pairs: bool = False
) -> Iterator[Batch]:
    """Yield a file's examples a batch at a time, without labels. `-` is standard input.

    Every record or plain line is an example, even an empty one. `remembered` is a model's
    `input_columns`. Where these name a second text, or with `pairs`, each text is a `Pair`.
    """
    if pairs:
        remembered = {"pair_column": "pair", **remembered}
    features = tuple(remembered.get("feature_columns", ()))
    options = replace(options, remembered=remembered, feature_columns=features)
    parser = Parser(options, options.roles(labelled=False), pipe=Pipe())
    with parser.open(path, streaming=True) as parsed:
        needs_table = features or options.id_column or options.kept_columns
        if needs_table and not parsed.columns and next(parsed.records, None):
            flag = "--id-column" if options.id_column else "--keep"
            who = f"this model reads {listing(features)} too, so it" if features else flag
            raise NnexpError(f"{who} needs a table, not the format {parsed.format}.")
        records = clean_records(parsed, options)
        while batch := parser.next_batch(records):
            examples = examples_of(batch, parsed, options)
            if parsed.delimiter == ";":
                for column in filter(cells.are_numbers, examples.features.values()):
                    cells.check_points_for_thousands(column, lambda i: f"line {batch[i].number}")
            kept = [record.kept or ("",) * len(options.kept_columns) for record in batch]
            yield Batch(examples, kept, [record.text for record in batch if record.has_label])


def stream_examples(
    path: str | Path,
    options: ReadOptions = DEFAULT_OPTIONS,
    remembered: Mapping[str, Any] | None = None,
    *,
    pairs: bool = False,
) -> Iterator[tuple[str, str]]:
    """Yield each example's id, or "", and its text. The loader in models of format 2 calls this."""
    for batch in stream_batches(path, options, remembered or {}, pairs=pairs):
        yield from zip_longest(batch.ids, batch.texts, fillvalue="")


def labels_parser(options: ReadOptions, blank_labels: bool = True) -> Parser:
    """Return the parser for a file of labels, which does not share the layout of its texts."""
    for_labels = ReadOptions(
        encoding=options.encoding, label_column=options.label_column, task=options.task
    )
    return Parser(for_labels, ("label",), blank_labels=blank_labels)


def collect(
    parsed: Parsed, options: ReadOptions, *, labelled: bool, names: Mapping[str, str] | None = None
) -> DataFile:
    """Gather a parser's records as clean examples. `names` are the training split's `numbering`."""
    task = options.task
    if not parsed.columns:
        _refuse_keys_for_tables(parsed, options)
    given_names = label_names_for(parsed, options, names)
    stream = within_limits(clean_records(parsed, options))
    records = [record for record in stream if labelled or record.text]
    if not records:
        raise NnexpError(_EMPTY)

    labels = []
    if labelled:
        labels = clean_labels(records, parsed, options, given_names)
        if not any(labels):
            raise NnexpError(f"no example has a label. {_label_advice(parsed)}")
        _refuse_labels_without_texts(records, labels, task, parsed.unit)
    are_trains = not (options.label_names or parsed.label_names)
    labels, names = _named(labels, given_names, task, are_trains=are_trains)
    splits = [record.split for record in records]
    if "split" in parsed.columns:
        splits = _split_names(splits)
    if "id" in parsed.columns:
        _refuse_unusable_ids(records, splits, parsed.unit)
    examples = examples_of(records, parsed, options).with_labels(labels)
    line_numbers = [record.number for record in records]
    layout = replace(parsed, records=iter(()))
    files = [record.metadata["file"] for record in records if "file" in record.metadata]
    return DataFile(examples, line_numbers, splits, names, layout, task, options.labels, files)


def examples_of(records: Sequence[Record], parsed: Parsed, options: ReadOptions) -> Examples:
    """Return the texts and the metadata of clean records, as examples with no labels."""
    roles = [role for role in METADATA if role in parsed.columns]
    roles += [FEATURE + name for name in options.feature_columns]
    metadata = {}
    for role in roles:
        blank = "(blank)" if role == "slice" else ""
        metadata[role] = [record.metadata.get(role) or blank for record in records]
    texts = [record.text for record in records]
    return Examples.from_clean(texts, (), metadata, options.task.name)


def label_names_for(
    parsed: Parsed, options: ReadOptions, of_train: Mapping[str, str] | None
) -> list[str] | dict[str, str]:
    """Return the names of a file's numbered labels: the user's, its own, or else those of train."""
    if options.label_names:
        return dict(of_train or {}) or read_names(options.label_names, options.encoding)
    names = parsed.label_names or of_train or {}
    if of_train is not None and all(number == name for number, name in of_train.items()):
        # Train has plain numbers. These must match them, as numbers or else by their own names.
        names = parsed.label_names if set(of_train) <= set(parsed.label_names.values()) else {}
    return {number: one_line(name) for number, name in names.items()}


def clean_records(parsed: Parsed, options: ReadOptions) -> Iterator[Record]:
    """Yield the records with all but their labels clean, and with two texts as one `Pair`."""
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
        yield Record(
            record.number, text, record.label, split=split, metadata=metadata, kept=record.kept
        )


def clean_labels(
    records: Sequence[Record],
    parsed: Parsed,
    options: ReadOptions,
    label_names: list[str] | dict[str, str],
    known_classes: Collection[str] = (),
    blank: str = "",
) -> list[Label]:
    """Return the records' labels. A missing one is `blank`, or else an error names all such."""
    task = options.task
    column = LabelColumn(
        [record.label for record in records],
        place=lambda i: f"{parsed.unit} {records[i].number}",
        separator=options.label_separator or ",",
        headers=parsed.label_headers,
        numbers=numbered(label_names, ()),
        known=known_classes,
    )
    labels = [blank if label == "" else label for label in task.read_labels(column)]
    classes = [name for name in task.classes(labels) if name]
    if len(classes) > MAX_CLASSES:
        raise NnexpError(
            f"it has more labels than the limit of {MAX_CLASSES:,} classes, such as "
            f"{listing(classes[-1:])}. {task.misreading(classes) or SWAPPED}"
        )
    if unlabelled := [r for r, label in zip(records, labels, strict=True) if label == ""]:
        shown = next((f" ({quote(record.text)})" for record in unlabelled if record.text), "")
        advice = "Give every example a label, and remove whatever is not an example."
        raise NnexpError(
            f"no label on {_places(parsed.unit, [record.number for record in unlabelled])}{shown}. "
            f"{advice if len(unlabelled) < len(records) else _label_advice(parsed)}"
        )
    return labels


def within_limits(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the records, until there are too many or they are too large for a corpus."""
    size = 0
    for count, record in enumerate(records, 1):
        size += len(record.text)
        if size > MAX_CORPUS_BYTES or count > MAX_CORPUS_LINES:
            raise NnexpError(cells.TOO_LARGE)
        # A tiny Parquet file can repeat one huge text in every row, so copies share their memory.
        is_long = len(record.text) > 1000 and type(record.text) is str
        yield record._replace(text=sys.intern(record.text)) if is_long else record


def _side_by_side(
    texts: Iterator[Record], labels: list[Record], labels_file: str
) -> Iterator[Record]:
    """Give each text the label on its line. Either file may end in more blank lines."""
    paired = 0
    for label, text in zip(labels, texts, strict=False):
        paired += 1
        if text.text.strip() or label.has_label:
            yield text._replace(label=label.label)
    text_count = paired + _count_to_last_filled(texts)
    label_count = paired + _count_to_last_filled(labels[paired:])
    if text_count != label_count:
        raise NnexpError(
            f"it has {text_count:,} texts, and {printable(labels_file)} has {label_count:,} "
            "labels. They must match line for line, blank lines too."
        )


def _count_to_last_filled(records: Iterable[Record]) -> int:
    filled = (n for n, record in enumerate(records, 1) if record.text.strip() or record.has_label)
    return max(filled, default=0)


def _clean_metadata(role: str, cell: str) -> str:
    # A group keeps its inner spacing, which has always told groups apart in the cuts.
    return normalized(cell) if role == "group" else one_line(cell)


def _refuse_keys_for_tables(parsed: Parsed, options: ReadOptions) -> None:
    keys = [f"{role}_column" for role in options.roles(labelled=False) if role != "text"]
    for key in *keys, "feature_columns":
        if getattr(options, key):
            if next(parsed.records, None) is None:
                raise NnexpError(_EMPTY)
            raise NnexpError(f"data.{key} needs a table, not the format {parsed.format}.")


def _named(
    labels: list[Label], given: list[str] | dict[str, str], task: LabelRules, *, are_trains: bool
) -> tuple[list[Label], dict[str, str]]:
    """Return numbered labels under the `given` names, and those names by number.

    Where the names `are_trains` and are numbers themselves, the labels may be names already.
    """
    classes = task.classes(labels)
    names = numbered(given, classes)
    if not names or not (classes or all(map(cells.is_number, names.values()))):
        return labels, {}
    refuse_unnamed(classes, names)
    seen = set(classes or labels)
    if are_trains and not are_numbered(seen, names, set(names.values())):
        if seen <= names.keys() and any(names[number] != number for number in seen):
            log.warning(
                "The labels %s are read as the names of train's classes, not as their numbers.",
                listing(sorted(seen)),
            )
        return labels, names
    return task.rename_all(labels, lambda name: names.get(name, name)), names


def _refuse_labels_without_texts(
    records: list[Record], labels: list[Label], task: LabelRules, unit: str
) -> None:
    """Refuse a class that has only empty texts, as a title or a row of totals would make."""
    classes = set(task.classes(compress(labels, (record.text for record in records))))
    empty = (i for i, record in enumerate(records) if not record.text)
    if strays := [i for i in empty if not classes.issuperset(task.classes_of(labels[i]))]:
        raise NnexpError(
            f"no text on {_places(unit, [records[i].number for i in strays])}, nor anywhere for "
            f"the label {listing(task.classes_of(labels[strays[0]]))}. "
            "Remove whatever is not an example."
        )


def _ends_in_total(texts: Sequence[str], labels: Sequence[Label]) -> bool:
    """Say whether the last example is really a spreadsheet's row of totals."""
    if len(labels) < 3 or not _TOTAL.fullmatch(texts[-1]) or labels[-1] in labels[:-1]:
        return False
    try:
        *others, last = map(float, labels)
    except (TypeError, ValueError):  # The labels are no numbers.
        return False
    return last != 0 and math.isclose(last, sum(others), rel_tol=1e-3)


def _split_names(values: list[str]) -> list[str]:
    if unknown := sorted(value for value in set(values) if value.lower() not in SPLIT_ALIASES):
        raise NnexpError(
            f"the split column holds {listing(unknown)}, where it takes train, dev (or val, valid, "
            "validation) and test. Choose each split's rows by their value: data.train=FILE::VALUE "
            "data.test=FILE::VALUE."
        )
    return [SPLIT_ALIASES[value.lower()] for value in values]


def _refuse_unusable_ids(records: list[Record], splits: list[str], unit: str) -> None:
    first_lines: dict[tuple[str, str], int] = {}
    for record, split in zip(records, splits, strict=True):
        id = record.metadata.get("id")
        if not id:
            raise NnexpError(f"no id on {unit} {record.number}. Give every example one.")
        first_line = first_lines.setdefault((split, id), record.number)
        if first_line != record.number:
            raise NnexpError(
                f"the id {quote(id)} is on {_places(unit, [first_line, record.number])}. "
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
