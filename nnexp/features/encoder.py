"""Frozen sentence embeddings as features, kept on disk so that a corpus is encoded once."""

import hashlib
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import PositiveInt
from scipy.sparse import csr_matrix

from nnexp.arrays import Array
from nnexp.features.featurizer import Featurizer
from nnexp.features.sources import Source, revision_of
from nnexp.settings import Settings

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class EncoderSettings(Settings):
    name: Literal["encoder"] = "encoder"
    encoder: Source = "sentence-transformers/all-MiniLM-L6-v2"
    max_tokens: PositiveInt = 256


class Encoder(Featurizer):
    def __init__(self, settings: EncoderSettings) -> None:
        self.settings = settings
        # A loaded model meets a stream of new texts, which would only fill the disk.
        self._uses_cache = False

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        self._uses_cache = True
        rows = self.transform(texts)
        self.width = rows.shape[1]
        return rows

    def transform(self, texts: Sequence[str]) -> csr_matrix:
        return csr_matrix(self._embed_once(texts) if self._uses_cache else self._embed(texts))

    def names(self) -> list[str]:
        return [f"DIM:{i}" for i in range(self.width)]

    def state(self) -> Any:
        return self.width

    def restore(self, state: Any) -> None:
        self.width = state

    def _embed(self, texts: Sequence[str]) -> Array:
        from nnexp.features.huggingface import embed_sentences

        return embed_sentences(self.settings.encoder, texts, self.settings.max_tokens)

    def _embed_once(self, texts: Sequence[str]) -> Array:
        """The cache is by text, so every split and fold of a corpus shares it."""
        path = self._cache_file()
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        with FileLock(f"{path}.lock"), closing(sqlite3.connect(path)) as cache, cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            lookup = "SELECT key, vector FROM vectors WHERE key = ?"
            found = dict(row for key in keys for row in cache.execute(lookup, [key]))
            if new := {k: text for k, text in zip(keys, texts, strict=True) if k not in found}:
                vectors = self._embed(list(new.values()))
                found |= {key: row.tobytes() for key, row in zip(new, vectors, strict=True)}
                cache.executemany("INSERT INTO vectors VALUES (?, ?)", [(k, found[k]) for k in new])
        return np.stack([np.frombuffer(found[key], np.float32) for key in keys])

    def _cache_file(self) -> Path:
        folder = Path(os.environ.get("NNEXP_CACHE_DIR") or user_cache_path("nnexp"), "encodings")
        folder.mkdir(parents=True, exist_ok=True)
        recipe = f"{revision_of(self.settings.encoder)} {self.settings.max_tokens}"
        return folder / f"v1-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.db"
