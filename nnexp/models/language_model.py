"""The base class of the language models owns the vocabulary, so that their perplexities compare."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from nnexp.data.examples import Examples
from nnexp.evaluation.metric import Metric
from nnexp.features.tokens import Vocabulary
from nnexp.models.model import Model, TextSettings, require_examples
from nnexp.tasks import LANGUAGE_MODEL
from nnexp.tasks.language_model import SentencePredictions
from nnexp.training.loop import DevGrade, Supervision
from nnexp.utils.arrays import Array

T = TypeVar("T", bound=TextSettings)

# The boundary both starts and ends a sentence. No token holds a space, so none collides with it.
BOUNDARY, UNKNOWN = 0, 1
_PADDING = -1
_SPECIAL = ["<end of sentence>", "<unk>"]


@dataclass(frozen=True)
class Windows:
    """These are words to predict, each with its history. BOUNDARY fills in before a sentence."""

    histories: Array
    words: Array


class LanguageModel(Model[T]):
    """A language model predicts the next word.

    Implement `history`, `learn`, `log_probabilities` and `weights`.
    """

    task = LANGUAGE_MODEL
    tasks = (task.name,)

    @property
    @abstractmethod
    def history(self) -> int:
        """How many earlier words it looks at."""

    @abstractmethod
    def learn(self, train: Windows, supervision: Supervision) -> None: ...

    @abstractmethod
    def log_probabilities(self, windows: Windows) -> Array: ...

    def next_word(self, history: Array) -> Array:
        """Return every word's probability after one history."""
        words = np.arange(len(self.vocabulary))
        return np.exp(self.log_probabilities(Windows(np.tile(history, (len(words), 1)), words)))

    def grade(self, examples: Examples) -> SentencePredictions:
        require_examples(examples)
        windows = self._windows(examples.texts)
        ends = np.flatnonzero(windows.words == BOUNDARY) + 1
        starts = np.concatenate([[0], ends[:-1]])
        sums = np.add.reduceat(self.log_probabilities(windows).astype(float), starts)
        tokens = (ends - starts).tolist()
        return SentencePredictions(
            examples.texts, sums.tolist(), tokens, metadata=examples.metadata
        )

    def generate(self, rng: np.random.Generator, max_words: int = 100) -> str:
        ids = [BOUNDARY] * self.history
        for _ in range(max_words):
            probabilities = self.next_word(np.array(ids[len(ids) - self.history :], np.int64))
            word = rng.choice(len(probabilities), p=probabilities / probabilities.sum())
            if word == BOUNDARY:
                break
            ids.append(word)
        return " ".join(self.vocabulary.terms[i] for i in ids[self.history :])

    def facts(self) -> dict[str, float]:
        return super().facts() | {"vocabulary": len(self.vocabulary)}

    def state(self) -> dict[str, Any]:
        return {"terms": self.vocabulary.terms}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        self.vocabulary = Vocabulary(state["terms"])

    def _begin(self, train: Examples) -> None:
        """Accept any texts, whatever their labels are for."""

    def _fit(self, train: Examples, supervision: Supervision) -> None:
        self.learn(self._training_windows(train), supervision)

    def _training_windows(self, train: Examples) -> Windows:
        """Fit the vocabulary, and return the windows to learn from."""
        counts = Counter(word for text in train.texts for word in self.settings.tokenize(text))
        # Words seen once stand in for unknown ones, unless the text marks its own with <unk>.
        fewest = 1 if counts.pop(_SPECIAL[UNKNOWN], 0) else 2
        self.vocabulary = Vocabulary(_SPECIAL + [w for w, n in counts.items() if n >= fewest])
        return self._windows(train.texts)

    def _windows(self, texts: Sequence[str]) -> Windows:
        ids, tokenize = self.vocabulary.ids, self.settings.tokenize
        stream: list[int] = []
        for text in texts:
            stream += [_PADDING] * self.history
            stream += [ids.get(word, UNKNOWN) for word in tokenize(text)]
            stream.append(BOUNDARY)
        spans = np.lib.stride_tricks.sliding_window_view(np.array(stream), self.history + 1)
        spans = spans[spans[:, -1] != _PADDING]
        spans[spans == _PADDING] = BOUNDARY
        return Windows(spans[:, :-1], spans[:, -1])

    def _grade_dev(self, dev: Examples, metric: Metric) -> DevGrade:
        graded = self.grade(dev)
        return DevGrade(metric.value(graded), graded.loss, metric.higher_is_better)
