"""CSV and TSV with a header, whichever separator they really use."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from nnexp.data.formats.columns import (
    HEADER_SEARCH_ROWS,
    find_header,
    header_columns,
    names_in,
    roles_named,
    table_records,
)
from nnexp.data.formats.records import Parsed, Roles
from nnexp.data.formats.streams import peek
from nnexp.data.limits import MAX_EXAMPLE_CHARACTERS, TOO_LONG
from nnexp.data.options import ReadOptions, spellings
from nnexp.errors import NnexpError
from nnexp.wording import counted, quote

Rows = Iterator[tuple[int, list[str]]]

HOW_TO_QUOTE = 'Put the whole cell in quotes, and double each quote inside it ("").'


def read_delimited(lines: Iterator[str], format: str, roles: Roles, options: ReadOptions) -> Parsed:
    head, lines = peek(lines, HEADER_SEARCH_ROWS)
    separator, position, _ = sniff_header(head, options, "\t" if format == "tsv" else ",")
    rows = _rows(lines, separator)
    if position is None or (found := next(islice(rows, position, None), None)) is None:
        return Parsed(format, iter(()))
    number, header = found
    columns = header_columns(number, header, roles, options)
    rows = _aligned(rows, header, separator, last_needed=max(columns.values()))
    names = {role: header[i].strip() for role, i in columns.items()}
    format = "tsv" if separator == "\t" else "csv"
    return Parsed(format, table_records(rows, header, columns, options), columns=names)


def sniff_header(
    head: list[str], options: ReadOptions, usual: str = ","
) -> tuple[str, int | None, list[str]]:
    """The separator that gives the best header, that header's position, and its names."""
    csv.field_size_limit(MAX_EXAMPLE_CHARACTERS)
    readings = []
    for separator in dict.fromkeys(usual + ",\t;|"):
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=True))
        position = find_header(rows, options)
        readings.append((separator, position, [] if position is None else names_in(rows[position])))
    return max(readings, key=lambda reading: (roles_named(reading[2], options), len(reading[2])))


def _rows(lines: Iterable[str], separator: str) -> Rows:
    """Each row, with the line on which it starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise NnexpError(
                f"the cell on line {number} {TOO_LONG} Is a quote left open?"
            ) from None
        raise _stray_quote(number, separator) from None


def _aligned(rows: Rows, header: list[str], separator: str, last_needed: int) -> Rows:
    """Refuse rows whose cells may have slid into other columns."""
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    for number, row in rows:
        # An empty extra cell is harmless, unless it could be an unread column's, pushed along.
        pushed = len(row) > len(header) and last_needed < width - 1
        slid = pushed or len(row) <= last_needed or "".join(row[width:]).strip()
        if slid and "".join(row).strip():
            raise NnexpError(_misfit(number, row, width, separator))
        if separator == "\t" and _swallowed_rows(row):
            raise NnexpError(
                f"a quote on line {number} joins lines that each look like a whole row. If they "
                f"are one text, save the table as CSV. If not, the quote is text. {HOW_TO_QUOTE}"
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


def _misfit(number: int, row: list[str], width: int, separator: str) -> str:
    return (
        f"line {number} has {counted(len(row), 'cell')} where the header has {width}: "
        f"{quote(separator.join(row))}. Is {quote(separator)} or a line break part of a text? "
        f"{HOW_TO_QUOTE}"
    )


def _stray_quote(number: int, separator: str) -> NnexpError:
    message = f"a quote opens a cell on line {number} but does not close it. {HOW_TO_QUOTE}"
    if separator == "\t":
        message += (
            f" In label<TAB>text lines, {spellings('format', 'labeled')} keeps quotes as text."
        )
    return NnexpError(message)
