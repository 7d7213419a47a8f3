"""A frozen encoder's vectors are features. They are kept on disk, so a text is encoded once."""

import hashlib
import logging
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from filelock import FileLock
from pydantic import PositiveInt, model_validator
from scipy.sparse import csr_matrix

from nnexp.errors import NnexpError
from nnexp.features.featurizer import Featurizer
from nnexp.features.pairs import both_texts, compared_vectors
from nnexp.features.sources import Checkpoint, PretrainedSource
from nnexp.utils.arrays import Array
from nnexp.utils.bundled import cache_home
from nnexp.utils.settings import Settings
from nnexp.utils.stopwatch import charge, paused

log = logging.getLogger(__name__)

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# These need the prompt "query: ", and say so only in their model cards.
_E5 = re.compile(r"(.*/)?(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?(@.*)?")
_TEMPLATE = "chat_template.jinja"
_PRODUCTS_PER_SECOND = 2.8e10  # tokens × parameters that one core gets through
_may_cache = ContextVar("may_cache", default=True)


class EncoderSettings(Settings):
    """These settings name an encoder. `max_tokens` and `prompt` default to its own."""

    name: Literal["encoder"] = "encoder"
    encoder: PretrainedSource = DEFAULT_ENCODER
    max_tokens: PositiveInt | None = None
    prompt: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _add_e5_prompt(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("prompt") is not None:
            return values
        is_e5 = _E5.fullmatch(Path(str(values.get("encoder"))).as_posix())
        return {**values, "prompt": "query: "} if is_e5 else values

    def effort(self, texts: Sequence[str]) -> float:
        """Return a rough guess of the seconds that one core takes to encode the texts."""
        tokens = sum(min(len(text) / 4 + 2, self.max_tokens or 512) for text in texts)
        return tokens * Checkpoint.of(self.encoder).layer_parameters() / _PRODUCTS_PER_SECOND


class _Encoded(NamedTuple):
    """This is what the cache keeps of a text."""

    vector: bytes
    seconds: float
    unknown_share: float
    truncated_to: int  # 0 if it was read whole


class Encoder(Featurizer):
    """A text becomes its vector. A pair with the vectors u and v becomes u, v, |u − v|, u ⊙ v."""

    def __init__(self, settings: EncoderSettings, *, pairs: bool = False) -> None:
        self.settings, self.pairs = settings, pairs
        # A loaded model meets a stream of new texts, which would only fill the disk.
        self._uses_cache = False
        self._is_format_1 = False  # nnexp 0.1 stored only the width, and always took the mean
        self._reads_templates = True  # nnexp 0.2 downloaded no chat template

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        self.checkpoint = Checkpoint.of(self.settings.encoder)
        self._uses_cache = True
        encoded = self._encode_once(self._single_texts(texts))
        warn_of_unknown_tokens(self.settings.encoder, (e.unknown_share for e in encoded))
        key = "model.max_tokens (or model.features.max_tokens)"
        warn_of_truncation([e.truncated_to for e in encoded], key)
        rows = self._rows(_vectors(encoded))
        self.width = rows.shape[1]
        return rows

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        texts = self._single_texts(texts)
        if self._uses_cache and _may_cache.get():
            return self._rows(_vectors(self._encode_once(texts)))
        from nnexp.features.huggingface import mean_pooled, sentence_encoder

        settings = self.settings
        if self._is_format_1:
            return self._rows(mean_pooled(self.checkpoint, texts, settings.max_tokens))
        encoder = sentence_encoder(self.checkpoint)
        return self._rows(encoder.embed(texts, settings.max_tokens, settings.prompt))

    def names(self) -> list[str]:
        kinds = ["FIRST", "SECOND", "GAP", "PRODUCT"] if self.pairs else ["DIM"]
        return [f"{kind}:{i}" for kind in kinds for i in range(self.width // len(kinds))]

    def state(self) -> Any:
        if self._is_format_1:
            return self.width
        files = {"revision": self.checkpoint.revision, "reads_templates": self._reads_templates}
        return {"width": self.width, "pairs": self.pairs} | files

    def restore(self, state: Any) -> None:
        self._is_format_1 = isinstance(state, int)
        if self._is_format_1:
            self.width, self.checkpoint = state, Checkpoint.of(self.settings.encoder)
        else:
            self.width, self.pairs = state["width"], state["pairs"]
            self.checkpoint = Checkpoint(self.settings.encoder, state["revision"])
            self._reads_templates = state.get("reads_templates", False)
            folder = self.checkpoint.folder()  # refuses one that has changed
            is_from_hub = folder != Path(self.settings.encoder)
            if is_from_hub and (folder / _TEMPLATE).exists() and not self._reads_templates:
                log.warning(
                    f"This model may have been trained without the {_TEMPLATE} of "
                    f"{self.settings.encoder}, which is now used. Train it again."
                )

    def compact(self) -> Featurizer:
        from nnexp.features.huggingface import sentence_encoder

        if self._is_format_1:
            raise NnexpError("This model is from nnexp 0.1. To make it compact, train it again.")
        settings = self.settings
        encoder = sentence_encoder(self.checkpoint)
        return encoder.to_onnx(settings.max_tokens, settings.prompt, pairs=self.pairs)

    def _single_texts(self, texts: Sequence[Any]) -> Sequence[str]:
        return both_texts(texts) if self.pairs else texts

    def _rows(self, vectors: Array) -> csr_matrix:
        return csr_matrix(compared_vectors(vectors) if self.pairs else vectors)

    def _encode_once(self, texts: Sequence[str]) -> list[_Encoded]:
        """Encode the texts that the cache lacks. It is by text, so all splits share it."""
        path = self._cache_file()
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        with paused(), FileLock(f"{path}.lock"), closing(sqlite3.connect(path)) as cache, cache:
            columns = ", ".join(_Encoded._fields)
            cache.execute(f"CREATE TABLE IF NOT EXISTS texts (key PRIMARY KEY, {columns})")
            by_key, new_texts = {}, {}
            for key, text in zip(keys, texts, strict=True):
                row = cache.execute(f"SELECT {columns} FROM texts WHERE key = ?", [key]).fetchone()
                if row:
                    by_key[key] = _Encoded(*row)
                else:
                    new_texts[key] = text
            if new_texts:
                by_key.update(zip(new_texts, self._encode(list(new_texts.values())), strict=True))
                new_rows = [(key, *by_key[key]) for key in new_texts]
                cache.executemany("INSERT INTO texts VALUES (?, ?, ?, ?, ?)", new_rows)
        for key, encoded in by_key.items():
            charge(key, encoded.seconds)
        return [by_key[key] for key in keys]

    def _encode(self, texts: list[str]) -> list[_Encoded]:
        from nnexp.features.huggingface import sentence_encoder, unknown_shares

        encoder = sentence_encoder(self.checkpoint)
        start = time.perf_counter()
        vectors = encoder.embed(texts, self.settings.max_tokens, self.settings.prompt)
        seconds = (time.perf_counter() - start) / len(texts)
        shares = unknown_shares(encoder.tokenizer, texts)
        truncations = encoder.truncations(texts, self.settings.max_tokens, self.settings.prompt)
        return [
            _Encoded(vector.tobytes(), seconds, share, truncated_to)
            for vector, share, truncated_to in zip(vectors, shares, truncations, strict=True)
        ]

    def _cache_file(self) -> Path:
        folder = cache_home() / "encodings"
        folder.mkdir(parents=True, exist_ok=True)
        recipe = repr((self.checkpoint.revision, self.settings.max_tokens, self.settings.prompt))
        return folder / f"v3-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.db"


@contextmanager
def without_cache() -> Iterator[None]:
    """Keep the texts encoded within the block off the disk, as they will not come again."""
    token = _may_cache.set(False)
    try:
        yield
    finally:
        _may_cache.reset(token)


def warn_of_unknown_tokens(source: str, shares: Iterable[float]) -> None:
    share = fmean(shares)
    if share > 0.25:
        log.warning(
            f"{source} reads {share:.0%} of these texts' tokens as unknown. "
            f"Try a multilingual encoder, such as {_MULTILINGUAL}."
        )


def warn_of_truncation(truncations: Sequence[int], key: str) -> None:
    """Warn if many texts were cut. Each has the number of tokens that it was cut to, or else 0."""
    count = np.count_nonzero(truncations)
    if count > len(truncations) / 20:
        log.warning(
            f"{count} of {len(truncations)} training texts are truncated to {max(truncations)} "
            f"tokens. Raise {key}, as far as the encoder's own limit allows."
        )


def _vectors(encoded: Iterable[_Encoded]) -> Array:
    return np.stack([np.frombuffer(e.vector, np.float32) for e in encoded])
