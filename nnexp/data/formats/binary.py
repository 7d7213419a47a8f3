"""Parquet files and Excel workbooks."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from nnexp.data.formats.columns import (
    HEADER_SEARCH_ROWS,
    Row,
    find_columns,
    find_header,
    header_columns,
    names_in,
    record,
    roles_named,
    table_records,
)
from nnexp.data.formats.records import Parsed, Record, Roles
from nnexp.data.options import ReadOptions, spellings
from nnexp.errors import NnexpError
from nnexp.wording import listing, quote


def read_parquet(file: IO[bytes], roles: Roles, options: ReadOptions) -> Parsed:
    from pyarrow import parquet

    with _expecting("Parquet"):
        table = parquet.ParquetFile(_seekable(file))
        names = table.schema_arrow.names
    columns = {role: names[i] for role, i in find_columns(names, roles, options).items()}

    def records() -> Iterator[Record]:
        batches = table.iter_batches(4096, columns=list(columns.values()), use_threads=False)
        with _expecting("Parquet"):
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield record(number, {role: row[name] for role, name in columns.items()})

    return Parsed("parquet", records(), "row", columns)


def read_xlsx(file: IO[bytes], roles: Roles, options: ReadOptions) -> Parsed:
    import openpyxl

    # openpyxl warns of styles and extensions that it drops, none of which hold data.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _expecting("xlsx"):
        book = openpyxl.load_workbook(_seekable(file), read_only=True, data_only=True)
    headers = {}
    for sheet in book.worksheets:
        head = list(islice(_rows(sheet), HEADER_SEARCH_ROWS))
        if sheet.sheet_state == "visible" and (position := find_header(head, options)) is not None:
            headers[sheet.title] = position + 1, head[position]
    if not headers:
        return Parsed("xlsx", iter(()))

    scores = {title: roles_named(header, options) for title, (_, header) in headers.items()}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    number, header = headers[best[0]]
    columns = header_columns(number, header, roles, options)
    if len(best) > 1:
        raise NnexpError(
            f"the sheets {listing(best)} all hold examples. Save each as its own file."
        )
    rows = islice(enumerate(_rows(book[best[0]]), 1), number, None)
    names = {role: names_in(header)[i] for role, i in columns.items()}
    return Parsed("xlsx", table_records(rows, header, columns, options), "row", names)


def _rows(sheet: Any) -> Iterator[Row]:
    with _expecting("xlsx"):
        # Some programs record too small a size for the sheet, which would cut it short.
        sheet.reset_dimensions()
        for row in sheet.iter_rows(values_only=True):
            # Excel spells out the carriage return of a line break.
            cells = [c.replace("_x000D_", "\r") if isinstance(c, str) else c for c in row]
            yield cells if any(cell is not None for cell in cells) else []


def _seekable(file: IO[bytes]) -> IO[bytes]:
    return file if file.seekable() else io.BytesIO(file.read())


@contextmanager
def _expecting(format: str) -> Iterator[None]:
    """A damaged file makes these libraries raise errors of any type."""
    try:
        yield
    except NnexpError:
        raise
    except Exception as error:
        raise NnexpError(
            f"this cannot be read as {format} ({quote(str(error), 100)}). "
            f"Export it again, or name its format with {spellings('format', 'NAME')}."
        ) from None
