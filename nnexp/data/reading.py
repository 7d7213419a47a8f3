"""Examples or texts from a file in any format, the same however it was saved."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from nnexp.data.cells import are_numbers, check_points_for_thousands
from nnexp.data.collecting import (
    DataFile,
    cleaned,
    collect,
    examples_of,
    roles_for,
    within_limits,
)
from nnexp.data.examples import Examples
from nnexp.data.formats.parsing import Parser
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, printable

AS_IT_COMES = ReadOptions()

_BATCH = 1000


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
        with labels_parser(options).open(apart) as parsed:
            labels = list(within_limits(parsed.records))
    roles = roles_for(options, labelled=labelled and not apart)
    with Parser(options, roles, phrases).open(path) as parsed:
        if apart:
            parsed = replace(parsed, records=_side_by_side(parsed, labels, apart))
        return collect(parsed, options, labelled=labelled, names=names)


def stream_batches(
    path: str | Path, options: ReadOptions, remembered: Mapping[str, Any], *, pairs: bool = False
) -> Iterator[Examples]:
    """Yield a file's examples a batch at a time, without labels. `-` is standard input.

    Every record or plain line is an example, even an empty one. `remembered` is a model's
    `text_columns`. Where these name a second text, or with `pairs`, each text is a `Pair`.
    """
    if pairs:
        remembered = {"pair_column": "pair", **remembered}
    features = tuple(remembered.get("feature_columns", ()))
    options = replace(options, remembered=remembered, feature_columns=features)
    with Parser(options, roles_for(options, labelled=False)).open(path, streaming=True) as parsed:
        if not parsed.columns and (options.id_column or features) and next(parsed.records, None):
            reader = (
                f"this model reads {listing(features)} too, so it" if features else "--id-column"
            )
            raise NnexpError(f"{reader} needs a table, not the format {parsed.format}.")
        records = cleaned(parsed, options)
        while batch := list(islice(records, _BATCH)):
            examples = examples_of(batch, parsed, options)
            if parsed.delimiter == ";":
                for cells in filter(are_numbers, examples.features.values()):
                    check_points_for_thousands(cells, lambda i: f"line {batch[i].number}")
            yield examples


def stream_examples(
    path: str | Path,
    options: ReadOptions = AS_IT_COMES,
    remembered: Mapping[str, Any] | None = None,
    *,
    pairs: bool = False,
) -> Iterator[tuple[str, str]]:
    """Yield each example's id, or "", and its text. The loader in models of format 2 calls this."""
    for batch in stream_batches(path, options, remembered or {}, pairs=pairs):
        yield from zip_longest(batch.ids, batch.texts, fillvalue="")


def labels_parser(options: ReadOptions, blank_labels: bool = True) -> Parser:
    """For the file of labels that goes with a file of texts, whose layout it does not share."""
    own = ReadOptions(
        encoding=options.encoding,
        label_column=options.label_column,
        task=options.task,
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
