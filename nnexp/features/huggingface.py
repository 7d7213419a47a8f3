"""This module loads Hugging Face models, checks them, and makes their vectors for texts."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch

from nnexp.errors import NnexpError, require_extra
from nnexp.features.sources import Checkpoint, first_line
from nnexp.utils.arrays import Array, in_batches
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import inner_bar
from nnexp.utils.stopwatch import paused

_OFFLINE = {"trust_remote_code": False, "local_files_only": True}
_WEIGHTS = {"use_safetensors": True, "dtype": torch.float32}
_BATCH_SIZE = 32


def load(checkpoint: Checkpoint) -> tuple[Any, Any]:
    """Return a model's tokenizer, and a copy of its network with no head."""
    library, source = transformers(), checkpoint.source
    with paused():
        folder = checkpoint.folder()
    if not any(folder.glob("*.safetensors")):
        raise NnexpError(
            f"{source} has no safetensors weights, and nnexp opens no pickle such as "
            "pytorch_model.bin. If you trust it, load it with transformers, write it to a folder "
            "with save_pretrained, and give that folder."
        )
    with _explaining_errors(source):
        config = library.AutoConfig.from_pretrained(folder, **_OFFLINE)
        tokenizer = library.AutoTokenizer.from_pretrained(folder, **_OFFLINE)
        network, report = _class_for(config).from_pretrained(
            folder, config=config, output_loading_info=True, **_OFFLINE, **_WEIGHTS
        )
        with torch.no_grad():  # fails for a model that cannot encode a text alone
            network(input_ids=torch.zeros((1, 4), dtype=torch.int64))
    # transformers makes up what it does not find: an empty vocabulary, and random weights.
    vocabularies = {*tokenizer.vocab_files_names.values(), "tokenizer.json"}
    if tokenizer.vocab_files_names and not any((folder / name).exists() for name in vocabularies):
        raise NnexpError(
            f"{source} has no tokenizer files. Add them with tokenizer.save_pretrained."
        )
    missing = sorted(name for name in report["missing_keys"] if "pooler" not in name)
    if missing:
        raise NnexpError(
            f"The weights in {source} do not match its config.json: {len(missing)} are missing or "
            f"have other names, such as {missing[0]}. Save it again with save_pretrained."
        )
    if tokenizer.vocab_size > network.get_input_embeddings().num_embeddings:
        raise NnexpError(
            f"The tokenizer in {source} has more tokens than its weights. Save the two again."
        )
    _copy_from_disk(network)
    return tokenizer, network


def rebuild(config: Mapping[str, Any], weights: Mapping[str, Array]) -> Any:
    """Return a network made from its config and weights alone."""
    # An "implementation" can name code on the hub.
    safe_values = {key: value for key, value in config.items() if "implementation" not in key}
    safe_config = transformers().AutoConfig.for_model(**safe_values)
    tensors = {name: torch.from_numpy(block) for name, block in weights.items()}
    return _class_for(safe_config).from_pretrained(None, config=safe_config, state_dict=tensors)


def token_limit(tokenizer: Any, network: Any) -> int:
    """Return the most tokens that a model can read in one text."""
    positions = getattr(network.config, "max_position_embeddings", 0)
    if positions <= 0:
        return int(min(tokenizer.model_max_length, 2**20))
    # RoBERTa and its kin count positions from after the padding token's id.
    reserved = getattr(getattr(network, "embeddings", None), "padding_idx", -1) + 1
    return int(positions - reserved)


def unknown_shares(tokenizer: Any, texts: Sequence[str]) -> list[float]:
    """Return, for each text, the share of its tokens that the vocabulary lacks."""
    token_ids = (tokenizer.encode(text, add_special_tokens=False) for text in texts)
    return [ids.count(tokenizer.unk_token_id) / max(len(ids), 1) for ids in token_ids]


def _copy_from_disk(network: torch.nn.Module) -> None:
    """Copy loaded weights. They are a view of their file, and would change with it."""
    for weights in network.parameters():
        weights.data = weights.data.clone()


