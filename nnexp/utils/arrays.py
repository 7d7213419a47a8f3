"""This module has the array type, cuts batches, and checks that a model will fit in memory."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from nnexp.errors import NnexpError

Array = NDArray[Any]

_OWN_CGROUPS = Path("/proc/self/cgroup")
# By controller, where Linux keeps a group's memory limit. Version 2 names no controller.
_CGROUP_LIMITS = {
    "": (Path("/sys/fs/cgroup"), "memory.max"),
    "memory": (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes"),
}


def in_batches(items: Array, size: int) -> list[Array]:
    """Cut an array into batches of `size`, of which the last may be smaller."""
    return np.split(items, range(size, len(items), size))


def repeat_row(row: Array, count: int) -> Array:
    """Return a read-only matrix of `count` rows, which takes only the memory of this one."""
    return np.broadcast_to(row, (count, row.shape[-1]))


def is_repeated_row(matrix: Array) -> bool:
    """Tell whether a matrix came from `repeat_row`."""
    return len(matrix) > 1 and matrix.strides[0] == 0


def require_memory(parameters: int, bytes_each: int = 16) -> None:
    """Fail unless a model with this many parameters can be trained in the memory that there is.

    The default `bytes_each` has room for a weight, its best epoch's copy and its optimizer states.
    """
    needed = parameters * bytes_each
    available, whose_limit = min(_memory_limits())
    if needed > available:
        raise NnexpError(
            f"A model of {parameters:,} parameters needs about {needed / 2**30:,.1f} GiB to train, "
            f"and {whose_limit} {available / 2**30:.1f} GiB of memory. Use smaller layers "
            "(model.hidden_size) or fewer features (min_count)."
        )


def _memory_limits() -> Iterator[tuple[int, str]]:
    """Yield each limit on this process's memory, in bytes, with the words that introduce it."""
    yield psutil.virtual_memory().total, "this machine has"
    if sys.platform == "linux":
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            yield address_space - process.memory_info().vms, "ulimit -v leaves this process"
        for limit in _cgroup_limits():
            yield limit, "this container or job may use"


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control group, and of every group above it."""
    for line in _read_or_empty(_OWN_CGROUPS).splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_LIMITS:
            continue
        root, file_name = _CGROUP_LIMITS[controller]
        innermost = PurePosixPath(path.lstrip("/"))
        for group in (innermost, *innermost.parents):
            limit = _read_or_empty(root / group / file_name).strip()
            if limit.isdigit():
                yield int(limit)


def _read_or_empty(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
