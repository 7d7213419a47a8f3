import shutil
import subprocess
import sys

import pytest

from nnexp.models.folder import load_model
from tests.support import Project

pytestmark = pytest.mark.full

ON_A_SMALL_DISK = """
    mount -t tmpfs -o size=4m none disk && cd disk || exit 77
    "$@"
    status=$?
    cp -r . ../kept
    exit $status
"""


def test_on_a_full_disk_only_whole_runs_are_finished_and_the_sweep_resumes(tmp_path):
    (tmp_path / "disk").mkdir()
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], cwd=tmp_path).returncode:
        pytest.skip("No small disk can be mounted here.")
    sweep = ["sweep", "baselines", "model=mlp", "seed=range(6)"]
    full = subprocess.run(
        [*isolated, sys.executable, "-m", "nnexp", *sweep],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert full.returncode == 1
    assert "No space left" in full.stderr or "disk is full" in full.stderr
    assert "Traceback" not in full.stderr
    assert "Test accuracy" in full.stdout

    project = Project(tmp_path / "kept")
    assert 0 < len(project.runs("FINISHED")) < 6
    project.run(*sweep)
    assert not project.runs("RUNNING")
    assert sorted(run.seed for run in project.runs("FINISHED")) == list(range(6))
    for run in project.runs("FINISHED"):
        with project.store.artifact(run, "model") as folder:
            assert load_model(folder).classes == ["-1", "1"]
