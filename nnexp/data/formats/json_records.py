"""This module reads JSON: a record a line, an array of records, or an object of them by id."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from nnexp.data.cells import MAX_EXAMPLE_CHARACTERS, MAX_NESTING, TOO_DEEP, TOO_LONG
from nnexp.data.formats import delimited
from nnexp.data.formats.columns import (
    Columns,
    Parsed,
    Record,
    find_columns,
    has_column,
    name_key,
    noted_labels,
)
from nnexp.data.formats.sources import MAX_LINES_AHEAD, SPLIT_ALIASES, as_typed
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, quote

_Values = Iterator[tuple[int, object]]
"""These are a file's records as JSON values, each after its number."""

_Object = tuple[tuple[str, object], ...]
"""A JSON object is decoded as its keys and values, since a dict would hide a repeated key."""

_MOST_KEYS_IN_A_RECORD = 100
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, strict=False)
_NOT_SPACE = re.compile(r"\S")
# This is the start of an object whose first value is an object, as far as it has been read.
_OBJECT_IN_OBJECT = re.compile(r'\{\s*("[^"]*"\s*:?\s*)?(\{|\Z)')


def read_json(
    pieces: Iterator[str], roles: Roles, options: ReadOptions, keys: Sequence[str] = ()
) -> Parsed:
    """Read either form, since `.json` is used for both. `keys` lead to an array of examples."""
    format, values = _format_and_values(_Cursor(pieces), keys, roles, options)
    unit = "record" if format == "json" else "line"
    first = next(values, None)
    if first is None:
        return Parsed(format, iter(()))
    number, value = first
    if not isinstance(value, list):
        first_object = _as_object(value, f"{unit} {number}")
        later_keys, values = _later_keys(first_object, values, options)
        columns = _key_columns(first_object, later_keys, roles, options)
        records = _records_of_objects(chain([first], values), columns, unit)
    else:
        head = list(islice(values, delimited.HEADER_SEARCH_ROWS))
        rows = [value, *(row for _, row in head if isinstance(row, list))]
        if options.columns:
            columns = delimited.given_columns(f"{unit} {number}", rows, roles, options)
            if value != list(options.columns):
                head.insert(0, first)
        else:
            columns = delimited.header_columns(rows, roles, options)
        records = _records_of_lists(chain(head, values), columns, unit)
    return columns.parsed(format, records, unit)


def _format_and_values(
    cursor: "_Cursor", keys: Sequence[str], roles: Roles, options: ReadOptions
) -> tuple[str, _Values]:
    for key in keys:
        cursor.enter(key)
    if cursor.next_character() == "{" and _OBJECT_IN_OBJECT.match(cursor.text, cursor.position):
        return _object_values(cursor, options, is_part=bool(keys))
    if not cursor.skip("["):
        if keys:
            raise NnexpError(f"the key {quote(keys[-1])} does not hold an array of examples.")
        return "jsonl", _line_values(cursor)
    if keys:
        return "json", enumerate(cursor.items(), 1)
    has_columns = len(options.columns or ()) > 1
    if (has_columns or "label" in roles) and cursor.next_character() not in "[{]":
        # The bracket may have opened the first line's list of cells, not an array of texts.
        line, items = cursor.line, list(cursor.items())
        if has_columns or cursor.next_character():
            return "jsonl", chain([(line, items)], _line_values(cursor))
        return "json", enumerate(items, 1)
    return "json", _array_values(cursor)


