"""This module loads Hugging Face models, checks them, and makes their vectors for texts."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nnexp.errors import NnexpError, require_extra
from nnexp.features.onnx_encoder import OnnxEncoder
from nnexp.features.onnx_export import to_onnx
from nnexp.features.sources import Checkpoint, first_line
from nnexp.utils.arrays import Array, in_batches
from nnexp.utils.grouping import group_by
from nnexp.utils.progress import inner_bar
from nnexp.utils.stopwatch import paused

_OFFLINE = {"trust_remote_code": False, "local_files_only": True}
_WEIGHTS = {"use_safetensors": True, "dtype": torch.float32}
_BATCH_SIZE = 32
_NO_LIMIT = 2**20  # tokens


def load(checkpoint: Checkpoint) -> tuple[Any, Any]:
    """Return a model's tokenizer, and a copy of its network with no head."""
    library, source = transformers(), checkpoint.source
    with paused():
        folder = checkpoint.folder()
        if checkpoint.static_folder():
            raise NnexpError(
                f"{source} has static embeddings and no network to fine-tune. Use it with "
                "model=frozen, or as the model.embeddings of model=dan."
            )
    _require_safetensors(source, folder)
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
    _require_a_row_per_token(source, tokenizer, network.get_input_embeddings())
    _copy_from_disk(network)
    return tokenizer, network


def _load_static(source: str, folder: Path) -> tuple[Any, torch.Tensor]:
    """Return the tokenizer and the token table of a model that has nothing else."""
    library = transformers()
    require_extra("sentence_transformers", "pretrained")
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    _require_safetensors(source, folder)
    with _explaining_errors(source):
        static = StaticEmbedding.load(str(folder), local_files_only=True)
    static.tokenizer.post_processor = None  # It reads no special tokens.
    unknown = getattr(static.tokenizer.model, "unk_token", None)
    tokenizer = library.TokenizersBackend(tokenizer_object=static.tokenizer, unk_token=unknown)
    _require_a_row_per_token(source, tokenizer, static.embedding)
    return tokenizer, static.embedding.weight.float()


def _require_safetensors(source: str, folder: Path) -> None:
    if any(folder.glob("*.safetensors")):
        return
    message = (
        f"{source} has no safetensors weights, and nnexp opens no pickle such as "
        "pytorch_model.bin. If you trust it, load it with transformers, write it to a folder "
        "with save_pretrained, and give that folder."
    )
    if not Path(source).exists():
        message += (
            " Or name a revision that has them. The hub's own conversion is usually pull request "
            f"N on the model's Community tab: {source.partition('@')[0]}@refs/pr/N."
        )
    raise NnexpError(message)


def _require_a_row_per_token(source: str, tokenizer: Any, table: Any) -> None:
    if tokenizer.vocab_size > table.num_embeddings:
        raise NnexpError(
            f"The tokenizer in {source} has more tokens than its weights. Save the two again."
        )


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
        return int(min(tokenizer.model_max_length, _NO_LIMIT))
    # RoBERTa and its kin count positions from after the padding token's id.
    reserved = getattr(getattr(network, "embeddings", None), "padding_idx", -1) + 1
    return int(positions - reserved)


