"""The columns that no key names are read once more here, to look for dates and authors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from nnexp.data.cells import one_line
from nnexp.data.examples import FEATURE, Examples, Label
from nnexp.data.files import unread_columns
from nnexp.data.formats.parsing import Parser
from nnexp.data.formats.sources import sources
from nnexp.data.frames import parse_given
from nnexp.data.options import ReadOptions
from nnexp.data.reading import DataFile
from nnexp.errors import NnexpError

_MOST_ROWS, _MOST_COLUMNS = 20_000, 40


class Uncut(NamedTuple):
    """This is what files show and their splits do not. A lone file is one that test is cut from."""

    heads: Mapping[str, Examples] = {}  # each file's first rows, with unread columns as features
    ordered_labels: Sequence[Label] = ()  # of a lone file


def uncut(files: Mapping[str, tuple[DataFile, Any]], options: ReadOptions) -> Uncut:
    """Look at the files again. Each comes with its path, or with its table in memory."""
    heads = {title: _head(file, origin, options) for title, (file, origin) in files.items()}
    (first, _), *others = files.values()
    has_order = not others and first.format != "folder"
    return Uncut(heads, first.examples.labels if has_order else ())


def _head(file: DataFile, origin: Any, options: ReadOptions) -> Examples:
    """Return the file's first examples, whose features include the columns that were not read."""
    head = file.examples.take(range(min(len(file.examples), _MOST_ROWS)))
    names = unread_columns(file, options.split_column)[:_MOST_COLUMNS]
    if not names or not _can_be_read_again(origin):
        return head
    rows = file.line_numbers[: len(head)]
    metadata = head.metadata | _cells(origin, options, names, rows)
    return Examples.from_clean(head.texts, head.labels, metadata, head.task)


def _can_be_read_again(origin: Any) -> bool:
    if not isinstance(origin, Path):
        return not isinstance(origin, Examples)
    return str(origin) != "-" and all(source.path.is_file() for source in sources(origin))


def _cells(
    origin: Any, options: ReadOptions, names: Sequence[str], rows: Sequence[int]
) -> dict[str, tuple[str, ...]]:
    """Read some columns at these rows, without those that hold such things as lists or images."""
    options = replace(options, feature_columns=tuple(names))
    roles = options.roles(labelled=False)
    if isinstance(origin, Path):
        opened = Parser(options, roles).open(origin)
    else:
        opened = parse_given(origin, "The data", options, roles)
    try:
        with opened as parsed:
            by_row = {record.number: record.metadata for record in islice(parsed.records, rows[-1])}
        keys = [FEATURE + name for name in names]
        return {
            key: tuple(one_line(by_row.get(row, {}).get(key, "")) for row in rows) for key in keys
        }
    except NnexpError:
        half = len(names) // 2
        if not half:
            return {}
        first, second = names[:half], names[half:]
        return _cells(origin, options, first, rows) | _cells(origin, options, second, rows)
