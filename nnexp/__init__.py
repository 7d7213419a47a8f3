"""From labelled text to a baseline table that a reviewer can trust.

The names in `__all__` are the public API. Each is imported on first use, since some bring in
libraries that take seconds to load.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "train": "nnexp.api",
    "load": "nnexp.api",
    "table": "nnexp.api",
    "TextClassifier": "nnexp.estimator",
    "check_model": "nnexp.models.contract",
    "NnexpError": "nnexp.errors",
    "Examples": "nnexp.data.examples",
    "Classifier": "nnexp.models.classifier",
    "ClassifierSettings": "nnexp.models.classifier",
    "TrainingSet": "nnexp.models.classifier",
    "Supervision": "nnexp.training.loop",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nnexp' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
