"""The steps of fine-tuning: AdamW on batches of like length, in mixed precision."""

import math
from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from nnexp.models.classifier import TrainingSet
from nnexp.models.pytorch.encoder_net import EncoderNet, Tokens
from nnexp.models.pytorch.modules import label_losses
from nnexp.tasks.task import Loss
from nnexp.training.loop import Epochs, EpochSettings
from nnexp.training.schedules import Linear, Schedule
from nnexp.utils.arrays import Array
from nnexp.utils.progress import inner_bar
from nnexp.utils.settings import Fraction

_ENOUGH_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 300, 3, 20
_BATCHES_SORTED_TOGETHER = 50


class FineTuningSettings(EpochSettings):
    """`suited_to` fills in what is left as None."""

    epochs: Annotated[Epochs, Field(ge=1)] | None = None  # type: ignore[assignment]
    lr: PositiveFloat | None = None  # type: ignore[assignment]
    head_lr: PositiveFloat | None = None
    schedule: Schedule = Linear()
    warmup: Fraction = 0.1
    batch_size: PositiveInt = 32
    weight_decay: NonNegativeFloat = 0.01
    mixed_precision: bool = True

    def epochs_for(self, examples: int) -> int:
        needed = math.ceil(_ENOUGH_STEPS / math.ceil(examples / self.batch_size))
        return self.epochs or min(max(needed, _FEWEST_EPOCHS), _MOST_EPOCHS)

    def suited_to(self, net: EncoderNet, examples: int, replayed_epochs: int) -> Self:
        """The two rates are 1.5e-4 and 5e-3 for a six-layer MiniLM, 4e-5 and 3e-3 at base size."""
        lr = min(1.5e-4 * (1.08e7 / net.layer_parameters) ** (2 / 3), 2e-3)
        rates = {"lr": self.lr or lr, "head_lr": self.head_lr or min(2 / len(net.W), 0.02)}
        epochs = max(self.epochs_for(examples), replayed_epochs)
        return self.model_copy(update={"epochs": epochs, **rates})

    def batches(self, lengths: Array, rng: np.random.Generator) -> list[Array]:
        """Texts of like length share a batch, so that little of it is padding."""
        order, size = self.order(len(lengths), rng), self.batch_size
        if self.shuffle:
            pool = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
            order = order[np.lexsort((lengths[order], pool))]
        batches = np.split(order, range(size, len(order), size))
        return [batches[i] for i in self.order(len(batches), rng)]


class FineTuner:
    """`plan` is settings that `suited_to` has completed."""

    def __init__(
        self,
        net: EncoderNet,
        plan: FineTuningSettings,
        loss: Loss,
        train: TrainingSet,
        tokens: list[Tokens],
        rng: np.random.Generator,
    ) -> None:
        assert plan.epochs and plan.lr and plan.head_lr
        self.net, self.plan, self.tokens, self.rng = net, plan, tokens, rng
        self.done, self.epochs, self.head_factor = 0, plan.epochs, plan.head_lr / plan.lr
        self.loss = loss
        self.device = device = net.W.device
        # Apple's GPUs have no float64.
        target_type = torch.float32 if train.targets.dtype.kind == "f" else None
        self.targets = torch.as_tensor(train.targets, dtype=target_type, device=device)
        self.sample_weight = torch.as_tensor(
            train.sample_weight, dtype=torch.float32, device=device
        )
        groups = [{"params": net.body.parameters()}, {"params": [net.W, net.b]}]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=plan.weight_decay, fused=True)
        self.half = _half_precision(device) if plan.mixed_precision else None
        # float16, unlike bfloat16, would round small gradients to 0.
        self.scaler = torch.amp.GradScaler(enabled=self.half == torch.float16)

    def run_epoch(self, lr: float) -> float:
        plan, total = self.plan, torch.zeros((), device=self.device)
        batches = plan.batches(np.array([len(t) for t in self.tokens]), self.rng)
        shares = plan.schedule.by_step(self.done, self.epochs, len(batches), plan.warmup)
        self.done += 1
        self.net.train()
        with inner_bar(f"epoch {self.done} of {self.epochs}", len(batches)) as show:
            for i, batch in enumerate(batches):
                total += self._step(batch, lr * float(shares[i])) * len(batch)
                show(i + 1, "")
        self.net.eval()
        return float(total) / len(self.tokens)

    def _step(self, batch: Array, lr: float) -> Tensor:
        body, head = self.optimizer.param_groups
        body["lr"], head["lr"] = lr, lr * self.head_factor
        with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
            logits = self.net([self.tokens[i] for i in batch])
        losses = label_losses(self.loss, logits.float(), self.targets[batch])
        loss = (self.sample_weight[batch] * losses).mean()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.net.parameters(), 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return loss.detach()


def _half_precision(device: torch.device) -> torch.dtype | None:
    """Only what the hardware computes itself: emulated, it is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    features: Mapping[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.bfloat16 if device.type == "cpu" and features.get("avx512_bf16") else None
