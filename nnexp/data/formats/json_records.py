"""JSON Lines and JSON arrays, read a record at a time however large the file."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from nnexp.data.formats.columns import find_columns, fold, record
from nnexp.data.formats.records import Parsed, Record, Role, Roles
from nnexp.data.limits import MAX_EXAMPLE_CHARACTERS, MAX_NESTING, TOO_DEEP, TOO_LONG
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.wording import quote

Values = Iterator[tuple[int, object]]

# Objects become tuples of pairs, since a dict would hide a repeated key.
DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, strict=False)
NOT_SPACE = re.compile(r"\S")


def read_json(pieces: Iterator[str], roles: Roles, options: ReadOptions) -> Parsed:
    """The content decides between the two forms, since `.json` is used for both."""
    cursor = Cursor(pieces)
    if cursor.skip("["):
        format, unit, values = "json", "record", _array_values(cursor)
    else:
        format, unit, values = "jsonl", "line", _line_values(cursor)
    objects = ((number, _pairs(value, f"{unit} {number}")) for number, value in values)
    if (first := next(objects, None)) is None:
        return Parsed(format, iter(()))
    keys = [key for key, _ in first[1]]
    columns = {role: keys[i] for role, i in find_columns(keys, roles, options).items()}
    return Parsed(format, _records(chain([first], objects), columns, unit), unit, columns)


def _pairs(value: object, place: str) -> tuple[tuple[str, object], ...]:
    if isinstance(value, str):
        return (("text", value),)
    if isinstance(value, tuple):
        return value
    raise NnexpError(f'{place} is not an object such as {{"text": "…", "label": "…"}}.')


def _records(
    objects: Iterator[tuple[int, tuple[tuple[str, object], ...]]],
    columns: dict[Role, str],
    unit: str,
) -> Iterator[Record]:
    for number, pairs in objects:
        cells = {}
        for role, name in columns.items():
            found = [value for key, value in pairs if key == name]
            found = found or [value for key, value in pairs if fold(key) == fold(name)]
            if len(found) > 1 or (not found and role == "text"):
                raise NnexpError(f"{unit} {number} must have the key {quote(name)}, once.")
            cells[role] = found[0] if found else None
        yield record(number, cells, unit)


def _line_values(cursor: "Cursor") -> Values:
    while cursor.next_character():
        yield cursor.line, cursor.value()
        cursor.skip(",")


def _array_values(cursor: "Cursor") -> Values:
    number = 0
    while not cursor.skip("]"):
        number += 1
        yield number, cursor.value()
        if not cursor.skip(",") and cursor.next_character() != "]":
            raise NnexpError(f"the array needs a comma or its closing ] on line {cursor.line}.")
    if cursor.next_character():
        raise NnexpError(
            f"line {cursor.line} goes on after the array's end. "
            "The file must be one array of objects, or an object a line."
        )


class Cursor:
    """A position in JSON text, of which only the part ahead is held in memory."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self.pieces = pieces
        self.text = ""
        self.position = 0
        self.line = 1

    def next_character(self) -> str:
        """Move to the next character that is not a space. At the end, it is empty."""
        while not (found := NOT_SPACE.search(self.text, self.position)):
            self._move_to(len(self.text))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found.group()

    def skip(self, character: str) -> bool:
        found = self.next_character() == character
        self.position += found
        return found

    def value(self) -> object:
        self.next_character()
        while True:
            try:
                value, end = DECODER.raw_decode(self.text, self.position)
            except RecursionError:
                raise NnexpError(f"line {self.line} {TOO_DEEP}") from None
            except json.JSONDecodeError as error:
                # The value may only be unfinished, if the error is in a string or near the end.
                unfinished = "Unterminated" in error.msg or len(self.text) - error.pos < 10
                line = self.line + self.text.count("\n", self.position, error.pos)
                if unfinished and len(self.text) - self.position > MAX_EXAMPLE_CHARACTERS:
                    raise NnexpError(f"the record on line {self.line} {TOO_LONG}") from None
                if not (unfinished and self._read_more()):
                    start = f", in the record from line {self.line}" if line > self.line else ""
                    ahead = self.text[error.pos : error.pos + 30].partition("\n")[0]
                    raise NnexpError(
                        f"line {line} is not valid JSON{start}: {error.msg.removesuffix(' at')} "
                        f"at {quote(ahead) if ahead else 'its end'}."
                    ) from None
            else:
                if end - self.position > 2 * MAX_NESTING and _depth(value) > MAX_NESTING:
                    raise NnexpError(f"line {self.line} {TOO_DEEP}")
                self._move_to(end)
                return value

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


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | tuple)]:
        depth += 1
        level = [x[1] if isinstance(items, tuple) else x for items in containers for x in items]
    return depth
