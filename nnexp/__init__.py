"""From labelled text to a baseline table that a reviewer can trust.

The names in `__all__` are the public API. Each is imported on first use, since some bring in
libraries that take seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "Classifier",
    "ClassifierSettings",
    "Examples",
    "NnexpError",
    "Regressor",
    "RegressorSettings",
    "Study",
    "Supervision",
    "TextClassifier",
    "TextRegressor",
    "TrainingSet",
    "check_model",
    "export",
    "load",
    "sweep",
    "table",
    "train",
]

_HOMES = {
    "api": ["export", "load", "sweep", "table", "train"],
    "data.examples": ["Examples"],
    "errors": ["NnexpError"],
    "estimator": ["TextClassifier", "TextRegressor"],
    "models.classifier": ["Classifier", "ClassifierSettings", "Regressor", "RegressorSettings"],
    "models.predictor": ["TrainingSet"],
    "models.contract": ["check_model"],
    "study": ["Study"],
    "training.loop": ["Supervision"],
}

if TYPE_CHECKING:
    from nnexp.api import export, load, sweep, table, train
    from nnexp.data.examples import Examples
    from nnexp.errors import NnexpError
    from nnexp.estimator import TextClassifier, TextRegressor
    from nnexp.models.classifier import Classifier, ClassifierSettings, Regressor, RegressorSettings
    from nnexp.models.contract import check_model
    from nnexp.models.predictor import TrainingSet
    from nnexp.study import Study
    from nnexp.training.loop import Supervision
else:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"nnexp.{home}"), name)
        raise AttributeError(f"module 'nnexp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
