"""Examples, texts or labels from a file in any format, the same however it was saved."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from nnexp.data.collecting import (
    DataFile,
    cleaned,
    collect,
    label_names,
    roles_for,
    with_labels,
    within_limits,
)
from nnexp.data.examples import Label
from nnexp.data.formats.parsing import Parser
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.labels import classes_in, numbered, renamed, spelt_like
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.wording import csv_text, printable

AS_IT_COMES = ReadOptions()


def read_file(
    path: str | Path,
    options: ReadOptions = AS_IT_COMES,
    *,
    labelled: bool = True,
    phrases: bool = False,
    names: Mapping[str, str] | None = None,
) -> DataFile:
    """Every example, in the file's order. Text without labels loses its blank lines."""
    apart = options.labels if labelled else None
    labels = []
    if apart:
        with _labels_parser(options).open(apart) as parsed:
            labels = list(within_limits(parsed.records))
    roles = roles_for(options, labelled=labelled and not apart)
    with Parser(options, roles, phrases).open(path) as parsed:
        if apart:
            parsed = replace(parsed, records=_side_by_side(parsed, labels, apart))
        return collect(parsed, options, labelled=labelled, names=names)


def stream_examples(
    path: str | Path,
    options: ReadOptions = AS_IT_COMES,
    remembered: Mapping[str, Any] | None = None,
    *,
    pairs: bool = False,
) -> Iterator[tuple[str, str]]:
    """An id, or "", and a text for each record, or for each plain line, even an empty one.

    `-` is standard input. `remembered` is a model's `columns`; where these name a second text, or
    with `pairs`, each text is a `Pair`.
    """
    remembered = ({"pair_column": "pair"} if pairs else {}) | dict(remembered or {})
    options = replace(options, remembered=remembered)
    with Parser(options, roles_for(options, labelled=False)).open(path, streaming=True) as parsed:
        if options.id_column and not parsed.columns and next(parsed.records, None):
            raise NnexpError(f"--id-column needs a table, not the format {parsed.format}.")
        for record in cleaned(parsed, options):
            yield record.id, record.text


def stream_texts(path: str | Path, options: ReadOptions = AS_IT_COMES) -> Iterator[str]:
    return (text for _, text in stream_examples(path, options))


def read_labels(
    path: str | Path,
    options: ReadOptions = AS_IT_COMES,
    classes: Collection[Label] = (),
    names: Mapping[str, str] | None = None,
) -> list[Label]:
    """The labels of a labelled file, or of a file with a bare label, or set of labels, a line.

    Labels are spelt as in `classes`, and `names` name numbered ones, as a data set's `label_names`
    do. What neither knows is returned as it stands.
    """
    return _labels_and_names(path, options, classes_in(classes), names)[0]


def read_graded(
    gold: str | Path, answers: str | Path, options: ReadOptions = AS_IT_COMES
) -> tuple[list[Label], list[Label]]:
    """The labels of both files, spelt and numbered alike. `options` describe the gold file."""
    truth, names = _labels_and_names(gold, options, set(), None)
    plainly = ReadOptions(multi_label=options.multi_label)
    return truth, read_labels(answers, plainly, truth, names)


def _labels_and_names(
    path: str | Path, options: ReadOptions, classes: set[str], names: Mapping[str, str] | None
) -> tuple[list[Label], dict[str, str]]:
    roles: Roles = ("label", "split") if options.split_column else ("label",)
    parser = Parser(options, roles, classes=classes, blank_labels=options.multi_label)
    if options.labels:
        parser, path = _labels_parser(options, options.multi_label), options.labels
    with parser.open(path) as parsed:
        given = label_names(parsed, options, names or None)
        records = with_labels(within_limits(parsed.records), parsed, options, given, classes)
        labels = [record.label for record in records]
    numbers = numbered(given, found := classes_in(labels))
    # Classes that are themselves numbers, such as stars, are not named a second time.
    by_number = {} if found <= classes else numbers
    # predict guards labels that look like formulas or would steer a terminal.
    unguarded = {guard(name): name for guard in (csv_text, printable) for name in classes}
    respell = spelt_like(classes)

    def rename(name: str) -> str:
        name = by_number.get(name, name)
        return name if name in classes else unguarded.get(name) or respell(name)

    return list(renamed(labels, rename)), numbers


def _labels_parser(options: ReadOptions, blank_labels: bool = True) -> Parser:
    """For the file of labels that goes with a file of texts, whose layout it does not share."""
    own = ReadOptions(
        encoding=options.encoding,
        label_column=options.label_column,
        multi_label=options.multi_label,
    )
    return Parser(own, ("label",), blank_labels=blank_labels)


def _side_by_side(texts: Parsed, labels: list[Record], labels_file: str) -> Iterator[Record]:
    """Either file may end in more blank lines than the other."""
    both = zip_longest(texts.records, labels)
    for done, (text, label) in enumerate(both):
        if text and label:
            if text.text.strip() or "".join(label.label).strip():
                yield text._replace(label=label.label)
            continue
        rest = [record for pair in [(text, label), *both] for record in pair if record]
        while rest and not (rest[-1].text + "".join(rest[-1].label)).strip():
            rest.pop()
        if rest:
            counts = (done + len(rest), done) if text else (done, done + len(rest))
            raise NnexpError(
                f"it has {counts[0]:,} texts, and {printable(labels_file)} has {counts[1]:,} "
                "labels. They must match line for line, blank lines too."
            )
