"""This module measures how well a mark in the texts, or a column, tells the labels of any task."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice
from typing import NamedTuple, Self

import numpy as np
import regex
from scipy.sparse import csr_matrix

from nnexp.data.examples import Examples, Label
from nnexp.data.labels import LabelRules
from nnexp.utils.arrays import Array
from nnexp.utils.grouping import group_by
from nnexp.utils.wording import quote

_FEWEST = 10  # examples, from which anything is concluded
_RUN = 5  # neighbouring numbers that are taken as one value
_EDGE_TOKENS = 10
_TOKEN = r"[\p{Latin}\p{Greek}\p{Cyrillic}\d]+|[^ ]"
_FROM_START, _FROM_END = regex.compile(_TOKEN), regex.compile(_TOKEN, regex.REVERSE)
_SYLLABLE = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_LETTER = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_SPACED = regex.compile(rf"[\w--{_SYLLABLE}--{_LETTER}]+|\p{{So}}", regex.VERSION1)
_UNSPACED = regex.compile(rf"{_SYLLABLE}{{2}}|{_LETTER}{{4}}")


class Clue(NamedTuple):
    """A Clue is a mark that many texts with one label have, and hardly any other text."""

    mark: str
    label: int  # its position in `Labels.names`
    name: str
    examples: int
    recall: float
    elsewhere: float  # the share of the other texts that have the mark

    def describe(self, texts: str, verb: str) -> str:
        return (
            f"{self.recall:.0%} of the {texts} labelled {self.name} {verb} {quote(self.mark)}, "
            f"against {self.elsewhere:.0%} of the others"
        )


class Fit(NamedTuple):
    """A Fit is the share of some label's variance that a column explains, and an example of it."""

    explained: float = 0.0
    example: str = ""


@dataclass(frozen=True)
class Labels:
    """Labels are held as a matrix of examples by `names`: classes, or ranges of numbers."""

    names: Sequence[str]
    matrix: csr_matrix

    @classmethod
    def of(cls, labels: Sequence[Label], task: LabelRules) -> Self:
        if task.classes(labels) or not any(labels):
            classes, matrix = _indicators(map(task.classes_of, labels))
            return cls(list(map(quote, classes)), matrix)
        numbers = np.array(labels)
        edges = np.unique(np.quantile(numbers, np.linspace(0, 1, 11), method="lower"))
        ranges = list(combinations_with_replacement(edges, 2))
        inside = np.column_stack([(low <= numbers) & (numbers <= high) for low, high in ranges])
        names = [_range_name(f"{low:g}", f"{high:g}") for low, high in ranges]
        return cls(names, csr_matrix(inside, dtype=float))

    @property
    def sizes(self) -> Array:
        return self.matrix.getnnz(axis=0)

    def clues(self, marks_by_text: Sequence[Iterable[str]]) -> list[Clue]:
        """Return the marks that a quarter or more of some label's texts have, and few others."""
        marks, matrix = _indicators(marks_by_text)
        together = (matrix.T @ self.matrix).tocoo()
        inside, sizes = together.data, self.sizes[together.col]
        outside, others = matrix.getnnz(axis=0)[together.row] - inside, len(marks_by_text) - sizes
        recall, elsewhere = inside / sizes, outside / np.maximum(others, 1)
        is_no_accident = (inside >= _FEWEST) & (recall * others >= _FEWEST)
        is_exclusive = (outside <= 0.1 * inside) & (elsewhere <= 0.1 * recall)
        clues = []
        for i in np.flatnonzero((recall >= 0.25) & is_no_accident & is_exclusive):
            mark, label = marks[together.row[i]], together.col[i]
            clues.append(Clue(mark, label, self.names[label], inside[i], recall[i], elsewhere[i]))
        return clues

    def share_with(self, clues: Iterable[Clue]) -> float:
        """Return the share of the examples that have any of the clues' labels."""
        of_clues = self.matrix[:, sorted({clue.label for clue in clues})]
        return float(np.mean(of_clues.getnnz(axis=1) > 0))

    def fit(self, cells: Sequence[str]) -> Fit:
        """Return how well a column of categories explains the labels: all, or the best common one.

        This is R², adjusted for the number of categories. One that occurs once explains nothing.
        """
        values, matrix = _indicators([cell] for cell in cells)
        rows, counts, sizes = len(cells), matrix.getnnz(axis=0), self.sizes
        if rows - len(values) < 2 * _FEWEST or not self.names:
            return Fit()
        together = (matrix.T @ self.matrix).tocoo()
        squares = np.bincount(together.col, together.data**2 / counts[together.row], len(sizes))
        within = (sizes - squares) / (rows - len(values))
        total = (sizes - sizes**2 / rows) / (rows - 1)
        is_common = np.minimum(sizes, rows - sizes) >= max(_FEWEST, 0.05 * rows)
        if not total.any():
            return Fit()
        left = min([within.sum() / total.sum(), *(within[is_common] / total[is_common])])
        explained = (1 - left) * counts[counts > 1].sum() / rows

        # The example is the value that has most to say about a label.
        usual, here = sizes[together.col] / rows, together.data / counts[together.row]
        i = np.argmax(together.data * here**2 * np.log(here / usual))
        value, label = together.row[i], together.col[i]
        example = (
            f"{together.data[i]:,.0f} of the {counts[value]:,} examples with "
            f"{quote(values[value]) if values[value] else 'a blank'} are labelled "
            f"{self.names[label]}, against {usual[i]:.0%} of all"
        )
        return Fit(float(explained), example)


