"""This module reads the binary formats: Parquet files, Arrow files and Excel workbooks."""

import io
import json
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

from nnexp.data.cells import Unreadable
from nnexp.data.formats import delimited
from nnexp.data.formats.columns import Columns, Parsed, Record, Row, find_columns, name_key
from nnexp.data.formats.sources import as_typed, reading_as
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, quote

MAX_WORKBOOK_BYTES = 500_000_000
MAX_SHEET_ROWS = 1_048_576

# Small batches bound the memory used, since a tiny file can repeat one huge value in every row.
_BATCH_ROWS = 64


def read_parquet(
    file: IO[bytes], roles: Roles, options: ReadOptions, partition: Mapping[str, str]
) -> Parsed:
    """Read a Parquet file. `partition` adds the columns in folder names, such as label=spam/."""
    from pyarrow import parquet

    with reading_as("Parquet"):
        table = parquet.ParquetFile(_seekable(file))
        schema = table.schema_arrow
    batches = partial(table.iter_batches, _BATCH_ROWS, use_threads=False)
    return _read_batches("parquet", schema, batches, roles, options, partition)


def read_arrow(file: IO[bytes], roles: Roles, options: ReadOptions) -> Parsed:
    """Read an Arrow stream, which is what Hugging Face's `save_to_disk` writes."""
    from pyarrow import ipc

    with reading_as("Arrow"):
        stream = ipc.open_stream(file)

    def batches(columns: list[str]) -> Iterator[Any]:
        return (batch.select(columns) for batch in stream)

    return _read_batches("arrow", stream.schema, batches, roles, options, {})


def _read_batches(
    format: str,
    schema: Any,
    batches: Callable[..., Iterable[Any]],
    roles: Roles,
    options: ReadOptions,
    partition: Mapping[str, str],
) -> Parsed:
    """Read a table, of which `batches(columns=NAMES)` gives pyarrow's record batches."""
    stored = schema.names
    names = stored + [name for name in partition if name not in stored]
    columns = find_columns(names, roles, options)
    used = {i: names[i] for i in columns.used}

    def records() -> Iterator[Record]:
        wanted = [name for name in used.values() if name in stored]
        with reading_as(format.capitalize()):
            rows = (partition | row for b in batches(columns=wanted) for row in b.to_pylist())
            for number, row in enumerate(rows, 1):
                yield columns.record(number, {i: row[name] for i, name in used.items()})

    label_names = {}
    with suppress(TypeError, ValueError):  # The metadata may be anything.
        label_names = class_label_names(columns, hugging_face_types(schema))
    return columns.parsed(format, records(), unit="row", label_names=label_names)


