"""Examples are texts with their labels and their further columns. Models read their `Inputs`."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from nnexp.data.cells import as_text, normalized, one_line, plain
from nnexp.data.label_cells import LabelColumn, as_cell
from nnexp.errors import NnexpError

Label = Any
"""A label is whatever its task makes it: a class's name, a sorted tuple of names, or a number."""

Column = tuple[str, ...]

METADATA = {"id": "ids", "slice": "slices", "group": "groups", "time": "times"}
"""These columns describe an example. Each role maps to the field of `Examples` that holds it."""

WEIGHT = "weight"
"""Among the metadata, this says how much each example counts. Only the estimators set it."""

_FIELDS = {**METADATA, WEIGHT: "weights"}

FEATURE = "feature:"
"""Among the metadata, this stands before the name of a feature column."""


class Pair(str):
    """A Pair holds two texts. As a string it is both joined, so any model of texts can take it."""

    JOINT = " ||| "

    first: str
    second: str

    def __new__(cls, first: str, second: str) -> Self:
        pair = super().__new__(cls, first + cls.JOINT + second)
        pair.first, pair.second = first, second
        return pair

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Pair, (self.first, self.second)


class Inputs(tuple[str, ...]):
    """Inputs are what a model reads: a tuple of clean texts that also carries their `features`.

    A model that knows only strings sees an ordinary tuple. `features` has a cell for each text,
    by the name of its column.
    """

    features: Mapping[str, Column]

    def __new__(cls, texts: Iterable[str], features: Mapping[str, Column] | None = None) -> Self:
        inputs = super().__new__(cls, texts)
        inputs.features = features or {}
        return inputs

    @property
    def are_pairs(self) -> bool:
        return bool(self) and isinstance(self[0], Pair)

    def text_columns(self) -> dict[str, Sequence[str]]:
        """Return the texts as a table has them, under the names that nnexp reads back."""
        if not self.are_pairs:
            return {"text": tuple(self)}
        pairs: Sequence[Any] = self
        return {"text": [pair.first for pair in pairs], "pair": [pair.second for pair in pairs]}


@dataclass(frozen=True, init=False)
class Examples:
    """Examples are texts with their labels, and with any further columns that describe them.

    Each column may be a list, an array or a Series, with one item for each text.

    Args:
        texts: The texts, or a `(first, second)` pair for each example.
        labels: A label for each text, or for each a list of labels or a 0 or 1 for every class.
            A language model has none.
        ids: A distinct name for each example, which its stored predictions keep.
        slices: The part of the data that each example is in, to be scored separately.
        groups: The author, thread or other source of each example. A group is never cut in two,
            and counts as one unit in intervals and tests.
        times: When each example was written.
        features: Further inputs, categories or numbers, by the name of their column.
        task: The task's name, such as "regression". It is needed only to fit a model directly, if
            that model could also take the labels for classes.
    """

    texts: Column
    labels: tuple[Label, ...] = ()
    ids: Column = field(default=(), compare=False)
    slices: Column = field(default=(), compare=False)
    groups: Column = field(default=(), compare=False)
    times: Column = field(default=(), compare=False)
    weights: tuple[float, ...] = field(default=(), compare=False)
    features: Mapping[str, Column] = field(default_factory=dict, compare=False)
    task: str = field(default="", compare=False)

    def __init__(
        self,
        texts: Iterable[Any],
        labels: Iterable[Any] = (),
        ids: Iterable[Any] = (),
        slices: Iterable[Any] = (),
        *,
        groups: Iterable[Any] = (),
        times: Iterable[Any] = (),
        features: Mapping[str, Iterable[Any]] | None = None,
        task: str = "",
    ) -> None:
        texts = clean_column(texts, "texts", text_or_pair)
        if len({isinstance(text, Pair) for text in texts}) > 1:
            raise NnexpError("Some of the texts are pairs and some are not. Make them all alike.")

        def checked(column: Sequence[Any], what: str) -> Sequence[Any]:
            if column and len(column) != len(texts):
                raise NnexpError(
                    f"There are {len(texts):,} texts but {len(column):,} {what}. "
                    "Give one for each text."
                )
            return column

        def cleaned(items: Any, what: str) -> Sequence[str]:
            return checked(clean_column(items, what, clean_cell), what)

        labels = checked(read_labels(labels), "labels")
        given = {"id": ids, "slice": slices, "group": groups, "time": times}
        metadata = {role: cleaned(given[role], name) for role, name in METADATA.items()}
        if features is not None:
            for name, cells in features.items():
                metadata[f"{FEATURE}{name}"] = cleaned(cells, "features")
        self._set_fields(texts, labels, metadata, task)

    @classmethod
    def from_clean(
        cls,
        texts: Sequence[str],
        labels: Sequence[Label],
        metadata: Mapping[str, Sequence[str]],
        task: str,
    ) -> Self:
        """Make examples of columns that have been read and cleaned already.

        Args:
            texts: The texts, or a `Pair` for each example.
            labels: A label for each text, in its final form, or none at all.
            metadata: The further columns, under the names that `metadata` gives them.
            task: The task's name, or "" if the labels are to tell it.
        """
        examples = cls.__new__(cls)
        examples._set_fields(texts, labels, metadata, task)
        return examples

    @property
    def metadata(self) -> dict[str, Column]:
        """Return the columns beside the texts and labels, by their names in stored predictions."""
        columns = {role: getattr(self, name) for role, name in _FIELDS.items()}
        columns |= {f"{FEATURE}{name}": cells for name, cells in self.features.items()}
        return {role: cells for role, cells in columns.items() if cells}

    @cached_property
    def inputs(self) -> Inputs:
        """Return the texts and the features, which are all that a model may read."""
        return Inputs(self.texts, self.features)

    def take(self, indices: Iterable[int]) -> "Examples":
        """Return the examples at the positions in `indices`, with all their columns."""
        indices = list(indices)

        def taken(column: Sequence[Any]) -> list[Any]:
            return [column[i] for i in indices] if column else []

        metadata = {role: taken(cells) for role, cells in self.metadata.items()}
        return Examples.from_clean(taken(self.texts), taken(self.labels), metadata, self.task)

    def with_labels(self, labels: Sequence[Label]) -> "Examples":
        """Return the same examples with other `labels`, which must be clean."""
        return Examples.from_clean(self.texts, labels, self.metadata, self.task)

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Examples") -> "Examples":
        """Return both one after the other, with the columns that both have."""
        if not (self and other):
            return self or other
        ours, theirs = self.metadata, other.metadata
        metadata = {role: ours[role] + theirs[role] for role in ours if role in theirs}
        labels = self.labels + other.labels if self.labels and other.labels else ()
        return Examples.from_clean(self.texts + other.texts, labels, metadata, self.task)

    def _set_fields(
        self,
        texts: Sequence[str],
        labels: Sequence[Label],
        metadata: Mapping[str, Sequence[str]],
        task: str,
    ) -> None:
        columns = {name: tuple(metadata.get(role, ())) for role, name in _FIELDS.items()}
        features = features_in(metadata)
        # The class is frozen, so its fields cannot be assigned one by one.
        vars(self).update(
            columns, texts=tuple(texts), labels=tuple(labels), features=features, task=task
        )


