"""From a parser's records to clean examples, or to a message that says what is missing."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from nnexp.data.cells import normalized, one_line
from nnexp.data.examples import Examples, Label, Pair, names_of
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.formats.sources import SPLITS
from nnexp.data.labels import classes_in, label_of, numbered, read_names, refuse_unnamed, renamed
from nnexp.data.limits import EMPTY, MAX_CLASSES, MAX_CORPUS_BYTES, MAX_CORPUS_LINES, TOO_LARGE
from nnexp.data.options import ReadOptions, Roles, how_to_set
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, quote

SWAPPED = (
    "Are the text and label columns swapped? "
    f"For lines of text<TAB>label, use {how_to_set('columns', '[text,label]')}."
)


@dataclass(frozen=True)
class DataFile:
    """A file's examples, the group and the split of each, and how it was understood."""

    examples: Examples
    groups: tuple[str, ...]
    splits: tuple[str, ...]
    label_names: Mapping[str, str]
    parsed: Parsed

    @property
    def format(self) -> str:
        return self.parsed.format

    @property
    def columns(self) -> Mapping[str, str | list[str]]:
        return {str(role): name for role, name in self.parsed.columns.items()}

    @property
    def numbering(self) -> Mapping[str, str] | None:
        """What other splits must make of numbered labels: names, plain numbers, or their choice."""
        are_numbers = all(name.isdecimal() for name in classes_in(self.examples.labels))
        return self.label_names if self.label_names or are_numbers else None

    def take(self, indices: Iterable[int]) -> "DataFile":
        indices = list(indices)
        groups, splits = (
            tuple(column[i] for i in indices) for column in (self.groups, self.splits)
        )
        return replace(self, examples=self.examples.take(indices), groups=groups, splits=splits)

    def with_labels(self, labels: tuple[Label, ...]) -> "DataFile":
        return replace(self, examples=replace(self.examples, labels=labels))


def roles_for(options: ReadOptions, *, labelled: bool) -> Roles:
    optional: Roles = ("pair", "id", "group", "slice", "split")
    asked = (r for r in optional if options.column(r) or options.remembered.get(f"{r}_column"))
    return ("text", "label", *asked) if labelled else ("text", *asked)


def collect(
    parsed: Parsed, options: ReadOptions, *, labelled: bool, names: Mapping[str, str] | None = None
) -> DataFile:
    """`names` are the `numbering` of the training split."""
    for role in roles_for(options, labelled=False)[1:]:
        if options.column(role) and not parsed.columns:
            if next(parsed.records, None) is None:
                raise NnexpError(EMPTY)
            raise NnexpError(f"data.{role}_column needs a table, not the format {parsed.format}.")
    given = label_names(parsed, options, names)
    records = within_limits(cleaned(parsed, options))
    if labelled:
        kept = list(with_labels(records, parsed, options, given))
    else:
        kept = [record for record in records if record.text]
    if not kept:
        raise NnexpError(EMPTY)
    _, texts, labels, _, ids, groups, slices, splits, _ = zip(*kept, strict=True)
    names = numbered(given, classes := classes_in(labels))
    if labelled:
        if not classes:
            raise NnexpError(f"no example has a label. {_label_advice(parsed)}")
        _refuse_labels_without_texts(kept, parsed.unit)
    if labelled and names:
        refuse_unnamed(classes, names)
        labels = renamed(labels, lambda name: names.get(name, name))
    if "split" in parsed.columns:
        splits = _split_names(splits)
    if "id" in parsed.columns:
        _refuse_unusable_ids(kept, splits, parsed.unit)
    examples = Examples(
        texts,
        labels if labelled else (),
        ids if "id" in parsed.columns else (),
        tuple(name or "(blank)" for name in slices) if "slice" in parsed.columns else (),
    )
    return DataFile(examples, groups, splits, names, replace(parsed, records=iter(())))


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
    for number, text, label, pair, *about, _ in parsed.records:
        try:
            text = Pair(normalized(text), normalized(pair)) if pairs else normalized(text)
            if any(about):
                about = [one_line(about[0]), normalized(about[1]), *map(one_line, about[2:])]
        except NnexpError as error:
            raise NnexpError(f"{parsed.unit} {number} {error}") from None
        id, group, slice, split = about
        yield Record(number, text, label, "", id, group, slice, split)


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
    first_text = ""
    numbers = numbered(names, ())

    @lru_cache(maxsize=MAX_CLASSES)
    def clean(cell: Label) -> Label:
        label = label_of(cell, options, numbers, known)
        classes.update(filter(None, names_of(label)))
        return label

    for record in records:
        try:
            label = clean(record.label)
        except NnexpError as error:
            raise NnexpError(f"{parsed.unit} {record.number} {error}") from None
        if len(classes) > MAX_CLASSES:
            raise NnexpError(
                f"it has more labels than the limit of {MAX_CLASSES:,} classes, such as "
                f"{listing(names_of(label), 1)}. {SWAPPED}"
            )
        if label == "":
            unlabelled.append(record.number)
            first_text = first_text or record.text
        else:
            yield record if label == record.label else record._replace(label=label)
    if unlabelled:
        shown = f" ({quote(first_text)})" if first_text else ""
        advice = "Give every example a label, and remove whatever is not an example."
        raise NnexpError(
            f"no label on {_places(parsed.unit, unlabelled)}{shown}. "
            f"{advice if classes else _label_advice(parsed)}"
        )


def _refuse_labels_without_texts(records: list[Record], unit: str) -> None:
    """An empty text is an example, but a title or a row of totals must not become a class."""
    classes = classes_in(record.label for record in records if record.text)
    strays = [r for r in records if not r.text and not classes.issuperset(names_of(r.label))]
    if strays:
        raise NnexpError(
            f"no text on {_places(unit, [stray.number for stray in strays])}, nor anywhere for "
            f"the label {listing(names_of(strays[0].label))}. Remove whatever is not an example."
        )


def _split_names(values: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := sorted(value for value in set(values) if value.lower() not in SPLITS):
        raise NnexpError(
            f"the split column holds {listing(unknown)}, where it takes train, dev (or val, valid, "
            "validation) and test. Choose each split's rows by their value: data.train=FILE::VALUE "
            "data.test=FILE::VALUE."
        )
    return tuple(SPLITS[value.lower()] for value in values)


def _refuse_unusable_ids(records: list[Record], splits: tuple[str, ...], unit: str) -> None:
    first: dict[tuple[str, str], int] = {}
    for record, split in zip(records, splits, strict=True):
        if not record.id:
            raise NnexpError(f"no id on {unit} {record.number}. Give every example one.")
        if (earlier := first.setdefault((split, record.id), record.number)) != record.number:
            raise NnexpError(
                f"the id {quote(record.id)} is on {_places(unit, [earlier, record.number])}. "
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
