"""The deep averaging network (Iyyer et al. 2015). With no hidden layer it is NBOW.

Of a pair it averages each text, to u and v, and its layers read u, v, |u - v| and u · v.
"""

import logging
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor
from torch.nn import functional

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.features.sources import Source
from nnexp.features.vocabulary import Vocabulary
from nnexp.features.word_vectors import load_word_vectors
from nnexp.models.classifier import Classifier, ClassifierSettings, TrainingSet
from nnexp.models.model import TextSettings
from nnexp.models.pytorch.bags import Bags, Reader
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
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.layers import Width
from nnexp.training.loop import Supervision
from nnexp.utils.arrays import Array, require_memory
from nnexp.utils.settings import Fraction

log = logging.getLogger(__name__)


class DanSettings(ClassifierSettings, TextSettings, TorchSettings):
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
    tasks = "classification", "multi_label", "regression"
    standardizes_targets = True
    settings: DanSettings
    coverage: float | None = None

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.train_net(self._start(train), len(train.texts), supervision)

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        self._begin(examples)
        return self.gradient_problem_of(self._start(self._training_set(examples)), len(examples))

    @torch.no_grad()
    def scores(self, texts: Sequence[str]) -> Array:
        reader = self._reader
        rows = reader.encode(tuple(texts), self.vocabulary)
        logits = [self._forward(reader.batch(rows, chunk))[0] for chunk in chunks(len(texts))]
        return self.to_scores(torch.cat(logits).cpu().numpy())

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

    @property
    def _reader(self) -> Reader:
        return Reader(self.settings.tokenize, self.settings.bigrams, self.takes_pairs)

    def _start(self, train: TrainingSet) -> BatchLoss:
        settings, reader = self.settings, self._reader
        self.vocabulary, rows = reader.learn(train.texts, settings.min_count)
        if not self.vocabulary:
            raise NnexpError("No token occurs often enough. Lower model.min_count.")
        table = self._first_embeddings()
        inputs = table.shape[1] * (4 if self.takes_pairs else 1)
        sizes = [inputs, *settings.hidden_sizes, self.task.score_count(self.classes)]
        guess = self.task.initial_logits(train.targets, train.sample_weight)
        self._assemble(table, settings.first_layers(sizes, self.rng, guess))

        def loss(batch: Array) -> Tensor:
            bags = reader.batch(rows, batch)
            if self.net.training and settings.word_dropout:
                bags = bags.drop_words(settings.word_dropout, self.rng)
            logits, touched = self._forward(bags)
            errors = label_losses(self.task.loss, logits, self.tensor(train.targets[batch]))
            penalty = settings.penalty([touched, *self.net.weight_matrices()])
            return (self.tensor(train.sample_weight[batch]) * errors).mean() + penalty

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

    def _forward(self, bags: Bags) -> tuple[Tensor, Tensor]:
        """The logits, and the embeddings that they used."""
        terms, columns = np.unique(bags.ids, return_inverse=True)
        sparse = takes_sparse_gradients(self.settings.optimizer)
        touched = look_up(self.table, self.tensor(terms), sparse)
        pooled = functional.embedding_bag(
            self.tensor(columns), touched, self.tensor(bags.starts), mode=self.settings.pooling
        )
        if self.takes_pairs:
            u, v = pooled.chunk(2)
            pooled = torch.cat([u, v, (u - v).abs(), u * v], dim=1)
        return self.net.from_inputs(pooled), touched
