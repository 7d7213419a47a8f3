"""An encoder in 8 bits runs on ONNX Runtime, fed by `tokenizers`, and needs no torch."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from nnexp.errors import require_extra
from nnexp.features.featurizer import Featurizer
from nnexp.features.pairs import both_texts, compared_vectors
from nnexp.features.tokens import subwords
from nnexp.utils.arrays import Array


def onnxruntime() -> Any:
    """Return the library, with the telemetry that it would otherwise send turned off."""
    require_extra("onnxruntime", "compact")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when it is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


class OnnxEncoder(Featurizer):
    """This gives a text the vector that a network in ONNX's format makes of its tokens.

    Args:
        graph: The network's bytes. It reads one text's token ids and segments, as two rows.
        tokenizer: The content of a tokenizer.json, with the limit on a text's length.
        prompt: What stands before each text.
        empty_ids: The tokens that stand for a text that has none. Without any, it gets zeros.
        splits_pairs: Whether each text of a pair gets a vector of its own, as a frozen encoder's.
        width: The length of the network's vectors.
    """

    def __init__(self, graph: Array, **state: Any) -> None:
        self.graph = graph
        self.restore(state)

    def fit(self, texts: Sequence[str]) -> csr_matrix:
        return self.transform(texts)

    def transform(self, texts: Sequence[Any]) -> csr_matrix:
        if self.splits_pairs:
            return csr_matrix(compared_vectors(self.embed(both_texts(texts))))
        return csr_matrix(self.embed(texts))

    def embed(self, texts: Sequence[str]) -> Array:
        """Encode each text alone. In a batch, its rounding to 8 bits would depend on the others."""
        session = self._session

        def vector(text: str) -> Array:
            tokens = self.tokens(text)
            if not tokens.size:
                return np.zeros(self.width, np.float32)
            return session.run(None, {"tokens": tokens})[0]

        if len(texts) == 1:
            return vector(texts[0])[None]
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return np.stack(list(threads.map(vector, texts)))

    def tokens(self, text: str) -> Array:
        """Return what the network reads of a text: a row of ids, and a row of segments."""
        encoding = subwords(self._tokenizer, self.prompt + text if self.prompt else text)
        ids = encoding.ids or self.empty_ids
        return np.array([ids, encoding.type_ids or [0] * len(ids)], np.int64)

    def names(self) -> list[str]:
        return [f"DIM:{i}" for i in range(4 * self.width if self.splits_pairs else self.width)]

    def state(self) -> dict[str, Any]:
        return {
            "tokenizer": self._tokenizer.to_str(),
            "prompt": self.prompt,
            "empty_ids": self.empty_ids,
            "splits_pairs": self.splits_pairs,
            "width": self.width,
        }

    def restore(self, state: dict[str, Any]) -> None:
        require_extra("tokenizers", "compact")
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_str(state["tokenizer"])
        self._tokenizer.no_padding()
        self.prompt, self.empty_ids = state["prompt"], state["empty_ids"]
        self.splits_pairs, self.width = state["splits_pairs"], state["width"]

    @cached_property
    def _session(self) -> Any:
        library = onnxruntime()
        options = library.SessionOptions()
        options.intra_op_num_threads = 1  # `embed` gives each core a text of its own
        return library.InferenceSession(self.graph.tobytes(), options, ["CPUExecutionProvider"])
