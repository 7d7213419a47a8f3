"""Feature columns, of categories or of numbers, become features beside the text's.

scikit-learn's encoders are fitted on train, and only what they learnt is kept, so that predicting
does without them. Every feature of train lies from 0 to 1, as naive Bayes needs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack

from nnexp.data.cells import MISSING, is_number, parse_numbers
from nnexp.features.vocabulary import Vocabulary
from nnexp.utils.arrays import Array
from nnexp.utils.stopwatch import paused

_MOST_BINS = 10
_UNKNOWN = "(blank)"


@dataclass(frozen=True)
class Categories:
    """Each category of train is a feature, a blank included. An unseen one has none."""

    column: str
    categories: list[str]

    @classmethod
    def fit(cls, column: str, cells: Sequence[str]) -> Self:
        from sklearn.preprocessing import OneHotEncoder

        encoder = OneHotEncoder().fit(
            np.array([_category(cell) for cell in cells], object)[:, None]
        )
        return cls(column, encoder.categories_[0].tolist())

    def transform(self, cells: Sequence[str]) -> csr_matrix:
        return Vocabulary(self.categories).encode([_category(cell)] for cell in cells)

    def names(self) -> list[str]:
        return [f"{self.column}={category}" for category in self.categories]


@dataclass(frozen=True)
class Numbers:
    """A number gives its place in train's range, and its bin, so that its effect may curve.

    A missing number takes train's mean, and has a bin of its own.
    """

    column: str
    mean: float
    minimum: float
    scale: float
    edges: list[float]  # between the bins

    @classmethod
    def fit(cls, column: str, cells: Sequence[str]) -> Self:
        from sklearn.preprocessing import MinMaxScaler

        numbers = _numbers(column, cells)
        known = numbers[~np.isnan(numbers), None]
        scaler = MinMaxScaler().fit(known)
        # The bins share out the distinct values, so that a few codes each get one, however rare.
        distinct = np.unique(known)
        bins = np.array_split(distinct, min(len(distinct), _MOST_BINS))
        edges = [float(values[0]) for values in bins[1:]]
        low, scale = float(scaler.data_min_[0]), float(scaler.scale_[0])
        return cls(column, float(known.mean()), low, scale, edges)

    def transform(self, cells: Sequence[str]) -> csr_matrix:
        numbers = _numbers(self.column, cells)
        is_missing = np.isnan(numbers)
        place = (np.where(is_missing, self.mean, numbers) - self.minimum) * self.scale
        missing_bin = len(self.edges) + 1
        bins = np.where(is_missing, missing_bin, np.searchsorted(self.edges, numbers, "right"))
        return csr_matrix(np.column_stack([place, np.eye(missing_bin + 1)[bins]]), dtype=np.float32)

    def names(self) -> list[str]:
        bins = [f"{self.column} from {start:g}" for start in [self.minimum, *self.edges]]
        return [self.column, *bins, f"{self.column}={_UNKNOWN}"]


@dataclass(frozen=True)
class ColumnFeatures:
    """This encodes every feature column, by whether train's cells in it are all numbers."""

    encoders: Sequence[Categories | Numbers] = ()

    @classmethod
    def fit(cls, columns: Mapping[str, Sequence[str]]) -> Self:
        if columns:
            with paused():
                import sklearn.preprocessing  # noqa: F401
        kinds = {name: Numbers if _are_numbers(c) else Categories for name, c in columns.items()}
        return cls([kind.fit(name, columns[name]) for name, kind in kinds.items()])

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
        return cls([Numbers(**part) if "edges" in part else Categories(**part) for part in state])


def _category(cell: str) -> str:
    """A spreadsheet writes TRUE, pandas True and JSON true, and all three are one category."""
    return cell.lower() if cell.lower() in ("true", "false") else cell or _UNKNOWN


def _are_numbers(cells: Sequence[str]) -> bool:
    """A column with a value such as 007 holds codes, not amounts."""
    known = {cell for cell in cells if cell.lower() not in MISSING}
    has_codes = any(cell[0] == "0" and cell[1:].isdecimal() for cell in known)
    return bool(known) and all(map(is_number, known)) and not has_codes


def _numbers(column: str, cells: Sequence[str]) -> Array:
    """Read a column of numbers, with NaN for each that is missing."""
    known = [i for i, cell in enumerate(cells) if cell.lower() not in MISSING]
    numbers = np.full(len(cells), np.nan)
    numbers[known] = parse_numbers([cells[i] for i in known], lambda _: f"The feature {column!r}")
    return numbers
