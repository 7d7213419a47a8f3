"""This is the deep averaging network (Iyyer et al. 2015). With no hidden layer it is NBOW.

Of a pair it averages each text, to u and v, and its layers read u, v, |u - v| and u · v.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator
from scipy.sparse import csr_matrix
from torch import Tensor
from torch.nn import functional

from nnexp.data.examples import Examples
from nnexp.errors import NnexpError
from nnexp.features.sources import PretrainedSource
from nnexp.features.terms import Terms, TermSettings
from nnexp.features.tokens import Tokenizer, Vocabulary, word_ngrams
from nnexp.features.word_vectors import load_word_vectors
from nnexp.models.classifier import Classifier, ClassifierSettings, TrainingSet
from nnexp.models.compact import Compact
from nnexp.models.model import TextSettings
from nnexp.models.packing import rounded
from nnexp.models.pytorch import trainer
from nnexp.models.pytorch.trainer import Activation, BatchLoss, Net, TorchParts, TorchSettings
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.layers import Layer, Width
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
    embeddings: PretrainedSource | None = None
    freeze_embeddings: bool = False

    @model_validator(mode="after")
    def _check_frozen(self) -> Self:
        if self.freeze_embeddings and not self.embeddings:
            raise ValueError("freeze_embeddings would freeze random ones: set model.embeddings.")
        return self


@dataclass(frozen=True)
class Bags:
    """These are the token ids of `count` texts, end to end. `bag_of` has each token's text.

    Of pairs, all the first texts come before all the second.
    """

    ids: Array
    bag_of: Array
    count: int
    pairs: bool = False

    @property
    def starts(self) -> Array:
        return self.bag_of.searchsorted(np.arange(self.count))

    def drop_words(self, probability: float, rng: np.random.Generator) -> Self:
        """Drop each token with this probability. A text that would lose them all keeps them all."""
        kept = rng.random(len(self.ids)) >= probability
        if self.pairs:
            # A word goes from both texts or from neither, or texts that agree would seem to differ.
            pair_of = self.bag_of % (self.count // 2)
            word_in_pair = self.ids.astype(np.int64) * self.count + pair_of
            _, draw_of = np.unique(word_in_pair, return_inverse=True)
            kept = kept[draw_of]
        is_emptied = np.bincount(self.bag_of, kept, self.count) == 0
        kept |= is_emptied[self.bag_of]
        return replace(self, ids=self.ids[kept], bag_of=self.bag_of[kept])


@dataclass(frozen=True)
class BagReader:
    """A BagReader turns texts into rows of token ids, and some of those rows into `Bags`."""

    tokenize: Tokenizer
    bigrams: bool
    pairs: bool

    def learn(self, texts: Sequence[str], min_count: int) -> tuple[Vocabulary, csr_matrix]:
        vocabulary, rows = Vocabulary.learn(self._terms(texts))
        if min_count == 1:
            return vocabulary, rows
        keep = np.bincount(rows.indices) >= min_count
        return vocabulary.select(keep), rows[:, keep]

    @lru_cache(maxsize=1)  # noqa: B019  (dev comes back after every epoch)
    def encode(self, texts: tuple[str, ...], vocabulary: Vocabulary) -> csr_matrix:
        return vocabulary.encode(self._terms(texts))

    def batch(self, rows: csr_matrix, examples: Array) -> Bags:
        """Return some examples' bags. `rows[examples]` would take as long as a training step."""
        texts = np.append(examples, examples + rows.shape[0] // 2) if self.pairs else examples
        starts = rows.indptr[texts]
        lengths = rows.indptr[texts + 1] - starts
        bag_of = np.repeat(np.arange(len(texts)), lengths)
        starts_in_batch = lengths.cumsum() - lengths
        places = np.arange(len(bag_of)) + (starts - starts_in_batch)[bag_of]
        return Bags(rows.indices[places], bag_of, len(texts), self.pairs)

    def _terms(self, texts: Sequence[Any]) -> Iterator[list[str]]:
        if self.pairs:
            texts = [pair.first for pair in texts] + [pair.second for pair in texts]
        return (word_ngrams(self.tokenize(text), 2 if self.bigrams else 1) for text in texts)


class Dan(TorchParts, Classifier[DanSettings]):
    schema = DanSettings
    tasks = "classification", "multi_label", "regression"
    standardizes_targets = True
    settings: DanSettings
    coverage: float | None = None  # the share of the words that have a pretrained vector

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.train_net(self._initialize(train), len(train.texts), supervision)
        if not self.settings.freeze_embeddings:
            self.table.data[:] = self.tensor(rounded(self.weights()["embeddings"]))

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        self._begin(examples)
        return self.gradient_problem_of(
            self._initialize(self._training_set(examples)), len(examples)
        )

    @torch.no_grad()
    def scores(self, texts: Sequence[str]) -> Array:
        reader = self._reader
        rows = reader.encode(tuple(texts), self.vocabulary)
        batches = (reader.batch(rows, chunk) for chunk in trainer.chunks(len(texts)))
        logits = [logits for logits, _ in map(self._forward, batches)]
        return self.to_scores(torch.cat(logits).cpu().numpy())

    def compact(self) -> Compact:
        settings, terms, weights = self.settings, self.vocabulary.terms, self.weights()
        features = TermSettings(ngrams=2 if settings.bigrams else 1, pair="joined")
        counter = Terms(features, settings.tokenize)
        # Nothing counted the texts with each term, so all are taken to be as common.
        counter.restore([{"terms": terms, "texts_seen": 1, "texts_with_term": [1] * len(terms)}])
        table = weights["embeddings"]
        layers = [(table, np.zeros(table.shape[1], np.float32)), *trainer.layers_in(weights)]
        shape = {"pooling": settings.pooling, "activation": settings.numpy_activation}
        return Compact.of(self, counter, layers, features=features, **shape)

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
        self._assemble(weights["embeddings"], trainer.layers_in(weights))

    @property
    def _reader(self) -> BagReader:
        return BagReader(self.settings.tokenize, self.settings.bigrams, self.takes_pairs)

    def _initialize(self, train: TrainingSet) -> BatchLoss:
        """Make the vocabulary and an untrained net, and return the loss to train it by."""
        settings, reader = self.settings, self._reader
        self.vocabulary, rows = reader.learn(train.texts, settings.min_count)
        if not self.vocabulary:
            raise NnexpError("No token occurs often enough. Lower model.min_count.")
        table = self._first_embeddings()
        inputs = table.shape[1] * (4 if self.takes_pairs else 1)
        sizes = [inputs, *settings.hidden_sizes, self.task.score_count(self.classes)]
        initial_logits = self.task.initial_logits(train.targets, train.sample_weight)
        self._assemble(table, settings.initial_layers(sizes, self.rng, initial_logits))

        def loss(batch: Array) -> Tensor:
            bags = reader.batch(rows, batch)
            if self.net.training and settings.word_dropout:
                bags = bags.drop_words(settings.word_dropout, self.rng)
            logits, used_embeddings = self._forward(bags)
            losses = trainer.label_losses(self.task.loss, logits, self.tensor(train.targets[batch]))
            penalty = settings.penalty([used_embeddings, *self.net.weight_matrices()])
            return (self.tensor(train.sample_weight[batch]) * losses).mean() + penalty

        return loss

    def _first_embeddings(self) -> Array:
        source, terms = self.settings.embeddings, self.vocabulary.terms
        vectors, width = {}, self.settings.embedding_size
        if source:
            words = [term for term in terms if " " not in term]
            vectors = load_word_vectors(source, words)
            width = len(next(iter(vectors.values())))
            self.coverage = len(vectors) / len(words)
            log.info("%s covers %.1f%% of %d words.", source, 100 * self.coverage, len(words))
        require_memory(len(terms) * width)
        table = self.settings.draw((len(terms), width), self.rng)
        for word, vector in vectors.items():
            table[self.vocabulary.ids[word]] = vector
        return table

    def _assemble(self, table: Array, layers: list[Layer]) -> None:
        self.net = Net(layers, self.settings.activation, self.settings.dropout)
        self.table = trainer.parameter(table).requires_grad_(not self.settings.freeze_embeddings)
        self.net.embeddings = self.table

    def _forward(self, bags: Bags) -> tuple[Tensor, Tensor]:
        """Return the logits, and the embeddings that they used."""
        used_embeddings, places = self._look_up(self.table, bags.ids)
        pooled = functional.embedding_bag(
            places, used_embeddings, self.tensor(bags.starts), mode=self.settings.pooling
        )
        if self.takes_pairs:
            u, v = pooled.chunk(2)
            pooled = torch.cat([u, v, (u - v).abs(), u * v], dim=1)
        return self.net(pooled), used_embeddings