def _object_values(cursor: "_Cursor", options: ReadOptions, is_part: bool) -> tuple[str, _Values]:
    """Read an object of records by their ids. It may turn out to be just the first record."""
    line = cursor.line
    members = ((key, cursor.value()) for key in cursor.object_keys())
    head = list(islice(members, _MOST_KEYS_IN_A_RECORD))
    objects = {key: dict(value) for key, value in head if isinstance(value, tuple)}
    are_records = len(objects) == len(dict(head)) and not objects.keys() <= SPLIT_ALIASES.keys()
    may_be_a_line = not is_part and len(head) < _MOST_KEYS_IN_A_RECORD
    if not are_records or (may_be_a_line and cursor.next_character()):
        first = line, (*head, *members)
        return "jsonl", chain([first], () if is_part else _line_values(cursor))
    by_id: Iterable[tuple[str, object]] = chain(head, members)
    if has_column(list(objects), "text", options):  # pandas saves each column by id.
        ids = dict.fromkeys(chain(*objects.values()))
        by_id = (
            (id, tuple((name, cells.get(id)) for name, cells in objects.items())) for id in ids
        )

    def records() -> Iterator[_Object]:
        for id, value in by_id:
            record = _as_object(value, f"the record {quote(id)}")
            has_id = any(name_key(key) == "id" for key, _ in record)
            yield record if has_id else (*record, ("id", id))
        if not is_part and cursor.next_character():
            raise NnexpError(f"line {cursor.line} goes on after the object's end.")

    return "json", enumerate(records(), 1)


def _line_values(cursor: "_Cursor") -> _Values:
    while cursor.next_character():
        if not cursor.skip(","):
            yield cursor.line, cursor.value()


def _array_values(cursor: "_Cursor") -> _Values:
    yield from enumerate(cursor.items(), 1)
    if cursor.next_character():
        raise NnexpError(
            f"line {cursor.line} goes on after the array's end. The file must be one array, or a "
            "record a line. If each line is a list, name its items: data.columns (or --columns)."
        )


def _as_object(value: object, place: str) -> _Object:
    if isinstance(value, str):
        return (("text", value),)
    if isinstance(value, tuple):
        return value
    raise NnexpError(f'{place} is not an object such as {{"text": "…", "label": "…"}}.')


def _later_keys(first: _Object, values: _Values, options: ReadOptions) -> tuple[list[str], _Values]:
    """Return the wanted keys that only the records after the first have, and all those records.

    Spark and other programs leave out the key of a missing value.
    """
    wanted = [*options.feature_columns, *options.kept_columns]
    if options.notes_labels:
        wanted += noted_labels(options)
    missing = set(map(name_key, wanted)) - {name_key(key) for key, _ in first}
    if not missing:
        return [], values
    keys: dict[str, str] = {}
    head = []
    for number, value in values:
        head.append((number, value))
        if isinstance(value, tuple):
            keys = {name_key(key): key for key, _ in value if name_key(key) in missing} | keys
        if len(keys) == len(missing) or len(head) == MAX_LINES_AHEAD:
            break
    return list(keys.values()), chain(head, values)


def _key_columns(
    first: _Object, later_keys: list[str], roles: Roles, options: ReadOptions
) -> Columns:
    """Find the columns among the first record's keys. It may turn out to hold the splits."""
    try:
        return find_columns([key for key, _ in first] + later_keys, roles, options)
    except NnexpError:
        first_items = {key: value[0] for key, value in first if isinstance(value, list) and value}
        first_items |= {
            key: value[0][1] for key, value in first if isinstance(value, tuple) and value
        }
        parts = [key for key, item in first_items.items() if isinstance(item, list | tuple)]
        has_a_text = any(isinstance(value, str) and " " in value for _, value in first)
        if has_a_text or not parts:
            raise
        example = "train" if "train" in parts else as_typed(parts[0])
        raise NnexpError(
            f"its examples are under {listing(parts)}. Name one key, as in FILE::{example}."
        ) from None


def _records_of_objects(values: _Values, columns: Columns, unit: str) -> Iterator[Record]:
    names = {i: columns.names[i] for i in columns.used}
    required = [*columns.positions.get("text", ()), *columns.positions.get("pair", ())]
    for number, value in values:
        items, row = _as_object(value, f"{unit} {number}"), {}
        for i, name in names.items():
            exact = [cell for key, cell in items if key == name]
            cells = exact or [cell for key, cell in items if name_key(key) == name_key(name)]
            if len(cells) > 1 or (not cells and i in required):
                raise NnexpError(f"{unit} {number} must have the key {quote(name)}, once.")
            row[i] = cells[0] if cells else None
        yield columns.record(number, row, unit)


def _records_of_lists(values: _Values, columns: Columns, unit: str) -> Iterator[Record]:
    for number, row in values:
        if not isinstance(row, list):
            raise NnexpError(f"{unit} {number} is not a list, as the first is.")
        delimited.refuse_other_width(f"{unit} {number}", row, columns.names)
        yield columns.record(number, row, unit)


