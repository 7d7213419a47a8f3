"""What every model is: typed settings, a seed, and a state that can be saved."""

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
    """Raised by `weights`. The run is logged all the same, with no model."""


def require_examples(given: object) -> None:
    if not (isinstance(given, Examples) and given):
        kind = "no texts" if isinstance(given, Examples) else f"a {type(given).__name__}"
        raise NnexpError(f"Give nnexp.Examples(texts, labels), not {kind}.")


class TextSettings(Settings):
    tokenizer: TokenizerName = "whitespace"
    lowercase: bool = False

    @property
    def tokenize(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.lowercase)


class Model(ABC, Generic[S]):
    """Sees train and dev, never test. Subclass `Classifier`, `Regressor` or `LanguageModel`.

    `tasks` are those that the class can learn, and `task` the one that this model has learnt.
    `files` are those that its results depend on, by their path from its module's folder.
    With `ignores_seed`, which no subclass inherits, a sweep fits it once for all its seeds.
    """

    schema: type[S]
    task: Task
    tasks: ClassVar[tuple[str, ...]]
    files: ClassVar[Sequence[str]] = ()
    ignores_seed: ClassVar[bool] = False
    feature_columns: Sequence[str] = ()  # those that it reads beside the text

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
        """Learn from scratch. A model with epochs keeps the best one on dev, by `select_by`."""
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
        """Learn from scratch again, for the epochs and at the rates that `fit` kept."""
        self.rng = np.random.default_rng(self.seed)
        self._fit(examples, Supervision(replay=self.kept_epochs))

    @abstractmethod
    def grade(self, examples: Examples) -> Predictions: ...

    def grade_dev(self, dev: Examples) -> Predictions:
        """For the dev split that `fit` saw. A model that fits anything on it must override this."""
        return self.grade(dev)

    def facts(self) -> dict[str, float]:
        """Figures about the trained model, logged under train/."""
        facts: dict[str, float] = {"parameters": sum(w.size for w in self.weights().values())}
        if self.kept_epochs:
            facts["kept_epoch"] = len(self.kept_epochs)
        return facts

    def requirements(self) -> set[str]:
        """The packages that it needs to predict, beyond those that every model does."""
        return set()

    @classmethod
    def tasks_with(cls, settings: S) -> Sequence[str]:
        """Return those of its `tasks` that it can learn with these settings."""
        return cls.tasks

    @classmethod
    def effort(cls, settings: S, train: Examples) -> float:
        """A rough guess of the seconds that one core takes to fit it. A sweep learns better."""
        classes = len(task_of(train, cls.tasks).classes(train.labels))
        passes = 5 + getattr(settings, "epochs", 0)
        return sum(map(len, train.texts)) * passes * (1 + min(classes, 1000) / 20) / 5e6

    @classmethod
    def uses_gpu(cls, settings: S) -> bool:
        """Whether it would, if there were one."""
        return getattr(settings, "device", "cpu") in ("auto", "cuda")

    @abstractmethod
    def weights(self) -> dict[str, Array]:
        """The learnt numbers."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Whatever else it learnt, as JSON values."""

    @abstractmethod
    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None: ...

    def _begin(self, train: Examples) -> None:
        """Take note of the kind of examples that it is about to learn from."""
        tasks = self.tasks_with(self.settings)
        self.task = task_of(train, tasks)
        if self.task not in tasks:
            raise NnexpError(f"{type(self).__name__} is not {self.task.description}.")

    def _finish(self, dev: Examples, metric: Metric) -> None:
        """Fit on dev whatever comes after learning."""

    @abstractmethod
    def _fit(self, train: Examples, supervision: Supervision) -> None: ...

    @abstractmethod
    def _grade_dev(self, dev: Examples, metric: Metric) -> DevGrade: ...
