"""Array types, and the check that a model's arrays will fit."""

from typing import Any

import psutil
from numpy.typing import NDArray

from nnexp.errors import NnexpError

Array = NDArray[Any]

# Training holds the weights, their best epoch's copy and one or two optimizer states.
_BYTES_PER_PARAMETER = 16


def require_memory(parameters: int) -> None:
    needed, installed = parameters * _BYTES_PER_PARAMETER, psutil.virtual_memory().total
    if needed > installed:
        raise NnexpError(
            f"A model of {parameters:,} parameters needs about {needed / 2**30:,.0f} GiB to train, "
            f"and this machine has {installed / 2**30:.0f} GiB of memory. Use smaller layers "
            "(model.hidden_size) or fewer features (min_count)."
        )
