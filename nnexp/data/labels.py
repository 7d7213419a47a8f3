"""Labels are read by the rules of their task, and numbered classes may be given names.

The readers and the cuts know only `LabelRules`, from which every task in `nnexp.tasks` inherits.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from nnexp.data.cells import MAX_CLASSES, MAX_EXAMPLE_CHARACTERS, one_line
from nnexp.data.examples import Label
from nnexp.data.formats.sources import errors_naming, open_text, sources
from nnexp.data.label_cells import LabelColumn, without_zero_decimals
from nnexp.data.splits import Strata
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing, quote

Rename = Callable[[str], str | None]
"""A Rename function returns a class's new name, or None if it is to be dropped."""

SWAPPED = (
    "Are the text and label columns swapped? "
    f"For lines of text<TAB>label, use {how_to_set('columns', '[text,label]')}."
)

_NUMBER_FIRST = re.compile(r"(?P<number>-?\d+)(\s*[\t,:;=]\s*|\s+)(?P<name>.+)")
_NUMBER_LAST = re.compile(r"(?P<name>.+?)\s*[\t,:;=]\s*(?P<number>-?\d+)")


class LabelRules:
    """These rules say how labels are read, cut and described. By default it is one class."""

    name: ClassVar[str] = ""
    has_labels: ClassVar[bool] = True
    has_label_sets: ClassVar[bool] = False
    """Where this is true, a cell may list several labels, and a blank one means none."""
    label_columns: ClassVar[Collection[str]] = ()
    """A table's column of one of these names holds the labels, if none has a more usual name."""
    unknown_label: str | None = None
    """This label means "none of the classes", and can be answered even if train lacks it."""

    def read_labels(self, column: LabelColumn) -> Sequence[Label]:
        """Return each example's label, still as text, or "" where one is missing."""
        return column.classes()

    def rename(self, label: Label, new_name: Rename) -> Label:
        """Return the label under its new name, or None if its example is to be dropped."""
        return new_name(label)

    def parse_labels(self, labels: Sequence[Label], place: Callable[[int], str]) -> Sequence[Label]:
        """Give the labels their final form. `place` names a label's position for an error."""
        return labels

    def classes_of(self, label: Label) -> tuple[str, ...]:
        """Return the classes that an example with this label is in."""
        return (label,)

    def strata(self, labels: Sequence[Label], size: int) -> Strata:
        """Return what the cuts of `size` examples with these labels must keep in proportion."""
        return Strata([(label,) for label in labels])

    def check_training_labels(self, labels: Sequence[Label]) -> None:
        """Raise an error if nothing could be learnt from these labels."""

    def check_splits(self, counts: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
        """Yield warnings about each split's count of each class, or refuse the splits."""
        yield from ()

    def misreading(self, labels: Sequence[Label]) -> str | None:
        """Return a warning if the labels look as if they were meant to be read another way."""
        return None

    def warnings(self, labels: Sequence[Label]) -> Iterator[str]:
        """Yield whatever is suspect about the training labels."""
        if misreading := self.misreading(labels):
            yield misreading

    def describe(self, labels: Sequence[Label]) -> dict[str, Any]:
        """Return facts about a split's labels, as JSON values. `labels` has each class's count."""
        return {"labels": dict(sorted(self.class_counts(labels).items()))}

    def summary(self, described: dict[str, Any]) -> str | None:
        """Summarize in one line what `describe` found beside the classes' counts."""
        return None

    def label_text(self, label: Label, escape: Callable[[str], str], separator: str = ",") -> str:
        """Format a label so that it reads back. `escape` makes whatever the user typed harmless."""
        return separator.join(map(escape, self.classes_of(label)))

    def classes(self, labels: Iterable[Label]) -> list[str]:
        """Return the classes that occur in these labels, sorted."""
        return sorted({name for label in set(labels) for name in self.classes_of(label)})

    def class_counts(self, labels: Iterable[Label]) -> Counter[str]:
        return Counter(name for label in labels for name in self.classes_of(label))

    def rename_all(self, labels: Collection[Label], new_name: Rename) -> list[Label]:
        renamed = {label: self.rename(label, new_name) for label in set(labels)}
        return [renamed[label] for label in labels]


def spelt_like(classes: Collection[str]) -> Callable[[str], str]:
    """Return a function that spells True and 1.0 as `classes` do. Programs differ in that."""

    def key(name: str) -> str:
        return name.lower() if name.lower() in ("true", "false") else without_zero_decimals(name)

    spellings = {key(name): name for name in sorted(classes)}
    return lambda name: name if name in classes else spellings.get(key(name), name)


def are_numbered(classes: Iterable[str], names: Mapping[str, str], known: Container[str]) -> bool:
    """Say whether `classes` need their `names`. Those that are `known`, such as stars, do not."""
    return any(name in names and name not in known for name in classes)


def read_names(file: str, encoding: str) -> list[str] | dict[str, str]:
    """Read the classes' names: in order or, where the file gives their numbers, by number."""
    with errors_naming(Path(file)), open_text(sources(Path(file))[0], encoding) as pieces:
        text = ""
        for count, piece in enumerate(pieces):
            text += piece
            if count > 3 * MAX_CLASSES or len(text) > MAX_EXAMPLE_CHARACTERS:
                raise NnexpError(f"it is over the limit of {MAX_CLASSES:,} classes.")
        names = _parse_names(text.strip())
        listed = list(names.values() if isinstance(names, dict) else names)
        if not listed or not all(listed):
            raise NnexpError("it needs a name on every line, alone or as number<TAB>name.")
        return names


def numbered(names: list[str] | dict[str, str], classes: Container[str]) -> dict[str, str]:
    """Return the names by number: from 0, or from 1 if that is how `classes` are numbered."""
    if isinstance(names, dict):
        return names
    counts_from_one = "0" not in classes and str(len(names)) in classes
    return {str(number): name for number, name in enumerate(names, 1 if counts_from_one else 0)}


def refuse_unnamed(classes: Iterable[str], names: Mapping[str, str]) -> None:
    """Raise an error if a class has no name. A negative number means "no label", so it passes."""
    known = {*names, *names.values()}
    if unnamed := sorted(name for name in classes if name not in known and name[0] != "-"):
        raise NnexpError(
            f"there is no name for the labels {listing(unnamed)}. The label names are for "
            f"{listing(names, 4)}, such as {quote(next(iter(names.values())))}."
        )


def _parse_names(text: str) -> list[str] | dict[str, str]:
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
    # Names such as `1 star` and `2 stars` are numbered only if the first is 0.
    may_be_numbered = re.search("[\t,:;=]", "".join(lines)) or text.startswith("0")
    for pattern in _NUMBER_FIRST, _NUMBER_LAST:
        matches = [pattern.fullmatch(line) for line in lines if line]
        if len(matches) > 2 and not matches[0] and re.search("[\t,;]", lines[0]):
            del matches[0]  # a header
        if may_be_numbered and all(matches):
            return {str(int(m["number"])): one_line(m["name"].strip('"')) for m in matches if m}
    return list(map(one_line, lines))
