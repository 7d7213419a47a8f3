"""Walking through JSON text a value at a time, however large the file."""

import json
import re
from collections import deque
from collections.abc import Iterator

from nnexp.data.limits import MAX_EXAMPLE_CHARACTERS, MAX_NESTING, TOO_DEEP, TOO_LONG
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, quote

# Objects become tuples of pairs, since a dict would hide a repeated key.
DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, strict=False)
NOT_SPACE = re.compile(r"\S")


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
                    raise NnexpError(
                        f"the record on line {self.line} {TOO_LONG} "
                        "If the examples are under one of its keys, name it: FILE::KEY."
                    ) from None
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

    def items(self) -> Iterator[object]:
        """The values of an array whose [ has been skipped."""
        while not self.skip("]"):
            yield self.value()
            if not self.skip(",") and self.next_character() != "]":
                raise NnexpError(f"the array needs a comma or its closing ] on line {self.line}.")

    def enter(self, wanted: str) -> None:
        """Move to the value of an object's key."""
        keys = []
        if not self.skip("{"):
            raise NnexpError(f"it is no JSON object, so it has no key {quote(wanted)}.")
        while self.next_character() == '"':
            keys.append(str(self.value()))
            self.skip(":")
            if keys[-1] == wanted:
                return
            if self.skip("["):
                deque(self.items(), maxlen=0)
            else:
                self.value()
            self.skip(",")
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


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | tuple)]:
        depth += 1
        level = [x[1] if isinstance(items, tuple) else x for items in containers for x in items]
    return depth
