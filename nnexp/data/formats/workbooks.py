"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import IO, Any

from nnexp.data.cells import Unreadable
from nnexp.data.formats.columns import Row, fold
from nnexp.data.formats.headers import (
    HEADER_SEARCH_ROWS,
    find_header,
    given_columns,
    header_columns,
    roles_named,
    table_records,
)
from nnexp.data.formats.records import Parsed
from nnexp.data.formats.streams import expecting, seekable
from nnexp.data.limits import MAX_SHEET_ROWS, MAX_WORKBOOK_BYTES
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, printable, quote


def read_xlsx(file: IO[bytes], roles: Roles, options: ReadOptions, sheet: str | None) -> Parsed:
    book = _Workbook(seekable(file))
    heads = {}
    for title in book.titles(sheet):
        head = list(islice(book.rows(title), HEADER_SEARCH_ROWS))
        if (position := find_header(head, options)) is not None:
            heads[title] = position, head[position:]
    if not heads:
        return Parsed("xlsx", iter(()))

    scores = {title: roles_named(head[0], options) for title, (_, head) in heads.items()}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    position, head = heads[best[0]]
    if options.columns:
        # A sheet does not store the empty cells at a row's end.
        first = [*head[0], *[None] * (max(map(len, head)) - len(head[0]))]
        columns = given_columns(f"row {position + 1}", first, roles, options)
    else:
        columns, position = header_columns(head, roles, options), position + 1
    if len(best) > 1:
        raise NnexpError(
            f"the sheets {listing(best)} all hold examples. "
            f"Name one, as in FILE::{printable(best[0])}."
        )
    rows = islice(enumerate(book.rows(best[0]), 1), position, None)
    return columns.parsed("xlsx", table_records(rows, columns, options), "row")


class _Workbook:
    """openpyxl gives either what was typed in the cells or the saved results, so both are read."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        with expecting("xlsx"), zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise NnexpError(
                    f"it is over the limit of {MAX_WORKBOOK_BYTES / 1e6:g} MB unpacked for a "
                    "workbook. Save the sheet as CSV."
                )
            # A program that cannot calculate says so, and may save 0 as every result.
            indexes = [name for name in archive.namelist() if name.endswith("workbook.xml")]
            self.uncalculated = any(b'fullCalcOnLoad="1"' in archive.read(n) for n in indexes)
            self.typed = self._load(data_only=False)

    def titles(self, wanted: str | None) -> list[str]:
        sheets = self.typed.worksheets
        if wanted is None:
            return [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
        titles = [sheet.title for sheet in sheets]
        if found := [title for title in titles if fold(title) == fold(wanted)]:
            return found
        raise NnexpError(f"there is no sheet {quote(wanted)} among {listing(titles)}.")

    def rows(self, title: str) -> Iterator[Row]:
        with expecting("xlsx"):
            results = None
            for number, typed in _cells(self.typed[title]):
                saved = typed
                if any(cell.data_type == "f" for cell in typed):
                    results = results or _cells(self._results[title])
                    saved = next(row for n, row in results if n == number)
                values = list(map(self._value, typed, saved))
                yield values if any(value is not None for value in values) else []

    def _value(self, typed: Any, saved: Any) -> object:
        lacks_result = saved.value is None and saved.data_type != "str"
        if typed.data_type == "f" and (lacks_result or (self.uncalculated and saved.value == 0)):
            problem = f"the formula {quote(str(typed.value))}, with no saved result,"
        elif saved.data_type == "e":
            problem = f"the error value {quote(str(saved.value))}"
        else:
            # Excel spells out the carriage return of a line break.
            is_text = isinstance(saved.value, str)
            return saved.value.replace("_x000D_", "\r") if is_text else saved.value
        return Unreadable(
            f"has {problem} in cell {typed.coordinate}. Put a value there; if that is its text, "
            "type an apostrophe before it, or export the data as CSV."
        )

    @cached_property
    def _results(self) -> Any:
        return self._load(data_only=True)

    def _load(self, data_only: bool) -> Any:
        import openpyxl

        # openpyxl warns of styles and extensions that it drops, none of which hold data.
        warnings.filterwarnings("ignore", module="openpyxl")
        return openpyxl.load_workbook(self.file, read_only=True, data_only=data_only)


def _cells(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs record too small a size for the sheet, which would cut it short.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > MAX_SHEET_ROWS:
            raise NnexpError(f"a sheet is over the limit of {MAX_SHEET_ROWS:,} rows.")
        yield number, row