class _Cursor:
    """A cursor walks through JSON text a value at a time, and holds only the part just ahead."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self.pieces = pieces
        self.text = ""
        self.position = 0
        self.line = 1

    def next_character(self) -> str:
        """Move to the next character that is not a space, and return it, or "" at the end."""
        while True:
            if match := _NOT_SPACE.search(self.text, self.position):
                self._move_to(match.start())
                return match.group()
            self._move_to(len(self.text))
            if not self._read_more():
                return ""

    def skip(self, character: str) -> bool:
        """Move past the next character if it is this one, and say whether it was."""
        if self.next_character() != character:
            return False
        self.position += 1
        return True

    def value(self) -> object:
        self.next_character()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.position)
            except RecursionError:
                raise NnexpError(f"line {self.line} {TOO_DEEP}") from None
            except json.JSONDecodeError as error:
                self._read_more_or_refuse(error)
            else:
                if end - self.position > 2 * MAX_NESTING and _nesting_depth(value) > MAX_NESTING:
                    raise NnexpError(f"line {self.line} {TOO_DEEP}")
                self._move_to(end)
                return value

    def items(self) -> Iterator[object]:
        """Yield the values of an array whose [ has been skipped."""
        while not self.skip("]"):
            yield self.value()
            if not self.skip(",") and self.next_character() != "]":
                raise NnexpError(f"the array needs a comma or its closing ] on line {self.line}.")

    def object_keys(self) -> Iterator[str]:
        """Yield the keys of the object that is next. The caller moves past each one's value."""
        self.skip("{")
        while self.next_character() == '"':
            key = str(self.value())
            self.skip(":")
            yield key
            self.skip(",")
        if not self.skip("}"):
            raise NnexpError(f"line {self.line} is not valid JSON: it needs a key or a closing }}.")

    def enter(self, wanted: str) -> None:
        """Move to the value of an object's key."""
        if self.next_character() != "{":
            raise NnexpError(f"it is no JSON object, so it has no key {quote(wanted)}.")
        keys = []
        for key in self.object_keys():
            if key == wanted:
                return
            keys.append(key)
            # An array or an object may be too large to decode at once.
            if self.skip("["):
                for _ in self.items():
                    pass
            elif self.next_character() == "{":
                for _ in self.object_keys():
                    self.value()
            else:
                self.value()
        raise NnexpError(f"there is no key {quote(wanted)} among {listing(keys) or 'no keys'}.")

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        """Double what is held, so that decoding a long value again and again stays linear."""
        held, more, size = self.text[self.position :], [], 0
        for piece in self.pieces:
            more.append(piece)
            size += len(piece)
            if size > len(held):
                break
        self.text, self.position = held + "".join(more), 0
        return size > 0

    def _read_more_or_refuse(self, error: json.JSONDecodeError) -> None:
        """Read on if the value may only be unfinished: the error is in a string or near the end."""
        line = self.line + self.text.count("\n", self.position, error.pos)
        if "Unterminated" in error.msg or len(self.text) - error.pos < 10:
            if len(self.text) - self.position > MAX_EXAMPLE_CHARACTERS:
                raise NnexpError(
                    f"the record on line {self.line} {TOO_LONG} "
                    "If the examples are under one of its keys, name it: FILE::KEY."
                ) from None
            if self._read_more():
                return
        start = f", in the record from line {self.line}" if line > self.line else ""
        ahead = self.text[error.pos : error.pos + 30].partition("\n")[0]
        raise NnexpError(
            f"line {line} is not valid JSON{start}: {error.msg.removesuffix(' at')} "
            f"at {quote(ahead) if ahead else 'its end'}."
        ) from None


def _nesting_depth(value: object) -> int:
    depth, level = 0, [value]
    while any(isinstance(item, list | tuple) for item in level):
        depth += 1
        below: list[object] = []
        for item in level:
            if isinstance(item, list):
                below += item
            elif isinstance(item, tuple):
                below += [member for _, member in item]
        level = below
    return depth
