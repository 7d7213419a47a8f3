import sys

import psutil
import pytest

from nnexp.errors import NnexpError
from nnexp.utils import arrays
from nnexp.utils.arrays import require_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These limits are Linux's.")


def test_the_memory_guard_knows_the_limit_on_the_process():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**30, before[1]))
    try:
        require_memory(2**29, bytes_each=1)
        with pytest.raises(NnexpError, match=r"2\.0 GiB to train, and ulimit -v .* 1\.0 GiB"):
            require_memory(2**31, bytes_each=1)
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.mark.parametrize("line", ["0::/job/step", "4:memory:/job/step"])
def test_the_memory_guard_knows_the_limit_on_a_group_above_its_own(line, tmp_path, monkeypatch):
    moved = {key: (tmp_path, name) for key, (_, name) in arrays._CGROUP_LIMITS.items()}
    monkeypatch.setattr(arrays, "_CGROUP_LIMITS", moved)
    monkeypatch.setattr(arrays, "_OWN_CGROUPS", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / "job" / "step").mkdir(parents=True)
    name = "memory.max" if line.startswith("0") else "memory.limit_in_bytes"
    (tmp_path / "job" / "step" / name).write_text("max\n")
    (tmp_path / "job" / name).write_text(f"{2**29}\n")
    require_memory(2**24)
    with pytest.raises(NnexpError, match=r"container or job may use 0\.5 GiB"):
        require_memory(2**26)
