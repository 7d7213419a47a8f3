import gc
import subprocess
import sys

import pytest

from nnexp.utils.startup import preload


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    (tmp_path / "heavy.py").write_text("import gc\nWAS_COLLECTING = gc.isenabled()\n")
    (tmp_path / "interrupted.py").write_text("raise KeyboardInterrupt\n")
    monkeypatch.syspath_prepend(tmp_path)
    gc.unfreeze()
    yield
    gc.unfreeze()
    sys.modules.pop("heavy", None)


def test_the_collector_rests_only_during_the_import():
    preload("heavy")
    assert not sys.modules["heavy"].WAS_COLLECTING
    assert gc.isenabled()
    assert gc.get_freeze_count() > 0


def test_the_collector_comes_back_after_a_failed_import():
    with pytest.raises(KeyboardInterrupt):
        preload("interrupted")
    assert gc.isenabled()


def test_a_loaded_module_makes_no_garbage_permanent():
    preload("json")
    assert gc.get_freeze_count() == 0


def test_a_sigterm_that_arrives_in_a_finalizer_still_stops_the_command():
    program = """
import signal, sys, time
from nnexp.cli import main

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def command(arguments):
    Finalized()
    for _ in range(500):
        time.sleep(0.01)

main.run_command = command
sys.exit(main.main())
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 130
