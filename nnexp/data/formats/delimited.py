"""This module reads CSV and TSV, whichever delimiter they really use.

Finding a header and the rows under it comes first. Workbooks and JSON lists share that part.
"""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

from nnexp.data.cells import MAX_EXAMPLE_CHARACTERS, TOO_LONG, is_number
from nnexp.data.formats.columns import Columns, Parsed, Record, Row, find_columns, has_column
from nnexp.data.formats.layouts import advice_to_name_columns, guess_names, starts_with_header
from nnexp.data.formats.sources import MAX_LINES_AHEAD
from nnexp.data.options import NO_QUOTES, ReadOptions, Roles
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import counted, listing, quote

log = logging.getLogger(__name__)

HEADER_SEARCH_ROWS = 20
FULL_HEADER = 2
"""This is the `header_score` of a row that is surely a header."""

_NumberedRows = Iterator[tuple[int, list[str]]]

# This quote opens a cell of a TSV file, but does not enclose it.
_STRAY_QUOTE = re.compile(r'(^|\t)"(?!([^"]|"")*"(\t|$))')
_HOW_TO_QUOTE = 'Put the whole cell in quotes, and double each quote inside it ("").'
_NO_QUOTING = f"If quotes are just text in this file, use {how_to_set('quote_char', NO_QUOTES)}."


# Any table of rows


def header_score(row: Row, options: ReadOptions) -> int:
    """Score a row as a header: 1 if it names a text, and 1 if it names a label or second text."""
    names = _stripped(row)
    names_text = has_column(names, "text", options)
    names_id = options.are_answers and has_column(names, "id", options)  # in place of the text
    names_label = has_column(names, "label", options)
    names_pair = options.pairs and has_column(names, "pair", options)
    return int(names_text or names_id) + int(names_label or names_pair)


def find_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """Return the index of a full header under a narrower title, or of the first filled row."""
    widths = [sum(cell != "" for cell in _stripped(row)) for row in rows]
    widest = 0
    for i, width in enumerate(widths):
        if width > widest and header_score(rows[i], options) == FULL_HEADER:
            return i
        widest = max(widest, width)
    return next((i for i, width in enumerate(widths) if width), None)


def header_columns(rows: Sequence[Row], roles: Roles, options: ReadOptions, **keys: str) -> Columns:
    """Find the columns in the first of these rows, which may turn out to be no header at all.

    An error's advice then includes the `keys`.
    """
    names = _stripped(rows[0])
    try:
        return find_columns(names, roles, options)
    except NnexpError as error:
        # A row with a long cell is data, even if its label, such as `question`, is a usual name.
        if header_score(names, options) > 0 and all(len(name.split()) < 4 for name in names):
            raise
        raise NnexpError(
            f"{error} If that row is a title, remove it. "
            f"If there is no header, {advice_to_name_columns(_full_rows(rows), **keys)}"
        ) from None


def given_columns(place: str, rows: Sequence[Row], roles: Roles, options: ReadOptions) -> Columns:
    """Find the columns among the names that the user gave, which must fit the first row."""
    names, cells = list(options.columns or ()), _stripped(rows[0])
    refuse_other_width(place, rows[0], names)
    if cells != names:
        shown = listing(cells, 6, width=24)
        fix = "data.columns (or --columns), which is for a table with none."
        if header_score(cells, options) == FULL_HEADER:
            raise NnexpError(f"{place} is a header, {shown}. Leave out {fix}")
        if starts_with_header(_full_rows(rows), names):
            problem = f"The first example, {shown}, looks like a header."
            log.warning("%s If it is one, leave out %s", problem, fix)
    return find_columns(names, roles, options)


def refuse_other_width(place: str, row: Row, names: Sequence[str]) -> None:
    if len(row) < len(names) or any(_stripped(row[len(names) :])):
        raise NnexpError(
            f"{place} has {counted(len(row), 'cell')}, {listing(_stripped(row), 6, width=24)}, "
            f"but the header or data.columns names {len(names)}. Name every column, in order."
        )


