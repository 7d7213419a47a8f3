"""JSON Lines and JSON arrays, whose records are objects, lists or bare texts."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from nnexp.data.formats.columns import Columns, find_columns, fold
from nnexp.data.formats.cursor import Cursor
from nnexp.data.formats.headers import (
    HEADER_SEARCH_ROWS,
    given_columns,
    header_columns,
    refuse_other_width,
)
from nnexp.data.formats.records import Parsed, Record
from nnexp.data.formats.streams import MOST_LINES_AHEAD
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, printable, quote

Values = Iterator[tuple[int, object]]
Pairs = tuple[tuple[str, object], ...]


def read_json(
    pieces: Iterator[str], roles: Roles, options: ReadOptions, keys: Sequence[str] = ()
) -> Parsed:
    """The content decides between the two forms, since `.json` is used for both."""
    format, values = _values(Cursor(pieces), keys, options)
    unit = "record" if format == "json" else "line"
    if (first := next(values, None)) is None:
        return Parsed(format, iter(()))
    if not isinstance(first[1], list):
        pairs = _pairs(first[1], f"{unit} {first[0]}")
        later_keys, values = _later_features(pairs, values, options)
        columns = _key_columns(pairs + tuple((key, None) for key in later_keys), roles, options)
        return columns.parsed(format, _objects(chain([first], values), columns, unit), unit)
    if options.columns:
        columns = given_columns(f"{unit} {first[0]}", first[1], roles, options)
        head = [first] * (first[1] != list(options.columns))
    else:
        head = list(islice(values, HEADER_SEARCH_ROWS))
        rows = [row for _, row in [first, *head] if isinstance(row, list)]
        columns = header_columns(rows, roles, options)
    return columns.parsed(format, _lists(chain(head, values), columns, unit), unit)


def _values(cursor: Cursor, keys: Sequence[str], options: ReadOptions) -> tuple[str, Values]:
    for key in keys:
        cursor.enter(key)
    if not cursor.skip("["):
        if keys:
            raise NnexpError(f"the key {quote(keys[-1])} does not hold an array of examples.")
        return "jsonl", _line_values(cursor)
    if keys:
        return "json", enumerate(cursor.items(), 1)
    if len(options.columns or ()) > 1 and cursor.next_character() not in "[{]":
        return "jsonl", chain([(cursor.line, list(cursor.items()))], _line_values(cursor))
    return "json", _array_values(cursor)


def _line_values(cursor: Cursor) -> Values:
    while cursor.next_character():
        yield cursor.line, cursor.value()
        cursor.skip(",")


def _array_values(cursor: Cursor) -> Values:
    yield from enumerate(cursor.items(), 1)
    if cursor.next_character():
        raise NnexpError(
            f"line {cursor.line} goes on after the array's end. The file must be one array, or a "
            "record a line. If each line is a list, name its items: data.columns (or --columns)."
        )


def _later_features(first: Pairs, values: Values, options: ReadOptions) -> tuple[list[str], Values]:
    """Return the feature keys that only later records have, and those records again.

    Spark and other programs leave out the key of a missing value.
    """
    missing = set(map(fold, options.feature_columns)) - {fold(key) for key, _ in first}
    keys, head = [], []
    while missing and len(head) < MOST_LINES_AHEAD and (record := next(values, None)):
        head.append(record)
        for key, _ in record[1] if isinstance(record[1], tuple) else ():
            if fold(key) in missing:
                missing.remove(fold(key))
                keys.append(key)
    return keys, chain(head, values)


def _key_columns(pairs: Pairs, roles: Roles, options: ReadOptions) -> Columns:
    try:
        return find_columns([key for key, _ in pairs], roles, options)
    except NnexpError:
        arrays = {key: value[0] for key, value in pairs if isinstance(value, list) and value}
        parts = [key for key, first in arrays.items() if isinstance(first, list | tuple)]
        if not parts or any(isinstance(value, str) and " " in value for _, value in pairs):
            raise
        example = "train" if "train" in parts else printable(parts[0])
        raise NnexpError(
            f"its examples are under {listing(parts)}. Name one key, as in FILE::{example}."
        ) from None


def _pairs(value: object, place: str) -> Pairs:
    if isinstance(value, str):
        return (("text", value),)
    if isinstance(value, tuple):
        return value
    raise NnexpError(f'{place} is not an object such as {{"text": "…", "label": "…"}}.')


def _objects(values: Values, columns: Columns, unit: str) -> Iterator[Record]:
    names = {i: columns.names[i] for i in columns.used}
    required = [*columns.positions.get("text", ()), *columns.positions.get("pair", ())]
    for number, value in values:
        pairs, row = _pairs(value, f"{unit} {number}"), {}
        for i, name in names.items():
            found = [cell for key, cell in pairs if key == name]
            found = found or [cell for key, cell in pairs if fold(key) == fold(name)]
            if len(found) > 1 or (not found and i in required):
                raise NnexpError(f"{unit} {number} must have the key {quote(name)}, once.")
            row[i] = found[0] if found else None
        yield columns.record(number, row, unit)


def _lists(values: Values, columns: Columns, unit: str) -> Iterator[Record]:
    for number, row in values:
        if not isinstance(row, list):
            raise NnexpError(f"{unit} {number} is not a list, as the first is.")
        refuse_other_width(f"{unit} {number}", row, columns.names)
        yield columns.record(number, row, unit)
