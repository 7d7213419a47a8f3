"""A sweep file's ranges as Optuna's distributions, and Optuna's draws as config values."""

import json
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from nnexp.config.sweep_file import Range
from nnexp.runs.spec import Choices


def distribution(values: Range | list[Any]) -> BaseDistribution:
    if not isinstance(values, Range):
        # As JSON, since Optuna's choices cannot be lists.
        return CategoricalDistribution([json.dumps(value) for value in values])
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def extremes(values: Range | list[Any]) -> list[Any]:
    """If these are valid, so is every draw."""
    return [values.low, values.high] if isinstance(values, Range) else values


def decode(params: dict[str, Any]) -> Choices:
    return {key: _decode(value) for key, value in params.items()}


def _decode(value: Any) -> Any:
    if isinstance(value, str):
        return json.loads(value)
    # Three significant digits make a winner that can be typed.
    return float(f"{value:.3g}") if isinstance(value, float) else value