def table_records(
    rows: Iterable[tuple[int, Row]], columns: Columns, options: ReadOptions
) -> Iterator[Record]:
    """Yield a record for each of the numbered rows under a header.

    Blank rows are skipped in a labelled table. In any other, each awaits its prediction.
    """
    names = list(columns.names)
    # In a table of labels alone, a blank row is an example with none.
    blank_is_a_label = options.task.has_label_sets and len(names) == 1
    skips_blanks = has_column(names, "label", options) and not blank_is_a_label
    empty_rows = 0  # These count only once a row follows them.
    for number, row in rows:
        first = _first_filled_cell(row)
        # The header comes again where files were joined.
        is_header = first in names and len(names) > 1 and _stripped(row) == names
        if is_header or (skips_blanks and not first):
            continue
        if not row:
            empty_rows += 1
            continue
        if empty_rows:
            yield from map(Record, range(number - empty_rows, number))
            empty_rows = 0
        if len(row) < len(names):
            row = padded(row, len(names))
        yield columns.record(number, row)


def padded(row: Row, width: int) -> Row:
    return list(row) + [None] * (width - len(row))


def _stripped(row: Row) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]


def _full_rows(rows: Sequence[Row]) -> list[list[str]]:
    return [_stripped(row) for row in rows if len(row) == len(rows[0])]


def _first_filled_cell(row: Row) -> str:
    for cell in row:
        if cell is not None and (text := str(cell).strip()):
            return text
    return ""


# CSV and TSV


def read_delimited(
    head: list[str], lines: Iterator[str], format: str, roles: Roles, options: ReadOptions
) -> Parsed:
    """Read all `lines`, of which `head` has the first."""
    sample = _best_sample(head, options, usual_delimiter="\t" if format == "tsv" else ",")
    rows = numbered_rows(lines, sample.delimiter, options)
    if sample.start is None:
        # No row was found so far. A faulty one raises its own error here.
        ahead = islice(rows, 2 * MAX_LINES_AHEAD)
        if any(_first_filled_cell(row) for _, row in ahead) or next(lines, None):
            raise NnexpError("its first lines are all blank. Remove them.")
        return Parsed(format, iter(()))
    if options.columns:
        rows_to_start = list(islice(rows, sample.start + 1))
        number, first_row = rows_to_start[-1]
        columns = given_columns(f"line {number}", [first_row, *sample.rows[1:]], roles, options)
        rows = chain(rows_to_start, rows)
    else:
        columns = _sample_columns(sample, head, roles, options)
        rows = islice(rows, sample.start + 1, None)
    records = table_records(_checked(rows, columns, sample.delimiter, options), columns, options)
    format = "tsv" if sample.delimiter == "\t" else "csv"
    return columns.parsed(format, records, "line", delimiter=sample.delimiter)


def header_names(head: list[str], options: ReadOptions) -> list[str]:
    """Return the cells of the row that would be the header among a file's first lines."""
    return _stripped(_best_sample(head, options).rows[0])


def is_table(head: list[str], options: ReadOptions) -> bool:
    """Say whether some delimiter cuts each of a file's first lines into as many cells."""
    rows = [row for row in _best_sample(head, options).rows if row]
    return len(rows) > 1 and len(rows[0]) > 1 and len(_full_rows(rows)) == len(rows)


def with_remembered_layout(head: list[str], options: ReadOptions) -> ReadOptions:
    """Add the layout of a model's training file, if this one has its header or its labels."""
    layout = options.remembered.get("layout")
    if not layout or options.columns or options.delimiter or options.quote_char:
        return options
    as_trained = replace(options, delimiter=layout["delimiter"], quote_char=layout["quote_char"])
    first_row, columns = header_names(head, as_trained), layout["columns"]
    if first_row == columns:
        return as_trained
    if len(first_row) == len(columns) and "labels" in layout:
        cell = first_row[layout["label_position"]]
        first_label = cell.partition(layout["label_separator"])[0]
        is_label = cell in layout["labels"] or first_label in layout["labels"]
        if is_label and header_score(first_row, options) == 0:
            log.warning("It has no header, so it is read as in training: %s.", listing(columns))
            return replace(as_trained, columns=tuple(columns))
    return options


@dataclass(frozen=True)
class _Sample:
    """A sample is a file's first rows as one delimiter cuts them, from the row `start` on."""

    delimiter: str
    start: int | None  # None if they are all blank
    rows: list[list[str]]

    def fit(self, options: ReadOptions) -> tuple[int, ...]:
        """Return a sort key that is greater for a delimiter that fits better."""
        if options.columns:
            full_rows = sum(len(row) == len(options.columns) for row in self.rows)
            # A comma cuts `text;3,5` in two as a semicolon does, but goes through a number.
            decimals = sum("," in cell and is_number(cell.strip()) for cell in chain(*self.rows))
            return full_rows, decimals
        score = header_score(self.rows[0], options)
        # Without a header, the commas in a text may outnumber the delimiters, but not evenly.
        widths = {len(row) for row in self.rows[:-1] if row}
        is_even = score == 0 and len(widths) == 1 and widths != {1}
        return score, is_even, is_even and self.delimiter == "\t", len(self.rows[0])


