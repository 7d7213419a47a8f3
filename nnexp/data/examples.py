"""Texts with their labels, and a data set's splits."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from nnexp.data.cells import as_text, normalized, one_line, plain
from nnexp.errors import NnexpError

TaskName = Literal["classification", "multi_label", "language_model"]

Label = Any
"""A class's name or, where an example may have several, a sorted tuple of names."""


class Pair(str):
    """Two texts. As a string it is both joined, so whatever takes a text takes a pair."""

    JOINT = " ||| "

    first: str
    second: str

    def __new__(cls, first: str, second: str) -> Self:
        pair = super().__new__(cls, first + cls.JOINT + second)
        pair.first, pair.second = first, second
        return pair

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Pair, (self.first, self.second)


def as_fields(text: str) -> dict[str, str]:
    """Under the names that nnexp reads back."""
    return {"text": text.first, "pair": text.second} if isinstance(text, Pair) else {"text": text}


@dataclass(frozen=True, init=False)
class Examples:
    """Texts and their labels, from lists, Series or arrays. A language model's texts have none.

    A text may be a pair of texts, and a label a list or set of labels. `ids` and `slices` only
    describe the examples, and may be left out.
    """

    texts: tuple[str, ...]
    labels: tuple[Label, ...] = ()
    ids: tuple[str, ...] = field(default=(), compare=False)
    slices: tuple[str, ...] = field(default=(), compare=False)

    def __init__(
        self,
        texts: Iterable[Any],
        labels: Iterable[Any] = (),
        ids: Iterable[Any] = (),
        slices: Iterable[Any] = (),
    ) -> None:
        object.__setattr__(self, "texts", _column(texts, "texts", text_or_pair))
        if len({isinstance(text, Pair) for text in self.texts}) > 1:
            raise NnexpError("Some of the texts are pairs and some are not. Make them all alike.")
        for name, column in {
            "labels": _labels(labels),
            "ids": _column(ids, "ids", _name),
            "slices": _column(slices, "slices", _name),
        }.items():
            if column and len(column) != len(self):
                raise NnexpError(
                    f"There are {len(self):,} texts but {len(column):,} {name}. "
                    "Give one for each text."
                )
            object.__setattr__(self, name, column)

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Examples") -> "Examples":
        both = zip(self._columns(), other._columns(), strict=True)
        size = len(self) + len(other)
        return Examples(*(a + b if len(a + b) == size else () for a, b in both))

    def take(self, indices: Iterable[int]) -> "Examples":
        indices = list(indices)
        return Examples(*(c and tuple(c[i] for i in indices) for c in self._columns()))

    def _columns(self) -> list[tuple[Any, ...]]:
        return [getattr(self, column.name) for column in fields(self)]


@dataclass(frozen=True)
class Dataset:
    """The splits that one run sees.

    `fingerprint` stands for the content and for how it is cut, but not for the fold, so all
    folds of one cross-validation share it. `columns` are the reading options that find the same
    texts in another table, which a model remembers. `label_names` turns the numbers that stood
    for labels into the classes.
    """

    name: str
    task: TaskName
    train: Examples
    dev: Examples | None
    test: Examples
    fingerprint: str
    columns: Mapping[str, Any] = field(default_factory=dict)
    dev_is_cut: bool = False  # from train, by nnexp
    label_names: Mapping[str, str] = field(default_factory=dict)
    guessed: tuple[str, ...] = ()  # the roles whose column was found by a synonym
    unread_columns: tuple[str, ...] = ()


def names_of(label: Label) -> tuple[str, ...]:
    """The classes of an example, whether it has one label or several."""
    return label if isinstance(label, tuple) else (label,)


def text_or_pair(item: Any) -> str:
    if isinstance(item, Pair):
        first, second = normalized(item.first), normalized(item.second)
        return item if (first, second) == (item.first, item.second) else Pair(first, second)
    if isinstance(value := plain(item), list) and len(value) == 2 and not isinstance(item, Set):
        return Pair(*(normalized(as_text(text)) for text in value))
    return normalized(as_text(value))


def items_of(given: Any, what: str) -> tuple[Any, ...]:
    """The items of something that has an order, and is neither one text nor a table."""
    is_table = isinstance(given, Mapping) or hasattr(type(given), "columns")
    is_single = isinstance(given, str | bytes | bytearray) or getattr(given, "ndim", 1) == 0
    if is_table or is_single or isinstance(given, Set) or not isinstance(given, Iterable):
        fix = f"one column, such as table[{what[:-1]!r}]" if is_table else f"[{what[:-1]}] for one"
        raise NnexpError(f"Give a list of {what}, not a {type(given).__name__}: use {fix}.")
    return tuple(given)


def converted(items: Iterable[Any], what: str, convert: Callable[[Any], Any]) -> tuple[Any, ...]:
    done: list[Any] = []
    try:
        done.extend(map(convert, items))
    except NnexpError as error:
        raise NnexpError(f"Among the {what}, item {len(done) + 1} {error}") from None
    return tuple(done)


def _column(given: Any, what: str, convert: Callable[[Any], Any]) -> tuple[Any, ...]:
    if type(given) is tuple and set(map(type, given)) <= {str, Pair}:
        return given
    return converted(items_of(given, what), what, convert)


def _labels(given: Any) -> tuple[Label, ...]:
    are_sets = type(given) is tuple and set(map(type, given)) == {tuple}
    if are_sets and converted(distinct := tuple(set(given)), "labels", _label) == distinct:
        return given
    labels = _column(given, "labels", _label)
    return tuple(map(names_of, labels)) if len(set(map(type, labels))) > 1 else labels


def _name(item: Any) -> str:
    return one_line(as_text(plain(item), "value"))


def _label(item: Any) -> Label:
    if isinstance(value := plain(item), list):
        return tuple(sorted(set(filter(None, map(_name, value)))))
    if name := _name(value):
        return name
    raise NnexpError("is missing. Give every text a label.")
