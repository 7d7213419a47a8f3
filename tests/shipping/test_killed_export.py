"""An export that is killed leaves nothing that the next one does not put right."""

import signal
import subprocess
import sys

import pytest

import nnexp
from nnexp.errors import NnexpError
from nnexp.models.toy_data import topics
from nnexp.shipping import export

# It replaces the export in `out`, and is killed once it has made so many renames.
KILLED = """
import os, signal, sys
from pathlib import Path
from nnexp.shipping.export import _drafting

def rename(path, target, real=Path.rename, left=[int(sys.argv[1])]):
    if left[0]:
        real(path, target)
        left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)

Path.rename = rename
with _drafting(Path("out")) as draft:
    (draft / "README.md").write_text("new")
"""


def leftovers(project):
    return list(project.folder.glob(".nnexp-export-*"))


@pytest.mark.full
@pytest.mark.parametrize("renames", [0, 1, 2])
def test_the_next_export_restores_or_removes_what_a_kill_left(here, renames):
    nnexp.train("model=majority", train=topics(40))
    nnexp.export("latest", "out")
    card = here.folder / "out" / "README.md"
    expected = "new" if renames == 2 else card.read_text()
    killed = subprocess.run([sys.executable, "-c", KILLED, str(renames)])
    assert (killed.returncode, len(leftovers(here))) == (-signal.SIGKILL, 1)
    assert card.exists() == (renames != 1)
    nnexp.export("latest", "another")
    assert (card.read_text(), leftovers(here)) == (expected, [])


def test_an_export_that_is_still_being_written_is_left_alone(project):
    with export._drafting(project.folder / "slow") as draft:
        (draft / "README.md").write_text("slow")
        with pytest.raises(NnexpError), export._drafting(project.folder / "quick"):
            raise NnexpError
    assert (project.folder / "slow" / "README.md").read_text() == "slow"
    assert not leftovers(project)