def _best_sample(head: list[str], options: ReadOptions, usual_delimiter: str = ",") -> _Sample:
    candidates = dict.fromkeys([usual_delimiter, ",", "\t", ";", "|"])
    delimiters = [options.delimiter] if options.delimiter else list(candidates)
    samples = []
    for delimiter in delimiters:
        rows = []
        with suppress(NnexpError):  # The rows before a faulty one still count.
            for _, row in numbered_rows(head, delimiter, options, strict=False):
                rows.append(row)
        start = find_header(rows, options)
        samples.append(_Sample(delimiter, start, [[]] if start is None else rows[start:]))
    return max(samples, key=lambda sample: sample.fit(options))


def _sample_columns(
    sample: _Sample, head: list[str], roles: Roles, options: ReadOptions
) -> Columns:
    rows, keys = sample.rows, {}
    if sample.delimiter == "\t" and any(map(_STRAY_QUOTE.search, head)):
        keys["quote_char"] = NO_QUOTES
    try:
        return header_columns(rows, roles, options, **keys)
    except NnexpError as error:
        width, has_no_header = len(rows[0]), header_score(rows[0], options) == 0
        if has_no_header and width == 1:
            fix = f"If the columns are set apart otherwise, use {how_to_set('delimiter', 'X')}."
        elif (
            has_no_header
            and sample.delimiter == "\t"
            and guess_names(_full_rows(rows)) == ["label", "text"]
        ):
            fix = f"Lines of label<TAB>text are also read by {how_to_set('format', 'labeled')}."
        else:
            raise
        raise NnexpError(f"{error} {fix}") from None


def numbered_rows(
    lines: Iterable[str], delimiter: str, options: ReadOptions, strict: bool = True
) -> _NumberedRows:
    """Yield each row, after the number of the line on which it starts."""
    if not options.quote or len(delimiter) > 1 or (delimiter == " " and not options.quote_char):
        # After a space, the last column has the rest of the line.
        max_splits = len(options.columns or ()) - 1 if delimiter == " " else -1
        for number, line in enumerate(lines, 1):
            row = [] if line == "\n" else line.rstrip("\n").split(delimiter, max_splits)
            yield number, row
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
        raise NnexpError(f"{problem} {_NO_QUOTING} Otherwise: {_HOW_TO_QUOTE}") from None


def _checked(
    rows: _NumberedRows, columns: Columns, delimiter: str, options: ReadOptions
) -> _NumberedRows:
    """Yield the rows, but refuse one whose cells may have shifted into other columns."""
    header, last_used = columns.names, columns.used[-1]
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    if not options.quote:
        fix = "Only quotes can keep one in a cell, and data.quote_char=none makes them text."
    elif delimiter == "\t":
        fix = f"{_HOW_TO_QUOTE} {_NO_QUOTING}"
    else:
        fix = _HOW_TO_QUOTE
    for number, row in rows:
        # An empty extra cell is harmless, unless it may be an unread column's, shifted right.
        may_be_pushed = len(row) > len(header) and last_used < width - 1
        is_too_short = len(row) <= last_used
        extra_text = "".join(row[width:]).strip()
        if (may_be_pushed or is_too_short or extra_text) and "".join(row).strip():
            raise NnexpError(
                f"line {number} has {counted(len(row), 'cell')} where the table has {width}: "
                f"{quote(delimiter.join(row))}. Is {quote(delimiter)} or a line break part of a "
                f"text? {fix}"
            )
        if delimiter == "\t" and _joins_whole_rows(row):
            raise NnexpError(
                f"a quote on line {number} joins lines that each look like a whole row. "
                f"{_NO_QUOTING} If the lines are one text, save the table as CSV."
            )
        yield number, row


def _joins_whole_rows(row: list[str]) -> bool:
    """Say whether a row's lines would each be a whole row, were its quotes plain characters."""
    lines = [line for line in "\t".join(row).split("\n") if line]
    return (
        len(lines) > 1
        and len(row) > 1
        and all(line.count("\t") == len(row) - 1 and line[0] != "\t" for line in lines)
    )
