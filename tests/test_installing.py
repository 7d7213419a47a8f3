import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.full


def test_the_demo_runs_in_an_empty_folder_from_a_wheel_and_from_a_git_url(
    tmp_path, pip_in_new_environment
):
    subprocess.run([sys.executable, "-m", "build", "-o", tmp_path / "dist", ROOT], check=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    assert "nnexp/py.typed" in zipfile.ZipFile(wheel).namelist()
    sources = {
        "wheel": ["-c", ROOT / "constraints.txt", wheel],
        "git": ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"],
    }
    for name, source in sources.items():
        (folder := tmp_path / name).mkdir()
        command = [pip_in_new_environment(*source) / "nnexp", "sweep", "baselines", "seed=0"]
        table = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
        rows = {line.split()[0] for line in table.stdout.splitlines() if line}
        assert rows >= {"majority", "perceptron", "svm", "logreg", "mlp", "dan"}
