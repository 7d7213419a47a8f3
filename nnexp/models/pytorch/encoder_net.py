"""A Hugging Face encoder with its tokenizer, under mean pooling and a linear head."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from nnexp.data.examples import Pair
from nnexp.errors import NnexpError
from nnexp.features import huggingface
from nnexp.utils.arrays import Array

_BODY = "body."


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: Tensor
    segments: Tensor  # which text of a pair each token is from
    is_cut: bool

    def __len__(self) -> int:
        return len(self.ids)


class EncoderNet(nn.Module):
    def __init__(self, body: Any, tokenizer: Any, outputs: int) -> None:
        super().__init__()
        self.body, self.tokenizer = body, tokenizer
        # Zeros, so that the first gradients do not push the encoder in random directions.
        self.W = nn.Parameter(torch.zeros(body.config.hidden_size, outputs))
        self.b = nn.Parameter(torch.zeros(outputs))

    @classmethod
    def pretrained(cls, tokenizer: Any, body: Any, outputs: int, max_tokens: int) -> Self:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise NnexpError(
                "This encoder's tokenizer cannot be written as a tokenizer.json, so the model "
                "could not be saved whole. Choose another model.encoder."
            )
        backend = tokenizer.backend_tokenizer
        backend.no_padding()
        backend.enable_truncation(min(max_tokens, huggingface.token_limit(tokenizer, body)))
        return cls(body, backend, outputs).eval()

    @classmethod
    def restored(cls, state: dict[str, Any], weights: dict[str, Array]) -> Self:
        own = {name.removeprefix(_BODY): w for name, w in weights.items() if _BODY in name}
        body = huggingface.rebuild(state["config"], own)
        from tokenizers import Tokenizer

        net = cls(body, Tokenizer.from_str(state["tokenizer"]), len(weights["b"]))
        net.W.data, net.b.data = torch.tensor(weights["W"]), torch.tensor(weights["b"])
        return net.eval()

    def state(self) -> dict[str, Any]:
        config = json.loads(self.body.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)
        return {"config": config, "tokenizer": self.tokenizer.to_str()}

    @property
    def layer_parameters(self) -> int:
        """Those that every token passes through: all but the token table."""
        return self.body.num_parameters(exclude_embeddings=True)

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        parts = (
            map(self._start_of, (t.first, t.second)) if isinstance(t, Pair) else (t,) for t in texts
        )
        encodings = (self.tokenizer.encode(*both) for both in parts)
        # GPT-2 and its kin give an empty text no token at all.
        return [
            Tokens(
                torch.tensor(e.ids or [self._padding]),
                torch.tensor(e.type_ids or [0]),
                bool(e.overflowing),
            )
            for e in encodings
        ]

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        ids = pad_sequence([t.ids for t in batch], batch_first=True, padding_value=self._padding)
        lengths = torch.tensor([len(t) for t in batch])[:, None]
        inputs = {"input_ids": ids, "attention_mask": (torch.arange(ids.shape[1]) < lengths).long()}
        if getattr(self.body.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = pad_sequence([t.segments for t in batch], batch_first=True)
        inputs = {name: values.to(self.W.device) for name, values in inputs.items()}
        states, mask = self.body(**inputs, return_dict=True)[0], inputs["attention_mask"][..., None]
        return torch.addmm(self.b, (states * mask).sum(dim=1) / mask.sum(dim=1), self.W)

    @torch.no_grad()
    def logits(self, texts: Sequence[str], batch_size: int) -> Array:
        tokens = self.tokenize(texts)
        by_length = np.argsort([len(t) for t in tokens], kind="stable")
        logits = np.empty((len(texts), len(self.b)), np.float32)
        for batch in np.split(by_length, range(batch_size, len(texts), batch_size)):
            logits[batch] = self([tokens[i] for i in batch]).cpu().numpy()
        return logits

    def _start_of(self, text: str) -> str:
        """The tokenizer would pair each overflowing piece of one text with each of the other."""
        kept = self.tokenizer.encode(text, add_special_tokens=False)
        return text[: kept.offsets[-1][1]] if kept.overflowing else text

    @property
    def _padding(self) -> int:
        return getattr(self.body.config, "pad_token_id", None) or 0
