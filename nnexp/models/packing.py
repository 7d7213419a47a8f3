"""Large matrices and long lists are most of a stored model, so they are packed.

Packing loses nothing. A model that can do with 7 bits a weight calls `rounded` as it ends its
training, so the weights that are graded are the very ones that are stored.
"""

import hashlib
import json
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from nnexp.utils.arrays import Array

_LARGE_MATRIX, _WIDE_ROW, _LONG_LIST = 1_000_000, 16, 10_000
_CODES, _STEPS, _LIST = "nnexp.codes/", "nnexp.steps/", "nnexp.list"


def rounded(W: Array) -> Array:
    """Return a large matrix with each row rounded to 7 bits, and a small one as it is."""
    if not _is_large(W):
        return W
    codes, steps = _in_7_bits(W)
    return codes * steps


def pack(state: Any, weights: Mapping[str, Array]) -> tuple[bytes, dict[str, Array]]:
    """Return a model's state as JSON, and the arrays to store, which hold its long lists too."""
    arrays: dict[str, Array] = {}
    for name, W in weights.items():
        arrays |= _packed_matrix(name, np.ascontiguousarray(W))

    def without_long_lists(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_long_lists(item) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        if len(value) < _LONG_LIST:
            return [without_long_lists(item) for item in value]
        content = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
        # Named by its content, a vocabulary that an ensemble's members share is stored once.
        name = f"{_LIST}/{hashlib.sha256(content).hexdigest()}"
        arrays[name] = _compressed_list(content)
        return {_LIST: name}

    return json.dumps(without_long_lists(state), ensure_ascii=False).encode(), arrays


def unpack(state: bytes, arrays: Mapping[str, Array]) -> tuple[Any, dict[str, Array]]:
    """Return the state and the weights that `pack` was given."""
    weights = {}
    for name, array in arrays.items():
        if name.startswith(_CODES):
            name = name.removeprefix(_CODES)
            steps = np.frombuffer(expanded(arrays[_STEPS + name]), np.float32)[:, None]
            weights[name] = np.frombuffer(expanded(array), np.int8).reshape(len(steps), -1) * steps
        elif not name.startswith((_STEPS, _LIST)):
            weights[name] = array

    def with_long_list(value: dict[str, Any]) -> Any:
        name = str(value.get(_LIST, ""))
        is_packed = name.startswith(_LIST) and name in arrays
        return json.loads(expanded(arrays[name])) if is_packed else value

    return json.loads(state, object_hook=with_long_list), weights


def compressed(content: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> Array:
    compressor = zlib.compressobj(strategy=strategy)
    return np.frombuffer(compressor.compress(content) + compressor.flush(), np.uint8)


def expanded(array: Array) -> bytes:
    return zlib.decompress(array.tobytes())


_compressed_list = lru_cache(maxsize=16)(compressed)  # A sweep's models share vocabularies.


def _packed_matrix(name: str, W: Array) -> dict[str, Array]:
    if _is_large(W):
        codes, steps = _in_7_bits(W)
        if np.array_equal(codes * steps, W):
            # Looking only for runs is many times as fast, and finds about as much.
            parts = {_CODES: codes, _STEPS: steps}
            return {kind + name: compressed(a.tobytes(), zlib.Z_RLE) for kind, a in parts.items()}
    return {name: W}


def _is_large(W: Array) -> bool:
    if W.ndim != 2 or W.dtype != np.float32:
        return False
    return W.size >= _LARGE_MATRIX and W.shape[1] >= _WIDE_ROW and bool(np.isfinite(W).all())


def _in_7_bits(W: Array) -> tuple[Array, Array]:
    """Return codes, and each row's step. It is a power of 2, so rounding again changes nothing."""
    _, exponents = np.frexp(np.maximum(W.max(axis=1), -W.min(axis=1)))
    steps = np.ldexp(np.float32(1 / 64), exponents.clip(min=-100))[:, None]
    codes = W / steps
    return np.rint(codes, out=codes).clip(-63, 63, out=codes).astype(np.int8), steps