def word_vectors(source: str, words: Sequence[str]) -> dict[str, Array]:
    """Return each word's row of the token table, or the mean of its pieces' rows."""
    tokenizer, network = load(Checkpoint.of(source))
    table = network.get_input_embeddings().weight.detach().numpy()

    def token_ids(texts: list[str]) -> list[list[int]]:
        return tokenizer(texts, add_special_tokens=False)["input_ids"]

    # Each word follows another, since byte-level tokenizers join it to the space before it.
    prefix_length = len(token_ids(["a"])[0])
    pieces = (ids[prefix_length:] for ids in token_ids([f"a {word}" for word in words]))
    return {
        word: table[ids].mean(axis=0)
        for word, ids in zip(words, pieces, strict=True)
        if ids and tokenizer.unk_token_id not in ids
    }


class SentenceEncoder:
    """This makes a text's vector as the encoder's authors intend.

    sentence-transformers knows each model's pooling, dense layers, prompts and length limit.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        require_extra("sentence_transformers", "pretrained")
        self.tokenizer, network = load(checkpoint)  # for its checks
        self.token_limit = token_limit(self.tokenizer, network)
        del network
        from sentence_transformers import SentenceTransformer

        logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
        with _explaining_errors(checkpoint.source):
            self.model = SentenceTransformer(
                str(checkpoint.folder()),
                device="cuda" if torch.cuda.is_available() else "cpu",
                model_kwargs=dict(_WEIGHTS),
                **_OFFLINE,
            )
        _copy_from_disk(self.model)
        self.default_max_tokens = self.model.max_seq_length or self.token_limit
        tokenizer = self.model.tokenizer
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)

    def embed(self, texts: Sequence[str], max_tokens: int | None, prompt: str | None) -> Array:
        """Return a row of length 1 for each text."""
        self.model.max_seq_length = min(max_tokens or self.default_max_tokens, self.token_limit)
        if prompt is None:
            # If this is None too, sentence-transformers takes the model's default.
            prompts = {name.lower(): text for name, text in self.model.prompts.items()}
            prompt = prompts.get("classification")
        lengths = [len(ids) for ids in self.tokenizer(list(texts))["input_ids"]]
        by_length = np.argsort(lengths, kind="stable")
        vectors: list[Array] = []
        with inner_bar("encoding", len(texts)) as show:
            for indices in in_batches(by_length, _BATCH_SIZE):
                # GPT-2 and its kin give an empty text no token at all.
                batch = [
                    texts[i] if lengths[i] else self.model.tokenizer.pad_token for i in indices
                ]
                vectors.extend(
                    self.model.encode(
                        batch, prompt=prompt, normalize_embeddings=True, show_progress_bar=False
                    )
                )
                show(len(vectors), "")
        return np.array(vectors)[np.argsort(by_length)]


@lru_cache(maxsize=1)
def sentence_encoder(checkpoint: Checkpoint) -> SentenceEncoder:
    with paused():
        return SentenceEncoder(checkpoint)


_load_once = lru_cache(maxsize=1)(load)


@torch.inference_mode()
def mean_pooled(checkpoint: Checkpoint, texts: Sequence[str], max_tokens: int | None) -> Array:
    """Return the vectors that nnexp 0.1 made with every encoder, which its models still need."""
    tokenizer, network = _load_once(checkpoint)
    limit = min(max_tokens or tokenizer.model_max_length, tokenizer.model_max_length)
    ids = tokenizer(list(texts), truncation=True, max_length=limit)["input_ids"]
    vectors = np.zeros((len(texts), network.config.hidden_size), np.float32)
    with_tokens = [i for i in range(len(ids)) if ids[i]]
    # Batches of one length need no padding.
    for rows in group_by(with_tokens, lambda i: len(ids[i])).values():
        for batch in in_batches(np.array(rows), _BATCH_SIZE):
            states = network(torch.tensor([ids[i] for i in batch]))[0]
            vectors[batch] = torch.nn.functional.normalize(states.mean(dim=1)).numpy()
    return vectors


@cache
def transformers() -> Any:
    """Return the library, set to keep quiet, and to start no thread or request of its own."""
    require_extra("transformers", "pretrained")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    with paused():
        import transformers
        import transformers.modeling_utils

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def _explaining_errors(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the tokenizers library raises Exception itself
        raise NnexpError(
            f"Cannot load {source} as a text encoder. It needs a config.json, a tokenizer and "
            f"safetensors weights that fit each other, and no code. ({first_line(error)})"
        ) from error


def _class_for(config: Any) -> Any:
    """Return the network's class, which for a model such as T5 is that of its encoder alone."""
    encoders = transformers().MODEL_FOR_TEXT_ENCODING_MAPPING
    if type(config) in encoders:
        return encoders[type(config)]
    return transformers().MODEL_MAPPING[type(config)]
