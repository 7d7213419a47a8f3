"""Reading and cutting data take a task's rules for its labels. `nnexp.tasks` has each task's."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from typing import Any, ClassVar

from nnexp.data.cells import one_line
from nnexp.data.examples import Label
from nnexp.data.splits import Strata
from nnexp.errors import NnexpError, how_to_set
from nnexp.utils.wording import listing

Cell = str | tuple[str, ...]
"""A file gives a label as a string, or as several where it has a list or a column for each."""

Rename = Callable[[str], str | None]

SWAPPED = (
    "Are the text and label columns swapped? "
    f"For lines of text<TAB>label, use {how_to_set('columns', '[text,label]')}."
)


class LabelRules:
    """These rules say how labels are read, cut and described. Unchanged, a label is one name."""

    name: ClassVar[str] = ""
    has_labels: ClassVar[bool] = True
    has_label_sets: ClassVar[bool] = False
    """Where this is true, a cell may list several labels, and a blank one means none."""
    label_columns: ClassVar[Collection[str]] = ()
    """A table's column of one of these names holds the labels, if none has a more usual name."""

    def read_label(
        self, cell: Cell, separator: str, names: Collection[str], known: Container[str]
    ) -> Label:
        """Return the label in one cell, still as text.

        `names` are those of numbered labels, and `known` are classes that may hold the separator.
        """
        if isinstance(cell, str):
            return one_line(cell)
        labels = distinct_labels(cell, names)
        if len(labels) > 1:
            raise NnexpError(
                f"has several labels, {listing(labels)}. For more than one label per example, "
                f"use {how_to_set('multi_label', 'true')}."
            )
        return labels[0] if labels else ""

    def rename(self, label: Label, new_name: Rename) -> Label:
        """Return the label under its new name, or None if its example is to be dropped."""
        return new_name(label)

    def parse_labels(self, labels: Sequence[Label], place: Callable[[int], str]) -> Sequence[Label]:
        """Give the labels their final form. `place` words a label's position for an error."""
        return labels

    def classes_of(self, label: Label) -> tuple[str, ...]:
        """Return the classes that an example with this label is in."""
        return (label,)

    def strata(self, labels: Sequence[Label], size: int) -> Strata:
        """Return what the cuts of `size` examples with these labels must keep in proportion."""
        return Strata([(label,) for label in labels])

    def check_training_labels(self, labels: Sequence[Label]) -> None:
        """Raise an error if nothing could be learnt from these labels."""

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
        """Word in one line what `describe` found beside the classes' counts."""
        return None

    def label_text(self, label: Label, escape: Callable[[str], str], separator: str = ",") -> str:
        """Word a label so that it reads back. `escape` makes whatever the user typed harmless."""
        return separator.join(map(escape, self.classes_of(label)))

    def classes(self, labels: Iterable[Label]) -> list[str]:
        """Return the classes that occur in these labels, sorted."""
        return sorted({name for label in set(labels) for name in self.classes_of(label)})

    def class_counts(self, labels: Iterable[Label]) -> Counter[str]:
        return Counter(name for label in labels for name in self.classes_of(label))

    def rename_all(self, labels: Collection[Label], new_name: Rename) -> list[Label]:
        renamed = {label: self.rename(label, new_name) for label in set(labels)}
        return [renamed[label] for label in labels]


def distinct_labels(items: Iterable[str], names: Collection[str]) -> tuple[str, ...]:
    """Return the sorted labels in a list, which may also be a 0 or 1 for each of `names`."""
    labels = [label for label in map(one_line, items) if label]
    if len(labels) > 2 and set(labels) <= {"0", "1"}:
        if len(labels) != len(names):
            raise NnexpError(
                f"has the labels {listing(labels)}. If that is a 0 or 1 for each class, "
                f"name the classes in order with {how_to_set('label_names', 'FILE')}."
            )
        labels = [name for name, mark in zip(names, labels, strict=True) if mark == "1"]
    return tuple(sorted(set(labels)))