def features_in(metadata: Mapping[str, Sequence[str]]) -> dict[str, Column]:
    """Return the feature columns among some metadata, by name."""
    return {
        role.removeprefix(FEATURE): tuple(cells)
        for role, cells in metadata.items()
        if role.startswith(FEATURE)
    }


def text_or_pair(item: Any) -> str:
    """Return an item as a clean text or, if it is two texts, as a clean `Pair`."""
    if isinstance(item, Pair):
        return Pair(normalized(item.first), normalized(item.second))
    value = plain(item)
    if isinstance(value, list) and len(value) == 2 and not isinstance(item, Set):
        first, second = value
        return Pair(normalized(as_text(first)), normalized(as_text(second)))
    return normalized(as_text(value))


def items_of(given: Any, what: str) -> tuple[Any, ...]:
    """Return the items of a collection that has an order. A table or a lone text is refused."""
    is_table = isinstance(given, Mapping) or hasattr(type(given), "columns")
    is_single = isinstance(given, str | bytes | bytearray) or getattr(given, "ndim", 1) == 0
    if is_table or is_single or isinstance(given, Set) or not isinstance(given, Iterable):
        singular = what.removesuffix("s")
        fix = f"one column, such as table[{singular!r}]" if is_table else f"[{singular}] for one"
        raise NnexpError(f"Give a list of {what}, not a {type(given).__name__}: use {fix}.")
    for method in "to_pylist", "to_list":  # Arrow and polars would yield objects of their own.
        if hasattr(given, method):
            return tuple(getattr(given, method)())
    return tuple(given)


def clean_column(given: Any, what: str, clean: Callable[[Any], Any]) -> tuple[Any, ...]:
    """Clean each item of a column. An error says which of the `what` it is about."""
    column = []
    for number, item in enumerate(items_of(given, what), 1):
        try:
            column.append(clean(item))
        except NnexpError as error:
            raise NnexpError(f"Among the {what}, item {number} {error}") from None
    return tuple(column)


def clean_cell(item: Any) -> str:
    """Return a value from any library as one line of text."""
    return one_line(as_text(plain(item), "value"))


def read_labels(given: Any) -> Sequence[Label]:
    """Read labels as a table's are read. If any is a list, each text has a set of labels."""
    cells = clean_column(given, "labels", lambda item: as_cell(plain(item)))
    column = LabelColumn(cells, place_among_labels)
    if not all(isinstance(cell, str) for cell in cells):
        return column.sets()
    labels = column.classes()
    if "" in labels:
        place = place_among_labels(labels.index(""))
        raise NnexpError(f"{place} is missing. Give every text a label.")
    return labels


def place_among_labels(index: int) -> str:
    return f"Among the labels, item {index + 1}"
