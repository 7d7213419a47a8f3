"""Users' text, made short and harmless enough to stand in a message or a table."""

import re
import shlex
from collections.abc import Collection, Iterable
from itertools import islice

# Control characters, and those that turn the direction of all the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore between letters or digits means nothing to Markdown, and names are full of them.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")


def quote(text: str, width: int = 60) -> str:
    """`repr` spells out control characters, so that no terminal acts on them."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def printable(text: object) -> str:
    """One line that cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def printable_lines(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


def csv_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. A plain number is harmless."""
    is_formula = text.lstrip().startswith(tuple("=+-@")) and not re.fullmatch(r"[+-][\d.]+", text)
    return "'" * is_formula + printable(text)


def markdown_text(text: str) -> str:
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))
    return re.sub(r"<(?!\d)", "&lt;", text.replace("&", "&amp;"))


def command_line(words: Iterable[str], config_dir: object = None) -> str:
    return shlex.join(["nnexp", *words, *["--config-dir", str(config_dir)] * bool(config_dir)])


def listing(items: Collection[str] | Collection[int], most: int = 10, width: int = 60) -> str:
    """`3, 6 and 9`, or the first few and how many more."""
    shown = [quote(x, width) if isinstance(x, str) else str(x) for x in islice(items, most)]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
