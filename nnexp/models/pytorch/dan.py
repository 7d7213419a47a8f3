"""The deep averaging network (Iyyer et al. 2015). With no hidden layer it is NBOW.

Of a pair it averages each text, to u and v, and its layers read u, v, |u - v| and u · v.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator
from scipy.sparse import csr_matrix
from torch import Tensor
from torch.nn import functional

from nnexp.arrays import Array, require_memory
from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.features.sources import Source
from nnexp.features.tokens import word_ngrams
from nnexp.features.vocabulary import Vocabulary
from nnexp.features.word_vectors import load_word_vectors
from nnexp.models.classifier import Classifier, ClassifierSettings, TrainingSet
from nnexp.models.model import TextSettings
from nnexp.models.pytorch.modules import (
    Activation,
    Net,
    label_losses,
    layers_in,
    look_up,
    parameter,
)
from nnexp.models.pytorch.optimizers import takes_sparse_gradients
from nnexp.models.pytorch.trainer import BatchLoss, TorchParts, TorchSettings, chunks
from nnexp.settings import Fraction
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.layers import Width, first_guess
from nnexp.training.loop import Supervision

log = logging.getLogger(__name__)


class DanSettings(ClassifierSettings, TextSettings, TorchSettings):
    suitable_rates: ClassVar = TorchSettings.suitable_rates | {"adagrad": 0.01}

    embedding_size: Width = 100
    activation: Activation = "relu"
    pooling: Literal["mean", "sum"] = "mean"
    word_dropout: Fraction = 0.3
    bigrams: bool = False
    min_count: PositiveInt = 1
    embeddings: Source | None = None
    freeze_embeddings: bool = False

    @model_validator(mode="after")
    def _check_frozen(self) -> Self:
        if self.freeze_embeddings and not self.embeddings:
            raise ValueError("freeze_embeddings would freeze random ones: set model.embeddings.")
        return self


class Dan(TorchParts, Classifier[DanSettings]):
    schema = DanSettings
    tasks = "classification", "multi_label"
    settings: DanSettings
    coverage: float | None = None

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.train_net(self._start(train), len(train.texts), supervision)

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        self._begin(examples)
        return self.gradient_problem_of(self._start(self._training_set(examples)), len(examples))

    @torch.no_grad()
    def scores(self, texts: Sequence[str]) -> Array:
        rows = self.vocabulary.encode(self._terms(texts))
        logits = [self._forward(self._rows_of(rows, chunk))[0] for chunk in chunks(len(texts))]
        return self.labelling.to_scores(torch.cat(logits).cpu().numpy())

    def facts(self) -> dict[str, float]:
        coverage = {} if self.coverage is None else {"embedding_coverage": self.coverage}
        return super().facts() | coverage

    def requirements(self) -> set[str]:
        return {"torch"}

    def state(self) -> dict[str, Any]:
        return super().state() | {"terms": self.vocabulary.terms}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.vocabulary = Vocabulary(state["terms"])
        self._assemble(weights["embeddings"], layers_in(weights))

    def _terms(self, texts: Sequence[Any]) -> Iterator[list[str]]:
        """Of pairs, all the first texts' and then all the second texts'."""
        if self.takes_pairs:
            texts = [pair.first for pair in texts] + [pair.second for pair in texts]
        tokenize, longest = self.settings.tokenize, 2 if self.settings.bigrams else 1
        return (word_ngrams(tokenize(text), longest) for text in texts)

    def _rows_of(self, rows: csr_matrix, examples: Array) -> csr_matrix:
        if self.takes_pairs:
            examples = np.concatenate([examples, examples + rows.shape[0] // 2])
        return rows[examples]

    def _start(self, train: TrainingSet) -> BatchLoss:
        settings = self.settings
        self.vocabulary, rows = Vocabulary.learn(self._terms(train.texts))
        if settings.min_count > 1:
            keep = np.bincount(rows.indices) >= settings.min_count
            self.vocabulary, rows = self.vocabulary.select(keep), rows[:, keep]
        if not self.vocabulary:
            raise NnexpError("No token occurs often enough. Lower model.min_count.")
        table = self._first_embeddings()
        inputs = table.shape[1] * (4 if self.takes_pairs else 1)
        sizes = [inputs, *settings.hidden_sizes, len(self.classes)]
        guess = first_guess(train.targets, train.importance)
        self._assemble(table, settings.first_layers(sizes, self.rng, guess))

        def loss(batch: Array) -> Tensor:
            tokens = self._rows_of(rows, batch)
            if self.net.training and settings.word_dropout:
                drop_words(tokens, settings.word_dropout, self.rng)
            logits, touched = self._forward(tokens)
            errors = label_losses(logits, self.tensor(train.targets[batch]))
            penalty = settings.penalty([touched, *self.net.weight_matrices()])
            return (self.tensor(train.importance[batch]) * errors).mean() + penalty

        return loss

    def _first_embeddings(self) -> Array:
        source, terms = self.settings.embeddings, self.vocabulary.terms
        words = [term for term in terms if " " not in term]
        vectors = load_word_vectors(source, words) if source else {}
        width = len(next(iter(vectors.values()))) if source else self.settings.embedding_size
        require_memory(len(terms) * width)
        table = self.settings.draw((len(terms), width), self.rng)
        for word, vector in vectors.items():
            table[self.vocabulary.ids[word]] = vector
        if source:
            self.coverage = len(vectors) / len(words)
            log.info("%s covers %.1f%% of %d words.", source, 100 * self.coverage, len(words))
        return table

    def _assemble(self, table: Array, layers: list[tuple[Array, Array]]) -> None:
        self.net = Net(layers, self.settings.activation, self.settings.dropout).eval()
        self.table = parameter(table).requires_grad_(not self.settings.freeze_embeddings)
        self.net.embeddings = self.table

    def _forward(self, tokens: csr_matrix) -> tuple[Tensor, Tensor]:
        """The logits, and the embeddings that they used."""
        terms, columns = np.unique(tokens.indices, return_inverse=True)
        sparse = takes_sparse_gradients(self.settings.optimizer)
        touched = look_up(self.table, self.tensor(terms), sparse)
        starts = self.tensor(tokens.indptr[:-1])
        pooled = functional.embedding_bag(
            self.tensor(columns), touched, starts, mode=self.settings.pooling
        )
        if self.takes_pairs:
            u, v = pooled.chunk(2)
            pooled = torch.cat([u, v, (u - v).abs(), u * v], dim=1)
        return self.net.from_inputs(pooled), touched


def drop_words(tokens: csr_matrix, probability: float, rng: np.random.Generator) -> None:
    """Remove each token with this probability. A text that would lose them all keeps them all."""
    kept = rng.random(tokens.nnz) >= probability
    text_of = np.repeat(np.arange(tokens.shape[0]), np.diff(tokens.indptr))
    emptied = np.bincount(text_of, kept, tokens.shape[0]) == 0
    tokens.data[~kept & ~emptied[text_of]] = 0
    tokens.eliminate_zeros()