def _indicators(rows: Iterable[Iterable[str]]) -> tuple[list[str], csr_matrix]:
    """Return the names that occur, and a matrix with a 1 where a row has a name."""
    column_of: dict[str, int] = {}
    columns, row_ends = [], [0]
    for names in rows:
        columns += [column_of.setdefault(name, len(column_of)) for name in names]
        row_ends.append(len(columns))
    shape = len(row_ends) - 1, len(column_of)
    return list(column_of), csr_matrix((np.ones(len(columns)), columns, row_ends), shape)


def edges_of(text: str, *, at_end: bool) -> list[str]:
    """Return the text's first line and its starts of a few words, or else the like at its end."""
    if at_end:
        tokens = islice(_FROM_END.finditer(text), _EDGE_TOKENS)
        edges = [text[token.start() :] for token in tokens]
        line = text[text.rfind("\n") :] if "\n" in text else ""
    else:
        tokens = islice(_FROM_START.finditer(text), _EDGE_TOKENS)
        edges = [text[: token.end()] for token in tokens]
        line = text[: text.find("\n") + 1]
    return list(dict.fromkeys(filter(None, [*edges, line])))


def terms_of(text: str) -> list[str]:
    """Return the text's words and, in a script without spaces, every stretch that could be one."""
    stretches = [] if text.isascii() else _UNSPACED.findall(text, overlapped=True)
    return _SPACED.findall(text.casefold()) + stretches


def runs_of(numbers: Sequence[float], cells: Sequence[str]) -> list[str]:
    """Name the run of a few neighbours that each number is in, by the `cells` at its two ends."""
    ranks = np.searchsorted(np.sort(numbers), numbers)
    names = [""] * len(numbers)
    for run in group_by(ranks.argsort(kind="stable"), lambda i: ranks[i] // _RUN).values():
        name = _range_name(cells[run[0]], cells[run[-1]])
        for i in run:
            names[i] = name
    return names


def _range_name(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def at_most(examples: Examples, size: int) -> Examples:
    """Return the examples, or a random sample if there are more than `size`."""
    if len(examples) <= size:
        return examples
    return examples.take(sorted(random.Random(0).sample(range(len(examples)), size)))
