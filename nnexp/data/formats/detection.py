"""Telling a file's format from its extension or, failing that, from its first lines."""

import logging
import re
from pathlib import Path

from nnexp.data.formats.columns import fold, roles_named
from nnexp.data.formats.delimited import sniff_header
from nnexp.data.formats.records import Roles
from nnexp.data.formats.streams import extension
from nnexp.data.options import ReadOptions, spellings
from nnexp.errors import NnexpError

log = logging.getLogger(__name__)

EXTENSIONS = {
    ".labeled": "labeled",
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".word": "text",
}
UNREAD_EXTENSIONS = {".xls", ".ods", ".numbers", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"}

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')

# How a labelled line starts, in the order of trial.
LINE_SHAPES = {
    "fasttext": re.compile(r".*?(?<!\S)__label__"),
    "pipes": re.compile(r"[^\t|]+\t?\|\|\|"),
    "labeled": re.compile(r" *\S[^\t]*\t"),
    "trees": re.compile(r"\s*\(\d+ \(\d+ "),
    "trec": re.compile(r"[A-Z]+:[a-z]+ "),
}


def format_by_name(path: Path) -> str | None:
    if path.is_dir():
        return "folder"
    if extension(path) in UNREAD_EXTENSIONS:
        raise NnexpError(
            f"nnexp does not read {extension(path)} files. Unpack it, or save it as .xlsx or .csv."
        )
    return EXTENSIONS.get(extension(path))


def format_by_content(head: list[str], roles: Roles, options: ReadOptions) -> str:
    lines = [line for line in head if line.strip()]
    if JSON_START.match("".join(lines[:3])):
        return "json"
    if has_header(head, roles, options):
        return "csv"
    for format, shape in LINE_SHAPES.items():
        matches = sum(bool(shape.match(line)) for line in lines)
        # Where labels are needed, the lines without one are reported; elsewhere they are prose.
        if "label" in roles and 2 * matches >= len(lines) > 0:
            return format
        if matches == len(lines) > 0 and not (format == "labeled" and _is_prose(lines)):
            log.warning(
                "The lines look labelled (format %s), so the labels are left out. "
                "To keep whole lines, use %s.",
                format,
                spellings("format", "text"),
            )
            return format
    return "labeled" if "label" in roles else "text"


def _is_prose(lines: list[str]) -> bool:
    """Before a tab, a label is one word, or else it comes again."""
    starts = [line.partition("\t")[0].strip() for line in lines]
    return len(set(starts)) == len(starts) and any(" " in start for start in starts)


def has_header(head: list[str], roles: Roles, options: ReadOptions) -> bool:
    """It takes a text and a label column, or the very name asked for, to make a header."""
    _, _, names = sniff_header(head, options)
    if roles == ("label",):
        # No synonyms here: a first line such as `topic` may well be a label itself.
        asked = {"label", fold(options.label_column or "label")}
    else:
        asked = {fold(name) for name in (options.text_column, options.label_column) if name}
    return roles_named(names, options) == 2 or bool(asked & set(map(fold, names)))
