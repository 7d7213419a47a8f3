"""Telling a file's format from its extension or, failing that, from its first lines."""

import logging
import re

from nnexp.data.formats.columns import ANSWERS, fold, has_column
from nnexp.data.formats.delimited import header_names
from nnexp.data.formats.headers import roles_named
from nnexp.data.formats.sources import Source
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError, how_to_set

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
UNREAD_EXTENSIONS = {
    ".xls",
    ".ods",
    ".numbers",
    ".tar",
    ".tgz",
    ".bz2",
    ".xz",
    ".zst",
    ".7z",
    ".rar",
    ".zip",
}

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
JSON_ROWS_START = re.compile(r'\s*(\[\s*)?\[\s*("|\d+\s*,\s*")')

# How a labelled line starts, in the order of trial.
LINE_SHAPES = {
    "fasttext": re.compile(r".*?(?<!\S)__label__"),
    "pipes": re.compile(r"[^\t|]+\t?\|\|\|"),
    "labeled": re.compile(r" *\S[^\t]*\t"),
    "trees": re.compile(r"\s*\(\d+ \(\d+ "),
    "trec": re.compile(r"[A-Z]+:[a-z]+ "),
}


def format_by_name(source: Source) -> str | None:
    if source.path.is_dir():
        return "folder"
    if source.extension in UNREAD_EXTENSIONS:
        raise NnexpError(
            f"nnexp does not read {source.extension} files. Unpack it, or save it as .xlsx or .csv."
        )
    return EXTENSIONS.get(source.extension)


def format_by_content(head: list[str], roles: Roles, options: ReadOptions) -> str:
    lines = [line for line in head if line.strip()]
    start = "".join(lines[:3])
    if JSON_START.match(start) or (options.columns and JSON_ROWS_START.match(start)):
        return "json"
    if options.columns or options.delimiter:
        return "tsv"
    if has_header(head, roles, options):
        return "csv"
    if "label" not in roles and (options.labels or options.pairs):
        return "text"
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
                how_to_set("format", "text"),
            )
            return format
    return "labeled" if "label" in roles else "text"


def _is_prose(lines: list[str]) -> bool:
    """Before a tab, a label is one word, or else it comes again."""
    starts = [line.partition("\t")[0].strip() for line in lines]
    return len(set(starts)) == len(starts) and any(" " in start for start in starts)


def has_header(head: list[str], roles: Roles, options: ReadOptions) -> bool:
    """It takes a text and a label column, or the very name asked for, to make a header."""
    names = header_names(head, options)
    if roles_named(names, options) == 2:
        return True
    if "text" not in roles:
        # No synonyms here: a first line such as `topic` may well be a label itself.
        asked = options.label_column and has_column(names, "label", options)
        usual = {"label", *options.task.label_columns, *(ANSWERS if options.are_answers else ())}
        return bool(asked or usual.intersection(map(fold, names)))
    asked_for: Roles = ("text", "label", "pair", "id")
    if any(options.column(role) and has_column(names, role, options) for role in asked_for):
        return True
    # Beside other short names, the text's column is no line of prose.
    is_terse = len(names) > 1 and all(len(name.split()) < 2 for name in names)
    exact = {"text", *map(fold, _remembered_text(options))}
    return "label" not in roles and is_terse and bool(exact.intersection(map(fold, names)))


def _remembered_text(options: ReadOptions) -> list[str]:
    remembered = options.remembered.get("text_column") or []
    return [remembered] if isinstance(remembered, str) else remembered
