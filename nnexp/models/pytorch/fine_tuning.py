"""This module puts a head on a Hugging Face encoder, and fine-tunes both with AdamW."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from nnexp.errors import NnexpError
from nnexp.features import huggingface
from nnexp.features.onnx_encoder import OnnxEncoder
from nnexp.features.onnx_export import to_onnx
from nnexp.features.tokens import subwords
from nnexp.models.classifier import TrainingSet
from nnexp.models.pytorch.trainer import label_losses
from nnexp.tasks.task import Loss
from nnexp.training.loop import Epochs, EpochSettings, LinearDecay, LrSchedule
from nnexp.utils.arrays import Array, in_batches
from nnexp.utils.progress import inner_bar
from nnexp.utils.settings import Fraction

_BODY_PREFIX = "body."
_ENOUGH_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 300, 3, 20
_BATCHES_SORTED_TOGETHER = 50


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: Tensor
    segments: Tensor  # which text of a pair each token is from
    is_truncated: bool

    def __len__(self) -> int:
        return len(self.ids)


class EncoderNet(nn.Module):
    """This is an encoder, the `body`, with its tokenizer, under mean pooling and a linear head."""

    def __init__(self, body: Any, tokenizer: Any, outputs: int) -> None:
        super().__init__()
        self.body, self.tokenizer = body, tokenizer
        self._pad_id = getattr(body.config, "pad_token_id", None) or 0
        # Zeros, so that the first gradients do not push the encoder in random directions.
        self.W = nn.Parameter(torch.zeros(body.config.hidden_size, outputs))
        self.b = nn.Parameter(torch.zeros(outputs))
        self.eval()

    @classmethod
    def pretrained(
        cls, tokenizer: Any, body: Any, outputs: int, max_tokens: int, *, pairs: bool = False
    ) -> Self:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise NnexpError(
                "This encoder's tokenizer cannot be written as a tokenizer.json, so the model "
                "could not be saved whole. Choose another model.encoder."
            )
        if pairs:
            huggingface.separate_pairs(tokenizer)
        backend = tokenizer.backend_tokenizer
        backend.no_padding()
        backend.enable_truncation(min(max_tokens, huggingface.token_limit(tokenizer, body)))
        return cls(body, backend, outputs)

    @classmethod
    def restored(cls, state: dict[str, Any], weights: dict[str, Array]) -> Self:
        body_weights = {
            name.removeprefix(_BODY_PREFIX): block
            for name, block in weights.items()
            if name.startswith(_BODY_PREFIX)
        }
        body = huggingface.rebuild(state["config"], body_weights)
        from tokenizers import Tokenizer

        net = cls(body, Tokenizer.from_str(state["tokenizer"]), len(weights["b"]))
        net.W.data, net.b.data = torch.tensor(weights["W"]), torch.tensor(weights["b"])
        return net

    def state(self) -> dict[str, Any]:
        config = json.loads(self.body.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)
        return {"config": config, "tokenizer": self.tokenizer.to_str()}

    def layer_parameters(self) -> int:
        """Return the encoder's size without its token table, as if its layers shared no weights."""
        config = self.body.config
        if hasattr(config, "num_hidden_groups"):  # ALBERT runs the same layer many times.
            return int(12 * config.num_hidden_layers * config.hidden_size**2)
        return int(self.body.num_parameters(exclude_embeddings=True))

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        return [self._tokens_of(text) for text in texts]

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        return torch.addmm(self.b, self._vectors(batch), self.W)

    @torch.no_grad()
    def logits(self, texts: Sequence[str], batch_size: int) -> Array:
        tokens = self.tokenize(texts)
        by_length = np.argsort([len(t) for t in tokens], kind="stable")
        logits = np.empty((len(texts), len(self.b)), np.float32)
        for batch in in_batches(by_length, batch_size):
            logits[batch] = self([tokens[i] for i in batch]).cpu().numpy()
        return logits

    def to_onnx(self, name: str) -> OnnxEncoder:
        """Return an encoder of 8 bits that makes about the vectors that the head reads."""
        return to_onnx(
            name,
            self.body,
            lambda body, ids, segments: _mean_state(body, ids, segments, torch.ones_like(ids)),
            lambda texts: self._vectors(self.tokenize(texts)).detach().cpu().numpy(),
            tokenizer=self.tokenizer.to_str(),
            prompt="",
            empty_ids=[self._pad_id],
            splits_pairs=False,
        )

    def _vectors(self, batch: Sequence[Tokens]) -> Tensor:
        ids = pad_sequence([t.ids for t in batch], batch_first=True, padding_value=self._pad_id)
        segments = pad_sequence([t.segments for t in batch], batch_first=True)
        lengths = torch.tensor([len(t) for t in batch])[:, None]
        mask = (torch.arange(ids.shape[1]) < lengths).long()
        device = self.W.device
        return _mean_state(self.body, ids.to(device), segments.to(device), mask.to(device))

    def _tokens_of(self, text: str) -> Tokens:
        encoding = subwords(self.tokenizer, text)
        # GPT-2 and its kin give an empty text no token at all.
        ids = torch.tensor(encoding.ids or [self._pad_id])
        segments = torch.tensor(encoding.type_ids or [0])
        return Tokens(ids, segments, is_truncated=bool(encoding.overflowing))


