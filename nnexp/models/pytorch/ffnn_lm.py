"""The feed-forward language model: the last words' embeddings, hidden layers, a softmax."""

from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from nnexp.data.examples import Examples
from nnexp.models.language_model import LanguageModel, Windows
from nnexp.models.model import TextSettings
from nnexp.models.pytorch.modules import Activation, Net, layers_in, parameter
from nnexp.models.pytorch.optimizers import AdamW, Optimizer
from nnexp.models.pytorch.trainer import BatchLoss, TorchParts, TorchSettings, chunks
from nnexp.training.gradcheck import GradientProblem
from nnexp.training.layers import HiddenSize, Init, Width
from nnexp.training.loop import Epochs, Supervision
from nnexp.training.schedules import Linear, Schedule
from nnexp.utils.arrays import Array, require_memory
from nnexp.utils.settings import Fraction


class FfnnSettings(TextSettings, TorchSettings):
    """With `tie_embeddings`, a word's embedding is also its output weights."""

    suitable_rates: ClassVar = TorchSettings.suitable_rates | {"adam": 0.004, "adamw": 0.004}

    history: Annotated[int, Field(ge=1, le=100)] = 4
    hidden_size: HiddenSize = 512
    init: Init = "glorot"
    epochs: Epochs = 4
    schedule: Schedule = Linear()
    embedding_size: Width = 128
    tie_embeddings: bool = True
    activation: Activation = "relu"
    dropout: Fraction = 0.1
    batch_size: PositiveInt = 512
    optimizer: Optimizer = AdamW()


class FfnnLm(TorchParts, LanguageModel[FfnnSettings]):
    schema = FfnnSettings
    settings: FfnnSettings

    @property
    def history(self) -> int:
        return self.settings.history

    def learn(self, train: Windows, supervision: Supervision) -> None:
        self.train_net(self._start(train), len(train.words), supervision)

    def gradient_problem(self, examples: Examples) -> GradientProblem:
        windows = self._training_windows(examples)
        return self.gradient_problem_of(self._start(windows), len(windows.words))

    @torch.no_grad()
    def log_probabilities(self, windows: Windows) -> Array:
        losses = [self._losses(windows, chunk) for chunk in chunks(len(windows.words))]
        return -torch.cat(losses).cpu().numpy()

    @torch.no_grad()
    def next_word(self, history: Array) -> Array:
        return self._logits(history[None])[0].cpu().double().softmax(dim=0).numpy()

    def requirements(self) -> set[str]:
        return {"torch"}

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self._assemble(weights["embeddings"], layers_in(weights), weights.get("word_bias"))

    def _start(self, train: Windows) -> BatchLoss:
        settings, words, width = self.settings, len(self.vocabulary), self.settings.embedding_size
        require_memory(words * width)
        outputs = width if settings.tie_embeddings else words
        self._assemble(
            settings.draw((words, width), self.rng),
            settings.first_layers(
                [self.history * width, *settings.hidden_sizes, outputs], self.rng
            ),
            np.zeros(words) if settings.tie_embeddings else None,
        )

        def loss(batch: Array) -> Tensor:
            penalty = settings.penalty([self.table, *self.net.weight_matrices()])
            return self._losses(train, batch).mean() + penalty

        return loss

    def _assemble(
        self, table: Array, layers: list[tuple[Array, Array]], word_bias: Array | None
    ) -> None:
        self.net = Net(layers, self.settings.activation, self.settings.dropout).eval()
        self.net.embeddings = self.table = parameter(table)
        if word_bias is not None:
            self.net.word_bias = self.word_bias = parameter(word_bias)

    def _logits(self, histories: Array) -> Tensor:
        inputs = functional.embedding(self.tensor(histories), self.table).flatten(start_dim=1)
        outputs = self.net.from_inputs(inputs)
        if self.settings.tie_embeddings:
            return functional.linear(outputs, self.table, self.word_bias)
        return outputs

    def _losses(self, windows: Windows, batch: Array) -> Tensor:
        logits = self._logits(windows.histories[batch])
        return functional.cross_entropy(logits, self.tensor(windows.words[batch]), reduction="none")