def hugging_face_types(schema: Any) -> Mapping[str, Any]:
    """Return each column's Hugging Face type, from `features` in an Arrow schema's metadata."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    return {}


def class_label_names(columns: Columns, types: Mapping[str, Any]) -> dict[str, str]:
    """Return the names of numbered labels, if the label column is a Hugging Face ClassLabel."""
    positions = columns.positions.get("label", [])
    if len(positions) != 1:
        return {}
    names = _names_of_type(types.get(columns.names[positions[0]]))
    return {str(number): str(name) for number, name in enumerate(names)}


def _names_of_type(column_type: Any) -> Any:
    """Return the names in a ClassLabel or in a list of them, given as an object or as JSON."""
    if isinstance(column_type, list):
        return _names_of_type(column_type[0]) if column_type else ()
    fields = column_type if isinstance(column_type, dict) else getattr(column_type, "__dict__", {})
    if "feature" in fields:
        return _names_of_type(fields["feature"])
    return fields.get("names") or getattr(column_type, "names", None) or ()


def read_xlsx(file: IO[bytes], roles: Roles, options: ReadOptions, sheet: str | None) -> Parsed:
    """Read the sheet that is named, or else the visible one that has the best header."""
    book = _Workbook(_seekable(file))
    starts, heads = {}, {}  # by sheet: the index of its header row, and its first rows from there
    for title in book.titles(sheet):
        head = list(islice(book.rows(title), delimited.HEADER_SEARCH_ROWS))
        start = delimited.find_header(head, options)
        if start is not None:
            starts[title], heads[title] = start, head[start:]
    if not heads:
        return Parsed("xlsx", iter(()))

    scores = {title: delimited.header_score(head[0], options) for title, head in heads.items()}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    start, head = starts[best[0]], heads[best[0]]
    if options.columns:
        # A sheet does not store the empty cells at a row's end.
        first_row = delimited.padded(head[0], max(map(len, head)))
        columns = delimited.given_columns(
            f"row {start + 1}", [first_row, *head[1:]], roles, options
        )
    else:
        columns = delimited.header_columns(head, roles, options)
        start += 1
    if len(best) > 1:
        raise NnexpError(
            f"the sheets {listing(best)} all hold examples. "
            f"Name one, as in FILE::{as_typed(best[0])}."
        )
    rows = islice(enumerate(book.rows(best[0]), 1), start, None)
    return columns.parsed("xlsx", delimited.table_records(rows, columns, options), unit="row")


class _Workbook:
    """A _Workbook loads its file twice, since openpyxl gives formulas or results, never both."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        with reading_as("xlsx"), zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise NnexpError(
                    f"it is over the limit of {MAX_WORKBOOK_BYTES / 1e6:g} MB unpacked for a "
                    "workbook. Save the sheet as CSV."
                )
            # A program that cannot evaluate formulas sets this flag, and may save 0 as each result.
            xml_files = [name for name in archive.namelist() if name.endswith("workbook.xml")]
            self.is_uncalculated = any(b'fullCalcOnLoad="1"' in archive.read(n) for n in xml_files)
            self.formulas = self._load(data_only=False)

    def titles(self, wanted: str | None) -> list[str]:
        """Return the title of the sheet that is wanted, or else those of all visible sheets."""
        sheets = self.formulas.worksheets
        if wanted is None:
            return [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
        titles = [sheet.title for sheet in sheets]
        if matches := [title for title in titles if name_key(title) == name_key(wanted)]:
            return matches
        raise NnexpError(f"there is no sheet {quote(wanted)} among {listing(titles)}.")

    def rows(self, title: str) -> Iterator[Row]:
        """Yield a sheet's rows of values, with each formula's saved result. A blank row is []."""
        with reading_as("xlsx"):
            results = None
            for number, entered in _numbered_rows(self.formulas[title]):
                saved = entered
                if any(cell.data_type == "f" for cell in entered):
                    results = results or _numbered_rows(self._results[title])
                    saved = next(row for n, row in results if n == number)
                values = list(map(self._value, entered, saved))
                yield values if any(value is not None for value in values) else []

    def _value(self, entered: Any, saved: Any) -> object:
        """Return a cell's value, or an `Unreadable`, given the cell as entered and as saved."""
        # In openpyxl's types, "f" is a formula, "e" an error, and "str" a formula's empty text.
        lacks_result = saved.value is None and saved.data_type != "str"
        is_placeholder = self.is_uncalculated and saved.value == 0
        if entered.data_type == "f" and (lacks_result or is_placeholder):
            problem = f"the formula {quote(str(entered.value))}, with no saved result,"
        elif saved.data_type == "e":
            problem = f"the error value {quote(str(saved.value))}"
        elif isinstance(saved.value, str):
            # Excel escapes a carriage return as _x000D_.
            return saved.value.replace("_x000D_", "\r")
        else:
            return saved.value
        return Unreadable(
            f"has {problem} in cell {entered.coordinate}. Put a value there; if that is its text, "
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


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs record too small a size for the sheet, which would cut it short.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > MAX_SHEET_ROWS:
            raise NnexpError(f"a sheet is over the limit of {MAX_SHEET_ROWS:,} rows.")
        yield number, row


def _seekable(file: IO[bytes]) -> IO[bytes]:
    return file if file.seekable() else io.BytesIO(file.read())