def separate_pairs(tokenizer: Any) -> None:
    """Make a tokenizer put a token between the texts of a pair if, like GPT-2's, it puts none."""
    from tokenizers.processors import TemplateProcessing

    sample = tokenizer("a", "a", return_special_tokens_mask=True)
    is_special = sample["special_tokens_mask"]
    start, end = is_special.index(0), len(is_special) - is_special[::-1].index(0)
    if any(is_special[start:end]):
        return
    separator = tokenizer.sep_token or tokenizer.eos_token or "\n"
    parts = {
        "before": sample["input_ids"][:start],
        "between": tokenizer.encode(separator, add_special_tokens=False),
        "after": sample["input_ids"][end:],
    }
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single="before $A after",
        pair="before $A between $B:1 after:1",
        special_tokens=[
            {"id": name, "ids": ids, "tokens": tokenizer.convert_ids_to_tokens(ids)}
            for name, ids in parts.items()
        ],
    )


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
    checkpoint = Checkpoint.of(source)
    with paused():  # This may download it.
        folder = checkpoint.static_folder()
    if folder:
        tokenizer, weights = _load_static(source, folder)
    else:
        tokenizer, network = load(checkpoint)
        weights = network.get_input_embeddings().weight
    table = weights.detach().numpy()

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
        self.source = checkpoint.source
        # This first loading is for its checks.
        self.static_folder = checkpoint.static_folder()
        if self.static_folder:
            self.tokenizer = _load_static(checkpoint.source, self.static_folder)[0]
            self.token_limit = _NO_LIMIT
        else:
            self.tokenizer, network = load(checkpoint)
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
        _copy_from_disk(self.model.float())
        tokenizer = self.model.tokenizer
        if self.static_folder:
            self.default_max_tokens = (tokenizer.truncation or {}).get("max_length", _NO_LIMIT)
            self.empty_text = ""
        else:
            self.default_max_tokens = self.model.max_seq_length or self.token_limit
            if tokenizer.pad_token is None:
                tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
            self.empty_text = tokenizer.pad_token

    def truncations(
        self, texts: Sequence[str], max_tokens: int | None, prompt: str | None
    ) -> list[int]:
        """Return the number of tokens that `embed` cuts each text to, or 0 if it reads it whole."""
        limit, prefix = self._limit(max_tokens), self._prompt(prompt)
        token_ids = self.tokenizer([prefix + text for text in texts])["input_ids"]
        return [limit if len(ids) > limit else 0 for ids in token_ids]

    def embed(self, texts: Sequence[str], max_tokens: int | None, prompt: str | None) -> Array:
        """Return a row of length 1 for each text. Static embeddings give an empty one zeros."""
        if self.static_folder:
            self.model.tokenizer.enable_truncation(self._limit(max_tokens))
        else:
            self.model.max_seq_length = self._limit(max_tokens)
        prompt = self._prompt(prompt)
        lengths = [len(ids) for ids in self.tokenizer(list(texts))["input_ids"]]
        by_length = np.argsort(lengths, kind="stable")
        vectors: list[Array] = []
        with inner_bar("encoding", len(texts)) as show:
            for indices in in_batches(by_length, _BATCH_SIZE):
                # GPT-2 and its kin give an empty text no token at all.
                batch = [texts[i] if lengths[i] else self.empty_text for i in indices]
                vectors.extend(
                    self.model.encode(
                        batch, prompt=prompt, normalize_embeddings=True, show_progress_bar=False
                    )
                )
                show(len(vectors), "")
        return np.array(vectors)[np.argsort(by_length)]

    def to_onnx(self, max_tokens: int | None, prompt: str | None, *, pairs: bool) -> OnnxEncoder:
        """Return an encoder of 8 bits that makes about the vectors that `embed` does."""
        prompt = self._prompt(prompt)
        # This has whatever else the modules read, such as the length of a prompt to leave out.
        sample = self.model.preprocess(["a"], prompt=prompt)
        library_tokenizer = self.tokenizer if self.static_folder else self.model.tokenizer
        if not hasattr(library_tokenizer, "backend_tokenizer"):
            raise NnexpError(f"{self.source} has no tokenizer.json, which a compact model needs.")
        tokenizer = deepcopy(library_tokenizer.backend_tokenizer)
        tokenizer.enable_truncation(
            self._limit(max_tokens), direction=library_tokenizer.truncation_side
        )

        def vector(model: Any, ids: torch.Tensor, segments: torch.Tensor) -> torch.Tensor:
            first, *modules = model
            if self.static_folder:
                features = {"sentence_embedding": first.embedding.weight[ids].mean(dim=1)}
            else:
                tokens = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
                if "token_type_ids" in sample:
                    tokens["token_type_ids"] = segments
                features = first({**sample, **tokens})
            for module in modules:
                features = module(features)
            return torch.nn.functional.normalize(features["sentence_embedding"])

        return to_onnx(
            self.source,
            self.model,
            vector,
            lambda texts: self.embed(texts, max_tokens, prompt),
            tokenizer=tokenizer.to_str(),
            prompt=prompt,
            empty_ids=tokenizer.encode(self.empty_text).ids,
            splits_pairs=pairs,
        )

    def _limit(self, max_tokens: int | None) -> int:
        return int(min(max_tokens or self.default_max_tokens, self.token_limit))

    def _prompt(self, prompt: str | None) -> str:
        """Return the given prompt, or else the model's one for classifying, or else its default."""
        if prompt is not None:
            return prompt
        prompts = {name.lower(): text for name, text in self.model.prompts.items()}
        default = self.model.prompts.get(self.model.default_prompt_name or "")
        return prompts.get("classification", default) or ""


@lru_cache(maxsize=4)  # One model may read several.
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
