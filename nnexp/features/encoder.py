"""Frozen sentence embeddings as features, kept on disk so that a corpus is encoded once."""

import hashlib
import logging
import re
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from filelock import FileLock
from pydantic import PositiveInt, model_validator
from scipy.sparse import csr_matrix

from nnexp.features.featurizer import Featurizer
from nnexp.features.sources import Checkpoint, Source
from nnexp.utils.arrays import Array
from nnexp.utils.bundled import cache_home
from nnexp.utils.settings import Settings
from nnexp.utils.stopwatch import charge, paused

log = logging.getLogger(__name__)

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# These need the prompt "query: ", and say so only in their model cards.
_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?")


class EncoderSettings(Settings):
    """With None, the length limit and the prompt are the encoder's own."""

    name: Literal["encoder"] = "encoder"
    encoder: Source = DEFAULT_ENCODER
    max_tokens: PositiveInt | None = None
    prompt: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _prompt_e5(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("prompt") is not None:
            return values
        is_e5 = _E5.fullmatch(Path(str(values.get("encoder"))).name)
        return {**values, "prompt": "query: "} if is_e5 else values

    def effort(self, texts: Sequence[str]) -> float:
        """A rough guess of the seconds that one core takes to encode them."""
        tokens = sum(min(len(text) / 4 + 2, self.max_tokens or 512) for text in texts)
        return tokens * Checkpoint.of(self.encoder).layer_parameters() / 2.8e10


class _Encoded(NamedTuple):
    vector: bytes
    seconds: float
    unknown_share: float


class Encoder(Featurizer):
    """A pair of texts with the vectors u and v becomes u, v, |u − v| and u ⊙ v."""

    def __init__(self, settings: EncoderSettings, *, pairs: bool = False) -> None:
        self.settings, self.pairs = settings, pairs
        # A loaded model meets a stream of new texts, which would only fill the disk.
        self._uses_cache = False
        self._is_format_1 = False

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        self.checkpoint, self._uses_cache = Checkpoint.of(self.settings.encoder), True
        encoded = self._encode_once(self._parts(texts))
        warn_of_unknown_tokens(self.settings.encoder, (e.unknown_share for e in encoded))
        rows = self._rows(_vectors(encoded))
        self.width = rows.shape[1]
        return rows

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        parts = self._parts(texts)
        if self._uses_cache:
            return self._rows(_vectors(self._encode_once(parts)))
        from nnexp.features.sentence_vectors import mean_pooled, sentence_encoder

        settings = self.settings
        if self._is_format_1:
            return self._rows(mean_pooled(self.checkpoint, parts, settings.max_tokens))
        encoder = sentence_encoder(self.checkpoint)
        return self._rows(encoder.embed(parts, settings.max_tokens, settings.prompt))

    def names(self) -> list[str]:
        kinds = ["FIRST", "SECOND", "GAP", "PRODUCT"] if self.pairs else ["DIM"]
        return [f"{kind}:{i}" for kind in kinds for i in range(self.width // len(kinds))]

    def state(self) -> Any:
        if self._is_format_1:
            return self.width
        return {"width": self.width, "pairs": self.pairs, "revision": self.checkpoint.revision}

    def restore(self, state: Any) -> None:
        self._is_format_1 = isinstance(state, int)
        if self._is_format_1:
            self.width, self.checkpoint = state, Checkpoint.of(self.settings.encoder)
        else:
            self.width, self.pairs = state["width"], state["pairs"]
            self.checkpoint = Checkpoint(self.settings.encoder, state["revision"])
            self.checkpoint.folder()  # refuses one that has changed

    def _parts(self, texts: Sequence[Any]) -> Sequence[str]:
        return [part for t in texts for part in (t.first, t.second)] if self.pairs else texts

    def _rows(self, vectors: Array) -> csr_matrix:
        if self.pairs:
            u, v = vectors[0::2], vectors[1::2]
            # A product of unit vectors is far shorter than they are, and L2 would drown it.
            vectors = np.hstack([u, v, np.abs(u - v), u * v * np.float32(u.shape[1] ** 0.5)])
        return csr_matrix(vectors)

    def _encode_once(self, texts: Sequence[str]) -> list[_Encoded]:
        """The cache is by text, so every split and fold of a corpus shares it."""
        path = self._cache_file()
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        with paused(), FileLock(f"{path}.lock"), closing(sqlite3.connect(path)) as cache, cache:
            columns = ", ".join(_Encoded._fields)
            cache.execute(f"CREATE TABLE IF NOT EXISTS texts (key PRIMARY KEY, {columns})")
            lookup = "SELECT * FROM texts WHERE key = ?"
            found = {k: _Encoded(*row[1:]) for k in keys for row in cache.execute(lookup, [k])}
            if new := {k: text for k, text in zip(keys, texts, strict=True) if k not in found}:
                found |= zip(new, self._encode(list(new.values())), strict=True)
                cache.executemany(
                    "INSERT INTO texts VALUES (?, ?, ?, ?)", [(k, *found[k]) for k in new]
                )
        for key, encoded in found.items():
            charge(key, encoded.seconds)
        return [found[key] for key in keys]

    def _encode(self, texts: list[str]) -> list[_Encoded]:
        from nnexp.features.huggingface import unknown_shares
        from nnexp.features.sentence_vectors import sentence_encoder

        encoder = sentence_encoder(self.checkpoint)
        start = time.perf_counter()
        vectors = encoder.embed(texts, self.settings.max_tokens, self.settings.prompt)
        seconds = (time.perf_counter() - start) / len(texts)
        both = zip(vectors, unknown_shares(encoder.tokenizer, texts), strict=True)
        return [_Encoded(vector.tobytes(), seconds, share) for vector, share in both]

    def _cache_file(self) -> Path:
        folder = cache_home() / "encodings"
        folder.mkdir(parents=True, exist_ok=True)
        recipe = repr((self.checkpoint.revision, self.settings.max_tokens, self.settings.prompt))
        return folder / f"v2-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.db"


def warn_of_unknown_tokens(source: str, shares: Iterable[float]) -> None:
    if (share := fmean(shares)) > 0.25:
        log.warning(
            "%s reads %.0f%% of these texts' tokens as unknown. Try a multilingual encoder, "
            "such as %s.",
            *(source, 100 * share, _MULTILINGUAL),
        )


def _vectors(encoded: Iterable[_Encoded]) -> Array:
    return np.stack([np.frombuffer(e.vector, np.float32) for e in encoded])
