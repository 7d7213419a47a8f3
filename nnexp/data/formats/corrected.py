"""`predict --least-sure` writes a file for a person to correct, which is then trained on as it is.

Its column `MARGIN` tells it from a user's own files, whose layout need not be its own.
"""

from collections.abc import Iterator
from dataclasses import replace

from nnexp.data.formats.columns import MARGIN, Parsed, Record
from nnexp.data.formats.sources import FileSource
from nnexp.data.label_cells import items_of_printed
from nnexp.data.options import ReadOptions
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing

_HEADER_BYTES = 10_000


def options_for(source: FileSource, options: ReadOptions) -> ReadOptions:
    """Return the options for a file. Such a CSV file loses those that describe the other files."""
    if source.format != "csv" or not source.path.is_file():
        return options
    with source.open() as file:
        if MARGIN.encode() not in file.readline(_HEADER_BYTES):
            return options
    encoding = "utf-8"
    try:
        with source.open() as file:
            file.read().decode()
    except UnicodeError:  # A spreadsheet has saved it otherwise.
        encoding = options.encoding
    return replace(
        options, format="csv", encoding=encoding, columns=None, delimiter=None, quote_char=None
    )


def records_beside(layout: Parsed, corrected: Parsed, options: ReadOptions) -> Iterator[Record]:
    """Yield a corrected file's records as the file that has this `layout` would give them."""
    for record in corrected.records:
        label = record.label
        if options.task.has_label_sets:
            label = _classes_in(label, options.label_separator or ",")
        if layout.label_headers:
            classes = label if options.task.has_label_sets else [label]
            if unknown := [name for name in classes if name not in layout.label_headers]:
                raise NnexpError(
                    f"{corrected.unit} {record.number} has the label {listing(unknown)}, which has "
                    "no column in the other file. Add one there, or correct the label."
                )
            label = tuple(str(int(name in classes)) for name in layout.label_headers)
        yield record._replace(label=label, split="train" if "split" in layout.columns else "")


def _classes_in(cell: str, separator: str) -> tuple[str, ...]:
    """Return a cell's classes. nnexp put commas between them, and the person may use their own."""
    names = items_of_printed(cell.strip())
    if names is None:
        names = tuple(cell.replace(separator, ",").split(","))
    return tuple(name.strip() for name in names if name.strip())
