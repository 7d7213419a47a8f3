"""Opening a file with the parser for its format."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from nnexp.data.formats import binary, lines
from nnexp.data.formats.columns import HEADER_SEARCH_ROWS
from nnexp.data.formats.delimited import read_delimited, sniff_header
from nnexp.data.formats.detection import format_by_content, format_by_name, has_header
from nnexp.data.formats.folders import read_folder
from nnexp.data.formats.json_records import read_json
from nnexp.data.formats.records import Parsed, Roles
from nnexp.data.formats.streams import naming, open_bytes, open_text, peek, whole_lines
from nnexp.data.options import ReadOptions


@contextmanager
def parse(
    path: Path,
    options: ReadOptions,
    roles: Roles,
    phrases: bool = False,
    classes: Container[str] = (),
) -> Iterator[Parsed]:
    """The records of a file, of which `roles` are needed. Errors inside the block name the file."""
    with naming(path):
        format = options.format or format_by_name(path)
        if format == "folder":
            yield Parsed(format, read_folder(path, options.encoding), "example")
        elif format in ("parquet", "xlsx"):
            read = binary.read_parquet if format == "parquet" else binary.read_xlsx
            with open_bytes(path) as file:
                yield read(file, roles, options)
        else:
            with open_text(path, options.encoding) as pieces:
                head, pieces = peek(pieces, HEADER_SEARCH_ROWS)
                if head and all(line.strip() in classes for line in head):
                    format = "text"
                format = format or format_by_content(head, roles, options)
                yield _parse_text(head, pieces, format, options, roles, phrases)


def _parse_text(
    head: list[str],
    pieces: Iterator[str],
    format: str,
    options: ReadOptions,
    roles: Roles,
    phrases: bool,
) -> Parsed:
    if format in ("json", "jsonl"):
        return read_json(pieces, roles, options)
    whole = whole_lines(pieces)
    if roles == ("label",) and _holds_bare_labels(head, format, options):
        return Parsed(format, lines.bare_labels(whole))
    if format in ("csv", "tsv"):
        return read_delimited(whole, format, roles, options)
    if format == "text":
        return Parsed(format, lines.plain_lines(whole))
    if format == "trees":
        return Parsed(format, lines.tree_lines(whole, phrases))
    if format == "labeled":
        lines.refuse_columns(head)
    return Parsed(format, lines.labelled_lines(whole, format))


def _holds_bare_labels(head: list[str], format: str, options: ReadOptions) -> bool:
    if format in ("csv", "tsv"):
        # What `nnexp predict > answers.csv` leaves: one column, and no header.
        _, _, names = sniff_header(head, options)
        return len(names) == 1 and not has_header(head, ("label",), options)
    return format in ("labeled", "text")
