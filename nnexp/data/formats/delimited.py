"""CSV and TSV, whichever delimiter they really use."""

import csv
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from nnexp.data.cells import is_number
from nnexp.data.formats.columns import Columns
from nnexp.data.formats.headers import (
    HEADER_SEARCH_ROWS,
    find_header,
    given_columns,
    header_columns,
    names_in,
    roles_named,
    table_records,
)
from nnexp.data.formats.records import Parsed
from nnexp.data.formats.streams import MOST_LINES_AHEAD, peek
from nnexp.data.limits import MAX_EXAMPLE_CHARACTERS, TOO_LONG
from nnexp.data.options import NO_QUOTES, ReadOptions, Roles
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import counted, listing, quote

log = logging.getLogger(__name__)

Rows = Iterator[tuple[int, list[str]]]

HOW_TO_QUOTE = 'Put the whole cell in quotes, and double each quote inside it ("").'
QUOTES_AS_TEXT = f"If quotes are just text in this file, use {how_to_set('quote_char', NO_QUOTES)}."


def read_delimited(lines: Iterator[str], format: str, roles: Roles, options: ReadOptions) -> Parsed:
    head, lines = peek(lines, HEADER_SEARCH_ROWS)
    delimiter, position, sample = sniff(head, options, "\t" if format == "tsv" else ",")
    if position is None:
        # No row was found so far. A faulty one raises its own error here.
        ahead = islice(_rows(lines, delimiter, options), 2 * MOST_LINES_AHEAD)
        if any(any(names_in(row)) for _, row in ahead) or next(lines, None):
            raise NnexpError("its first lines are all blank. Remove them.")
        return Parsed(format, iter(()))
    rows = _rows(lines, delimiter, options)
    if options.columns:
        first = list(islice(rows, position + 1))
        columns = given_columns(f"line {first[-1][0]}", first[-1][1], roles, options)
        rows = chain(first, rows)
    else:
        columns = _header_columns(sample, delimiter, roles, options)
        rows = islice(rows, position + 1, None)
    records = table_records(_aligned(rows, columns, delimiter, options), columns, options)
    format = "tsv" if delimiter == "\t" else "csv"
    return columns.parsed(format, records, "line", delimiter=delimiter)


def sniff(
    head: list[str], options: ReadOptions, usual: str = ","
) -> tuple[str, int | None, list[list[str]]]:
    """The delimiter that fits best, the first row's position, and the rows from there on."""
    readings = []
    for delimiter in [options.delimiter] if options.delimiter else dict.fromkeys(usual + ",\t;|"):
        rows: list[list[str]] = []
        with suppress(NnexpError):
            rows.extend(row for _, row in _rows(head, delimiter, options, strict=False))
        position = find_header(rows, options)
        readings.append((delimiter, position, [[]] if position is None else rows[position:]))

    def fit(rows: list[list[str]]) -> tuple[int, ...]:
        if options.columns:
            # A comma cuts `text;3,5` in two as a semicolon does, but goes through a number.
            decimals = sum("," in cell and is_number(cell.strip()) for cell in chain(*rows))
            return sum(len(row) == len(options.columns) for row in rows), decimals
        # Without a header, the commas in a text may outnumber the delimiters, but not evenly.
        named, widths = roles_named(rows[0], options), {len(row) for row in rows[:-1] if row}
        return named, not named and len(widths) == 1 and widths != {1}, len(rows[0])

    return max(readings, key=lambda reading: fit(reading[2]))


def header_names(head: list[str], options: ReadOptions) -> list[str]:
    return names_in(sniff(head, options)[2][0])


def as_remembered(head: list[str], options: ReadOptions) -> ReadOptions:
    """A model's own layout, for a file with the same header, or with its labels in their place."""
    layout = options.remembered.get("layout")
    if not layout or options.columns or options.delimiter or options.quote_char:
        return options
    alike = replace(options, delimiter=layout["delimiter"], quote_char=layout["quote_char"])
    first, columns = header_names(head, alike), layout["columns"]
    if first == columns:
        return alike
    if len(first) == len(columns) and not roles_named(first, options) and "labels" in layout:
        cell = first[layout["label_position"]]
        if {cell, cell.partition(layout["label_separator"])[0]}.intersection(layout["labels"]):
            log.warning("It has no header, so it is read as in training: %s.", listing(columns))
            return replace(alike, columns=tuple(columns))
    return options


def _header_columns(
    sample: list[list[str]], delimiter: str, roles: Roles, options: ReadOptions
) -> Columns:
    try:
        return header_columns(sample, roles, options)
    except NnexpError as error:
        if len(sample[0]) == 1 and not roles_named(sample[0], options):
            fix = f"If the columns are set apart otherwise, use {how_to_set('delimiter', 'X')}."
        elif delimiter == "\t" and len(sample[0]) == 2 and not roles_named(sample[0], options):
            fix = f"Lines of label<TAB>text are also read by {how_to_set('format', 'labeled')}."
        else:
            raise
        raise NnexpError(f"{error} {fix}") from None


def _rows(lines: Iterable[str], delimiter: str, options: ReadOptions, strict: bool = True) -> Rows:
    """Each row, with the line on which it starts."""
    if not options.quote or len(delimiter) > 1 or (delimiter == " " and not options.quote_char):
        # After a space, the last column has the rest of the line.
        most = len(options.columns or ()) - 1 if delimiter == " " else -1
        for number, line in enumerate(lines, 1):
            yield number, [] if line == "\n" else line.rstrip("\n").split(delimiter, most)
        return
    csv.field_size_limit(MAX_EXAMPLE_CHARACTERS)
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar=options.quote, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"the cell on line {number} {TOO_LONG} Is a quote left open?"
        else:
            problem = f"a quote opens a cell on line {number} but does not close it."
        raise NnexpError(f"{problem} {QUOTES_AS_TEXT} Otherwise: {HOW_TO_QUOTE}") from None


def _aligned(rows: Rows, columns: Columns, delimiter: str, options: ReadOptions) -> Rows:
    """Refuse rows whose cells may have slid into other columns."""
    header, last_needed = columns.names, columns.used[-1]
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    fix = HOW_TO_QUOTE + f" {QUOTES_AS_TEXT}" * (delimiter == "\t")
    if not options.quote:
        fix = "Only quotes can keep one in a cell, and data.quote_char=none makes them text."
    for number, row in rows:
        # An empty extra cell is harmless, unless it could be an unread column's, pushed along.
        pushed = len(row) > len(header) and last_needed < width - 1
        slid = pushed or len(row) <= last_needed or "".join(row[width:]).strip()
        if slid and "".join(row).strip():
            raise NnexpError(
                f"line {number} has {counted(len(row), 'cell')} where the table has {width}: "
                f"{quote(delimiter.join(row))}. Is {quote(delimiter)} or a line break part of a "
                f"text? {fix}"
            )
        if delimiter == "\t" and _swallowed_rows(row):
            raise NnexpError(
                f"a quote on line {number} joins lines that each look like a whole row. "
                f"{QUOTES_AS_TEXT} If the lines are one text, save the table as CSV."
            )
        yield number, row


def _swallowed_rows(row: list[str]) -> bool:
    """Whether a row's lines would each be a whole row, were its quotes plain characters."""
    lines = [line for line in "\t".join(row).split("\n") if line]
    return (
        len(lines) > 1
        and len(row) > 1
        and all(line.count("\t") == len(row) - 1 and line[0] != "\t" for line in lines)
    )
