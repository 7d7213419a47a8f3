"""Make users' text short and harmless enough to stand in a message or a table."""

import re
import shlex
from collections.abc import Collection, Iterable
from itertools import islice

# Control characters, and those that turn the direction of all the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A spreadsheet runs such a cell. One that has apostrophes before it counts, so that it reads back.
_FORMULA = re.compile(r"'*\s*(?![+-][\d.]+\Z)[=+@-]")
# A spreadsheet's cell holds 32,767 characters of UTF-16, in which an emoji counts twice.
_MOST_IN_A_CELL = 32_767
_CUT = "… [cut to fit a spreadsheet]"
# An underscore between letters or digits means nothing to Markdown, and names are full of them.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")


def quote(text: str, width: int = 60) -> str:
    """Return the text in quotes, cut to `width`, as typed but for what cannot be seen."""
    if len(text) > width:
        text = text[: width - 1] + "…"
    mark = '"' if "'" in text and '"' not in text else "'"
    shown = (sign if sign.isprintable() else ascii(sign).strip("'") for sign in text)
    return f"{mark}{''.join(shown)}{mark}"


def printable(text: object) -> str:
    """Return the text as one line that cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0]).strip("'"), str(text))


def printable_lines(text: object) -> str:
    """Return the text as `printable` does, but keep its line breaks."""
    return "\n".join(map(printable, str(text).split("\n")))


def csv_cell(text: str) -> str:
    """Return the text with a leading apostrophe if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def from_csv_cell(cell: str) -> str:
    """Return the text that `csv_cell` made this cell of."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def csv_text(text: str) -> str:
    """Return the text as `csv_cell` does, and as one line that cannot steer a terminal."""
    return printable(csv_cell(text))


def spreadsheet_cell(text: str) -> str:
    """Keep a text's line breaks and tabs, but nothing that a spreadsheet would run or refuse."""
    text = re.sub(r"\r\n?", "\n", csv_cell(text))
    text = re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text)
    encoded = text.encode("utf-16-le")
    if len(encoded) <= 2 * _MOST_IN_A_CELL:
        return text
    return encoded[: 2 * (_MOST_IN_A_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT


def markdown_text(text: str) -> str:
    """Escape whatever Markdown would read as formatting or as HTML."""
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))
    return re.sub(r"<(?!\d)", "&lt;", text.replace("&", "&amp;"))


def command_line(words: Iterable[str], config_dir: object = None) -> str:
    """Return the nnexp command with these arguments, quoted for a shell."""
    command = ["nnexp", *words]
    if config_dir:
        command += ["--config-dir", str(config_dir)]
    return shlex.join(command)


def listing(items: Collection[str] | Collection[int], limit: int = 10, width: int = 60) -> str:
    """Return a phrase such as `3, 6 and 9`. Past `limit` items, it says how many more there are."""
    shown = [quote(x, width) if isinstance(x, str) else str(x) for x in islice(items, limit)]
    if len(items) > limit:
        shown.append(f"{len(items) - limit:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def counted(number: int, noun: str) -> str:
    """Return a phrase such as `1 run` or `2,000 runs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
