"""A cell becomes the same text, or the same number, whichever format or library held it.

The limits on all input are here too. They lie far above real use, and input that passes one is
refused rather than waited for.
"""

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

from nnexp.errors import NnexpError
from nnexp.utils.wording import quote

log = logging.getLogger(__name__)

MAX_EXAMPLE_CHARACTERS = 10_000_000
MAX_CORPUS_BYTES = 2_000_000_000
MAX_CORPUS_LINES = 20_000_000
MAX_CLASSES = 10_000
MAX_NESTING = 200
MAX_FOLDS = 100
MAX_NUMBER = 1e30

TOO_LONG = f"is over the limit of {MAX_EXAMPLE_CHARACTERS:,} characters for one example."
TOO_DEEP = f"is nested deeper than the limit of {MAX_NESTING} levels."
TOO_LARGE = (
    f"it is over the limit for a corpus, which is {MAX_CORPUS_BYTES / 1e9:g} GB unpacked and "
    f"{MAX_CORPUS_LINES:,} lines or rows. Use a sample of it."
)

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "unknown"}
"""In a feature column of numbers, these say in lower case that the number is not known."""

Place = Callable[[int], str]
"""A Place function turns a cell's index in its column into words such as "line 3"."""

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+−]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
# Among numbers these are meant as numbers too: (3), 3-, infinity, and a spreadsheet's errors.
_SLIP = re.compile(r"\([\d.,]+\)|-?\d+(\.\d+)?-?|(?i:-?inf(inity)?)|#[A-Z/0]+[!?]")


@dataclass(frozen=True)
class Unreadable:
    """An Unreadable replaces a faulty cell, and causes an error only if its column is read."""

    reason: str


def plain(value: Any) -> Any:
    """Return a value from any library as Python's own type, with a list for any collection."""
    if isinstance(value, str):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    for method in "tolist", "to_list", "as_py":  # numpy and pandas, polars, Arrow
        if hasattr(value, method):
            value = getattr(value, method)()
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(plain, value))
    return value


def as_text(cell: object, role: str = "text") -> str:
    """Return a typed cell as a CSV file would have it.

    Like the others here, its errors are worded to follow the cell's place: "line 3 has …".
    """
    match cell:
        case str():
            return str.__str__(cell)  # This turns a subclass of str into a plain string too.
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
        case [str() | int() as only_item]:
            return as_text(only_item, role)
        case Unreadable(reason):
            raise NnexpError(reason)
    shown = "an object" if isinstance(cell, tuple | dict) else quote(str(cell))
    raise NnexpError(
        f"has {shown} as its {role}, which must be a string or a number, "
        "with one example per record."
    )


def normalized(text: str) -> str:
    """Return the text stripped, with composed accents and with line feeds as its line ends."""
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
    """Return a label or an id without tabs or line breaks, since it is printed as one field."""
    return " ".join(normalized(name).split())


def is_number(cell: str) -> bool:
    """Say whether a cell looks like a number, with a point or a comma before its decimals."""
    return bool(_NUMBER.fullmatch(cell))


def are_numbers(cells: Sequence[str]) -> bool:
    """Say whether a feature column holds numbers. One with a value such as 007 holds codes."""
    known = {cell for cell in cells if cell.lower() not in MISSING}
    has_codes = any(cell[0] == "0" and cell[1:].isdecimal() for cell in known)
    # Numbers such as 1,234.5 count, so that they are refused and do not become categories.
    others = [cell for cell in known if not (is_number(cell) or _WITH_THOUSANDS.fullmatch(cell))]
    are_slips = all(_SLIP.fullmatch(unicodedata.normalize("NFKC", cell)) for cell in others)
    return len(others) < len(known) and are_slips and not has_codes


def parse_numbers(cells: Sequence[str], place: Place) -> list[float]:
    """Read a column of numbers.

    A comma is taken for a decimal point only where the column as a whole leaves no doubt of it.
    """
    with_commas = [cell for cell in cells if "," in cell]
    has_points = any("." in cell for cell in cells)
    comma_is_ambiguous = has_points or all(map(_MAYBE_THOUSANDS.fullmatch, with_commas))
    numbers = []
    for i, cell in enumerate(cells):
        if not is_number(cell):
            raise NnexpError(f"{place(i)} has {quote(cell)}, which is no number such as 3.5.")
        if "," in cell and comma_is_ambiguous:
            raise _ambiguous_mark(cell, place(i))
        number = float(cell.replace(",", ".").replace("−", "-"))
        if abs(number) > MAX_NUMBER:
            raise NnexpError(f"{place(i)} has {quote(cell)}, over the limit of {MAX_NUMBER:g}.")
        numbers.append(number)
    return numbers


def respell_numbers(cells: Sequence[str], place: Place) -> list[str]:
    """Return a feature column's numbers in one spelling, with a blank for each that is missing."""
    known = [i for i, cell in enumerate(cells) if cell.lower() not in MISSING]
    numbers = parse_numbers([cells[i] for i in known], lambda k: place(known[k]))
    respelt = [""] * len(cells)
    for i, number in zip(known, numbers, strict=True):
        respelt[i] = as_text(number)
    return respelt


def check_points_for_thousands(cells: Sequence[str], place: Place) -> None:
    """Refuse a column such as 950 and 1.250, and warn of one such as 2.500 and 1.250.

    This is for files with semicolons, which come from where a point may set off thousands.
    """
    with_points = [i for i, cell in enumerate(cells) if "." in cell]
    if not with_points or not all(_MAYBE_THOUSANDS.fullmatch(cells[i]) for i in with_points):
        return
    first = with_points[0]
    if any(cell.lstrip("-+−").isdecimal() for cell in cells):
        raise _ambiguous_mark(cells[first], place(first))
    log.warning("%s has %s, whose point is read as a decimal one.", place(first), cells[first])


def _ambiguous_mark(cell: str, place: str) -> NnexpError:
    return NnexpError(
        f"{place} has {quote(cell)}, whose mark could set off decimals or thousands. "
        "Write every number without a mark for thousands, and with a point before its decimals."
    )
