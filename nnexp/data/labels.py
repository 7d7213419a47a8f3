"""From the cell that a file holds to an example's classes."""

import json
import re
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from pathlib import Path

from nnexp.data.cells import one_line
from nnexp.data.examples import Label, names_of
from nnexp.data.formats.sources import sources
from nnexp.data.formats.streams import errors_naming, open_text
from nnexp.data.limits import MAX_CLASSES, MAX_EXAMPLE_CHARACTERS
from nnexp.data.options import ReadOptions, how_to_set
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, quote

BOOLEANS = {"true", "false"}

# An item of a list that Python, numpy or JSON wrote into a cell.
LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(-?\d+)(?=[\s,]|$)|([^\s,][^,]*)""")
NUMBER_FIRST = re.compile(r"(?P<number>-?\d+)(\s*[\t,:;=]\s*|\s+)(?P<name>.+)")
NUMBER_LAST = re.compile(r"(?P<name>.+?)\s*[\t,:;=]\s*(?P<number>-?\d+)")


def label_of(
    cell: Label, options: ReadOptions, names: Collection[str] = (), classes: Container[str] = ()
) -> Label:
    """One label, or with `multi_label` a sorted tuple. `names` are those of numbered labels."""
    if isinstance(cell, str):
        if not options.multi_label:
            return one_line(cell)
        cell = _separated(cell.strip(), options.label_separator or ",", classes)
    labels = [label for label in map(one_line, cell) if label]
    if len(labels) > 2 and set(labels) <= {"0", "1"}:
        if len(labels) != len(names):
            raise NnexpError(
                f"has the labels {listing(labels)}. If that is a 0 or 1 for each class, "
                f"name the classes in order with {how_to_set('label_names', 'FILE')}."
            )
        labels = [name for name, mark in zip(names, labels, strict=True) if mark == "1"]
    distinct = tuple(sorted(set(labels)))
    if len(distinct) > 1 and not options.multi_label:
        raise NnexpError(
            f"has several labels, {listing(distinct)}. For more than one label per example, "
            f"use {how_to_set('multi_label', 'true')}."
        )
    return distinct if options.multi_label else "".join(distinct)


def classes_in(labels: Iterable[Label]) -> set[str]:
    return {name for label in set(labels) for name in names_of(label)}


def renamed(labels: Collection[Label], rename: Callable[[str], str | None]) -> tuple[Label, ...]:
    """A name that becomes None leaves its set. Where it stood alone, the label is None."""
    new = {
        label: tuple(sorted(set(filter(None, map(rename, label)))))
        if isinstance(label, tuple)
        else rename(label)
        for label in set(labels)
    }
    return tuple(new[label] for label in labels)


def spelt_like(classes: Collection[str]) -> Callable[[str], str]:
    """Each program spells true and false its own way, so take the spelling that `classes` have."""
    spelling = {name.lower(): name for name in sorted(classes) if name.lower() in BOOLEANS}
    return lambda name: name if name in classes else spelling.get(name.lower(), name)


def read_names(file: str, encoding: str) -> list[str] | dict[str, str]:
    """The names in order or, where the file gives their numbers, by number."""
    with errors_naming(Path(file)), open_text(sources(Path(file))[0], encoding) as pieces:
        text = ""
        for count, piece in enumerate(pieces):
            text += piece
            if count > 3 * MAX_CLASSES or len(text) > MAX_EXAMPLE_CHARACTERS:
                raise NnexpError(f"it is over the limit of {MAX_CLASSES:,} classes.")
        names = _names_in(text.strip())
        listed = list(names.values() if isinstance(names, dict) else names)
        if not listed or not all(listed):
            raise NnexpError("it needs a name on every line, alone or as number<TAB>name.")
        return names


def numbered(names: list[str] | dict[str, str], classes: Container[str]) -> dict[str, str]:
    """Names count from 0, unless the labels have no 0 and go up to the number of names."""
    if isinstance(names, dict):
        return names
    first = int("0" not in classes and str(len(names)) in classes)
    return {str(number): name for number, name in enumerate(names, first)}


def refuse_unnamed(classes: Iterable[str], names: Mapping[str, str]) -> None:
    """A negative number is left to be dropped, since it marks an example without a label."""
    known = {*names, *names.values()}
    if unnamed := sorted(name for name in classes if name not in known and name[0] != "-"):
        raise NnexpError(
            f"there is no name for the labels {listing(unnamed)}. The label names are for "
            f"{listing(names, 4)}, such as {quote(next(iter(names.values())))}."
        )


def _separated(cell: str, separator: str, classes: Container[str]) -> list[str]:
    if cell.startswith("[") and cell.endswith("]") and cell not in classes:
        return ["".join(groups) for groups in LIST_ITEM.findall(cell[1:-1])]
    parts, labels = cell.split(separator), []
    while parts:
        # A known class may itself hold the separator.
        lengths = range(min(len(parts), 5), 1, -1)
        length = next((n for n in lengths if separator.join(parts[:n]).strip() in classes), 1)
        labels.append(separator.join(parts[:length]))
        del parts[:length]
    return labels


def _names_in(text: str) -> list[str] | dict[str, str]:
    if re.match(r'[\[{]\s*"', text):
        try:
            listed = json.loads(text)
        except (ValueError, RecursionError):
            raise NnexpError("it is not valid JSON.") from None
        if isinstance(listed, list):
            return [one_line(str(name)) for name in listed]
        lines = [f"{key}\t{value}" for key, value in listed.items()]
    else:
        lines = [line.strip() for line in text.split("\n")]
    for pattern in NUMBER_FIRST, NUMBER_LAST:
        matches = [pattern.fullmatch(line) for line in lines if line]
        has_header = len(matches) > 2 and not matches[0] and re.search("[\t,;]", lines[0])
        found = matches[bool(has_header) :]
        # Names such as `1 star` and `2 stars` are numbered only if the first is 0.
        is_wordy = not re.search("[\t,:;=]", "".join(lines)) and not text.startswith("0")
        if all(found) and not is_wordy:
            return {str(int(m["number"])): one_line(m["name"].strip('"')) for m in found if m}
    return list(map(one_line, lines))
