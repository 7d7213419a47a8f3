"""Sentence embeddings and token tables from Hugging Face models. Needs the pretrained extra."""

import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import torch

from nnexp.arrays import Array
from nnexp.errors import NnexpError, require_extra
from nnexp.progress import progress_bar

_BATCH = 64


def embed_sentences(source: str, texts: Sequence[str], max_tokens: int) -> Array:
    """The mean of each text's last hidden states, scaled to length 1."""
    tokenizer, model = _load(source)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model.to(device)
    limit = min(max_tokens, tokenizer.model_max_length)
    ids = tokenizer(list(texts), truncation=True, max_length=limit)["input_ids"]
    vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
    by_length = sorted(range(len(ids)), key=lambda i: len(ids[i]))
    done = 0
    with torch.inference_mode(), progress_bar("Encoding", len(texts)) as show:
        # Batches of one length need no padding.
        for _, group in groupby(by_length, key=lambda i: len(ids[i])):
            rows = list(group)
            for start in range(0, len(rows), _BATCH):
                batch = rows[start : start + _BATCH]
                states = model(torch.tensor([ids[i] for i in batch], device=device))[0]
                vectors[batch] = torch.nn.functional.normalize(states.mean(dim=1)).cpu().numpy()
                show(done := done + len(batch), "")
    return vectors


def word_vectors(source: str, words: Sequence[str]) -> dict[str, Array]:
    """Each word's row of the token table, or the mean of its pieces' rows."""
    tokenizer, model = _load(source)
    table = model.get_input_embeddings().weight.detach().cpu().numpy()
    pieces = tokenizer(list(words), add_special_tokens=False)["input_ids"]
    return {
        word: table[ids].mean(axis=0)
        for word, ids in zip(words, pieces, strict=True)
        if ids and tokenizer.unk_token_id not in ids
    }


@lru_cache(maxsize=1)
def _load(source: str) -> tuple[Any, Any]:
    require_extra("transformers", "pretrained")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(
            source, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
        )
    except (OSError, ValueError) as error:
        raise NnexpError(
            f"Cannot load the Hugging Face model {source!r}. Check its name and the network, or "
            f"give a folder that holds it with safetensors weights. ({str(error).splitlines()[0]})"
        ) from error
    return tokenizer, model.eval()
