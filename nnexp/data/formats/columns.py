"""Finding a table's header and its text and label columns, and reading cells as text."""

import datetime
import decimal
import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from nnexp.data.formats.records import Record, Role, Roles
from nnexp.data.options import ReadOptions, spellings
from nnexp.errors import NnexpError
from nnexp.wording import listing, quote

Row = Sequence[object]

HEADER_SEARCH_ROWS = 20

# Tried where no column is called `text` or `label`.
SYNONYMS: dict[Role, set[str]] = {
    "text": {"texts", "sentence", "document", "content", "body", "message", "review", "comment"}
    | {"tweet", "question", "utterance"},
    "label": {"labels", "class", "category", "target", "sentiment", "intent", "topic"},
}


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def names_in(row: Row) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]


def candidates(names: Sequence[str], role: Role, options: ReadOptions) -> list[int]:
    """The positions of the columns that could play the role."""
    named: str | None = getattr(options, f"{role}_column")
    if named in names:
        return [i for i, name in enumerate(names) if name == named]
    choices: list[set[str]] = [{fold(named)}] if named else [{role}, SYNONYMS[role]]
    for wanted in choices:
        if found := [i for i, name in enumerate(names) if fold(name) in wanted]:
            return found
    return []


def roles_named(row: Row, options: ReadOptions) -> int:
    """How many of text and label the row names, were it the header."""
    return sum(bool(candidates(names_in(row), role, options)) for role in SYNONYMS)


def find_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """The first row that is not blank, or a full header under narrower rows, which are a title."""
    filled = {i: n for i, row in enumerate(rows) if (n := sum(map(bool, names_in(row))))}
    widest = 0
    for i, width in filled.items():
        if width > widest and roles_named(rows[i], options) == 2:
            return i
        widest = max(widest, width)
    return next(iter(filled), None)


def find_columns(names: Sequence[str], roles: Roles, options: ReadOptions) -> dict[Role, int]:
    columns: dict[Role, int] = {}
    for role in roles:
        found = candidates(names, role, options)
        fix = spellings(f"{role}_column", "NAME")
        if len(found) > 1:
            raise NnexpError(
                f"the {role} could be in {listing([names[i] for i in found])}. "
                f"Rename all but one, or choose with {fix}."
            )
        if not found:
            named = getattr(options, f"{role}_column")
            raise NnexpError(
                f"there is no {role} column{f' {quote(named)}' if named else ''} among "
                f"{listing(names, 20) or 'no columns'}. Name it with {fix}."
            )
        if found[0] in columns.values():
            raise NnexpError(f"the column {quote(names[found[0]])} cannot be the {role} as well.")
        columns[role] = found[0]
    return columns


def header_columns(number: int, row: Row, roles: Roles, options: ReadOptions) -> dict[Role, int]:
    """As `find_columns`, for a row that may turn out to be no header at all."""
    try:
        return find_columns(names_in(row), roles, options)
    except NnexpError as error:
        if roles_named(row, options):
            raise
        raise NnexpError(
            f"{error} If row {number} is a title, remove it. If there is no header, add one, "
            f"or read label<TAB>text lines with {spellings('format', 'labeled')}."
        ) from None


def table_records(
    rows: Iterable[tuple[int, Row]], header: Row, columns: dict[Role, int], options: ReadOptions
) -> Iterator[Record]:
    """Blank rows are skipped in a labelled table; in any other, each awaits its prediction."""
    names = names_in(header)
    labelled = bool(candidates(names, "label", options))
    empty_rows = 0
    for number, row in rows:
        first = next((text for cell in row if cell is not None and (text := str(cell).strip())), "")
        # The header comes again where files were joined.
        is_header = first in names and len(names) > 1 and names_in(row) == names
        if is_header or (labelled and not first):
            continue
        if not row:
            empty_rows += 1
            continue
        if empty_rows:
            yield from map(Record, range(number - empty_rows, number))
            empty_rows = 0
        yield record(number, {role: row[i] for role, i in columns.items() if i < len(row)})


def record(number: int, cells: dict[Role, object], unit: str = "row") -> Record:
    try:
        return Record(number, **{role: _as_text(cell, role) for role, cell in cells.items()})
    except NnexpError as error:
        raise NnexpError(f"{unit} {number} {error}") from None


def _as_text(cell: object, role: Role) -> str:
    """A typed cell as a CSV file would have it, so that all formats agree."""
    match cell:
        case str():
            return cell
        case None | []:
            return ""
        case bool():
            return str(cell).lower()
        case float() if math.isnan(cell):
            return ""
        case float() if cell.is_integer():
            return str(int(cell))
        case datetime.datetime():
            return str(cell).removesuffix(" 00:00:00")
        case int() | float() | decimal.Decimal() | datetime.date() | datetime.time():
            return str(cell)
        case [str() | int() as only]:
            return _as_text(only, role)
    shown = "an object" if isinstance(cell, tuple | dict) else quote(str(cell))
    raise NnexpError(
        f"has {shown} as its {role}. nnexp takes one {role} per example, "
        "as a string or a number, and one example per record."
    )
