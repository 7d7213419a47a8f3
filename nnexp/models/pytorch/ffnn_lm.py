"""This feed-forward language model predicts a word from the embeddings of those before it."""

from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from nnexp.data.examples import Examples
from nnexp.models.language_model import LanguageModel, Windows
from nnexp.models.model import TextSettings
from nnexp.models.pytorch import trainer
from nnexp.models.pytorch.optimizers import AdamW, Optimizer
from nnexp.models.pytorch.trainer import Activation, BatchLoss, Net, TorchParts, TorchSettings
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.layers import HiddenSize, Init, Layer, Width
from nnexp.training.loop import Epochs, LinearDecay, LrSchedule, Supervision
from nnexp.utils.arrays import Array, require_memory
from nnexp.utils.settings import Fraction


class FfnnSettings(TextSettings, TorchSettings):
    """With `tie_embeddings`, a word's embedding is also its output weights."""

    suitable_rates: ClassVar = TorchSettings.suitable_rates | {"adam": 0.004, "adamw": 0.004}

    history: Annotated[int, Field(ge=1, le=100)] = 4
    hidden_size: HiddenSize = 512
    init: Init = "glorot"
    epochs: Epochs = 4
    schedule: LrSchedule = LinearDecay()
    embedding_size: Width = 128
    tie_embeddings: bool = True
    activation: Activation = "relu"
    dropout: Fraction = 0.1
    batch_size: PositiveInt = 512
    optimizer: Optimizer = AdamW()

    @property
    def is_large(self) -> bool:
        return True  # since it scores every word of the vocabulary


class FfnnLm(TorchParts, LanguageModel[FfnnSettings]):
    schema = FfnnSettings
    settings: FfnnSettings

    @property
    def history(self) -> int:
        return self.settings.history

    def learn(self, train: Windows, supervision: Supervision) -> None:
        self.train_net(self._initialize(train), len(train.words), supervision)

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        windows = self._training_windows(examples)
        return self.gradient_problem_of(self._initialize(windows), len(windows.words))

    @torch.no_grad()
    def log_probabilities(self, windows: Windows) -> Array:
        losses = [self._losses(windows, chunk) for chunk in trainer.chunks(len(windows.words))]
        return -torch.cat(losses).cpu().numpy()

    @torch.no_grad()
    def next_word(self, history: Array) -> Array:
        return self._logits(history[None])[0].cpu().double().softmax(dim=0).numpy()

    def requirements(self) -> set[str]:
        return {"torch"}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self._assemble(weights["embeddings"], trainer.layers_in(weights), weights.get("word_bias"))

    def _initialize(self, train: Windows) -> BatchLoss:
        """Make an untrained net, and return the loss to train it by."""
        settings = self.settings
        words, width = len(self.vocabulary), settings.embedding_size
        require_memory(words * width)
        table = settings.draw((words, width), self.rng)
        outputs = width if settings.tie_embeddings else words
        sizes = [self.history * width, *settings.hidden_sizes, outputs]
        word_bias = np.zeros(words) if settings.tie_embeddings else None
        self._assemble(table, settings.initial_layers(sizes, self.rng), word_bias)

        def loss(batch: Array) -> Tensor:
            penalty = settings.penalty([self.table, *self.net.weight_matrices()])
            return self._losses(train, batch).mean() + penalty

        return loss

    def _assemble(self, table: Array, layers: list[Layer], word_bias: Array | None) -> None:
        self.net = Net(layers, self.settings.activation, self.settings.dropout)
        self.net.embeddings = self.table = trainer.parameter(table)
        if word_bias is not None:
            self.net.word_bias = self.word_bias = trainer.parameter(word_bias)

    def _logits(self, histories: Array) -> Tensor:
        inputs = functional.embedding(self.tensor(histories), self.table).flatten(start_dim=1)
        outputs = self.net(inputs)
        if self.settings.tie_embeddings:
            return functional.linear(outputs, self.table, self.word_bias)
        return outputs

    def _losses(self, windows: Windows, batch: Array) -> Tensor:
        logits = self._logits(windows.histories[batch])
        return functional.cross_entropy(logits, self.tensor(windows.words[batch]), reduction="none")
