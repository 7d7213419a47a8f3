"""Classes that a file gives as numbers may have names, in a file of their own."""

import json
import re
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from pathlib import Path

from nnexp.data.cells import MAX_CLASSES, MAX_EXAMPLE_CHARACTERS, one_line
from nnexp.data.formats.sources import errors_naming, open_text, sources
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, quote

BOOLEANS = {"true", "false"}

NUMBER_FIRST = re.compile(r"(?P<number>-?\d+)(\s*[\t,:;=]\s*|\s+)(?P<name>.+)")
NUMBER_LAST = re.compile(r"(?P<name>.+?)\s*[\t,:;=]\s*(?P<number>-?\d+)")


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
