"""These metrics grade numbers, and classes that are numbers. Each equals SciPy's or scikit-learn's.

A correlation of answers that never vary has no value there. Here it is 0, as MCC is, so that the
row that ignores the text stays in a table.
"""

import math
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from nnexp.data.cells import is_number
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import LOGARITHM, Link, Metric, Scale, mean_metric, ratio
from nnexp.evaluation.predictions import ClassPredictions
from nnexp.utils.arrays import Array
from nnexp.utils.wording import listing

_NEARLY_1 = 1 - 1e-12

_FISHER_Z = Link(lambda r: np.arctanh(np.clip(r, -_NEARLY_1, _NEARLY_1)), math.tanh)
# R² is 1 minus a ratio of squared errors, whose logarithm is about normal.
_R2_LINK = Link(lambda r2: -LOGARITHM.forward(1 - r2), lambda value: 1 - LOGARITHM.inverse(-value))

_CORRELATION = Scale(link=_FISHER_Z)


def _errors(predictions: Any) -> Array:
    return np.subtract(predictions.predicted, predictions.gold)


def _centred(values: Any) -> Array:
    """Subtract the median, which unlike the mean leaves exact zeros where nothing varies."""
    return np.subtract(values, np.median(values))


def _variance(mean: Array, mean_square: Array) -> Array:
    return np.maximum(mean_square - mean**2, 0)


def _r2_terms(predictions: Any) -> Array:
    gold = _centred(predictions.gold)
    return np.array([_errors(predictions) ** 2, gold, gold**2])


def _r2(means: Array) -> Array:
    squared_error, gold, gold_squared = means
    variance = _variance(gold, gold_squared)
    of_constant_gold = np.where(squared_error == 0, 1.0, 0.0)
    return np.where(variance > 0, 1 - ratio(squared_error, variance), of_constant_gold)


def _pearson_terms(predictions: Any) -> Array:
    x, y = _centred(predictions.gold), _centred(predictions.predicted)
    return np.array([x, y, x * x, y * y, x * y])


def _pearson(means: Array) -> Array:
    x, y, xx, yy, xy = means
    return ratio(xy - x * y, np.sqrt(_variance(x, xx) * _variance(y, yy)))


class _Ranks:
    """These are the ranks of some values, around 0. Equal values share the mean of theirs."""

    def __init__(self, values: Any) -> None:
        self._level = np.unique(values, return_inverse=True)[1]
        self.values = -self.above_less_below(np.ones(len(self._level))) / 2

    def above_less_below(self, weights: Array) -> Array:
        """Return, for each example, the total weight ranked above it minus that ranked below."""
        at_level = np.bincount(self._level, weights)
        up_to_level = at_level.cumsum()
        above, below = at_level.sum() - up_to_level, up_to_level - at_level
        return (above - below)[self._level]

    def leave_one_out_product(self, other: "_Ranks") -> Array:
        """Return the dot product of two rankings as it would be without each example.

        Leaving one out moves every other rank half a step towards it. The products of two such
        half steps are left out: they are n times smaller than the rest of the change.
        """
        moved = self.above_less_below(other.values) + other.above_less_below(self.values)
        return self.values @ other.values - self.values * other.values - moved / 2


def _spearman(predictions: Any) -> float:
    x, y = _Ranks(predictions.gold).values, _Ranks(predictions.predicted).values
    return float(ratio(x @ y, np.sqrt((x @ x) * (y @ y))))


def _spearman_leave_one_out(predictions: Any) -> Array:
    x, y = _Ranks(predictions.gold), _Ranks(predictions.predicted)
    variances = np.maximum(x.leave_one_out_product(x) * y.leave_one_out_product(y), 0)
    return ratio(x.leave_one_out_product(y), np.sqrt(variances))


def _require_numbered(classes: Collection[str]) -> None:
    words = [name for name in classes if not is_number(name) or "," in name]
    if words:
        raise NnexpError(
            f"qwk is for classes that are numbers, not {listing(words, 3)}. Number them in order, "
            "as in 'data.relabel={low:1,medium:2,high:3}'."
        )


def _kappa_terms(predictions: ClassPredictions) -> Array:
    """Use each class's rank as its value. A missing answer gets the rank furthest from gold."""
    _require_numbered(predictions.labels)
    in_order = sorted(predictions.labels, key=lambda name: float(name.replace("−", "-")))
    rank_of = {name: rank for rank, name in enumerate(in_order)}
    top_rank = len(rank_of) - 1
    x = np.array([rank_of[label] for label in predictions.gold], float)
    y = np.array([rank_of.get(label, np.nan) for label in predictions.predicted])
    furthest = np.where(x > top_rank / 2, 0, top_rank)
    y = np.where(np.isnan(y), furthest, y)
    return np.array([x, y, x * x + y * y, x * y])


def _kappa(means: Array) -> Array:
    x, y, squares, xy = means
    return ratio(2 * (xy - x * y), squares - 2 * x * y)


_error_metric = partial(
    mean_metric,
    scale=Scale(link=LOGARITHM, has_label_units=True),
    higher_is_better=False,
    has_heavy_tails=True,
)

RMSE = _error_metric("rmse", "RMSE", lambda predictions: _errors(predictions) ** 2, np.sqrt)
MAE = _error_metric("mae", "MAE", lambda predictions: abs(_errors(predictions)))
R2 = mean_metric("r2", "R²", _r2_terms, _r2, scale=Scale(link=_R2_LINK), has_heavy_tails=True)
PEARSON = mean_metric(
    "pearson", "Pearson's r", _pearson_terms, _pearson, scale=_CORRELATION, has_heavy_tails=True
)
SPEARMAN = Metric("spearman", "Spearman's rho", _spearman, _spearman_leave_one_out, _CORRELATION)
QWK = mean_metric(
    "qwk", "QWK", _kappa_terms, _kappa, scale=_CORRELATION, check_classes=_require_numbered
)
