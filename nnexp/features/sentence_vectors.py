"""A text's vector from a frozen encoder, made as the encoder's authors intend."""

import logging
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

from nnexp.errors import require_extra
from nnexp.features import huggingface
from nnexp.features.sources import Checkpoint
from nnexp.utils.arrays import Array
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import inner_bar
from nnexp.utils.stopwatch import paused

_BATCH = 32


class SentenceEncoder:
    """sentence-transformers knows each model's pooling, dense layers, prompts and length limit."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        require_extra("sentence_transformers", "pretrained")
        self.tokenizer, network = huggingface.load(checkpoint)  # for its checks
        self.longest = huggingface.token_limit(self.tokenizer, network)
        del network
        from sentence_transformers import SentenceTransformer

        logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
        with huggingface.explained(checkpoint.source):
            self.model = SentenceTransformer(
                str(checkpoint.folder()),
                device="cuda" if torch.cuda.is_available() else "cpu",
                model_kwargs=dict(huggingface.WEIGHTS),
                **huggingface.OFFLINE,
            )
        huggingface.copy_from_disk(self.model)
        self.own_limit = self.model.max_seq_length or self.longest
        if (tokenizer := self.model.tokenizer).pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)

    def embed(self, texts: Sequence[str], max_tokens: int | None, prompt: str | None) -> Array:
        """A row of length 1 for each text."""
        self.model.max_seq_length = min(max_tokens or self.own_limit, self.longest)
        if prompt is None:
            prompt = self._own_prompt()
        lengths = np.array([len(ids) for ids in self.tokenizer(list(texts))["input_ids"]])
        order, rows = np.argsort(lengths, kind="stable"), []
        with inner_bar("encoding", len(texts)) as show:
            for start in range(0, len(texts), _BATCH):
                # GPT-2 and its kin give an empty text no token at all.
                batch = [
                    texts[i] if lengths[i] else self.model.tokenizer.pad_token
                    for i in order[start : start + _BATCH]
                ]
                rows.append(
                    self.model.encode(
                        batch, prompt=prompt, normalize_embeddings=True, show_progress_bar=False
                    )
                )
                show(start + len(batch), "")
        return np.vstack(rows)[np.argsort(order)]

    def _own_prompt(self) -> str | None:
        """The one for classifying. With None, sentence-transformers takes the model's default."""
        by_name = {name.lower(): text for name, text in self.model.prompts.items()}
        return by_name.get("classification")


@lru_cache(maxsize=1)
def sentence_encoder(checkpoint: Checkpoint) -> SentenceEncoder:
    with paused():
        return SentenceEncoder(checkpoint)


@torch.inference_mode()
def mean_pooled(checkpoint: Checkpoint, texts: Sequence[str], max_tokens: int | None) -> Array:
    """What nnexp 0.1 made of every encoder, which the models that it stored still need."""
    tokenizer, network = _plain_encoder(checkpoint)
    limit = min(max_tokens or tokenizer.model_max_length, tokenizer.model_max_length)
    ids = tokenizer(list(texts), truncation=True, max_length=limit)["input_ids"]
    vectors = np.zeros((len(texts), network.config.hidden_size), np.float32)
    # Batches of one length need no padding.
    for length, rows in group_by(range(len(ids)), lambda i: len(ids[i])).items():
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)) if length else ():
            states = network(torch.tensor([ids[i] for i in batch]))[0]
            vectors[batch] = torch.nn.functional.normalize(states.mean(dim=1)).numpy()
    return vectors


_plain_encoder = lru_cache(maxsize=1)(huggingface.load)