def _mean_state(body: Any, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
    inputs = {"input_ids": ids, "attention_mask": mask}
    if getattr(body.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = segments
    states = body(**inputs, return_dict=True)[0]
    mask = mask[..., None]
    return (states * mask).sum(dim=1) / mask.sum(dim=1)


class FineTuningSettings(EpochSettings):
    """These are the settings of fine-tuning. `suited_to` fills in those that are None."""

    epochs: Annotated[Epochs, Field(ge=1)] | None = None  # type: ignore[assignment]
    lr: PositiveFloat | None = None  # type: ignore[assignment]
    head_lr: PositiveFloat | None = None
    schedule: LrSchedule = LinearDecay()
    warmup: Fraction = 0.1
    batch_size: PositiveInt = 32
    weight_decay: NonNegativeFloat = 0.01
    mixed_precision: bool = True

    def epochs_for(self, examples: int) -> int:
        needed = math.ceil(_ENOUGH_STEPS / math.ceil(examples / self.batch_size))
        return self.epochs or min(max(needed, _FEWEST_EPOCHS), _MOST_EPOCHS)

    def suited_to(self, net: EncoderNet, examples: int, replayed_epochs: int) -> Self:
        """Return the settings with epochs that suit the data, and rates that suit the encoder.

        The two rates are 1.5e-4 and 5e-3 for a six-layer MiniLM, and 4e-5 and 3e-3 at base size.
        """
        size = net.layer_parameters()
        lr = self.lr or min(1.5e-4 * (1.08e7 / size) ** (2 / 3), 2e-3)
        head_lr = self.head_lr or min(2 / len(net.W), 0.02)
        epochs = max(self.epochs_for(examples), replayed_epochs)
        return self.model_copy(update={"epochs": epochs, "lr": lr, "head_lr": head_lr})

    def batches(self, lengths: Array, rng: np.random.Generator) -> list[Array]:
        """Return an epoch's batches. Texts of like length share one, so little of it is padding."""
        order = self.order(len(lengths), rng)
        if self.shuffle:
            pool = np.arange(len(order)) // (self.batch_size * _BATCHES_SORTED_TOGETHER)
            order = order[np.lexsort((lengths[order], pool))]  # by length within each pool
        batches = in_batches(order, self.batch_size)
        return [batches[i] for i in self.order(len(batches), rng)]


class FineTuner:
    """A FineTuner runs the epochs of fine-tuning, by settings that `suited_to` has completed."""

    def __init__(
        self,
        net: EncoderNet,
        settings: FineTuningSettings,
        loss: Loss,
        train: TrainingSet,
        tokens: list[Tokens],
        rng: np.random.Generator,
    ) -> None:
        assert settings.epochs and settings.lr and settings.head_lr
        self.net, self.settings, self.loss, self.tokens, self.rng = net, settings, loss, tokens, rng
        self.epochs_done, self.epochs = 0, settings.epochs
        self.head_lr_ratio = settings.head_lr / settings.lr
        self.device = net.W.device
        self.targets = self._tensor(train.targets)
        self.sample_weight = self._tensor(train.sample_weight)
        groups = [{"params": net.body.parameters()}, {"params": [net.W, net.b]}]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        self.half_dtype = _half_precision(self.device) if settings.mixed_precision else None
        # float16, unlike bfloat16, would round small gradients to 0.
        self.scaler = torch.amp.GradScaler(
            self.device.type, enabled=self.half_dtype == torch.float16
        )

    def run_epoch(self, lr: float) -> float:
        batches = self.settings.batches(np.array([len(t) for t in self.tokens]), self.rng)
        multipliers = self.settings.schedule.step_multipliers(
            self.epochs_done, self.epochs, len(batches), self.settings.warmup
        )
        total = torch.zeros((), device=self.device)
        self.net.train()
        with inner_bar(f"epoch {self.epochs_done + 1} of {self.epochs}", len(batches)) as show:
            for i, batch in enumerate(batches):
                total += self._step(batch, lr * float(multipliers[i])) * len(batch)
                show(i + 1, "")
        self.net.eval()
        self.epochs_done += 1
        return float(total) / len(self.tokens)

    def _step(self, batch: Array, lr: float) -> Tensor:
        body, head = self.optimizer.param_groups
        body["lr"], head["lr"] = lr, lr * self.head_lr_ratio
        logits = self._forward([self.tokens[i] for i in batch])
        losses = label_losses(self.loss, logits.float(), self.targets[batch])
        loss = (self.sample_weight[batch] * losses).mean()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.net.parameters(), 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return loss.detach()

    def _forward(self, tokens: list[Tokens]) -> Tensor:
        with torch.autocast(self.device.type, self.half_dtype, enabled=self.half_dtype is not None):
            logits: Tensor = self.net(tokens)
        overflows = self.half_dtype == torch.float16 and not logits.isfinite().all()
        # If float32 overflows as well, training has diverged, which the loop reports.
        if overflows and self.net(tokens).isfinite().all():
            raise NnexpError(
                "This encoder's values overflow float16, which is the only 16-bit type that this "
                "GPU has. Train in float32, with model.mixed_precision=false."
            )
        return logits

    def _tensor(self, values: Array) -> Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else None  # Apple's GPUs lack float64.
        return torch.as_tensor(values, dtype=dtype, device=self.device)


def _half_precision(device: torch.device) -> torch.dtype | None:
    """Return a 16-bit type that the hardware has. An emulated one is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    # Older versions of torch cannot tell.
    capabilities: Mapping[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.bfloat16 if device.type == "cpu" and capabilities.get("avx512_bf16") else None
