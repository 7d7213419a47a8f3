"""Every model has typed settings, a seed, and a state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.evaluation.metric import Metric
from nnexp.evaluation.predictions import Predictions
from nnexp.features.tokens import Tokenizer, TokenizerName
from nnexp.tasks import task_of
from nnexp.tasks.task import Task
from nnexp.training.loop import DevGrade, Epoch, OnEpoch, Supervision
from nnexp.utils.arrays import Array
from nnexp.utils.settings import Settings, validate

S = TypeVar("S", bound=Settings)


class NotStorable(NnexpError):
    """`weights` raises this if the model cannot be saved. The run is then logged without it."""


def require_examples(given: object) -> None:
    if not isinstance(given, Examples):
        raise NnexpError(f"Give nnexp.Examples(texts, labels), not a {type(given).__name__}.")
    if not given:
        raise NnexpError("Give nnexp.Examples(texts, labels), not no texts.")


class TextSettings(Settings):
    tokenizer: TokenizerName = "whitespace"
    lowercase: bool = False

    @property
    def tokenize(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.lowercase)


class Model(ABC, Generic[S]):
    """A model sees train and dev, and never test. This is the base of every model.

    Attributes:
        schema: The class of its settings.
        tasks: The names of the tasks that the class can learn.
        task: The task that this model has learnt.
        files: The files that its results depend on, by their path from its module's folder.
        ignores_seed: If true, a sweep fits it once for all its seeds. No subclass inherits this.
        feature_columns: The columns that it reads beside the text.
    """

    schema: type[S]
    task: Task
    tasks: ClassVar[tuple[str, ...]]
    files: ClassVar[Sequence[str]] = ()
    ignores_seed: ClassVar[bool] = False
    feature_columns: Sequence[str] = ()

    def __init__(self, seed: int = 0, **values: Any) -> None:
        self.seed = seed
        self.settings = validate(self.schema, values, "model")
        self.rng = np.random.default_rng(seed)
        self.kept_epochs: list[Epoch] = []
        self.device = "cpu"

    def fit(
        self,
        train: Examples,
        dev: Examples | None = None,
        *,
        select_by: Metric | str | None = None,
        on_epoch: OnEpoch | None = None,
    ) -> Self:
        """Learn from scratch, and return the model itself.

        Args:
            train: The examples to learn from.
            dev: The examples on which to choose the best epoch, calibrate and set thresholds.
            select_by: The metric that makes those choices. The default is the task's own.
            on_epoch: A function to call with the record of each epoch as it ends.
        """
        require_examples(train)
        if dev is not None and len(dev):
            require_examples(dev)
        self.rng = np.random.default_rng(self.seed)
        self._begin(train)
        metric = self.task.metric(select_by)
        grade_dev = (lambda: self._grade_dev(dev, metric)) if dev else None
        self._fit(train, Supervision(grade_dev, on_epoch))
        if dev:
            self._finish(dev, metric)
        return self

    def refit(self, examples: Examples) -> None:
        """Learn from scratch from `examples`, for the epochs and at the rates that `fit` kept."""
        self.rng = np.random.default_rng(self.seed)
        self._fit(examples, Supervision(replay=self.kept_epochs))

    @abstractmethod
    def grade(self, examples: Examples) -> Predictions:
        """Return its predictions for `examples`, whose `scores()` gives each metric's value."""

    def grade_dev(self, dev: Examples) -> Predictions:
        """Grade the `dev` that `fit` saw. A model that fits anything on it must override this."""
        return self.grade(dev)

    def facts(self) -> dict[str, float]:
        """Return figures about the trained model, which are logged under train/."""
        facts: dict[str, float] = {"parameters": sum(w.size for w in self.weights().values())}
        if self.kept_epochs:
            facts["kept_epoch"] = len(self.kept_epochs)
        return facts

    def requirements(self) -> set[str]:
        """Return the packages that it needs to predict, beyond those that every model does."""
        return set()

    @classmethod
    def tasks_with(cls, settings: S) -> Sequence[str]:
        """Return those of its `tasks` that it can learn with these `settings`."""
        return cls.tasks

    @classmethod
    def effort(cls, settings: S, train: Examples) -> float:
        """Guess the seconds that one core takes to fit `train` with these `settings`.

        A sweep goes by this only until it has timed some runs.
        """
        classes = len(task_of(train, cls.tasks).classes(train.labels))
        passes = 5 + getattr(settings, "epochs", 0)
        return sum(map(len, train.texts)) * passes * (1 + min(classes, 1000) / 20) / 5e6

    @classmethod
    def uses_gpu(cls, settings: S) -> bool:
        """Say whether it would use a GPU with these `settings`, if there were one."""
        return getattr(settings, "device", "cpu") in ("auto", "cuda")

    @abstractmethod
    def weights(self) -> dict[str, Array]:
        """Return the arrays that it has learnt, by name."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return whatever else it has learnt, as JSON values."""

    @abstractmethod
    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        """Put back the `state` and the `weights` that the methods of those names returned."""

    def _begin(self, train: Examples) -> None:
        """Record the kind of examples that the model is about to learn from."""
        tasks = self.tasks_with(self.settings)
        self.task = task_of(train, tasks)
        if self.task not in tasks:
            raise NnexpError(f"{self._display_name()} is not {self.task.description}.")

    def _display_name(self) -> str:
        return type(self).__name__

    def _finish(self, dev: Examples, metric: Metric) -> None:
        """Fit on dev whatever comes after learning."""

    @abstractmethod
    def _fit(self, train: Examples, supervision: Supervision) -> None: ...

    @abstractmethod
    def _grade_dev(self, dev: Examples, metric: Metric) -> DevGrade: ...
