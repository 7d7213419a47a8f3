"""Ray calls public addresses, and Slurm listens on every one, so these tests need a namespace.

`test_launchers.py` runs each file in one.
"""

import psutil
import pytest


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    links = [name for name, link in psutil.net_if_stats().items() if link.isup]
    assert links == ["lo"], "Run tests/launchers/test_launchers.py instead."
