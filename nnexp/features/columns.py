"""Feature columns, of categories or of numbers, become features beside the text's.

scikit-learn's encoders are fitted on train, and only what they learnt is kept, so that predicting
does without them. Every feature lies from 0 to 1, as naive Bayes needs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack

from nnexp.data.cells import MISSING, are_numbers, is_number, parse_numbers
from nnexp.errors import NnexpError
from nnexp.features.tokens import Vocabulary
from nnexp.utils.arrays import Array
from nnexp.utils.stopwatch import paused
from nnexp.utils.wording import quote

_MOST_KNOTS = 11
_BLANK = "(blank)"


@dataclass(frozen=True)
class CategoryEncoder:
    """Each category of train is a feature, a blank included. An unseen one has none."""

    column: str
    categories: list[str]

    @classmethod
    def fit(cls, column: str, cells: Sequence[str]) -> Self:
        with paused():
            from sklearn.preprocessing import OneHotEncoder

        categories = np.array([_category(cell) for cell in cells], object)
        encoder = OneHotEncoder().fit(categories[:, None])
        return cls(column, encoder.categories_[0].tolist())

    def transform(self, cells: Sequence[str]) -> csr_matrix:
        return self._vocabulary.encode([_category(cell)] for cell in cells)

    def names(self) -> list[str]:
        return [f"{self.column}={category}" for category in self.categories]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories)


@dataclass(frozen=True)
class NumberEncoder:
    """A number is placed among `knots`, which are quantiles of train, so that no tail squeezes it.

    Its features are its rank from 0 to 1, a linear spline for each knot so that its effect may
    curve, and whether it is missing. A missing number counts as the median, and one outside
    train's range as the nearest end of it.
    """

    column: str
    median: float
    knots: list[float]

    @classmethod
    def fit(cls, column: str, cells: Sequence[str]) -> Self:
        with paused():
            from sklearn.preprocessing import QuantileTransformer

        numbers = _read_numbers(column, cells)
        known = numbers[~np.isnan(numbers)]
        knots, counts = np.unique(known, return_counts=True)
        if len(knots) > _MOST_KNOTS:
            # At its full count, a very common value such as 0 would take up every quantile.
            sample = np.repeat(knots, np.sqrt(counts).astype(int))
            quantiles = QuantileTransformer(n_quantiles=_MOST_KNOTS, subsample=len(sample))
            knots = np.unique(quantiles.fit(sample[:, None]).quantiles_)
        return cls(column, float(np.median(known)), knots.tolist())

    def transform(self, cells: Sequence[str]) -> csr_matrix:
        numbers = _read_numbers(self.column, cells)
        is_missing = np.isnan(numbers)
        numbers[is_missing] = self.median
        count = len(self.knots)
        rank = np.interp(numbers, self.knots, np.linspace(0, 1, count))
        splines = [np.interp(numbers, self.knots, heights) for heights in np.eye(count)]
        return csr_matrix(np.column_stack([rank, *splines, is_missing]), dtype=np.float32)

    def names(self) -> list[str]:
        splines = [f"{self.column} near {knot:g}" for knot in self.knots]
        return [self.column, *splines, f"{self.column}={_BLANK}"]


@dataclass(frozen=True)
class ColumnFeatures:
    """This encodes each feature column as numbers if train has only those, or as categories."""

    encoders: Sequence[CategoryEncoder | NumberEncoder] = ()

    @classmethod
    def fit(cls, columns: Mapping[str, Sequence[str]]) -> Self:
        encoders = []
        for name, cells in columns.items():
            kind = NumberEncoder if are_numbers(cells) else CategoryEncoder
            encoders.append(kind.fit(name, cells))
        return cls(encoders)

    def beside(self, text_rows: csr_matrix, columns: Mapping[str, Sequence[str]]) -> csr_matrix:
        """Return the text's rows, with the columns' features after its own."""
        if not self.encoders:
            return text_rows
        blocks = [encoder.transform(columns[encoder.column]) for encoder in self.encoders]
        return hstack([text_rows, *blocks], format="csr")

    def names(self) -> list[str]:
        return [f"COLUMN:{name}" for encoder in self.encoders for name in encoder.names()]

    def state(self) -> list[dict[str, Any]]:
        return [asdict(encoder) for encoder in self.encoders]

    @classmethod
    def restored(cls, state: list[dict[str, Any]]) -> Self:
        encoders = []
        for fields in state:
            kind = NumberEncoder if "knots" in fields else CategoryEncoder
            encoders.append(kind(**fields))
        return cls(encoders)


def _category(cell: str) -> str:
    """Return a cell's category. A spreadsheet's TRUE, pandas' True and JSON's true are one."""
    if cell.lower() in ("true", "false"):
        return cell.lower()
    return cell or _BLANK


def _read_numbers(column: str, cells: Sequence[str]) -> Array:
    """Read a column of numbers, with NaN for each that is missing."""
    place = f"The feature column {quote(column)}"
    known = [i for i, cell in enumerate(cells) if cell.lower() not in MISSING]
    for i in known:
        if not is_number(cells[i]):
            raise NnexpError(
                f"{place} has {quote(cells[i])}, but the model was trained on numbers there. "
                "Give a number such as 3.5, or a blank cell if it is unknown."
            )
    numbers = np.full(len(cells), np.nan)
    numbers[known] = parse_numbers([cells[i] for i in known], lambda _: place)
    return numbers
