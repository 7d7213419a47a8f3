"""Tables of rows: where the header is, what to say where there is none, and the rows under it."""

from collections.abc import Iterable, Iterator, Sequence

from nnexp.data.formats.columns import Columns, Row, find_columns, has_column
from nnexp.data.formats.records import Record
from nnexp.data.options import ReadOptions, Roles
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import counted, listing

HEADER_SEARCH_ROWS = 20


def names_in(row: Row) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]


def roles_named(row: Row, options: ReadOptions) -> int:
    """One for a text column, and one for a label or a second text, were the row the header."""
    names = names_in(row)
    paired = options.pairs and has_column(names, "pair", options)
    has_key = options.are_answers and has_column(names, "id", options)  # in place of the text
    return (has_key or has_column(names, "text", options)) + (
        paired or has_column(names, "label", options)
    )


def find_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """The first row that is not blank, or a full header under narrower rows, which are a title."""
    filled = {i: n for i, row in enumerate(rows) if (n := sum(map(bool, names_in(row))))}
    widest = 0
    for i, width in filled.items():
        if width > widest and roles_named(rows[i], options) == 2:
            return i
        widest = max(widest, width)
    return next(iter(filled), None)


def header_columns(rows: Sequence[Row], roles: Roles, options: ReadOptions) -> Columns:
    """As `find_columns`, for the first of some rows, which may turn out to be no header at all."""
    names = names_in(rows[0])
    try:
        return find_columns(names, roles, options)
    except NnexpError as error:
        # One word that is a usual name, such as the label `question`, makes no header of a text.
        if roles_named(names, options) and all(len(name.split()) < 4 for name in names):
            raise
        raise NnexpError(
            f"{error} If that row is a title, remove it. If there is no header, {name_them(rows)}"
        ) from None


def name_them(rows: Sequence[Row]) -> str:
    """Advice that fits the rows: their longest column as the text, the least varied as label."""
    cells = list(zip(*(names_in(row) for row in rows if len(row) == len(rows[0])), strict=True))
    names = ["other"] * len(cells)
    by_length = sorted(range(len(cells)), key=lambda i: sum(map(len, cells[i])))
    if 0 < len(cells) <= 12:
        names[by_length.pop()] = "text"
        if by_length:
            names[min(by_length, key=lambda i: len(set(cells[i])))] = "label"
    else:
        names = ["text", "label", "…"]
    example = how_to_set("columns", f"[{','.join(names)}]")
    return f"name the columns in order, such as {example}."


def given_columns(place: str, first: Row, roles: Roles, options: ReadOptions) -> Columns:
    """As `find_columns`, among the names that the user gave, which must fit the first row."""
    names = options.columns or ()
    refuse_other_width(place, first, names)
    if roles_named(first, options) == 2 and names_in(first) != list(names):
        raise NnexpError(
            f"{place} is a header, {listing(names_in(first), 6, width=24)}. "
            "Leave out data.columns (or --columns), which is for a table with none."
        )
    return find_columns(names, roles, options)


def refuse_other_width(place: str, row: Row, names: Sequence[str]) -> None:
    if len(row) < len(names) or any(names_in(row[len(names) :])):
        raise NnexpError(
            f"{place} has {counted(len(row), 'cell')}, {listing(names_in(row), 6, width=24)}, "
            f"but the header or data.columns names {len(names)}. Name every column, in order."
        )


def table_records(
    rows: Iterable[tuple[int, Row]], columns: Columns, options: ReadOptions
) -> Iterator[Record]:
    """Blank rows are skipped in a labelled table; in any other, each awaits its prediction."""
    names = list(columns.names)
    # In a table of labels alone, a blank row is an example with none.
    keeps_blanks = options.task.has_label_sets and len(names) == 1
    labelled = has_column(names, "label", options) and not keeps_blanks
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
        if len(row) < len(names):
            row = [*row, *[None] * (len(names) - len(row))]
        yield columns.record(number, row)
