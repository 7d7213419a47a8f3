"""This module turns an encoder's torch network into an `OnnxEncoder`, with weights of 8 bits."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nnexp.errors import NnexpError, require_extra
from nnexp.features.onnx_encoder import OnnxEncoder, onnxruntime
from nnexp.features.sources import first_line
from nnexp.utils.arrays import Array

# The network is traced on the first of these, and must then repeat its vectors for them all.
_SAMPLES = ["A few words to follow through the network.", "a", " Two  MORE, café! " * 60]
_LARGEST_ERROR = 1e-3


class _Traced(nn.Module):
    """This is what becomes the graph: `vector`, which uses `network`, of one text's tokens."""

    def __init__(self, network: nn.Module, vector: Callable[[Any, Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self.vector = deepcopy(network).cpu(), vector
        self.eval()

    def forward(self, tokens: Tensor) -> Tensor:
        return self.vector(self.network, tokens[:1], tokens[1:])[0]


def to_onnx(
    name: str,
    network: nn.Module,
    vector: Callable[[Any, Tensor, Tensor], Tensor],
    embed: Callable[[Sequence[str]], Array],
    **state: Any,
) -> OnnxEncoder:
    """Return an encoder in 8 bits, after checking that in 32 it repeats the original's vectors.

    Args:
        name: The encoder's name, for an error.
        network: Its torch module.
        vector: A function of the network, a text's ids and its segments, as batches of one.
        embed: The way in which the whole model makes the vectors of texts.
        **state: The arguments of `OnnxEncoder` that say how to read a text.
    """
    onnxruntime()
    require_extra("onnx", "compact")
    from onnxruntime.quantization import quantize_dynamic

    expected = embed(_SAMPLES)
    state["width"] = expected.shape[1]
    tokens = torch.from_numpy(OnnxEncoder(np.empty(0), **state).tokens(_SAMPLES[0]))
    with TemporaryDirectory() as scratch, _explaining_errors(name), torch.no_grad():
        whole, small = Path(scratch, "whole.onnx"), Path(scratch, "small.onnx")
        torch.onnx.export(
            _Traced(network, vector),
            (tokens,),
            whole,
            input_names=["tokens"],
            dynamic_axes={"tokens": {1: "length"}},
            dynamo=False,
        )
        vectors = OnnxEncoder(np.fromfile(whole, np.uint8), **state).embed(_SAMPLES)
        if np.abs(vectors - expected).max() > _LARGEST_ERROR * np.abs(expected).max():
            raise ValueError("it gives other vectors there")
        # Without reduce_range, the sums overflow on processors that lack VNNI.
        quantize_dynamic(whole, small, per_channel=True, reduce_range=True)
        return OnnxEncoder(np.fromfile(small, np.uint8), **state)


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    """Turn any failure into one message, and keep the libraries' advice out of sight."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # ONNX Runtime's errors have no other base
        raise NnexpError(
            f"The encoder {name} cannot run on ONNX Runtime ({first_line(error)}). "
            "Export without --compact, or train with another encoder."
        ) from error
    finally:
        logging.disable(disabled)
