"""What every featurizer offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from scipy.sparse import csr_matrix


class Featurizer(ABC):
    """Turns texts into float32 rows. Once fitted it never changes, so models can share one."""

    @abstractmethod
    def fit(self, texts: Sequence[str]) -> csr_matrix:
        """Learn from the training texts, and return their rows."""

    @abstractmethod
    def transform(self, texts: Sequence[str]) -> csr_matrix: ...

    @abstractmethod
    def names(self) -> list[str]:
        """A name per column."""

    @abstractmethod
    def state(self) -> Any:
        """What `fit` learnt, as JSON values."""

    @abstractmethod
    def restore(self, state: Any) -> None: ...
