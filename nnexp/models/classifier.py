"""A user's model subclasses `Classifier` or `Regressor`. Each has a base class for settings."""

from typing import ClassVar, Literal

from nnexp.models.model import S
from nnexp.models.predictor import Predictor
from nnexp.models.predictor import TrainingSet as TrainingSet
from nnexp.utils.settings import Settings

# Models from notebooks hold a hash of the names that they use, with the module of each.
TrainingSet.__module__ = __name__


class ClassifierSettings(Settings):
    """A classifier's settings are the fields of a subclass of this.

    Args:
        class_weight: With "balanced", rare classes count as much as common ones in training.
    """

    class_weight: Literal["balanced"] | None = None


class Classifier(Predictor[S]):
    """A classifier gives each text a class. Implement `learn`, `scores`, `weights` and `restore`.

    It may list further `tasks` that it can learn: "multi_label" and "regression". Once it is
    trained, `classes` has the names of its classes, in the order of the columns of `scores`.

    Args:
        seed: The seed of `self.rng`, from which the model draws its random numbers.
        **values: The values of its settings, whose class is `schema`. They become `self.settings`.
    """

    tasks: ClassVar[tuple[str, ...]] = ("classification",)


class RegressorSettings(Settings):
    """A regressor's settings are the fields of a subclass of this."""


class Regressor(Predictor[S]):
    """A regressor gives each text a number. Implement `learn`, `scores`, `weights` and `restore`.

    `learn` gets the numbers as `train.targets`, and `scores` returns one for each text.

    Args:
        seed: The seed of `self.rng`, from which the model draws its random numbers.
        **values: The values of its settings, whose class is `schema`. They become `self.settings`.
    """

    tasks: ClassVar[tuple[str, ...]] = ("regression",)
