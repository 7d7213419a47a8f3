"""nnexp holds labels and cells as text. An estimator gets them in the types that pandas gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from nnexp.data.cells import are_numbers, plain, respell_numbers
from nnexp.data.examples import Inputs
from nnexp.models.sklearn.storage import parts_of

_LABEL_SETTINGS = "pos_label", "labels", "constant", "class_weight"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_BOOLEANS = {"false": "0", "true": "1"}


def typed_labels(classes: Sequence[str], named: Sequence[Any]) -> list[Any]:
    """Return the classes as integers or booleans, if all are and none is `named` as a string."""
    if any(label in classes for label in named):
        return list(classes)
    if all(map(_INTEGER.fullmatch, classes)):
        return [int(name) for name in classes]
    if sorted(name.lower() for name in classes) == ["false", "true"]:
        return [name.lower() == "true" for name in classes]
    return list(classes)


def named_labels(estimator: Any) -> list[Any]:
    """Return the labels that an estimator's settings name, also in its scorers and its grids."""
    named = []
    for part in parts_of(estimator):
        settings = part if isinstance(part, dict) else getattr(part, "__dict__", {})
        for key, value in settings.items():
            if str(key).rpartition("__")[2] in _LABEL_SETTINGS:
                named += _labels_in(plain(value))
    return named


def _labels_in(value: Any) -> list[Any]:
    if isinstance(value, list | dict):
        return [label for item in value for label in _labels_in(item)]
    return [] if value in (None, "balanced", "balanced_subsample") else [value]


@dataclass(frozen=True)
class FrameLayout:
    """A FrameLayout names a frame's columns of texts, and the feature columns that hold numbers."""

    texts: list[str]
    numbers: list[str]

    @classmethod
    def of(cls, train: Inputs, text_columns: Mapping[str, Any]) -> Self:
        texts = []
        for role in train.text_columns():
            name = text_columns.get(f"{role}_column")
            texts.append(name if isinstance(name, str) else role)  # It may be several, joined.
        numbers = [name for name, cells in train.features.items() if are_numbers(_as_digits(cells))]
        return cls(texts, numbers)

    def frame(self, inputs: Inputs, feature_columns: Sequence[str]) -> Any:
        """Return the inputs as a DataFrame, in which a blank feature is NaN."""
        import pandas as pd

        columns: dict[str, Any] = dict(zip(self.texts, inputs.text_columns().values(), strict=True))
        for name in feature_columns:
            cells = inputs.features[name]
            if name in self.numbers:
                numbers = respell_numbers(_as_digits(cells), partial(_place, name))
                columns[name] = [float(number or "nan") for number in numbers]
            else:
                columns[name] = pd.Series([cell or np.nan for cell in cells], dtype=object)
        return pd.DataFrame(columns)


def _as_digits(cells: Sequence[str]) -> list[str]:
    return [_BOOLEANS.get(cell.lower(), cell) for cell in cells]


def _place(column: str, _row: int) -> str:
    return f"The feature column {column!r}"
