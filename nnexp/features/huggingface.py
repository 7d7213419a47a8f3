"""Loading Hugging Face models, with the checks that their library leaves out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from nnexp.errors import NnexpError, require_extra
from nnexp.features.sources import Checkpoint, first_line
from nnexp.utils.arrays import Array
from nnexp.utils.stopwatch import paused

OFFLINE = {"trust_remote_code": False, "local_files_only": True}
WEIGHTS = {"use_safetensors": True, "dtype": torch.float32}


def load(checkpoint: Checkpoint) -> tuple[Any, Any]:
    """Its tokenizer, and a copy of its network with no head."""
    library, source = transformers(), checkpoint.source
    with paused():
        folder = checkpoint.folder()
    if not any(folder.glob("*.safetensors")):
        raise NnexpError(
            f"{source} has no safetensors weights, and nnexp opens no pickle such as "
            "pytorch_model.bin. If you trust it, load it with transformers, write it to a folder "
            "with save_pretrained, and give that folder."
        )
    with explained(source):
        config = library.AutoConfig.from_pretrained(folder, **OFFLINE)
        tokenizer = library.AutoTokenizer.from_pretrained(folder, **OFFLINE)
        network, report = _class_for(config).from_pretrained(
            folder, config=config, output_loading_info=True, **OFFLINE, **WEIGHTS
        )
        with torch.no_grad():
            network(input_ids=torch.zeros((1, 4), dtype=torch.int64))
    # transformers makes up what it does not find: an empty vocabulary, and random weights.
    vocabularies = {*tokenizer.vocab_files_names.values(), "tokenizer.json"}
    if tokenizer.vocab_files_names and not any((folder / name).exists() for name in vocabularies):
        raise NnexpError(
            f"{source} has no tokenizer files. Add them with tokenizer.save_pretrained."
        )
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise NnexpError(
            f"The weights in {source} do not match its config.json: {len(missing)} are missing or "
            f"have other names, such as {missing[0]}. Save it again with save_pretrained."
        )
    if tokenizer.vocab_size > network.get_input_embeddings().num_embeddings:
        raise NnexpError(
            f"The tokenizer in {source} has more tokens than its weights. Save the two again."
        )
    copy_from_disk(network)
    return tokenizer, network


def rebuild(config: Mapping[str, Any], weights: Mapping[str, Array]) -> Any:
    """A network from its config and weights alone."""
    # An "implementation" can name code on the hub.
    plain = {key: value for key, value in config.items() if "implementation" not in key}
    built = transformers().AutoConfig.for_model(**plain)
    tensors = {name: torch.from_numpy(block) for name, block in weights.items()}
    return _class_for(built).from_pretrained(None, config=built, state_dict=tensors)


def token_limit(tokenizer: Any, network: Any) -> int:
    """The longest text that it can read."""
    positions = getattr(network.config, "max_position_embeddings", 0)
    # RoBERTa and its kin count positions from after the padding token's id.
    reserved = getattr(getattr(network, "embeddings", None), "padding_idx", -1) + 1
    return int(positions - reserved if positions > 0 else min(tokenizer.model_max_length, 2**20))


def unknown_shares(tokenizer: Any, texts: Sequence[str]) -> list[float]:
    """For each text, the share of its tokens that the vocabulary lacks."""
    cut = (tokenizer.encode(text, add_special_tokens=False) for text in texts)
    return [ids.count(tokenizer.unk_token_id) / max(len(ids), 1) for ids in cut]


def copy_from_disk(network: torch.nn.Module) -> None:
    """Loaded weights are a view of their file, and would change if it were written to."""
    for weights in network.parameters():
        weights.data = weights.data.clone()


def word_vectors(source: str, words: Sequence[str]) -> dict[str, Array]:
    """Each word's row of the token table, or the mean of its pieces' rows."""
    tokenizer, network = load(Checkpoint.of(source))
    table = network.get_input_embeddings().weight.detach().numpy()

    def cut(texts: list[str]) -> list[list[int]]:
        return tokenizer(texts, add_special_tokens=False)["input_ids"]

    # As in running text: byte-level tokenizers join a word to the space before it.
    lead = len(cut(["a"])[0])
    pieces = (ids[lead:] for ids in cut([f"a {word}" for word in words]))
    return {
        word: table[ids].mean(axis=0)
        for word, ids in zip(words, pieces, strict=True)
        if ids and tokenizer.unk_token_id not in ids
    }


@cache
def transformers() -> Any:
    """The library, set to keep quiet, and to start no thread or request of its own."""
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
def explained(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the tokenizers library raises Exception itself
        raise NnexpError(
            f"Cannot load {source} as a text encoder. It needs a config.json, a tokenizer and "
            f"safetensors weights that fit each other, and no code. ({first_line(error)})"
        ) from error


def _class_for(config: Any) -> Any:
    """Of a model such as T5, only the encoder."""
    library = transformers()
    encoders = library.MODEL_FOR_TEXT_ENCODING_MAPPING
    return (encoders if type(config) in encoders else library.MODEL_MAPPING)[type(config)]
