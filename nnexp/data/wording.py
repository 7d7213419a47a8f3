"""Users' text, made short and harmless enough to stand in a message."""

from collections.abc import Collection
from itertools import islice


def quote(text: str, width: int = 60) -> str:
    """`repr` spells out control characters, so that no terminal acts on them."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def listing(items: Collection[str] | Collection[int], most: int = 10) -> str:
    """`3, 6 and 9`, or the first few and how many more."""
    shown = [quote(item) if isinstance(item, str) else str(item) for item in islice(items, most)]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
