"""A value as text, the same whichever format or library held it."""

import datetime
import decimal
import math
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from nnexp.data.limits import MAX_CLASSES, MAX_EXAMPLE_CHARACTERS, TOO_LONG
from nnexp.errors import NnexpError
from nnexp.utils.wording import quote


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
