"""Array types, and the check that a model's arrays will fit."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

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


def require_memory(parameters: int, bytes_each: int = 16) -> None:
    """By default there is room for the weights, their best epoch's copy and optimizer states."""
    needed, (room, limit) = parameters * bytes_each, min(_memory_limits())
    if needed > room:
        raise NnexpError(
            f"A model of {parameters:,} parameters needs about {needed / 2**30:,.1f} GiB to train, "
            f"and {limit} {room / 2**30:.1f} GiB of memory. Use smaller layers "
            "(model.hidden_size) or fewer features (min_count)."
        )


def _memory_limits() -> Iterator[tuple[int, str]]:
    yield psutil.virtual_memory().total, "this machine has"
    if sys.platform == "linux":
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            yield address_space - process.memory_info().vms, "ulimit -v leaves this process"
        for limit in _cgroup_limits():
            yield limit, "this container or job may use"


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's group, and of every group above it."""
    for line in _text_of(_OWN_CGROUPS).splitlines():
        _, controller, path = line.split(":", 2)
        if controller in _CGROUP_LIMITS:
            (root, name), own = _CGROUP_LIMITS[controller], PurePosixPath(path.lstrip("/"))
            limits = [_text_of(root / group / name).strip() for group in (own, *own.parents)]
            yield from map(int, filter(str.isdigit, limits))


def _text_of(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
