"""`data.group_pattern` and `data.group_similar` add to the groups that a column names."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnexp.data.examples import Examples
from nnexp.data.reading import DataFile
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing

log = logging.getLogger(__name__)


def with_groups(
    files: Mapping[str, DataFile], pattern: str | None, *, similar: bool
) -> dict[str, DataFile]:
    """Return the files, in which examples that are alike in either way also share a group."""
    if not (pattern or similar):
        return dict(files)
    from nnexp.data.near_copies import near_copies_among

    texts = (text for file in files.values() for text in file.examples.texts)
    families = near_copies_among(texts).families if similar else {}
    grouped = {}
    for title, file in files.items():
        examples = file.examples
        columns: list[Sequence[str]] = [examples.groups] if examples.groups else []
        if pattern:
            columns.append(_matched_parts(title, file, pattern))
        if similar:
            columns.append(_family_names(title, examples.texts, families))
        metadata = {**examples.metadata, "group": _joined(columns)}
        examples = Examples.from_clean(examples.texts, examples.labels, metadata, examples.task)
        grouped[title] = replace(file, examples=examples)
    return grouped


def _matched_parts(title: str, file: DataFile, pattern: str) -> list[str]:
    """Return what the pattern's brackets, or else all of it, match in each id or file's name."""
    names = file.examples.ids if "id" in file.columns else file.file_names
    if not names:
        raise NnexpError(
            f"{title}: data.group_pattern needs a folder with a file for each text, or ids: "
            f"{how_to_set('id_column', 'NAME')}."
        )
    try:
        matches = list(map(re.compile(pattern).search, names))
    except re.error as error:
        raise NnexpError(f"data.group_pattern is no regular expression: {error}.") from None
    unmatched = [name for name, match in zip(names, matches, strict=True) if not match]
    problem = f"{title}: data.group_pattern does not match {listing(unmatched, 3)}."
    if len(unmatched) == len(names):
        raise NnexpError(f"{problem} Give one such as '^(.+)-', whose brackets hold the group.")
    if unmatched:
        log.warning("%s Each of those stands alone.", problem)
    return [" ".join(filter(None, m.groups() or [m[0]])) if m else "" for m in matches]


def _family_names(title: str, texts: Sequence[str], families: Mapping[str, int]) -> list[str]:
    """Name the family of each text that has a copy in this file. The others get a blank."""
    keys = [families.get(text, text) for text in texts]
    sizes = Counter(key for key in keys if key)
    first_row: dict[object, int] = {}
    rows = [first_row.setdefault(key, row) for row, key in enumerate(keys, 1)]
    return [
        f"like {title} {row}" if sizes[key] > 1 else "" for key, row in zip(keys, rows, strict=True)
    ]


def _joined(columns: Sequence[Sequence[str]]) -> list[str]:
    """Join the rows that share a name in any column. A group takes the first name that it has."""
    from nnexp.data.near_copies import components

    links = []
    for column in columns:
        first_row: dict[str, int] = {}
        links += [(first_row.setdefault(name, i), i) for i, name in enumerate(column) if name]
    numbers = components(len(columns[0]), np.array(links, int).reshape(-1, 2)).tolist()
    names: dict[int, str] = {}
    for column in columns:
        for number, name in zip(numbers, column, strict=True):
            names[number] = names.get(number) or name
    return [names[number] for number in numbers]
