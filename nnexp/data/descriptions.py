"""A class's name and its description say what the class is about, even with no example."""

import json
import logging
import re
from pathlib import Path

from nnexp.data import corpora
from nnexp.data.cells import MAX_CLASSES, one_line
from nnexp.data.formats import delimited
from nnexp.data.formats.layouts import has_label_last
from nnexp.data.formats.parsing import Parser
from nnexp.data.formats.sources import errors_naming, open_text, refuse_oversize, sources
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.utils.wording import quote

log = logging.getLogger(__name__)

_Entries = list[tuple[str, str]]
"""Each entry is a label and its description."""

_FORMATS = (
    "Write lines of label<TAB>description, a table with the columns label and description, or a "
    'JSON object: {"label": "description"}.'
)
# Names such as `0`, `B` and `LABEL_3`, once they are spelt as words.
_MEANINGLESS = re.compile(r"(label|class|category|cluster|group|topic|intent)? ?([a-z]|[\d\W]*)")


def class_text(name: str, description: str = "") -> str:
    """Return the words that a class's name and description give, or "" if they say nothing."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", name)
    words = " ".join(parted.lower().split())
    if _MEANINGLESS.fullmatch(words):
        return description
    return f"{words}: {description}" if description else words


def read_descriptions(file: str, encoding: str) -> dict[str, str]:
    """Read each label's description, which is "" where a line has only the label."""
    path = corpora.locate(file)
    entries = _entries(path, ReadOptions(encoding=encoding, text_column="description"))
    descriptions: dict[str, str] = {}
    with errors_naming(path):
        for label, description in entries:
            name = one_line(label)
            if not name or name.startswith("```"):
                raise NnexpError(f"{quote(name or description)} is no label. {_FORMATS}")
            if name in descriptions:
                raise NnexpError(f"it describes {quote(name)} twice. Join the two descriptions.")
            descriptions[name] = one_line(description)
        if not 0 < len(descriptions) <= MAX_CLASSES:
            raise NnexpError(f"it needs from 1 to {MAX_CLASSES:,} labels. {_FORMATS}")
    return descriptions


def _entries(path: Path, options: ReadOptions) -> _Entries:
    with errors_naming(path):
        files = sources(path)
        refuse_oversize(files, None)
        if files[0].format not in ("xlsx", "parquet", "arrow"):
            with open_text(files[0], options.encoding) as pieces:
                lines = list(pieces)
            text = "".join(lines)
            if files[0].format == "json" or text.lstrip().startswith("{"):
                return _json_entries(text)
            header = delimited.header_names(lines[: delimited.HEADER_SEARCH_ROWS], options)
            if delimited.header_score(header, options) < delimited.FULL_HEADER:
                return _line_entries(lines, options)
    with Parser(options, ("text", "label")).open(path) as table:
        return [("".join(row.label), row.text) for row in table.records]


def _json_entries(text: str) -> _Entries:
    try:
        # Pairs, unlike a dict, keep a label that comes twice.
        entries = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        raise NnexpError(f"it is not valid JSON. {_FORMATS}") from None
    if not isinstance(entries, tuple) or not all(isinstance(value, str) for _, value in entries):
        raise NnexpError(f"it does not give each label a text. {_FORMATS}")
    return list(entries)


def _line_entries(lines: list[str], options: ReadOptions) -> _Entries:
    """Read lines that have no usual header. Refuse them if they seem to have other columns."""
    rows = []
    for number, cells in delimited.numbered_rows(lines, "\t", options, strict=False):
        label, description, *others = [cell.strip() for cell in [*cells, "", ""]]
        if any(others) or "\t" in label + description:
            raise NnexpError(f"line {number} has a third column or an open quote. {_FORMATS}")
        is_header = description.lower() == "description" or (label, description) == ("label", "")
        if (label or description) and not is_header:
            rows.append((label, description))
    described = [row for row in rows if row[1]]
    if not described and delimited.is_table(lines, options):
        raise NnexpError(f"its columns are set apart by something other than tabs. {_FORMATS}")
    if has_label_last(described):
        raise NnexpError(f"its descriptions come before their labels. {_FORMATS}")
    if len(described) > 1 and not rows[0][1]:
        log.warning("%s is read as a label. If it is a title, remove it.", quote(rows[0][0]))
    return rows
