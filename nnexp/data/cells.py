"""A value as text, the same whichever format or library held it."""

import datetime
import decimal
import logging
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from nnexp.data.limits import MAX_CLASSES, MAX_EXAMPLE_CHARACTERS, MAX_NUMBER, TOO_LONG
from nnexp.errors import NnexpError
from nnexp.utils.wording import quote

log = logging.getLogger(__name__)

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "unknown"}
"""In a feature column of numbers, these say in lower case that the number is not known."""

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+−]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True)
class Unreadable:
    """A cell that is an error only if its column is read."""

    why: str


def plain(value: Any) -> Any:
    """A value from numpy or pandas as Python's own, with a list for any collection."""
    if isinstance(value, str):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple | set | frozenset) else value


def as_text(cell: object, role: str = "text") -> str:
    """A typed cell as a CSV file would have it. An error's wording follows the cell's place."""
    match cell:
        case str():
            return str.__str__(cell)
        case None | []:
            return ""
        case bool():
            return str(cell).lower()
        case float() if math.isnan(cell):
            return ""
        case float() if cell.is_integer():
            return str(int(cell))
        case datetime.datetime():
            return str(cell).removesuffix(" 00:00:00")
        case int() | float() | decimal.Decimal() | datetime.date() | datetime.time():
            return str(cell)
        case [str() | int() as only]:
            return as_text(only, role)
        case Unreadable(why):
            raise NnexpError(why)
    shown = "an object" if isinstance(cell, tuple | dict) else quote(str(cell))
    raise NnexpError(
        f"has {shown} as its {role}, which must be a string or a number, "
        "with one example per record."
    )


def normalized(text: str) -> str:
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise NnexpError(TOO_LONG)
    if not text.isascii():
        try:
            text.encode()  # Fails on a lone surrogate, which JSON allows and no output could hold.
        except UnicodeError:
            raise NnexpError(
                "holds half a character, as a cut-off emoji leaves. Remove it."
            ) from None
        text = unicodedata.normalize("NFC", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.strip()


@lru_cache(maxsize=MAX_CLASSES)
def one_line(name: str) -> str:
    """A label or an id is printed in one field of one line, so it holds no tab or line break."""
    return " ".join(normalized(name).split())


def is_number(cell: str) -> bool:
    """Say whether a cell looks like a number, with a point or a comma before its decimals."""
    return bool(_NUMBER.fullmatch(cell))


def parse_numbers(cells: Sequence[str], place: Callable[[int], str]) -> list[float]:
    """Read a column of numbers. `place` words a cell's position for an error.

    A comma is taken for a decimal point only where the column as a whole leaves no doubt of it.
    """
    with_commas = [cell for cell in cells if "," in cell]
    has_points = any("." in cell for cell in cells)
    comma_is_in_doubt = has_points or all(map(_THOUSANDS.fullmatch, with_commas))
    numbers = []
    for i, cell in enumerate(cells):
        if not is_number(cell):
            raise NnexpError(f"{place(i)} has {quote(cell)}, which is no number such as 3.5.")
        if "," in cell and comma_is_in_doubt:
            raise _in_doubt(cell, place(i))
        numbers.append(float(cell.replace(",", ".").replace("−", "-")))
        if abs(numbers[-1]) > MAX_NUMBER:
            raise NnexpError(f"{place(i)} has {quote(cell)}, over the limit of {MAX_NUMBER:g}.")
    return numbers


def are_numbers(cells: Sequence[str]) -> bool:
    """Say whether a feature column holds numbers. One with a value such as 007 holds codes."""
    known = {cell for cell in cells if cell.lower() not in MISSING}
    has_codes = any(cell[0] == "0" and cell[1:].isdecimal() for cell in known)
    # Numbers such as 1,234.5 count, so that they are refused and do not become categories.
    all_numbers = all(is_number(cell) or _GROUPED.fullmatch(cell) for cell in known)
    return bool(known) and all_numbers and not has_codes


def respell_numbers(cells: Sequence[str], place: Callable[[int], str]) -> list[str]:
    """Return a feature column's numbers in one spelling, with a blank for each that is missing."""
    known = [i for i, cell in enumerate(cells) if cell.lower() not in MISSING]
    numbers = parse_numbers([cells[i] for i in known], lambda k: place(known[k]))
    respelt = [""] * len(cells)
    for i, number in zip(known, numbers, strict=True):
        respelt[i] = as_text(number)
    return respelt


def check_points_for_thousands(cells: Sequence[str], place: Callable[[int], str]) -> None:
    """Refuse a column such as 950 and 1.250, and warn of one such as 2.500 and 1.250.

    This is for files with semicolons, which come from where a point may set off thousands.
    """
    with_points = [i for i, cell in enumerate(cells) if "." in cell]
    if not with_points or not all(_THOUSANDS.fullmatch(cells[i]) for i in with_points):
        return
    first = with_points[0]
    if any(cell.lstrip("-+−").isdecimal() for cell in cells):
        raise _in_doubt(cells[first], place(first))
    log.warning("%s has %s, whose point is read as a decimal one.", place(first), cells[first])


def _in_doubt(cell: str, place: str) -> NnexpError:
    return NnexpError(
        f"{place} has {quote(cell)}, whose mark could set off decimals or thousands. "
        "Write every number without a mark for thousands, and with a point before its decimals."
    )
