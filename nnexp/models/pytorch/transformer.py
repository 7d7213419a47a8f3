"""A pretrained Hugging Face encoder, fine-tuned."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import count
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from nnexp.arrays import Array
from nnexp.data.examples import Examples
from nnexp.features import huggingface
from nnexp.features.encoder import DEFAULT_ENCODER, EncoderSettings, warn_of_unknown_tokens
from nnexp.features.sources import Checkpoint, Source
from nnexp.models.classifier import Classifier, ClassifierSettings, TrainingSet
from nnexp.models.pytorch.encoder_net import EncoderNet, Tokens
from nnexp.models.pytorch.modules import label_losses
from nnexp.models.pytorch.trainer import Device, choose_device, seeded, snapshot_of
from nnexp.progress import inner_bar
from nnexp.settings import Fraction
from nnexp.training.layers import first_guess
from nnexp.training.loop import Epochs, EpochSettings, Supervision, train_epochs
from nnexp.training.schedules import Linear, Schedule

log = logging.getLogger(__name__)

_ENOUGH_STEPS = 300
_BATCHES_SORTED_TOGETHER = 50


class TransformerSettings(ClassifierSettings, EpochSettings):
    """What is left as None is chosen to suit the encoder and the data."""

    encoder: Source = DEFAULT_ENCODER
    max_tokens: Annotated[int, Field(ge=8)] = 256
    epochs: Annotated[Epochs, Field(ge=1)] | None = None  # type: ignore[assignment]
    lr: PositiveFloat | None = None  # type: ignore[assignment]
    head_lr: PositiveFloat | None = None
    schedule: Schedule = Linear()
    warmup: Fraction = 0.1
    batch_size: PositiveInt = 32
    weight_decay: NonNegativeFloat = 0.01
    freeze_embeddings: bool = True
    device: Device = "auto"

    def epochs_for(self, examples: int) -> int:
        steps = math.ceil(examples / self.batch_size)
        return self.epochs or min(max(math.ceil(_ENOUGH_STEPS / steps), 3), 20)

    def rates_for(self, net: EncoderNet) -> tuple[float, float]:
        """The encoder's and the head's: 1.5e-4 and 5e-3 for MiniLM, 4e-5 and 3e-3 at base size."""
        lr = min(1.5e-4 * (1.08e7 / net.layer_parameters) ** (2 / 3), 2e-3)
        return self.lr or lr, self.head_lr or min(2 / len(net.W), 0.02)

    def batches(self, lengths: Array, rng: np.random.Generator) -> list[Array]:
        """Texts of like length share a batch, so that little of it is padding."""
        order, size = self.order(len(lengths), rng), self.batch_size
        if self.shuffle:
            pool = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
            order = order[np.lexsort((lengths[order], pool))]
        batches = np.split(order, range(size, len(order), size))
        return [batches[i] for i in self.order(len(batches), rng)]


class Transformer(Classifier[TransformerSettings]):
    schema = TransformerSettings
    tasks = "classification", "multi_label"

    @classmethod
    def effort(cls, settings: TransformerSettings, train: Examples) -> float:
        forward = EncoderSettings(encoder=settings.encoder, max_tokens=settings.max_tokens)
        return 3.5 * forward.effort(train.texts) * settings.epochs_for(len(train))

    def learn(self, train: TrainingSet, supervision: Supervision) -> None:
        self.device = choose_device(self.settings.device)
        with seeded(self.seed, self.device):
            tokens = self._start(train)
            lr, head_lr = self.settings.rates_for(self.net)
            epochs = max(self.settings.epochs_for(len(tokens)), len(supervision.replay))
            plan = self.settings.model_copy(update={"epochs": epochs, "lr": lr, "head_lr": head_lr})
            run_epoch = self._epoch_runner(plan, train, tokens)
            self.kept_epochs = train_epochs(
                plan, supervision, run_epoch, lambda: snapshot_of(self.net)
            )

    def scores(self, texts: Sequence[str]) -> Array:
        return self.labelling.to_scores(self.net.logits(texts, self.settings.batch_size))

    def facts(self) -> dict[str, float]:
        return super().facts() | {"truncated_texts": self.truncated}

    def requirements(self) -> set[str]:
        return {"torch", "transformers"}

    def weights(self) -> dict[str, Array]:
        return {name: p.detach().cpu().numpy() for name, p in self.net.named_parameters()}

    def state(self) -> dict[str, Any]:
        own = {"encoder": asdict(self.checkpoint), "truncated": self.truncated}
        return super().state() | own | self.net.state()

    def restore(self, state: dict[str, Any], weights: dict[str, Array]) -> None:
        super().restore(state, weights)
        self.checkpoint, self.truncated = Checkpoint(**state["encoder"]), state["truncated"]
        # A model that was trained on a GPU must open where there is none.
        self.device = choose_device("cpu" if self.settings.device == "cpu" else "auto")
        self.net = EncoderNet.restored(state, weights).to(self.device)

    def _start(self, train: TrainingSet) -> list[Tokens]:
        settings = self.settings
        self.checkpoint = Checkpoint.of(settings.encoder)
        tokenizer, body = huggingface.load(self.checkpoint)
        warn_of_unknown_tokens(settings.encoder, huggingface.unknown_shares(tokenizer, train.texts))
        body.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        self.net = EncoderNet.pretrained(tokenizer, body, len(self.classes), settings.max_tokens)
        self.net.b.data += torch.as_tensor(first_guess(train.targets, train.importance))
        self.net.to(self.device)
        tokens = self.net.tokenize(train.texts)
        self.truncated = sum(t.is_cut for t in tokens)
        if self.truncated > len(tokens) / 20:
            log.warning(
                "%d of %d training texts are truncated to %d tokens. Raise model.max_tokens, "
                "as far as the encoder's own limit allows.",
                *(self.truncated, len(tokens), max(map(len, tokens))),
            )
        return tokens

    def _epoch_runner(
        self, plan: Any, train: TrainingSet, tokens: list[Tokens]
    ) -> Callable[[float], float]:
        net, lengths, numbers = self.net, np.array([len(t) for t in tokens]), count()
        targets = torch.as_tensor(train.targets, device=self.device)
        importance = torch.as_tensor(train.importance, dtype=torch.float32, device=self.device)
        groups = [{"params": net.body.parameters()}, {"params": [net.W, net.b]}]
        optimizer = torch.optim.AdamW(groups, weight_decay=plan.weight_decay, fused=True)
        on_gpu = self.device == "cuda"
        has_bfloat16 = not on_gpu or torch.cuda.is_bf16_supported(including_emulation=False)
        half = torch.bfloat16 if has_bfloat16 else torch.float16
        scaler = torch.amp.GradScaler(enabled=not has_bfloat16)

        def step(batch: Array, share: float) -> torch.Tensor:
            for group, rate in zip(optimizer.param_groups, [plan.lr, plan.head_lr], strict=True):
                group["lr"] = rate * share
            with torch.autocast(self.device, half, enabled=on_gpu):
                logits = net([tokens[i] for i in batch])
            loss = (importance[batch] * label_losses(logits.float(), targets[batch])).mean()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            return loss.detach()

        def run_epoch(lr: float) -> float:
            done, batches = next(numbers), plan.batches(lengths, self.rng)
            shares = plan.schedule.by_step(done, plan.epochs, len(batches), plan.warmup)
            total = torch.zeros((), device=self.device)
            net.train()
            with inner_bar(f"epoch {done + 1} of {plan.epochs}", len(batches)) as show:
                for i, batch in enumerate(batches):
                    total += step(batch, lr / plan.lr * shares[i]) * len(batch)
                    show(i + 1, "")
            net.eval()
            return float(total) / len(tokens)

        return run_epoch
