"""A column of times, written as people and programs write them, becomes numbers in their order."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from nnexp.data.cells import Place, is_number, parse_numbers
from nnexp.errors import NnexpError
from nnexp.utils.wording import quote

_WRITE_ISO = "Write every date with its year first, as in 2015-02-24 or 2015-02-24 11:35:00+01:00."

# This finds a date that starts with two small numbers, such as 3/4/2015, and no 2015-03-04.
_YEAR_LAST = re.compile(r"(?<![\d./:+-])(\d\d?)[./ -](\d\d?)(?:[./-]|,? )(\d\d|\d{4})(?!\d|:\d\b)")
# As numbers, October's 2015.10 would come before 2015.2, and 01032015 before 24022015.
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d\.(0?[1-9]|1[0-2])")
_EIGHT_DIGITS = re.compile(r"([0-3]\d)([0-3]\d)((?:19|20)\d\d)")
# Unix times of 1990 to 2040 lie in this range, or in 1,000 or 1,000,000 times it.
_UNIX_SECONDS = 6.3e8, 2.2e9

# dateutil cannot read these, or misreads them: it takes GMT+1 for an hour behind GMT.
_RESPELLINGS = {
    r"(GMT|UTC) ?(?=[+-]\d)": " ",
    r"([+-]\d\d:?\d\d) ?(\(.*\)|\[.*\]|[A-Z]{3,4})$": r"\1",  # a zone's name after its offset
    r"(\d{4}):(?=\d\d:\d\d:)": r"\1 ",  # a web server's 24/Feb/2015:11:35:52
    r"(\d{4})[年년] ?(\d+)[月월] ?(\d+)[日일]": r"\1-\2-\3 ",
    r" [-·] ": " ",
}
# Where an abbreviation has several meanings, as CST and IST do, this has the commonest.
_HOURS_AHEAD_OF_UTC = {
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6,
    "CDT": -5, "EST": -5, "EDT": -4, "AST": -4, "ADT": -3, "BRT": -3, "WET": 0, "WEST": 1, "BST": 1,
    "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "MSK": 3, "IST": 5.5, "SGT": 8, "HKT": 8,
    "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip


def parse_times(cells: Sequence[str], place: Place) -> list[float]:
    """Return a number for each date or plain number, which is larger for a later one.

    A date gives its Unix time, and with no zone counts as UTC. `place` words a cell's position.
    """
    for i, cell in enumerate(cells):
        if not re.search(r"\d", cell):  # pandas would take `now` for a date
            found = f"{quote(cell)} as its time" if cell else "no time"
            raise NnexpError(f"{place(i)} has {found}. Give every example a date or a number.")
    cells = with_year_first(cells)
    if all(map(is_number, cells)):
        numbers = parse_numbers(cells, place)
        seconds = list(map(_unix_seconds, numbers))
        return seconds if all(seconds) else numbers

    import pandas as pd

    # pandas reads ISO dates a hundred times as fast as dateutil, which gets the rest.
    dates = pd.to_datetime(list(cells), format="ISO8601", utc=True, errors="coerce")
    times = (dates.as_unit("us").asi8 / 1e6).tolist()
    for i in dates.isna().nonzero()[0].tolist():
        try:
            times[i] = _parse_date(cells[i])
        except NnexpError as error:
            raise NnexpError(f"{place(i)} has {quote(cells[i])}, {error}. {_WRITE_ISO}") from None
    return times


def are_dates(cells: Sequence[str]) -> bool:
    """Tell whether `parse_times` gives Unix times for these cells, and not just their numbers."""
    return not all(map(is_number, cells)) or all(map(_unix_seconds, parse_numbers(cells, str)))


def with_year_first(cells: Sequence[str]) -> Sequence[str]:
    """Respell dates such as 3/4/2015, if the column as a whole shows which number is the day.

    Any part of the column can then be read by itself.
    """
    if all(map(_YEAR_AND_MONTH.fullmatch, cells)) and any(len(cell) == 7 for cell in cells):
        return [cell.replace(".", "-") for cell in cells]
    if all(map(_EIGHT_DIGITS.fullmatch, cells)):
        cells = [_EIGHT_DIGITS.sub(r"\1/\2/\3", cell) for cell in cells]
    found = [match.groups() for match in map(_YEAR_LAST.search, cells) if match]
    if not found:
        return cells
    firsts, seconds, years = ({int(n) for n in column} for column in zip(*found, strict=True))
    # In 15/02/24 the year may come first. Days vary more than years do, unless they are all 01.
    is_year_last = max(years) > 31 or (len(years) < len(firsts) and years != {1})
    is_day_first, is_month_first = is_year_last and max(firsts) > 12, max(seconds) > 12
    if is_day_first == is_month_first:
        return cells

    def respelt(match: re.Match[str]) -> str:
        first, second, year = match.groups()
        day, month = (first, second) if is_day_first else (second, first)
        if len(year) == 2:
            year = str(datetime.strptime(year, "%y").year)
        return f"{year}-{month:0>2}-{day:0>2}"

    return [_YEAR_LAST.sub(respelt, cell, count=1) for cell in cells]


def _parse_date(cell: str) -> float:
    """Return one date's Unix time. An error is worded to follow the cell."""
    from dateutil.parser import parse

    if is_number(cell) and (seconds := _unix_seconds(parse_numbers([cell], str)[0])):
        return seconds
    match = _YEAR_LAST.search(cell)
    if match and int(match[1]) != int(match[2]):
        raise NnexpError("and the column as a whole could be day-first or month-first")
    for pattern, replacement in _RESPELLINGS.items():
        cell = re.sub(pattern, replacement, cell)
    try:
        date = parse(cell, default=datetime.min, tzinfos=_offset_in_seconds)
        if date.year == datetime.min.year:
            raise NnexpError("which has no clear year")
        if date.year >= 2069 and str(date.year) not in cell:  # 69 is 1969, as in strptime
            date = date.replace(year=date.year - 100)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        raise NnexpError("which is no date that nnexp can read") from None


def _offset_in_seconds(zone: str | None, offset: int | None) -> int | None:
    if zone is None or offset is not None:
        return offset
    if zone not in _HOURS_AHEAD_OF_UTC:
        raise NnexpError(f"whose time zone, {zone}, is unknown")
    return round(3600 * _HOURS_AHEAD_OF_UTC[zone])


def _unix_seconds(number: float) -> float:
    """Return the seconds of a number that looks like a Unix time, in whichever unit, or else 0."""
    earliest, latest = _UNIX_SECONDS
    return next((number / k for k in (1, 1e3, 1e6) if earliest <= number / k <= latest), 0)
