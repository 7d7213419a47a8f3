"""This model fine-tunes a pretrained Hugging Face encoder."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import torch
from pydantic import Field

from nnexp.data.examples import Examples
from nnexp.features import huggingface
from nnexp.features.encoder import (
    DEFAULT_ENCODER,
    EncoderSettings,
    warn_of_truncation,
    warn_of_unknown_tokens,
)
from nnexp.features.sources import Checkpoint, PretrainedSource
from nnexp.models.classifier import Classifier, ClassifierSettings, TrainingSet
from nnexp.models.compact import Compact
from nnexp.models.pytorch.fine_tuning import EncoderNet, FineTuner, FineTuningSettings, Tokens
from nnexp.models.pytorch.trainer import Device, choose_device, seeded, snapshot_of_net, weights_of
from nnexp.training.loop import Supervision, train_epochs
from nnexp.utils.arrays import Array

_TRAINING_COST = 3.5  # Training on a text costs this many times as much as encoding it.


class TransformerSettings(ClassifierSettings, FineTuningSettings):
    encoder: PretrainedSource = DEFAULT_ENCODER
    max_tokens: Annotated[int, Field(ge=8)] = 256
    freeze_embeddings: bool = True
    device: Device = "auto"


class Transformer(Classifier[TransformerSettings]):
    schema = TransformerSettings
    tasks = "classification", "multi_label", "regression"
    standardizes_targets = True

    @classmethod
    def effort(cls, settings: TransformerSettings, train: Examples) -> float:
        frozen = EncoderSettings(encoder=settings.encoder, max_tokens=settings.max_tokens)
        return _TRAINING_COST * frozen.effort(train.texts) * settings.epochs_for(len(train))

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.device = choose_device(self.settings.device)
        with seeded(self.seed, self.device):
            tokens = self._initialize(train)
            settings = self.settings.suited_to(self.net, len(tokens), len(supervision.replay))
            tuner = FineTuner(self.net, settings, self.task.loss, train, tokens, self.rng)
            self.kept_epochs = train_epochs(
                settings, supervision, tuner.run_epoch, lambda: snapshot_of_net(self.net)
            )

    def scores(self, texts: Sequence[str]) -> Array:
        return self.to_scores(self.net.logits(texts, self.settings.batch_size))

    def compact(self) -> Compact:
        weights = self.weights()
        head = weights["W"], weights["b"]
        return Compact.of(self, self.net.to_onnx(self.settings.encoder), [head])

    def facts(self) -> dict[str, float]:
        return super().facts() | {"truncated_texts": self.truncated}

    def requirements(self) -> set[str]:
        return {"torch", "transformers"}

    def weights(self) -> dict[str, Array]:
        return weights_of(self.net)

    def state(self) -> dict[str, Any]:
        origin = {"encoder": asdict(self.checkpoint), "truncated": self.truncated}
        return super().state() | origin | self.net.state()

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.checkpoint, self.truncated = Checkpoint(**state["encoder"]), state["truncated"]
        # A model that was trained on a GPU must open where there is none.
        self.device = choose_device("cpu" if self.settings.device == "cpu" else "auto")
        self.net = EncoderNet.restored(state, weights).to(self.device)

    def _initialize(self, train: TrainingSet) -> list[Tokens]:
        """Load the encoder, give it an untrained head, and return the training texts' tokens."""
        settings = self.settings
        self.checkpoint = Checkpoint.of(settings.encoder)
        tokenizer, body = huggingface.load(self.checkpoint)
        warn_of_unknown_tokens(settings.encoder, huggingface.unknown_shares(tokenizer, train.texts))
        body.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        outputs = self.task.score_count(self.classes)
        self.net = EncoderNet.pretrained(
            tokenizer, body, outputs, settings.max_tokens, pairs=self.takes_pairs
        )
        initial_logits = self.task.initial_logits(train.targets, train.sample_weight)
        self.net.b.data += torch.as_tensor(initial_logits)
        self.net.to(self.device)
        tokens = self.net.tokenize(train.texts)
        self.truncated = sum(t.is_truncated for t in tokens)
        warn_of_truncation([len(t) if t.is_truncated else 0 for t in tokens], "model.max_tokens")
        return tokens
