"""A run's identity on Debian and on Windows, whose ways are played here."""

import importlib
import os
import sys
import time
from pathlib import Path

import pytest

from nnexp.models import code
from nnexp.runs.spec import Code


@pytest.fixture
def imported(monkeypatch):
    """Writes modules into a folder, and imports the first."""

    def write_and_import(folder, **sources):
        folder.mkdir()
        monkeypatch.syspath_prepend(folder)
        for name, source in sources.items():
            (folder / f"{name}.py").write_text(source)
            names.append(name)
        return importlib.import_module(next(iter(sources)))

    names = []
    yield write_and_import
    for name in names:
        sys.modules.pop(name, None)


@pytest.mark.parametrize("folder", ["site-packages", "dist-packages"])
def test_the_libraries_beside_an_installed_model_are_not_its_code(tmp_path, imported, folder):
    source = "import a_library, nnexp\nclass Model(nnexp.Classifier): pass"
    module = imported(tmp_path / folder, a_model=source, a_library="VERSION = 1")
    assert list(Code.of(module.Model).sources) == ["a_model.py"]
    before = code.digest_of(module.a_library)
    (tmp_path / folder / "a_library.py").write_text("VERSION = 2")
    assert code.digest_of(module.a_library) == before


def test_an_edit_is_noticed_where_st_ctime_is_the_time_of_creation(tmp_path, imported, monkeypatch):
    def stat(path, real=Path.stat, **options):
        return os.stat_result((*real(path, **options)[:8], time.time(), 0))

    module = imported(tmp_path / "project", edited="VERSION = 1")
    Path(module.__file__).write_text("VERSION = 2")
    with monkeypatch.context() as windows, code.using({"edited.py": b"VERSION = 2"}):
        windows.setattr(Path, "stat", stat)
        assert code.import_module("edited").VERSION == 2
