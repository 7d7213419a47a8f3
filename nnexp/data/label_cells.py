"""A column of cells becomes labels here, whether a file, a table or a list in Python held it.

The whole column is read at once, since only the other rows can tell whether `[1, 0]` lists two
classes or has a 0 or 1 for each.
"""

import ast
import json
import re
from collections.abc import Callable, Collection, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from nnexp.data.cells import Place, as_text, is_number, one_line
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, quote

Cell = str | tuple[str, ...]
"""A label comes as a string, or as several where there is a list or a column for each."""

T = TypeVar("T")

_INDICATOR_WORDS = {"true": True, "yes": True, "false": False, "no": False}

# This is how Python, numpy and JSON print a collection, and each item in one.
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_CALL = re.compile(r"(?s)(?:frozenset|set|array|tensor)\((|\{.*\}|\[.*\])(?:,\s*dtype=.*)?\)")
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)|np\.(True|False)_")
_ITEM = re.compile(rf"{_QUOTED}|(?:-?\d+\.?\d*|True|False|\.\.\.)(?=[\s,]|$)|[^\s,][^,]*")
_CONSTANTS = {"True": "true", "False": "false", "None": "", "nan": ""}


@dataclass(frozen=True)
class LabelColumn:
    """A LabelColumn holds the labels' cells, with all else that decides how they are read."""

    cells: Sequence[Cell]
    place: Place
    separator: str = ","
    headers: Sequence[str] = ()  # where each class has a 0/1 column, whose cells make up a Cell
    numbers: Collection[str] = ()  # those of the classes that have been given names
    known: Container[str] = ()  # classes that may hold the separator

    def texts(self) -> list[str]:
        """Return each cell as one line of text, with a list's items together."""
        return self._each(self.cells, lambda cell: one_line(_joined(cell)))

    def classes(self) -> list[str]:
        """Return each example's class, or "" where it has none."""
        if all(isinstance(cell, str) for cell in self.cells):
            return self.texts()
        rows = [(cell,) if isinstance(cell, str) else cell for cell in self.cells]
        return self._each(self._sets_of(rows), _only_class)

    def sets(self) -> list[tuple[str, ...]]:
        """Return each example's classes, sorted. A string may list several."""
        return self._sets_of(self._each(self.cells, self._items))

    def _each(self, cells: Sequence[Cell], read: Callable[..., T]) -> list[T]:
        """Read each distinct cell once. An error names the first place that has the cell."""
        results = {}
        for cell in dict.fromkeys(cells):
            try:
                results[cell] = read(cell)
            except NnexpError as error:
                raise NnexpError(f"{self.place(cells.index(cell))} {error}") from None
        return [results[cell] for cell in cells]

    def _items(self, cell: Cell) -> tuple[str, ...]:
        if not isinstance(cell, str):
            return cell
        cell = cell.strip()
        printed_items = None if cell in self.known else items_of_printed(cell)
        if printed_items is not None:
            return printed_items
        parts, items = cell.split(self.separator), []
        while cell and parts:
            starts = {n: self.separator.join(parts[:n]) for n in range(1, min(len(parts), 5) + 1)}
            length = max((n for n in starts if starts[n].strip() in self.known), default=1)
            items.append(starts[length])
            del parts[:length]
        return tuple(items)

    def _sets_of(self, rows: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
        rows = self._each(rows, lambda row: tuple(map(one_line, row)))
        if self.headers or _are_indicators(set(rows)):
            rows = self._indicated(rows)
        return self._each(rows, lambda row: tuple(sorted(set(row) - {""})))

    def _indicated(self, rows: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """Return the classes that have a 1. Unless they have names, their positions name them."""
        width = len(next(row for row in rows if row)) if rows else 0
        names = [*map(one_line, self.headers)] or [*self.numbers] or [*map(str, range(width))]
        # In a column that has only 1s and blanks, a blank is how its author writes 0.
        has_zeros = {i for row in set(rows) for i, x in enumerate(row) if _indicator(x) is False}

        def indicated(row: tuple[str, ...]) -> tuple[str, ...]:
            if len(row) != len(names):
                raise NnexpError(
                    f"has {quote(f'[{_joined(row)}]')}, where a list with a 0 or 1 for each class "
                    f"needs {len(names)} items."
                )
            for i, cell in enumerate(row):
                if _indicator(cell) is None and (cell or i in has_zeros):
                    raise NnexpError(
                        f"has {quote(cell) if cell else 'a blank'} under {quote(names[i])}. "
                        "Where each label has a column or a position, it holds 0 or 1."
                    )
            return tuple(name for name, cell in zip(names, row, strict=True) if _indicator(cell))

        return self._each(rows, indicated)


def as_cell(value: object) -> Cell:
    """Return a typed label, or a list of them, as text."""
    if isinstance(value, list):
        return tuple(as_text(item, "label") for item in value)
    return as_text(value, "label")


def items_of_printed(cell: str) -> tuple[str, ...] | None:
    """Return the items of a printed list, tuple, set or array, or None if the cell is not one."""
    if call := _CALL.fullmatch(cell):
        cell = call[1] or "[]"
    brackets = cell[:1] + cell[-1:]
    if brackets not in ("[]", "()", "{}"):
        return None
    inside = _NUMPY_SCALAR.sub(lambda scalar: scalar[1] or scalar[2], cell[1:-1])
    unquoted = re.sub(_QUOTED, "", inside)
    # Labels such as `(none)` and `(a),(b)` only look like tuples.
    if brackets[1] in unquoted or (brackets == "()" and inside and "," not in unquoted):
        return None
    return tuple(_printed_item(item.strip()) for item in _ITEM.findall(inside))


def _printed_item(item: str) -> str:
    if item == "..." or item.startswith(":"):
        raise NnexpError("has an object or a shortened array as its labels. Give a whole list.")
    if re.fullmatch(_QUOTED, item):
        with suppress(ValueError, SyntaxError):
            return json.loads(item) if item[0] == '"' else ast.literal_eval(item)
        return item[1:-1]
    return _CONSTANTS.get(item, without_zero_decimals(item))


def without_zero_decimals(name: str) -> str:
    """Return 1 for 1.0, which is how pandas and numpy print a whole number among floats."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", name)


def _joined(cell: Cell) -> str:
    return cell if isinstance(cell, str) else ", ".join(cell)


def _only_class(classes: tuple[str, ...]) -> str:
    if len(classes) > 1:
        raise NnexpError(
            f"has several labels, {listing(classes)}. For more than one label per example, "
            f"use {how_to_set('multi_label', 'true')}."
        )
    return classes[0] if classes else ""


def _are_indicators(rows: Collection[tuple[str, ...]]) -> bool:
    """Say whether lists have a 0 or 1 for each class, and are not the numbers of some classes."""

    def is_binary(row: tuple[str, ...]) -> bool:
        # A list of 1s and -1s counts, so that it is refused and does not become two classes.
        return all(cell == "-1" or _indicator(cell) is not None for cell in row)

    if any(len(row) > 2 and len(set(row)) <= 2 and is_binary(row) for row in rows):
        return True
    filled = [row for row in rows if row]
    are_two_wide = all(len(row) == 2 and is_binary(row) for row in filled)
    # Only [0, 1] could also be a sorted list of classes.
    return are_two_wide and any(first >= second for first, second in filled)


@lru_cache(maxsize=1024)
def _indicator(cell: str) -> bool | None:
    """Return what a cell of a 0/1 column says, or None if it is neither."""
    if is_number(cell):
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".").replace("−", "-")))
    return _INDICATOR_WORDS.get(cell.lower())
